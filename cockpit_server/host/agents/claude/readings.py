"""What Claude Code tells only when it is asked: its model, the size of its context, and a running command's output."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from cockpit_server.host.agents.claude import messages
from cockpit_server.host.agents.claude.client import Client
from cockpit_server.host.agents.events import ContextMeasured, ModelResolved, SelectionChanged, ToolProgressed
from cockpit_server.host.agents.runtime import AgentError, Emit, Selection
from cockpit_server.protocol.tasks import ContextUse

_OUTPUT_SECONDS = 0.5
_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")


class Readings:
    def __init__(self, client: Client, emit: Emit) -> None:
        self._client = client
        self._emit = emit
        self._model = ModelResolved(None, None)
        self._usage: messages.ApiUsage = {}  # of the latest request of the conversation itself
        self._limit: int | None = None
        self.knows_limit = False  # it has been asked for, since the model last changed

    async def read_model(self) -> None:
        before, self._model = self._model, await self._client.read_model()
        self.knows_limit &= self._model.model == before.model
        self._emit(self._model)

    async def follow_command(self, command: messages.LocalCommand) -> None:
        """A command of its own, such as /model, lasts only as long as the process unless the task takes it over."""
        before, argument = self._model, command["args"].strip()
        await self.read_model()
        model, effort = self._client.selection.model, self._client.selection.effort
        if self._model.model != before.model:
            model = argument if command["command"] == "model" else self._model.model
            effort = effort and self._model.effort  # the new model may not have it
            await self.measure_context()
        elif self._model.effort != before.effort or (command["command"], argument) == ("effort", self._model.effort):
            effort = None if argument == "auto" else self._model.effort
        if (chosen := Selection(model=model, effort=effort)) != self._client.selection:
            self._client.selection = chosen
            self._emit(SelectionChanged(model, effort))

    def note_usage(self, event: messages.ApiEvent) -> None:
        """A reply names its input when it starts, and its output when it ends."""
        if "message" in event:
            self._usage = event["message"].get("usage") or {}
        else:
            self._usage |= {name: count for name, count in (event.get("usage") or {}).items() if count}
            self._report()

    async def measure_context(self, is_rewritten: bool = False) -> None:
        """`is_rewritten`: no request has had this conversation yet, so only Claude Code's estimate is to be had."""
        self.knows_limit = True
        with suppress(AgentError):  # An older Claude Code does not know the request.
            context = await self._client.read_context()
            self._limit = context.get("maxTokens")
            if is_rewritten:
                self._usage = {"input_tokens": context["totalTokens"]}
            self._report()

    async def follow_output(self, turn: str, item: str, task_id: str, is_running: Callable[[str], bool]) -> None:
        shown = ""
        with suppress(AgentError):  # The command has ended meanwhile.
            while is_running(item):
                output = await self._client.read_output(task_id)
                if output != shown and is_running(item):
                    self._emit(ToolProgressed(turn, item, shown := output, is_whole=True))
                await asyncio.sleep(_OUTPUT_SECONDS)

    def _report(self) -> None:
        if tokens := sum(self._usage.get(name) or 0 for name in _TOKENS):
            self._emit(ContextMeasured(ContextUse(tokens=tokens, limit=self._limit)))
