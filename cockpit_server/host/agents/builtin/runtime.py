"""The server's adapter for the built-in agent, which already speaks in Cockpit's events."""

from functools import partial
from pathlib import Path

from cockpit_server.host.agents import events
from cockpit_server.host.agents.builtin import messages
from cockpit_server.host.agents.runtime import AgentError, Prompt, Selection
from cockpit_server.host.agents.wire import reads
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.host.agents.wire.runtime import WireRuntime
from cockpit_server.host.agents.wire.turns import Allowed, PendingRequest, UserResponse


class BuiltinRuntime(WireRuntime):
    label = "Cockpit Agent"
    _is_working = False

    async def open(self) -> None:
        launch = self.launch
        await self.process.start(launch.process_group, launch.program)
        await self._call(
            messages.Open(
                storage=launch.storage or launch.scratch,
                session_id=launch.session_id,
                fork_before=launch.fork_before,
                is_planning=launch.is_planning,
                selection=launch.selection,
                equipment=launch.equipment,
                system_prompt=launch.system_prompt,
                extra_folders=launch.extra_folders,
                mcp_server=launch.mcp_server,
            )
        )

    async def send(self, turn: str, prompt: Prompt, selection: Selection) -> bool:
        return await self._begin(messages.Send(turn=turn, prompt=prompt, selection=selection))

    async def compact(self, turn: str) -> None:
        await self._begin(messages.Compact(turn=turn))

    async def steer(self, turn: str, prompt: Prompt) -> bool:
        with self.turns.holding(self.turns.running(turn)):
            try:
                await self._call(messages.Steer(prompt=prompt))
            except AgentError:
                if self.process.is_running:
                    raise
                return False  # it may have stored the prompt before it died
        return True

    async def cancel(self, turn: str) -> None:
        if self.turns.interrupt(turn):
            await self._call(messages.Cancel())

    async def set_planning(self, is_on: bool) -> None:
        await self._call(messages.SetPlanning(is_on=is_on))

    def is_working(self) -> bool:
        return self._is_working

    def receive(self, message: Json) -> None:
        if "event" not in message:
            self.process.resolve(message["id"], message)
            return
        match event := messages.unpack_event(message):
            case events.RequestRaised():
                self._on_tool_call(event)
            case events.TurnEnded():
                self._is_working = False
                if self.turns.current:
                    self.turns.current.failure = event.failure
            case _:
                self.emit(event)

    def _on_tool_call(self, call: events.RequestRaised) -> None:
        """The agent asks about every tool call, and knows nothing about approval modes."""
        skills, paths = list(map(reads.skill_files, self.launch.equipment.skills)), map(Path, call.content.paths)
        is_skill = any(path.is_relative_to(skill) for path in paths for skill in skills)
        is_harmless = is_skill or call.content.tool == messages.TODO
        if self.launch.gate.check(call.content, is_harmless=is_harmless).needs_request:
            self.turns.raise_request(call.key, PendingRequest(call.content, partial(self._decide, call.key), call.item))
        else:
            self.process.write(self._decision(call.key, Allowed()).model_dump(mode="json"))

    def _decision(self, key: str, decision: UserResponse) -> messages.Decide:
        return messages.Decide(key=key, decision=decision, unreadable=self.launch.gate.unreadable())

    async def _begin(self, call: messages.Send | messages.Compact) -> bool:
        with self.turns.beginning(call.turn) as turn:
            if turn.interrupted:
                return False
            self._is_working = True
            try:
                await self._call(call)
            except AgentError:
                self._is_working = False
                raise
        return True

    async def _decide(self, key: str, decision: UserResponse) -> None:
        await self._call(self._decision(key, decision))

    async def _call(self, call: messages.AnyCall) -> None:
        answer = await self.process.call(call.call, lambda call_id: call.model_dump(mode="json") | {"id": call_id})
        if failure := messages.Reply.model_validate(answer).failure:
            raise AgentError(failure.message, failure.reason)
