"""Handles Cockpit's calls in order, until standard input closes."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from typing import assert_never

from pydantic import TypeAdapter
from pydantic_ai.exceptions import AgentRunError
from pydantic_ai.messages import ModelRequest, UserPromptPart

from cockpit_server.host.agents import events
from cockpit_server.host.agents.builtin import messages
from cockpit_server.host.agents.builtin.messages import Connection
from cockpit_server.host.agents.builtin.program import images, planning
from cockpit_server.host.agents.builtin.program.coding_tools import coding_tools
from cockpit_server.host.agents.builtin.program.conversation import Conversation, system_prompt
from cockpit_server.host.agents.builtin.program.history import History
from cockpit_server.host.agents.builtin.program.models import Endpoint, Models, failure_of, is_refusal_of_content
from cockpit_server.host.agents.builtin.program.tools import ToolRunner, Workspace
from cockpit_server.host.agents.runtime import AgentError, Prompt, Selection
from cockpit_server.protocol import limits
from cockpit_server.protocol.tasks import ErrorReason, Outcome

TurnBody = Callable[[str, Endpoint], Awaitable[None]]


async def serve() -> None:
    lines = asyncio.StreamReader(limits.AGENT_LINE_BYTES)
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(lines), sys.stdin)
    calls: TypeAdapter[messages.AnyCall] = TypeAdapter(messages.AnyCall)
    async with AsyncExitStack() as resources:
        connection = Connection()
        agent = Agent(connection, resources)
        async for line in lines:
            call = calls.validate_json(line)
            reply = messages.Reply(id=call.id)
            try:
                await agent.handle(call)
            except Exception as error:
                reply.failure = _failure(error)
            connection.write(reply.model_dump(mode="json"))


class Agent:
    _conversation: Conversation
    _selection: Selection

    def __init__(self, connection: Connection, resources: AsyncExitStack) -> None:
        self._connection = connection
        self._resources = resources
        self._workspace = Workspace(Path.cwd())
        self._models = Models(connection.secrets)
        self._turn: asyncio.Task[events.Failure | None] | None = None
        self._is_steerable = False

    async def handle(self, call: messages.AnyCall) -> None:
        match call:
            case messages.Open():
                await self._open(call)
            case messages.Send():
                self._send(call)
            case messages.Steer():
                if not (self._is_steerable and self._turn and not self._turn.done()):
                    raise AgentError("The turn has already ended.")
                self._conversation.history.add(_as_message(call.prompt), held=True)
            case messages.Compact():
                self._begin(call.turn, self._conversation.compact, is_steerable=False)
            case messages.Cancel():
                if self._turn and not self._turn.cancelling():
                    self._turn.cancel()
            case messages.SetPlanning():
                self._workspace.is_planning = call.is_on
            case messages.Decide():
                self._workspace.unreadable = call.unreadable
                self._connection.decide(call.key, call.decision)
            case _:
                assert_never(call)

    async def _open(self, call: messages.Open) -> None:
        connection, directory = self._connection, self._workspace.directory
        self._workspace.is_planning = call.is_planning
        history = History(call.storage)
        if call.session_id:
            history = History.resume(call.storage, call.session_id, call.fork_before)
        await self._models.discover()
        self._select(call.selection)
        connection.emit(events.ModelsListed(self._models.catalogue))
        tool_runner = ToolRunner(connection, self._workspace, call.equipment)
        tool_runner.add([*coding_tools(), planning.Todo.as_tool()])
        tool_runner.planning_tools = [planning.Plan.as_tool()]
        if call.mcp_server:
            from cockpit_server.host.agents.builtin.program.mcp_tools import connect  # loads the MCP SDK

            tool_runner.add(await self._resources.enter_async_context(connect(call.mcp_server)))
        self._conversation = Conversation(
            history, tool_runner, system_prompt(call, directory, connection.emit), connection.emit
        )
        if call.session_id:
            connection.emit(events.SessionOpened(history.session_id))

    def _select(self, selection: Selection) -> None:
        chosen = self._selection = self._models.resolve(selection)
        self._connection.emit(events.ModelResolved(chosen.model, chosen.effort, chosen.service_tier))

    def _send(self, call: messages.Send) -> None:
        history = self._conversation.history
        is_first = not history.messages
        self._select(call.selection)
        history.release()
        mark = history.mark()
        history.add(_as_message(call.prompt))
        if is_first:
            self._connection.emit(events.SessionOpened(history.session_id))
        self._connection.emit(events.TurnMarked(call.turn, mark))
        self._begin(call.turn, self._conversation.answer, is_steerable=True)

    def _begin(self, turn: str, work: TurnBody, is_steerable: bool) -> None:
        self._turn, self._is_steerable = asyncio.create_task(self._work(turn, work)), is_steerable
        self._turn.add_done_callback(partial(self._end, turn))

    async def _work(self, turn: str, work: TurnBody) -> events.Failure | None:
        endpoint = await self._models.endpoint(self._selection)
        try:
            await work(turn, endpoint)
        except AgentRunError as error:
            if is_refusal_of_content(error):
                self._conversation.drop_unanswered_images()
            return failure_of(error, endpoint.provider)
        return None

    def _end(self, turn: str, work: asyncio.Task[events.Failure | None]) -> None:
        if work.cancelled():
            self._connection.emit(events.TurnEnded(turn, Outcome.INTERRUPTED))
            return
        failure = _failure(error) if (error := work.exception()) else work.result()
        self._connection.emit(events.TurnEnded(turn, Outcome.FAILED if failure else Outcome.COMPLETED, failure))


def _as_message(prompt: Prompt) -> ModelRequest:
    attached = [images.load(path) for path in prompt.images]
    return ModelRequest([UserPromptPart([prompt.whole_text, *attached] if attached else prompt.whole_text)])


def _failure(error: BaseException) -> events.Failure:
    if isinstance(error, BaseExceptionGroup):
        return _failure(error.exceptions[0])
    if isinstance(error, AgentError):
        return error.failure
    return events.Failure(ErrorReason.PROVIDER_ERROR, f"{type(error).__name__}: {error}")
