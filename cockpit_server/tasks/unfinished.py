"""The work that goes on outside a turn: merges, and what an agent has left running in the background."""

import asyncio
import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from cockpit_server.core.background import Background
from cockpit_server.core.store.events import Clock
from cockpit_server.core.timers import Timers
from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.host.messages import HasBackgroundWork
from cockpit_server.protocol.agents import UiMode
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.tasks import phases
from cockpit_server.tasks.hosts import Hosts
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.tasks.registry import Registry
from cockpit_server.tasks.runs import AgentRuns

log = logging.getLogger(__name__)
_CHECK_DELAY_SECONDS = 5
_BRIEF_CHECK_SECONDS = 0.2


class Merges:
    """A merge runs in the server and changes the user's checkout, so the server must not leave during one."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._running = Counter[str]()  # by task
        self._refuses_new = False

    def __contains__(self, record: TaskRecord) -> bool:
        return self._running[record.id] > 0

    @contextmanager
    def running(self, task_id: str) -> Iterator[None]:
        if self._refuses_new:
            raise CockpitError(Code.MERGE_BLOCKED, "The server is ending. Nothing was changed. Try again.")
        self._running += Counter([task_id])
        try:
            yield
        finally:
            self._running -= Counter([task_id])
            self._registry.changes.announce(task_id)

    def refuse_new(self) -> None:
        """Raises instead while one is running."""
        if task_id := next(iter(self._running), None):
            log.info("The end of the server waits for the merge of %s", task_id)
            raise CockpitError(Code.TASK_TURN_IN_FLIGHT, f"{task_id} is being merged.")
        self._refuses_new = True


class BackgroundWork:
    """Which resting agents still have a command or a timer.

    Each answer costs a host a look at every process. So an agent is marked when it has used a tool, and is asked only
    until it says no. The hosts keep the marks for the next server.
    """

    def __init__(self, registry: Registry, runs: AgentRuns, hosts: Hosts, now: Clock) -> None:
        self._registry, self._runs, self._hosts = registry, runs, hosts
        self._seen_reports: dict[str, int] = {}
        self._found: set[str] = set()
        self._checking: asyncio.Task[None] | None = None
        self._background, self._timers = Background(), Timers(now)
        registry.on.changed.add(self._on_task_changed)
        registry.on.removing.add(self._on_task_removed)

    def __contains__(self, record: TaskRecord) -> bool:
        """As of the last check."""
        return record.id in self._found

    def load(self) -> None:
        self._seen_reports = {record.id: record.report_seq for record in self._registry.records.values()}

    async def check(self) -> None:
        await self._ask_each(self._marked())

    async def check_briefly(self) -> None:
        """Wait only a moment. The check goes on, and the next caller sees its result."""
        if marked := self._marked():
            if self._checking is None or self._checking.done():
                self._checking = self._background.start(self._ask_each(marked))
            await asyncio.wait([self._checking], timeout=_BRIEF_CHECK_SECONDS)

    async def close(self) -> None:
        await self._timers.close()
        await self._background.cancel()

    def _marked(self) -> list[TaskRecord]:
        self._registry.flush()
        records = self._registry.records.values()
        return [record for record in records if record.has_process and _key(record) in self._hosts.memory]

    async def _ask_each(self, records: list[TaskRecord]) -> None:
        for record in records:
            if (run := self._runs.running(record)) and not phases.is_live(record):
                seq = record.report_seq
                with suppress(AgentError):
                    if await run.ask(HasBackgroundWork()) and record.has_process:
                        self._found.add(record.id)
                    elif record.report_seq == seq and not record.turn:
                        self._clear(record)

    def _on_task_changed(self, record: TaskRecord) -> None:
        has_reported = self._seen_reports.get(record.id) != record.report_seq
        self._seen_reports[record.id] = record.report_seq
        if not record.has_process:
            self._clear(record)
        elif has_reported and (record.tool_calls or record.ui_mode is UiMode.TERMINAL):  # whose tools are not seen
            self._hosts.remember(_key(record), "")
            self._timers.after(record.id, _CHECK_DELAY_SECONDS, lambda: self._ask_each([record]))

    def _on_task_removed(self, record: TaskRecord) -> None:
        self._seen_reports.pop(record.id, None)
        self._clear(record)

    def _clear(self, record: TaskRecord) -> None:
        self._found.discard(record.id)
        self._timers.cancel(record.id)
        self._hosts.remember(_key(record), None)


def _key(record: TaskRecord) -> str:
    return f"may work in the background: {record.id}"
