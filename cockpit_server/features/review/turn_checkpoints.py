"""Takes a checkpoint before and after each turn, and keeps the size of a task's changes true in its row.

A task's jobs run one after another, and whoever reads its checkpoints waits for them with `settled`. If git fails or
is slow, the turn goes on without a checkpoint.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from cockpit_server.core.background import Background
from cockpit_server.core.checkouts import checkout_holding
from cockpit_server.features.review.checkpoint_stores import CheckpointStores, Taken
from cockpit_server.features.review.record import CheckpointRef, ReviewRecords, TurnCheckpoints
from cockpit_server.features.review.rewind_evidence import changed_since
from cockpit_server.features.review.task_diffs import TaskDiffs, summary_of
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.tasks import ChangeSummary
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord, Turn
from cockpit_server.workspaces import isolated_git
from cockpit_server.workspaces.git import Git, printable

log = logging.getLogger(__name__)
PATIENCE_SECONDS = 30  # of an agent. The checkpoint is finished all the same, so that the next one is quick.
WORK_AFTER_LAST_WORD = timedelta(minutes=1)  # allowed to an agent that died with its machine
_NO_CHANGES = ChangeSummary(files=0, added=0, removed=0)


class TurnRecorder:
    def __init__(self, tasks: Tasks, records: ReviewRecords, stores: CheckpointStores, diffs: TaskDiffs) -> None:
        self._tasks, self._records, self._stores, self._diffs = tasks, records, stores, diffs
        self._running: dict[str, tuple[Path | None, TurnCheckpoints]] = {}  # by task, with its checkout
        self._last_jobs: dict[str, asyncio.Task[None]] = {}
        self._unheard: set[str] = set()  # the tasks whose agents may have gone on while there was no server
        # The turns that may have ended while there was no server, and when, unless their agents will say.
        self._unseen_ends: dict[str, datetime | None] = {}
        self._finished_at: dict[str, datetime] = {}  # by task, as its agent last said
        self._summarised: dict[str, CheckpointRef] = {}  # what each task's row is true of
        self._background = Background()
        self._is_closed = False
        tasks.on.before_turn.append(self._before_turn)
        tasks.on.before_report.append(self.settled)
        tasks.on.turn_announced.add(self._on_turn_announced)
        tasks.on.agent_finished.add(self._on_agent_finished)
        tasks.on.changed.add(self._on_task_changed)
        tasks.on.removing.add(self._on_task_removing)

    async def load(self) -> None:
        self._unheard = {record.id for record in self._tasks.by_id.values() if record.has_process}
        for turn in await self._records.open_turns():
            record = self._tasks.get(turn.task_id)
            self._running[record.id] = (checkout_holding(Path(record.directory)), turn)
            end = record.last_activity_at
            if record.turn_id == turn.turn_id:
                last = await self._tasks.transcripts.page(record, max(record.transcript_end - 1, 0), 1)
                end = max([end, *(entry.created_at for entry in last.entries)]) + WORK_AFTER_LAST_WORD
            self._unseen_ends[turn.turn_id] = end

    def resume(self) -> None:
        async def catch_up(record: TaskRecord) -> None:
            await self._tasks.catch_up(record)
            self._unheard.discard(record.id)

        for task_id in list(self._running):
            self._on_task_changed(self._tasks.get(task_id))
        self._unseen_ends |= dict.fromkeys(turn.turn_id for _, turn in self._running.values())
        for task_id in self._unheard:
            self._background.start(catch_up(self._tasks.get(task_id)))

    async def close(self) -> None:
        """The next server takes the checkpoints that are still due."""
        self._is_closed = True
        await self._background.cancel()

    async def settled(self, record: TaskRecord) -> None:
        self._on_task_changed(record)
        if job := self._last_jobs.get(record.id):
            await asyncio.wait([job])

    def holding_turns(self, task_id: str) -> asyncio.Lock:
        """Held while the task's files are put back. An answer or a notice can begin a turn at any moment."""
        return self._tasks.lock(f"files {task_id}")

    async def take_start(self, record: TaskRecord) -> None:
        """Keep the files as a task without a worktree finds them, so that they are not taken for its work."""
        if record.has_started or record.sessions or not checkout_holding(Path(record.directory)):
            return
        state = await self._records.state(record.id)

        def keep(ref: CheckpointRef) -> None:
            state.start = ref
            self._records.save_state(record.id)

        await self._take_in_time(record, keep)

    async def summarise(self, record: TaskRecord) -> None:
        """Bring the task's row up to date, after its files or its target have changed."""
        await asyncio.wait([self._enqueue(record, partial(self._summarise, record, None))])

    async def note_merge(self, record: TaskRecord) -> None:
        if record.changes and record.changes.files:
            state = await self._records.state(record.id)
            state.landed = record.changes.model_copy(update={"is_landed": True})
            self._records.save_state(record.id)
        await self.summarise(record)

    def note_writer(self, record: TaskRecord) -> list[str]:
        """The task is about to change its checkout. Returns the others that are in a turn there."""
        top = checkout_holding(Path(record.directory))
        others = [turn for task_id, (its_top, turn) in self._running.items() if its_top == top and task_id != record.id]
        for turn in others:
            if record.id not in turn.overlapping_task_ids:
                turn.overlapping_task_ids.append(record.id)
                self._records.save_turn(turn)
        return [turn.task_id for turn in others]

    async def _before_turn(self, record: TaskRecord, turn: Turn) -> None:
        async with self.holding_turns(record.id):
            opened = self._open(record, turn) if record.turn is turn else None
        if opened:
            await self._take_in_time(record, partial(self._keep_before, opened))
            await self._records.state(record.id)  # its notes go with the prompt

    def _on_turn_announced(self, record: TaskRecord, turn: Turn) -> None:
        """Nothing can make this agent wait, but it has yet to hear from its model. Unless the news is old."""

        async def take(opened: TurnCheckpoints, is_late: bool, git: Git) -> None:
            ends = [each.after for each in await self._records.turns(record.id) if each.after] if is_late else []
            self._keep_before(opened, ends[-1] if ends else (await self._stores.take(git, record.directory)).ref)

        if opened := self._open(record, turn):
            if is_late := record.id in self._unheard:
                self._unseen_ends[turn.id] = None
            self._enqueue(record, partial(take, opened, is_late))

    def _on_agent_finished(self, record: TaskRecord, moment: datetime) -> None:
        self._finished_at[record.id] = moment

    def _on_task_changed(self, record: TaskRecord) -> None:
        if (running := self._running.get(record.id)) and running[1].turn_id != record.turn_id:
            del self._running[record.id]
            finished_at = self._finished_at.pop(record.id, None)
            self._enqueue(record, partial(self._take_after, record, running[1], finished_at))

    def _on_task_removing(self, record: TaskRecord) -> None:
        self._unheard.discard(record.id)
        for by_task in (self._running, self._finished_at, self._summarised, self._records.states):
            by_task.pop(record.id, None)

    def _open(self, record: TaskRecord, turn: Turn) -> TurnCheckpoints | None:
        self._on_task_changed(record)
        if not (top := checkout_holding(Path(record.directory))):
            return None
        self._finished_at.pop(record.id, None)
        opened = TurnCheckpoints(task_id=record.id, turn_id=turn.id, overlapping_task_ids=self.note_writer(record))
        self._running[record.id] = (top, opened)
        self._records.save_turn(opened)
        return opened

    def _keep_before(self, turn: TurnCheckpoints, ref: CheckpointRef) -> None:
        turn.before = ref
        self._records.save_turn(turn)

    async def _take_in_time(self, record: TaskRecord, keep: Callable[[CheckpointRef], None]) -> None:
        """One that is finished after the agent has gone ahead may hold some of its work, and is not kept."""
        is_awaited = True

        async def take(git: Git) -> None:
            taken = await self._stores.take(git, record.directory)
            if is_awaited:
                keep(taken.ref)

        try:
            await asyncio.wait([self._enqueue(record, take)], timeout=PATIENCE_SECONDS)
        finally:
            is_awaited = False

    async def _take_after(
        self, record: TaskRecord, turn: TurnCheckpoints, finished_at: datetime | None, git: Git
    ) -> None:
        taken = None
        try:
            taken = await self._stores.take(git, record.directory)
        except isolated_git.FAILURES as error:
            log.warning("%s has no checkpoint after its turn: %r", record.id, error)
        if taken and turn.before and turn.before.checkout == taken.ref.checkout:
            turn.after, turn.changes = taken.ref, _NO_CHANGES if turn.before == taken.ref else None
            if (end := self._end_of(record, turn, finished_at)) and turn.changes is None:
                turn.edited_later = await self._changed_after(git, turn, taken, end)
        turn.is_open = False
        self._records.save_turn(turn)
        if turn.after and turn.changes is None and (diff := await self._diffs.since(git, record, turn.before, taken)):
            turn.changes = summary_of(diff)
            self._records.save_turn(turn)
        if taken and self._summarised.get(record.id) != taken.ref:
            await self._summarise(record, taken, git, turn)

    def _end_of(self, record: TaskRecord, turn: TurnCheckpoints, finished_at: datetime | None) -> datetime | None:
        """When the agent stopped working. The checkpoint comes a moment later, or much later if no server ran."""
        is_working_again = record.turn and record.turn.under_way
        return self._unseen_ends.pop(turn.turn_id, None) or (None if is_working_again else finished_at)

    async def _changed_after(self, git: Git, turn: TurnCheckpoints, now: Taken, end: datetime) -> list[str]:
        """Without deleted files, since bringing one back loses nothing."""
        later = []
        for prefix, part in now.parts.items():
            before = await self._stores.read(git, turn.before.parts.get(prefix) if turn.before else None)
            changes = await part.store.changes(git, before[0], part.checkpoint) if before else {}
            paths = [path for path, (_, new) in changes.items() if new]
            changed = await asyncio.to_thread(changed_since, part.checkout.top, paths, end)
            later += [prefix + printable(path) for path in changed]
        return later

    async def _summarise(
        self, record: TaskRecord, now: Taken | None, git: Git, turn: TurnCheckpoints | None = None
    ) -> None:
        state = await self._records.state(record.id)
        now = now or await self._stores.take(git, record.directory)
        if turn and turn.changes and turn.before == state.start:  # the turn is all that there is
            changes = turn.changes
        else:
            diff = await self._diffs.whole(git, record, [], now)
            # Work that has landed leaves the diff, because the base moves past it.
            has_same_files = state.summarised_tree == now.trees
            if record.worktree and has_same_files and not diff.files and record.changes and record.changes.files:
                state.landed = record.changes.model_copy(update={"is_landed": True})
            changes = state.landed if state.landed and not diff.files else summary_of(diff)
        self._tasks.relabel(record, changes=changes)
        self._summarised[record.id], state.summarised_tree = now.ref, now.trees
        self._records.save_state(record.id)

    def _enqueue(self, record: TaskRecord, work: Callable[[Git], Awaitable[None]]) -> asyncio.Task[None]:
        earlier = self._last_jobs.get(record.id)

        async def run() -> None:
            try:
                if earlier:
                    await asyncio.wait([earlier])
                if not self._is_closed:
                    async with self._stores.git() as git:
                        await work(git)
            except (*isolated_git.FAILURES, CockpitError) as error:
                log.warning("%s: could not record its changes: %r", record.id, error)
            finally:
                if self._last_jobs.get(record.id) is job:
                    del self._last_jobs[record.id]

        job = self._last_jobs[record.id] = self._background.start(run())
        return job
