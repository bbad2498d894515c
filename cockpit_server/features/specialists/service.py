"""The service that handlers are given, and the limits on a specialist's turn."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from cockpit_server.core.background import Background
from cockpit_server.features.specialists import prompts
from cockpit_server.features.specialists.deliveries import Deliveries
from cockpit_server.features.specialists.store import Allowance, SpecialistRecord, SpecialistStore
from cockpit_server.host.agents.events import Failure
from cockpit_server.protocol.mailbox import Origin, OriginKind, Receipt
from cockpit_server.protocol.tasks import ErrorReason, Phase
from cockpit_server.tasks import phases
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.permission_checks import CheckChanges
from cockpit_server.tasks.record import TaskRecord, Turn

GRACE_STEPS = 10
_WRAP_UP = Origin(kind=OriginKind.NOTICE, source_id="max_turns")


class Specialists:
    def __init__(self, tasks: Tasks, check_changes: CheckChanges) -> None:
        self.tasks, self.check_changes = tasks, check_changes
        self._background = Background()
        self.store = SpecialistStore(tasks)
        self.deliveries = Deliveries(tasks, self.store, self._background)
        self._limits = TurnLimits(tasks, self.store, self._background)

    async def load(self) -> None:
        await self.store.load()
        await self.deliveries.load()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Enter this once agents may start.

        It first picks up the results that became ready while it was not running.
        """
        try:
            with self.tasks.on.changed.added(self._on_task_changed):
                self.deliveries.deliver_ready()
                for specialist in self.store.by_id.values():
                    self._limits.on_task_changed(self.store.task(specialist))
                yield
        finally:
            await self._background.cancel()

    def _on_task_changed(self, task: TaskRecord) -> None:
        self._limits.on_task_changed(task)
        self.deliveries.on_task_changed(task)


class TurnLimits:
    """Stops a specialist's turn when it exceeds its time limit or its number of model calls."""

    def __init__(self, tasks: Tasks, store: SpecialistStore, background: Background) -> None:
        self._tasks = tasks
        self._store = store
        self._background = background
        self._watched: set[str] = set()

    def on_task_changed(self, task: TaskRecord) -> None:
        if (specialist := self._store.by_id.get(task.id)) is None:
            return
        if task.turn is None:
            self._withdraw_wrap_up(task)
        elif task.turn.id not in self._watched:
            self._watched.add(task.turn.id)
            self._background.start(self._watch(task, task.turn, specialist))

    async def _watch(self, task: TaskRecord, turn: Turn, specialist: SpecialistRecord) -> None:
        loop = asyncio.get_running_loop()
        try:
            allowance = await self._allowance(task, turn, specialist)
            async with asyncio.timeout(None) as deadline:
                async for _ in self._tasks.watch(task.id):
                    if task.turn is not turn:
                        return
                    if (due := deadline.when()) is not None:
                        allowance.seconds = due - loop.time()
                    is_working = phases.phase(task) is Phase.WORKING  # time spent waiting for a person does not count
                    left = allowance.seconds
                    deadline.reschedule(loop.time() + left if is_working and left is not None else None)
                    if is_working != (allowance.working_since is not None):
                        self._save(task, allowance, is_working)

                    if (limit := task.max_turns) and turn.steps >= limit + GRACE_STEPS:
                        self._stop(task, turn, ErrorReason.TURN_LIMIT, f"{turn.steps} steps; max_turns is {limit}")
                    elif limit and turn.steps >= limit and not allowance.is_warned:
                        allowance.is_warned = True
                        self._save(task, allowance, is_working)
                        notice = self._tasks.mailbox.post(
                            task, prompts.wrap_up(limit, GRACE_STEPS), _WRAP_UP, restorable=False
                        )
                        self._background.start(self._tasks.steer(task, notice))
        except TimeoutError:
            self._stop(task, turn, ErrorReason.TIME_LIMIT, f"{specialist.timeout_seconds:g} seconds of work, its limit")
        finally:
            self._watched.discard(turn.id)

    async def _allowance(self, task: TaskRecord, turn: Turn, specialist: SpecialistRecord) -> Allowance:
        """A turn that an earlier server watched goes on with what it has left."""
        if specialist.allowance is None or specialist.allowance.turn_id != turn.id:
            return Allowance(turn_id=turn.id, seconds=specialist.timeout_seconds)
        left = specialist.allowance.model_copy(update={"working_since": None})
        since = specialist.allowance.working_since
        await self._tasks.catch_up(task)  # it may have finished in time, or begun to wait for a person
        if since and left.seconds is not None and phases.phase(task) is Phase.WORKING:
            left.seconds -= max(0, (self._tasks.now() - since).total_seconds())
        return left

    def _save(self, task: TaskRecord, allowance: Allowance, is_working: bool) -> None:
        allowance.working_since = self._tasks.now() if is_working else None
        if specialist := self._store.by_id.get(task.id):
            specialist.allowance = allowance.model_copy()
            self._store.save(specialist)

    def _stop(self, task: TaskRecord, turn: Turn, reason: ErrorReason, after: str) -> None:
        if task.turn is turn:
            self._tasks.fail(task, Failure(reason, f"The specialist was stopped after {after}."))

    def _withdraw_wrap_up(self, task: TaskRecord) -> None:
        """A wrap-up message that is still queued would begin a new turn, whose answer would replace the result."""
        queued = self._tasks.mailbox.with_receipt(task, Receipt.QUEUED) if task.queued else []
        if late := next((message for message in queued if message.origin == _WRAP_UP), None):
            self._tasks.mailbox.mark(task, late, Receipt.UNDELIVERABLE, "turn_ended")
