"""The tools on offer. Every call passes through here, and waits for the server's word."""

import asyncio
import secrets
from collections.abc import Iterable

from pydantic import ValidationError
from pydantic_ai.messages import INVALID_JSON_KEY, ToolCallPart, ToolReturnPart
from pydantic_ai.tools import ToolDefinition

from cockpit_server.host.agents import events
from cockpit_server.host.agents.builtin.program.link import Link
from cockpit_server.host.agents.builtin.program.tools.base import Action, Arguments, Place, Result, Tool, ToolError
from cockpit_server.host.agents.builtin.program.tools.editing import Edit, Write
from cockpit_server.host.agents.builtin.program.tools.question import Question
from cockpit_server.host.agents.builtin.program.tools.reading import Find, Grep, Ls, Read
from cockpit_server.host.agents.builtin.program.tools.shell import Bash
from cockpit_server.host.agents.wire.turns import Answered, Denied
from cockpit_server.protocol.agents import Equipment
from cockpit_server.protocol.transcript import ToolCall, ToolStatus

_OWN: tuple[type[Arguments], ...] = (Read, Grep, Find, Ls, Edit, Write, Bash, Question)
_FAULTS = (ToolError, OSError, ValueError, RuntimeError)  # the last two: a NUL in a path, a loop of links


class Toolbox:
    def __init__(self, link: Link, place: Place, equipment: Equipment) -> None:
        self._link = link
        self._place = place
        self._equipment = equipment
        self._tools: dict[str, Tool] = {}
        self.add(arguments.as_tool() for arguments in _OWN)

    def add(self, tools: Iterable[Tool]) -> None:
        self._tools |= {tool.name: tool for tool in tools if self._equipment.permits(tool.name)}

    def definitions(self) -> list[ToolDefinition]:
        return [
            ToolDefinition(
                name=tool.name, description=tool.description, parameters_json_schema=tool.schema, strict=False
            )
            for tool in self._tools.values()
        ]

    async def use(self, turn: str, call: ToolCallPart) -> ToolReturnPart:
        item = secrets.token_hex(6)  # some models repeat their own ids
        try:
            action = await asyncio.to_thread(self._prepare, call)
        except _FAULTS as error:
            shown = ToolCall(name=call.tool_name.capitalize(), subject="", input=call.args_as_json_str())
            self._link.emit(events.ToolStarted(turn, item, shown))
            result = _failed(error)
        else:
            self._link.emit(events.ToolStarted(turn, item, action.call))
            result = await self._carry_out(turn, item, action)
        self._link.emit(events.ToolFinished(turn, item, result.status, result.output, result.exit_code, result.changes))
        return ToolReturnPart(call.tool_name, self._link.redact(result.for_model), call.tool_call_id)

    def _prepare(self, call: ToolCallPart) -> Action:
        if not (tool := self._tools.get(call.tool_name)):
            raise ToolError(f"There is no tool {call.tool_name!r}. You have: {', '.join(self._tools) or 'none'}.")
        if INVALID_JSON_KEY in (arguments := call.args_as_dict()):
            raise ToolError("The arguments are not a whole JSON object. If they were cut off, send less at a time.")
        return tool.prepare(arguments, self._place)

    async def _carry_out(self, turn: str, item: str, action: Action) -> Result:
        decision = await self._link.ask(events.RequestRaised(turn, item, action.request, item))
        if isinstance(decision, Denied):
            return Result(f"The user declined this. {decision.reason}".strip(), ToolStatus.DENIED)
        try:
            return await action.run(decision.answers if isinstance(decision, Answered) else {})
        except _FAULTS as error:
            return _failed(error)


def _failed(error: Exception) -> Result:
    if isinstance(error, ValidationError):
        problems = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        return Result(f"The arguments are wrong. {'; '.join(problems)}", ToolStatus.FAILED)
    return Result(str(error), ToolStatus.FAILED)
