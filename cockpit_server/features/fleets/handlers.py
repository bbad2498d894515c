"""Start and steer Runs. Changes to one Run take turns, and each takes effect in a single step at its end."""

import asyncio
from collections.abc import AsyncIterator, Callable, Container
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from cockpit_server.core.dispatch import Caller, Handlers, keyed_id
from cockpit_server.features.fleets import planner, redoing, run_task, runtimes, views, workspaces
from cockpit_server.features.fleets.engine import Engine
from cockpit_server.features.fleets.record import RESUMABLE, NodeOutcome, OpenRun
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.fleets import NodeStatus, RunStatus, RunSummary
from cockpit_server.protocol.operations import fleets as operations
from cockpit_server.protocol.operations.fleets import CompletedTasks, RemovedRun, Restart, RunState
from cockpit_server.tasks import phases

change_handlers = Handlers[Engine]()
Checked = TypeVar("Checked")


@change_handlers.operation
async def run_fleet(engine: Engine, launch: operations.RunFleet, caller: Caller) -> RunSummary:
    fleets, run_id = engine.fleets, keyed_id("run", caller.task_id, launch.create_key)
    async with fleets.tasks.lock(run_id):
        if run_id not in fleets.store.records:
            run = await planner.plan_run(fleets, launch, caller, run_id, launch.title)
            directory, environment = Path(run.record.directory), fleets.environment(run)
            if run.config.repository:
                run.config.base_commit = await workspaces.base_commit(fleets.tasks, directory, environment)
            if not launch.skip_account_check:
                await runtimes.check_accounts(fleets.tasks, run.config.launch_options, environment)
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
                redoing.reset_node(engine.fleets.store, run, state)
    return RunState(run=views.full(run))


@change_handlers.operation
async def retry_node(engine: Engine, retry: operations.RetryNode, caller: Caller) -> RunState:
    store = engine.fleets.store

    def check(run: OpenRun) -> redoing.RetryPlan:
        return redoing.plan_retry(run, store.node(run, retry.node), retry.grant_iterations)

    async with _restarting(engine, retry, caller, check) as (run, retry_plan):
        store.log(run, "retried", retry.node)
        for loop in retry_plan.loops:
            loop.granted_iterations += retry.grant_iterations
            store.save_node(run, loop)
        engine.stop_nodes(run, [each for state in retry_plan.to_reset for each in run.subtree(state)])
        for state in retry_plan.to_reset:
            redoing.reset_node(store, run, state)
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
    """`check` sees the Run under its new terms, and may refuse. The block must not wait."""
    fleets = engine.fleets
    async with _locked_run(engine, restart.run_id) as run:
        config, plan = await planner.apply_overrides(fleets, run, restart, caller)
        check(replace(run, config=config, plan=plan))
        if run.environment is None and (restart.environment is not None or caller.task_id):
            run.environment = fleets.tasks.environment_of(caller, restart.environment)
        await run_task.restore(fleets, run)
        fleets.store.record(run.id)  # meanwhile it may have been pruned, or have moved on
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
