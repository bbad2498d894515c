"""Follows the event log and turns events into triggers.

Its cursor is committed with the runs that an event led to, so no event is lost or handled twice.
"""

from collections.abc import Iterator, Mapping
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial
from typing import Any

from cockpit_server.core.dispatch import Caller
from cockpit_server.core.store.feed import Changes
from cockpit_server.features.asks import Asks
from cockpit_server.features.hooks.service import Hooks
from cockpit_server.features.hooks.triggers import DEPTH_VARIABLE, AutorunFacts, Trigger
from cockpit_server.protocol import events, limits
from cockpit_server.protocol.hooks import HookEvent
from cockpit_server.protocol.operation import Call, Change
from cockpit_server.protocol.operations.asks import AnswerAsk
from cockpit_server.protocol.operations.fleets import Restart
from cockpit_server.protocol.tasks import Status, Task

_EVENT_BY_STATUS = {
    Status.RUNNING: HookEvent.TASK_RUNNING,
    Status.WAITING_CONFIRMATION: HookEvent.TASK_WAITING,
    Status.ERROR: HookEvent.TASK_ERROR,
    Status.COMPLETED: HookEvent.TASK_COMPLETED,
}
_SAVE_EVERY = 1_000


@dataclass
class _TaskState:
    state: str
    depth: int  # the depth of the hook run that last set the task to work, or 0


class Watcher:
    """Writes nothing to the store while there are no hooks."""

    def __init__(self, hooks: Hooks, asks: Asks) -> None:
        self.hooks = hooks
        self._tasks, self._asks = hooks.tasks, asks
        self._task_states: dict[str, _TaskState] = {}
        self._cursor = 0
        self._progress = Changes()
        self._has_ended = False

    async def load(self) -> None:
        store, self._cursor = self._tasks.store, self._tasks.events.cursor
        if self.hooks.by_id:
            [(saved,)] = await store.read("SELECT seq FROM hook_cursor")
            self._cursor = max(saved, self._cursor - limits.KEPT_EVENTS + _SAVE_EVERY)
            self._task_states = {row[0]: _TaskState(*row[1:]) for row in await store.read("SELECT * FROM hook_tasks")}

    async def follow(self) -> None:
        try:
            async with aclosing(self._tasks.events.follow(self._cursor)) as followed:
                async for event in followed:
                    if event.seq > self._cursor:
                        await self._handle_event(event)
                        self._progress.announce("")
        finally:
            self._has_ended = True
            self._progress.announce("")

    async def catch_up(self) -> None:
        wanted = self._tasks.events.cursor
        async for _ in self._progress.each(""):
            if self._cursor >= wanted or self._has_ended:
                return

    async def before_hooks_change(self) -> None:
        """Handle all events so far, so that a hook which is added or changed next sees only later events."""
        await self.catch_up()
        if not self.hooks.by_id:
            self._cursor, self._task_states = self._tasks.events.cursor, {}
            self._tasks.store.write("DELETE FROM hook_tasks")
            for record in self._tasks.by_id.values():
                self._save_state(record.id, _TaskState(_state(self._tasks.view(record)), 0))
        self._save_cursor()

    async def record_depth(self, call: Call[Any], caller: Caller) -> None:
        """Record the hook depth of a call that sets a task to work. The depth comes in the caller's environment."""
        if not (self.hooks.by_id and isinstance(call, Change) and hasattr(call, "environment")):
            return
        await self.catch_up()  # what happened before this call had another cause
        for task_id in self._set_to_work_by(call):
            if known := self._task_states.get(task_id):
                self._save_state(task_id, _TaskState(known.state, self._depth_from(caller.task_id, call.environment)))

    def _set_to_work_by(self, change: Change[Any]) -> list[str]:
        if isinstance(change, Restart):
            return [task.id for task in self._tasks.by_id.values() if task.fleet_run_id == change.run_id]
        ask = self._asks.open.get(change.ask_id) if isinstance(change, AnswerAsk) else None
        return [ask.task_id if ask else getattr(change, "task_id", "")]

    async def _handle_event(self, event: events.Event) -> None:
        triggers = await self._triggers_for(event) if self.hooks.by_id else []
        self._cursor = max(self._cursor, event.seq)
        for trigger in triggers:
            if trigger.ask or not _is_fleet_run(trigger.task):
                self.hooks.fire(trigger)
        if triggers or (self.hooks.by_id and event.seq % _SAVE_EVERY == 0):
            self._save_cursor()

    async def _triggers_for(self, event: events.Event) -> list[Trigger]:
        assert event.at
        trigger = partial(Trigger, at=event.at)
        match event:
            case events.TaskChanged(task=task):
                kinds = list(self._transitions(task))
                return [trigger(event=kind, task=task, depth=self._depth(task.id)) for kind in kinds]
            case events.TaskRemoved():
                self._task_states.pop(event.task_id, None)
                self._tasks.store.write("DELETE FROM hook_tasks WHERE task_id = ?", event.task_id)
            case events.AskCreated() | events.AskResolved():
                ask = event.ask if isinstance(event, events.AskCreated) else await self._asks.find(event.ask_id)
                return [trigger(event=HookEvent(event.type), ask=ask, **self._about(event.task_id))]
            case events.AutorunTriggered(run=run):
                autorun = AutorunFacts(id=event.autorun_id, name=event.name, status=run.status)
                return [trigger(event=HookEvent(event.type), autorun=autorun, **self._about(run.task_id))]
            case events.FleetRunStarted() | events.FleetRunCompleted():
                return [trigger(event=HookEvent(event.type), fleet=event.run, depth=self._depth(event.run.task_id))]
        return []

    def _transitions(self, task: Task) -> Iterator[HookEvent]:
        known = self._task_states.get(task.id)
        if known is None:
            record = self._tasks.by_id.get(task.id)
            known = _TaskState("", self._depth_from(task.created_by_task_id, record.environment if record else None))
            yield HookEvent.TASK_CREATED
        if known.state != _state(task):
            self._save_state(task.id, _TaskState(_state(task), known.depth))
            yield _EVENT_BY_STATUS[task.status]

    def _about(self, task_id: str | None) -> dict[str, Any]:
        record = self._tasks.by_id.get(task_id or "")
        return {"task": self._tasks.view(record), "depth": self._depth(record.id)} if record else {}

    def _depth(self, task_id: str) -> int:
        return known.depth if (known := self._task_states.get(task_id)) else 0

    def _depth_from(self, task_id: str | None, environment: Mapping[str, str] | None) -> int:
        if task_id:
            return self._depth(task_id)
        given = (environment or {}).get(DEPTH_VARIABLE, "")[:3]
        return int(given) if given.isdecimal() else 0

    def _save_state(self, task_id: str, known: _TaskState) -> None:
        if known != self._task_states.get(task_id):
            self._task_states[task_id] = known
            self._tasks.store.write("REPLACE INTO hook_tasks VALUES (?, ?, ?)", task_id, known.state, known.depth)

    def _save_cursor(self) -> None:
        self._tasks.store.write("REPLACE INTO hook_cursor VALUES (1, ?)", self._cursor)


def _state(task: Task) -> str:
    return f"{task.status} {task.waiting_reason}"


def _is_fleet_run(task: Task | None) -> bool:
    """Whether the task only represents a Fleet Run, which has events of its own."""
    return bool(task and task.fleet_run_id and not task.fleet_node)
