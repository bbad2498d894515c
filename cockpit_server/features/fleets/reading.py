"""Look at Fleets and Runs, and take a node's output."""

import asyncio
from typing import Literal

from cockpit_server.core.dispatch import Caller, Handlers
from cockpit_server.features.fleets import gates, library, planner, values, views
from cockpit_server.features.fleets.language import contracts
from cockpit_server.features.fleets.language.grammar import PromptedNode
from cockpit_server.features.fleets.record import NodeState, OpenRun
from cockpit_server.features.fleets.service import Fleets
from cockpit_server.protocol import limits
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.fleets import NodeKind, NodeStatus, RunStatus
from cockpit_server.protocol.operations import fleets as operations
from cockpit_server.protocol.operations.fleets import FleetList, NodeOutput, RunDetail, RunLog, RunState, RunWait
from cockpit_server.tasks.interface import clip
from cockpit_server.workspaces.projects import existing_folder

read_handlers = Handlers[Fleets]()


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
