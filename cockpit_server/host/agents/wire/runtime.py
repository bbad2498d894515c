"""The part of a runtime that is the same for every agent that speaks JSON lines."""

import asyncio
import time
from abc import abstractmethod
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress

from cockpit_server.host.agents.events import Exited, Noted
from cockpit_server.host.agents.runtime import AgentError, Emit, Launch, Runtime
from cockpit_server.host.agents.wire.process import Json, JsonLinesProcess
from cockpit_server.host.agents.wire.startup import is_probe
from cockpit_server.host.agents.wire.turns import Allowed, Answered, Denied, TurnTracker
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.tasks import ErrorReason

CONFIRMATION_SECONDS = 30.0
START_SECONDS = 15 * 60.0  # Claude Code gives one hook ten minutes.
_NOTE_SECONDS = 3.0
_USUAL_START_ROUNDS = 5  # An agent that names no cause is left this many rounds before its start counts as slow.
_UNKNOWN_CAUSE = "A hook, an extension or an MCP server in its settings may be holding it up."


class WireRuntime(Runtime):
    label: str

    def __init__(self, launch: Launch, emit: Emit) -> None:
        super().__init__(launch, emit)
        self.process = self._new_process()
        self.turns = TurnTracker(emit, self.is_working)
        self.awaited_at_start: dict[str, str] = {}  # the hooks and servers that the agent is known to wait for, by id
        self._is_up = False
        self._message_arrived = asyncio.Event()
        self._background_tasks: set[asyncio.Task[None]] = set()

    @abstractmethod
    async def open(self) -> None:
        """Start `process`, initialize the protocol, and open or resume the conversation."""

    @abstractmethod
    def receive(self, message: Json) -> None:
        """Turn one message into events."""

    @abstractmethod
    def is_working(self) -> bool:
        """Whether the agent is still working on the current turn."""

    async def start(self) -> None:
        try:
            async with self.starting():
                await self.open()
            if not self.process.is_running:
                raise AgentError(f"{self.label} exited as soon as it had started.")
        except AgentError as error:
            if error.failure.reason in (ErrorReason.SIGNED_OUT, ErrorReason.SESSION_LOST):
                raise
            raise AgentError(error.failure.message, ErrorReason.START_FAILED) from error
        except (KeyError, TypeError, ValueError) as error:
            message = f"{self.label} answered in a form that Cockpit does not know: {error!r}"
            raise AgentError(message, ErrorReason.START_FAILED) from error
        self._is_up = True

    @asynccontextmanager
    async def starting(self) -> AsyncIterator[None]:
        """Give the agent time for what the user has it run at a start, and say meanwhile what that is."""
        if self.process.is_starting or is_probe(self.launch):  # A probe has nowhere to say why it takes long.
            yield
            return
        self.awaited_at_start.clear()
        self.process.is_starting = True
        try:
            async with asyncio.timeout(None) as limit:
                watching = asyncio.create_task(self._watch_start(limit))
                yield
        except TimeoutError:
            if not limit.expired():
                raise
            message = f"{self.label} did not start within {START_SECONDS / 60:g} minutes. {self._cause_of_delay()}"
            raise AgentError(message, ErrorReason.START_FAILED) from None
        finally:
            watching.cancel()
            self.process.is_starting = False

    async def _watch_start(self, limit: asyncio.Timeout) -> None:
        began, rounds, noted = time.monotonic(), 0, ""
        while time.monotonic() - began < START_SECONDS:
            await asyncio.sleep(_NOTE_SECONDS)
            rounds += 1
            is_news = self.awaited_at_start or (not noted and rounds >= _USUAL_START_ROUNDS)
            if is_news and (cause := self._cause_of_delay()) != noted:
                self.emit(Noted(f"{self.label} is still starting. {cause}"))
                noted = cause
        limit.reschedule(0)

    def _cause_of_delay(self) -> str:
        awaited = " and ".join(dict.fromkeys(self.awaited_at_start.values()))
        return f"It is waiting for {awaited}." if awaited else _UNKNOWN_CAUSE

    async def close(self) -> None:
        self._is_up = False
        self.turns.abandon()
        for task in self._background_tasks:
            task.cancel()
        await self.process.close()
        self._message_arrived.set()

    async def end_process(self) -> None:
        """End the agent and all that it started, without emitting `Exited`. `process` can then be started again."""
        was_up, self._is_up = self._is_up, False
        await self.launch.process_group.end()
        await self.process.close()
        is_starting, self.process = self.process.is_starting, self._new_process()
        self._is_up, self.process.is_starting = was_up, is_starting

    async def allow(self, key: str) -> None:
        await self.turns.decide(key, Allowed())

    async def deny(self, key: str, reason: str) -> None:
        await self.turns.decide(key, Denied(reason))

    async def answer(self, key: str, answers: dict[str, list[str]]) -> None:
        await self.turns.decide(key, Answered(answers))

    async def set_approval_mode(self, mode: ApprovalMode) -> None:
        """By default there is nothing to tell the agent, because the gate applies the mode."""

    def in_background(self, work: Coroutine[object, object, None]) -> None:
        """Run work that `receive` cannot wait for. It is cancelled when the runtime closes."""
        self._background_tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._background_tasks.discard)

    async def confirms(self, condition: Callable[[], object], is_start: bool = False) -> bool:
        """Wait until the agent's messages make `condition` true. False if it exits first, or takes too long."""
        with suppress(TimeoutError):
            async with asyncio.timeout(None if is_start and self.process.is_starting else CONFIRMATION_SECONDS):
                while self.process.is_running and not condition():
                    self._message_arrived.clear()
                    await self._message_arrived.wait()
        return bool(condition())

    def _new_process(self) -> JsonLinesProcess:
        return JsonLinesProcess(self.label, self._on_message, self._on_exit, self.launch.keep_pace)

    def _on_message(self, message: Json) -> None:
        try:
            self.receive(message)
        finally:
            self._message_arrived.set()
            self.turns.settle()

    def _on_exit(self, exited: Exited) -> None:
        self._message_arrived.set()
        if self._is_up:
            self.turns.abandon()
            self.emit(exited)
