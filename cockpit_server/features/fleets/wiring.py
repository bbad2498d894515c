import asyncio
from functools import partial
from pathlib import Path
from typing import Any

from cockpit_server.core.dispatch import Caller, Dispatcher
from cockpit_server.features.crews.service import Crews
from cockpit_server.features.fleets import handlers, library, permission_checks, planner
from cockpit_server.features.fleets.engine import Engine
from cockpit_server.features.fleets.service import Fleets
from cockpit_server.features.review.service import Review
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operation import Call
from cockpit_server.protocol.operations import fleets as operations
from cockpit_server.protocol.operations.lifecycle import ResumeTask
from cockpit_server.protocol.operations.messages import SendMessage
from cockpit_server.protocol.operations.turns import CancelTurn
from cockpit_server.tasks.builder import ServerBuilder, Stage


async def wire_fleets(builder: ServerBuilder, crews: Crews, review: Review) -> None:
    fleets = Fleets(crews.tasks, crews.asks, crews, review)
    await fleets.store.load()
    engine = Engine(fleets)
    builder.mount(fleets, handlers.read_handlers)
    builder.mount(engine, handlers.change_handlers)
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
        if task.fleet_run_id and not task.fleet_node:
            message = f"{task.id} stands for the Run {task.fleet_run_id}. Use `cockpit fleet`, or one of its nodes."
            raise CockpitError(Code.OPTION_UNSUPPORTED, message)
    if caller.task_id and isinstance(call, operations.RunFleet):  # do not ask the owner about an invalid Fleet
        await asyncio.to_thread(library.make_plan, Path(call.fleet), call.definition or "", call.args, call.overrides)
