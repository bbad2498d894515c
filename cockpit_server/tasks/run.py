"""One run as the server sees it: what it stores about the run, and its calls to the agent.

A call is stored with the change that causes it, and is sent after that commit. It stays stored until its reply has been
heard, so a new server repeats it. The host performs it once.
"""

import asyncio
import logging
import secrets
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import TypeVar

from cockpit_server.core.store.store import Store
from cockpit_server.host import messages
from cockpit_server.host.messages import Failed, Packet
from cockpit_server.protocol.model import Model
from cockpit_server.tasks.hosts import HostConnection, RunGoneError
from cockpit_server.tasks.record import TaskRecord

log = logging.getLogger(__name__)
Result = TypeVar("Result")


class RaisedRequest(Model):
    """A request by the adapter's own names for it and for its tool call."""

    key: str
    item: str | None = None


class RunState(Model):
    task_id: str
    host_id: str = ""
    has_terminal: bool = False
    start_failure: Failed | None = None
    is_ending: bool = False
    last_call: int = 0

    # The listener's.
    positions: dict[str, int] = {}  # of the unfinished entries, by the adapter's item
    requests: dict[str, RaisedRequest] = {}  # those that wait, by their ids
    decided_at_once: set[str] = set()  # by key, in this turn
    ended_turns: list[str] = []  # the latest


class AgentRun:
    def __init__(
        self, record: TaskRecord, store: Store, run_id: str | None = None, state: RunState | None = None
    ) -> None:
        self.id = run_id or f"run_{secrets.token_hex(6)}"
        self.record = record
        self.state = state or RunState(task_id=record.id)
        self.host: HostConnection | None = None  # from just before its agent starts
        self.previous: AgentRun | None = None  # of the same task, while it may still be ending
        self.last_heard = time.monotonic()
        self.resources = ExitStack()
        self.started, self.ended = asyncio.Event(), asyncio.Event()
        self.calls: dict[int, messages.Call] = {}  # unanswered
        self._store = store
        self._waiters: dict[int, asyncio.Future[None]] = {}

    async def after_previous(self) -> None:
        if self.previous:
            await self.previous.ended.wait()
            self.previous = None

    def place(self, host: HostConnection) -> None:
        self.host, self.state.host_id = host, host.id
        self.save()

    def save(self) -> None:
        self._store.before_commit(self, self._write)

    def send(self, message: object) -> None:
        if self.host:
            self.host.send(message, self.id)

    async def ask(self, query: messages.Query[Result]) -> Result:
        if self.host is None:
            raise RunGoneError
        return await self.host.ask(self.id, query)

    def call(self, call: messages.Call, stored_as: messages.Call | None = None) -> asyncio.Future[None]:
        """The result need not be awaited. With `stored_as`, a new server sends that in place of a secret."""
        number = self.state.last_call + 1
        stored = Packet(stored_as or call, self.id, number).encode()
        self.state.last_call, self.calls[number] = number, call
        self._store.write("INSERT INTO run_calls VALUES (?, ?, ?)", self.id, number, stored)
        self.save()
        self._store.after_commit(partial(self.send_call, number))
        waiter = self._waiters[number] = asyncio.get_running_loop().create_future()
        waiter.add_done_callback(lambda _: waiter.cancelled() or waiter.exception())
        return waiter

    def send_call(self, number: int) -> None:
        if self.host and number in self.calls and not self.state.is_ending:
            self.host.link.send(Packet(self.calls[number], self.id, number).encode())

    def settle(self, replied: messages.Replied, on_reply: Callable[[messages.Call], None]) -> None:
        if (call := self.calls.pop(replied.call, None)) is None:
            return
        self._store.write("DELETE FROM run_calls WHERE run_id = ? AND number = ?", self.id, replied.call)
        if (waiter := self._waiters.pop(replied.call, None)) and not waiter.done():
            if replied.failed:
                waiter.set_exception(replied.failed.error())
            else:
                waiter.set_result(None)
        on_reply(call)

    def _write(self) -> None:
        if self.ended.is_set():
            self._store.write("DELETE FROM runs WHERE id = ?", self.id)
        elif self.host:
            self._store.write("REPLACE INTO runs VALUES (?, ?)", self.id, self.state.model_dump_json())
