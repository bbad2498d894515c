"""The operations on Fleets and Runs.

Changes to one Run hold its lock, and each takes effect in a single step at its end.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Container
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeVar

from cockpit_server.core.dispatch import Caller, Dispatcher, Handlers, keyed_id
from cockpit_server.features.crews.service import Crews
from cockpit_server.features.fleets import (
    gates,
    library,
    permission_checks,
    planner,
    run_task,
    values,
    views,
    workspaces,
)
from cockpit_server.features.fleets.engine import Engine, RetryPlan, plan_retry, reset_node
from cockpit_server.features.fleets.language import contracts
from cockpit_server.features.fleets.language.grammar import PromptedNode
from cockpit_server.features.fleets.record import RESUMABLE, NodeOutcome, NodeState, OpenRun
from cockpit_server.features.fleets.service import Fleets
from cockpit_server.features.review.service import Review
from cockpit_server.protocol import limits
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.fleets import NodeKind, NodeStatus, RunStatus, RunSummary
from cockpit_server.protocol.operation import Call
from cockpit_server.protocol.operations import fleets as operations
from cockpit_server.protocol.operations.fleets import (
    CompletedTasks,
    FleetList,
    NodeOutput,
    RemovedRun,
    Restart,
    RunDetail,
    RunLog,
    RunState,
    RunWait,
)
from cockpit_server.protocol.operations.lifecycle import ResumeTask
from cockpit_server.protocol.operations.messages import SendMessage
from cockpit_server.protocol.operations.turns import CancelTurn
from cockpit_server.tasks import phases
from cockpit_server.tasks.builder import ServerBuilder, Stage
from cockpit_server.tasks.interface import clip
from cockpit_server.workspaces.projects import existing_folder

change_handlers = Handlers[Engine]()
Checked = TypeVar("Checked")
read_handlers = Handlers[Fleets]()


# Starting and changing Runs


@change_handlers.operation
async def run_fleet(engine: Engine, launch: operations.RunFleet, caller: Caller) -> RunSummary:
    fleets, run_id = engine.fleets, keyed_id("run", caller.task_id, launch.create_key)
    async with fleets.tasks.lock(run_id):
        if run_id not in fleets.store.records:
            run = await planner.plan_run(fleets, launch, caller, run_id, launch.title)
            directory, environment = Path(run.record.directory), await fleets.environment(run)
            if run.config.repository:
                run.config.base_commit = await workspaces.base_commit(fleets.tasks, directory, environment)
            if not launch.skip_account_check:
                await planner.check_accounts(fleets.tasks, run.config.launch_options, environment)
            engine.start(run)
    return views.summary(fleets.store.record(run_id))


@change_handlers.operation
async def pause_run(engine: Engine, pause: operations.PauseRun, caller: Caller) -> RunState:
    async with _locked_run(engine, pause.run_id) as run:
        if run.record.status is not RunStatus.PAUSED:
            _require_status(run, [RunStatus.RUNNING])
            engine.set_status(run, RunStatus.PAUSED)
            engine.advance(run)
    return RunState(run=views.full(run))


@change_handlers.operation
async def stop_run(engine: Engine, stop: operations.StopRun, caller: Caller) -> RunState:
    async with _locked_run(engine, stop.run_id) as run:
        if run.record.status is not RunStatus.STOPPED:
            _require_status(run, [RunStatus.RUNNING, RunStatus.PAUSED])
            engine.stop(run)
            engine.advance(run)
        if run.cancelled:
            await asyncio.wait(run.cancelled)
        return RunState(run=views.full(run))


@change_handlers.operation
async def resume_run(engine: Engine, resume: operations.ResumeRun, caller: Caller) -> RunState:
    check = partial(_require_status, allowed=(RunStatus.RUNNING, RunStatus.PAUSED, RunStatus.STOPPED))
    async with _restarting(engine, resume, caller, check) as (run, _):
        for state in list(run.unfinished.values()):
            if state.status in RESUMABLE:
                reset_node(engine.fleets.store, run, state)
    return RunState(run=views.full(run))


@change_handlers.operation
async def retry_node(engine: Engine, retry: operations.RetryNode, caller: Caller) -> RunState:
    store = engine.fleets.store

    def check(run: OpenRun) -> RetryPlan:
        return plan_retry(run, store.node(run, retry.node), retry.grant_iterations)

    async with _restarting(engine, retry, caller, check) as (run, retry_plan):
        store.log(run, "retried", retry.node)
        for loop in retry_plan.loops:
            loop.granted_iterations += retry.grant_iterations
            store.save_node(run, loop)
        engine.stop_nodes(run, [each for state in retry_plan.to_reset for each in run.subtree(state)])
        for state in retry_plan.to_reset:
            reset_node(store, run, state)
        for state in retry_plan.containers:
            store.set_node_status(run, state, NodeOutcome(NodeStatus.RUNNING))
    return RunState(run=views.full(run))


@change_handlers.operation
async def complete_tasks(engine: Engine, complete: operations.CompleteRunTasks, caller: Caller) -> CompletedTasks:
    tasks, done = engine.fleets.tasks, CompletedTasks(completed=[], skipped=[], dry_run=complete.dry_run)
    async with _locked_run(engine, complete.run_id) as run:
        if run.record.status is RunStatus.RUNNING:
            raise CockpitError(Code.FLEET_RUN_ACTIVE, f"{run.id} is running. Pause or stop it first.")
        ids = [task_id for state in run.nodes.values() for task_id in state.own_task_ids]
        for task_id in dict.fromkeys([*ids, run.record.task_id] if run.record.status.has_ended else ids):
            async with tasks.finishing(task_id):
                if (record := tasks.by_id.get(task_id)) is None or record.completed_at:
                    continue
                last = await tasks.reports.last_result(record)
                is_done = phases.is_at_rest(record) and (record.fleet_node or "") not in run.jobs
                (done.completed if is_done else done.skipped).append(task_id)
                if is_done and not complete.dry_run:
                    tasks.complete(record, last.message if last else "")
    return done


@change_handlers.operation
async def remove_run(engine: Engine, remove: operations.RemoveRun, caller: Caller) -> RemovedRun:
    async with engine.fleets.tasks.lock(remove.run_id):
        if not (record := engine.fleets.store.record(remove.run_id)).status.has_ended:
            raise CockpitError(Code.FLEET_RUN_ACTIVE, f"{record.run_id} is {record.status}. Stop it first.")
        engine.fleets.store.remove(record.run_id)
    return RemovedRun(run_id=record.run_id)


@asynccontextmanager
async def _locked_run(engine: Engine, run_id: str) -> AsyncIterator[OpenRun]:
    async with engine.fleets.tasks.lock(run_id):
        yield await engine.fleets.store.open(run_id)


@asynccontextmanager
async def _restarting(
    engine: Engine, restart: Restart, caller: Caller, check: Callable[[OpenRun], Checked]
) -> AsyncIterator[tuple[OpenRun, Checked]]:
    """Resume a Run around the caller's block, which must not await.

    `check` is given the Run with its new configuration, and may raise to refuse.
    """
    fleets = engine.fleets
    async with _locked_run(engine, restart.run_id) as run:
        config, plan = await planner.apply_overrides(fleets, run, restart, caller)
        check(replace(run, config=config, plan=plan))
        if run.environment is None and (restart.environment is not None or caller.task_id):
            run.environment = fleets.tasks.environment_of(caller, restart.environment)
        await run_task.restore(fleets, run)
        fleets.store.record(run.id)  # raises if it was pruned meanwhile; its status may have changed too
        found = check(replace(run, config=config, plan=plan))
        run.config, run.plan = config, plan
        fleets.store.save_config(run)
        yield run, found
        if run.record.status is not RunStatus.RUNNING:
            engine.set_status(run, RunStatus.RUNNING)
        engine.advance(run)


def _require_status(run: OpenRun, allowed: Container[RunStatus]) -> None:
    if run.record.status not in allowed:
        message = f"{run.id} is {run.record.status}. See `cockpit fleet retry` and `rerun`."
        raise CockpitError(Code.FLEET_RUN_ENDED, message)


# Reading Fleets and Runs, and submitting a node's output


@read_handlers.operation
async def list_fleets(fleets: Fleets, wanted: operations.ListFleets, caller: Caller) -> FleetList:
    directory = existing_folder(wanted.directory)
    return FleetList(
        fleets=await asyncio.to_thread(library.list_fleets, directory, fleets.tasks.home.path, fleets.tasks.trusted)
    )


@read_handlers.operation
async def validate(fleets: Fleets, launch: operations.ValidateFleet, caller: Caller) -> operations.ValidFleet:
    run = await planner.plan_run(fleets, launch, caller, "run")
    excluded = [step.id for step in run.plan.steps.values() if step.is_excluded]
    return operations.ValidFleet(name=run.plan.fleet.name, path=launch.fleet, nodes=views.nodes(run), excluded=excluded)


@read_handlers.operation
async def list_runs(fleets: Fleets, _: operations.ListRuns, caller: Caller) -> operations.Runs:
    return operations.Runs(runs=[views.summary(record) for record in reversed(fleets.store.records.values())])


@read_handlers.operation
async def get_run(fleets: Fleets, get: operations.GetRun, caller: Caller) -> RunState:
    return RunState(run=views.full(await fleets.store.open(get.run_id)))


@read_handlers.operation
async def show_run(fleets: Fleets, show: operations.ShowRun, caller: Caller) -> RunDetail:
    run = await fleets.store.open(show.run_id)
    return RunDetail(
        run=views.full(run),
        path=run.config.path,
        definition=run.config.definition,
        base_commit=run.config.base_commit,
        task_ids=[task_id for state in run.nodes.values() for task_id in state.own_task_ids],
    )


@read_handlers.operation
async def wait_for_run(fleets: Fleets, wait: operations.WaitForRun, caller: Caller) -> RunWait:
    run = await fleets.store.open(wait.run_id)
    async for _ in fleets.store.changes.each(run.id, wait.timeout):
        if reason := _reason_to_return(run, wait.since):
            break
    return RunWait(run=views.full(run), reason=reason, latest_seq=run.record.latest_seq, timeout=reason is None)


@read_handlers.operation
async def read_log(fleets: Fleets, read: operations.ReadRunLog, caller: Caller) -> RunLog:
    run = await fleets.store.open(read.run_id)
    entries = await fleets.store.read_log(run.id)
    if read.node is not None:
        prefix = f"{fleets.store.node(run, read.node).id}."
        entries = [entry for entry in entries if entry.node and f"{entry.node}.".startswith(prefix)]
    return RunLog(entries=entries)


@read_handlers.operation
async def read_output(fleets: Fleets, read: operations.ReadOutput, caller: Caller) -> NodeOutput:
    run = await fleets.store.open(read.run_id)
    state = fleets.store.node(run, read.node)
    found, is_gate = _output(run, state), state.kind is NodeKind.COMMAND
    if read.attempt not in (None, state.attempts):
        if not (is_gate and read.attempt and read.attempt < state.attempts):
            message = f"{state.id} is at attempt {state.attempts}, and only a command gate keeps earlier ones."
            raise CockpitError(Code.INVALID_OPTION, message)
        found.attempt, found.output = read.attempt, None
    if is_gate and (path := gates.log_path(fleets, run, state, found.attempt)).exists():
        found.report, found.log_path = gates.read_log(path, limits.STORED_TEXT_BYTES), str(path)
    return found


@read_handlers.operation
async def submit_output(fleets: Fleets, submit: operations.SubmitOutput, caller: Caller) -> NodeOutput:
    task_id = caller.acting_task(None)
    for run in fleets.store.opened.values():
        for state in run.working.values():
            is_named = submit.run_id in (None, run.id) and submit.node in (None, state.id)
            if is_named and state.task_id == task_id and state.attempt.has_begun:
                node = run.step(state).node
                assert isinstance(node, PromptedNode)
                state.attempt.output = contracts.parse_output(submit.text, node.output_contract)
                state.attempt.has_output = True
                fleets.store.save_node(run, state)
                return _output(run, state)
    raise CockpitError(Code.FLEET_NODE_NOT_ACTIVE, f"{task_id} is not at work on such a node.")


def _reason_to_return(run: OpenRun, since: int) -> Literal["ended", "paused", "gate"] | None:
    if run.record.status.has_ended:
        return "ended"
    if run.record.status is RunStatus.PAUSED and run.record.paused_seq > since:
        return "paused"
    active = (run.nodes[node_id] for node_id in run.jobs)
    return "gate" if any(s.status is NodeStatus.AWAITING_APPROVAL and s.attempt.seq > since for s in active) else None


def _output(run: OpenRun, state: NodeState) -> NodeOutput:
    result, status = values.result_of(run, state), views.effective_outcome(run, state).status
    return NodeOutput(
        run_id=run.id,
        node=state.id,
        status=status,
        attempt=state.attempts,
        report=clip(result["report"]),
        output=result["output"],
    )


# Adding the feature to a server


async def wire_fleets(builder: ServerBuilder, crews: Crews, review: Review) -> None:
    fleets = Fleets(crews.tasks, crews.asks, crews, review)
    await fleets.store.load()
    engine = Engine(fleets)
    builder.mount(fleets, read_handlers)
    builder.mount(engine, change_handlers)
    builder.add_policy(Stage.RESOLVING, partial(_resolve, fleets, builder.dispatcher))
    permission_checks.register(builder.checks, fleets)
    builder.run(engine.running())


async def _resolve(fleets: Fleets, dispatcher: Dispatcher, call: Call[Any], caller: Caller) -> None:
    """This runs before the permission checks, so that the owner is shown exactly the definition that will run."""
    if isinstance(call, operations.Launch):
        given = call.fleet  # if this is a path, the dispatcher has already checked it
        await planner.load_definition(fleets, call)
        is_in_cockpit_folder = Path(call.fleet).parent in (library.EXAMPLES, fleets.tasks.home.path / "fleets")
        if call.fleet != given and not is_in_cockpit_folder:
            await dispatcher.check_input(call.fleet, caller)
    elif isinstance(call, SendMessage | ResumeTask | CancelTurn):
        task = fleets.tasks.get(call.task_id)
        gives_values = isinstance(call, ResumeTask) and call.extra_environment
        if task.stands_for_run and not gives_values:
            message = f"{task.id} stands for the Run {task.fleet_run_id}. Use `cockpit fleet`, or one of its nodes."
            raise CockpitError(Code.OPTION_UNSUPPORTED, message)
    if caller.task_id and isinstance(call, operations.RunFleet):  # do not ask the owner about an invalid Fleet
        await asyncio.to_thread(library.make_plan, Path(call.fleet), call.definition or "", call.args, call.overrides)
