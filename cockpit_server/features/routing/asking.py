"""Put one question to the owner's model: a run of the built-in agent with no tools, in an empty folder."""

import asyncio
import tempfile
from collections.abc import Mapping
from pathlib import Path

from cockpit_server.host.agents import events
from cockpit_server.host.agents.registry import BUILTIN
from cockpit_server.host.agents.runtime import AgentError, Launch, Prompt, Runtime, Selection, new_turn_id
from cockpit_server.protocol.agents import Equipment
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.settings import environment
from cockpit_server.tasks.interface import Tasks

ANSWER_SECONDS = 25


async def _ask_model(tasks: Tasks, model: str, system_prompt: str, question: str, inherited: Mapping[str, str]) -> str:
    received: asyncio.Queue[events.AgentEvent] = asyncio.Queue()
    program = environment.require_program(BUILTIN, tasks.settings, inherited)
    with tempfile.TemporaryDirectory(dir=tasks.home.scratch, ignore_cleanup_errors=True) as folder:
        process_group = tasks.spawner.process_group(Path(folder), inherited)
        launch = Launch(
            program,
            process_group,
            Path(folder),
            selection=Selection(model=model),
            equipment=Equipment(tools=[]),
            system_prompt=system_prompt,
        )
        runtime = BUILTIN.interface.load()(launch, received.put_nowait)
        try:
            return await asyncio.wait_for(_reply(runtime, question, received), ANSWER_SECONDS)
        except TimeoutError:
            message = f"{model} did not choose within {ANSWER_SECONDS} seconds. No task was created."
            raise CockpitError(Code.SMART_ROUTING_TIMEOUT, message) from None
        except AgentError as error:
            message = f"{model} could not choose, and no task was created. {error.message}"
            raise CockpitError(Code.SMART_ROUTING_FAILED, message, reason=error.failure.reason) from None
        finally:
            await process_group.end()
            await runtime.close()


async def _reply(runtime: Runtime, question: str, received: asyncio.Queue[events.AgentEvent]) -> str:
    await runtime.start()
    await runtime.send(new_turn_id(), Prompt(question), runtime.launch.selection)
    reply = ""
    while True:
        match event := await received.get():
            case events.TextFinished(thinking=False):
                reply = event.text
            case events.TurnEnded(failure=events.Failure() as failure):
                raise AgentError(failure.message, failure.reason)
            case events.TurnEnded():
                return reply
            case events.Exited():
                raise AgentError(event.output or f"{BUILTIN.label} exited.")
