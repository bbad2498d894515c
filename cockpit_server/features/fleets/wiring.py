import asyncio
from functools import partial
from pathlib import Path
from typing import Any

from cockpit_server.core.dispatch.callers import Caller
from cockpit_server.core.dispatch.dispatcher import Dispatcher
from cockpit_server.features.crews.service import Crews
from cockpit_server.features.crews.table import Need
from cockpit_server.features.fleets import handlers, launching, library, permission_checks, reading
from cockpit_server.features.fleets.engine import Engine
from cockpit_server.features.fleets.service import Fleets
from cockpit_server.features.review.service import Review
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operation import Call
from cockpit_server.protocol.operations import fleets as operations
from cockpit_server.protocol.operations.asks import AnswerAsk
from cockpit_server.protocol.operations.lifecycle import ResumeTask
from cockpit_server.protocol.operations.messages import SendMessage
from cockpit_server.protocol.operations.turns import CancelTurn
from cockpit_server.tasks.builder import Assembly, Stage
from cockpit_server.tasks.record import TaskRecord


async def wire_fleets(assembly: Assembly, crews: Crews, review: Review) -> None:
    fleets = Fleets(crews.tasks, crews.asks, crews, review)
    await fleets.book.load()
    engine = Engine(fleets)
    assembly.mount(fleets, reading.handlers)
    assembly.mount(engine, handlers.handlers)
    assembly.check(Stage.SETTLING, partial(_check, fleets, assembly.dispatcher))

    # Running, resuming and retrying are not declared, so a confined task waits for the owner.
    assembly.guard.harmless(operations.SubmitOutput)
    for ending in (operations.PauseRun, operations.StopRun, operations.CompleteRunTasks):
        assembly.guard.directs(ending, partial(_unless_own, fleets))
    for starting in (operations.RunFleet, operations.ResumeRun, operations.RetryNode):
        assembly.guard.runs(starting, partial(permission_checks.of_run, fleets))
    # A Crew waits for nobody: its Runs are held to its mode, and `_check` keeps it to its own.
    crews.table.needs(Need.NOTHING, *reading.handlers.by_call, *handlers.handlers.by_call)
    assembly.run(engine.running())


async def _check(fleets: Fleets, dispatcher: Dispatcher, call: Call[Any], caller: Caller) -> None:
    """Comes before the guard, so that the owner is shown the very definition that then runs."""
    if isinstance(call, operations.Launch):
        given = call.fleet  # if that is a path, it has been judged as it arrived
        await launching.freeze(fleets, call)
        is_cockpits = Path(call.fleet).parent in (library.EXAMPLES, fleets.tasks.home.path / "fleets")
        if call.fleet != given and not is_cockpits:
            await dispatcher.check_input(call.fleet, caller)
    elif isinstance(call, SendMessage | ResumeTask | CancelTurn):
        task = fleets.tasks.registry.get(call.task_id)
        if task.fleet_run_id and not task.fleet_node:
            message = f"{task.id} stands for the Run {task.fleet_run_id}. Use `cockpit fleet`, or one of its nodes."
            raise CockpitError(Code.OPTION_UNSUPPORTED, message)
    if caller.task_id is None:
        return
    if isinstance(call, operations.RunFleet):  # the owner is not asked about what could not run
        await asyncio.to_thread(library.make_plan, Path(call.fleet), call.definition or "", call.args, call.overrides)
    elif isinstance(call, AnswerAsk) and fleets.asks.get_open(call.ask_id).fleet_run_id:
        raise CockpitError(Code.FORBIDDEN, "A human gate is for a person to answer.")
    elif isinstance(call, operations.RunChange) and (crew := fleets.crews.roster.of_task(caller.task_id)):
        record = fleets.book.record(call.run_id)
        if record.crew_id != crew.id or caller.task_id not in (crew.task_id, record.caller_task_id):
            raise CockpitError(
                Code.FORBIDDEN_FROM_CREW, "A Crew changes only its own Runs, and its child only its own."
            )


def _unless_own(fleets: Fleets, change: operations.RunChange[Any], caller: Caller) -> list[TaskRecord]:
    record = fleets.book.record(change.run_id)
    return [] if record.caller_task_id == caller.task_id else [fleets.tasks.registry.get(record.task_id)]
