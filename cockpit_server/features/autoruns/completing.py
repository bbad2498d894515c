"""Complete a task that an Autorun started, once it has finished and nobody has anything more to do with it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from cockpit_server.core.background import Background
from cockpit_server.core.dispatch import Caller, Dispatcher
from cockpit_server.protocol.mailbox import Message, OriginKind
from cockpit_server.protocol.operation import Role
from cockpit_server.protocol.operations.lifecycle import CompleteTask
from cockpit_server.protocol.tasks import Outcome, Phase
from cockpit_server.tasks import phases
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord


class Completer:
    def __init__(self, tasks: Tasks, dispatcher: Dispatcher) -> None:
        self._tasks = tasks
        self._dispatcher = dispatcher
        self._watched: set[str] = set()
        self._background = Background()

    async def load(self) -> None:
        rows = await self._tasks.store.read("SELECT task_id FROM autorun_completions")
        self._watched = {task_id for (task_id,) in rows}

    def watch(self, task: TaskRecord) -> None:
        self._watched.add(task.id)
        self._tasks.store.write("INSERT INTO autorun_completions VALUES (?)", task.id)

    @asynccontextmanager
    async def watching(self) -> AsyncIterator[None]:
        tasks = self._tasks
        for task_id in list(self._watched):
            self._notice(tasks.get(task_id))
        tasks.on.receipt.add(self._hear)
        try:
            with tasks.on.changed.added(self._notice):
                yield
        finally:
            await self._background.cancel()

    def _hear(self, message: Message) -> None:
        """A task that the owner has begun to talk to is theirs to complete."""
        if message.origin.kind is OriginKind.USER:
            self._release(message.task_id)

    def _notice(self, task: TaskRecord) -> None:
        if task.completed_at:
            self._release(task.id)
        if not phases.is_busy(task):
            for task_id in self._watched & {task.id, task.parent_id}:
                self._background.start(self._complete_if_finished(task_id))

    async def _complete_if_finished(self, task_id: str) -> None:
        tasks = self._tasks
        task = tasks.get(task_id)
        is_clean = phases.phase(task) is Phase.RESTING and task.last_outcome is Outcome.COMPLETED
        is_awaiting = task.queued or task.has_pending_ask or not all(map(phases.is_at_rest, tasks.children(task)))
        if is_clean and not is_awaiting and task_id in self._watched:
            await self._dispatcher.call(CompleteTask(task_id=task_id, only_at_rest=True), Caller(Role.CLI))

    def _release(self, task_id: str) -> None:
        if task_id in self._watched:
            self._watched.remove(task_id)
            self._tasks.store.write("DELETE FROM autorun_completions WHERE task_id = ?", task_id)
