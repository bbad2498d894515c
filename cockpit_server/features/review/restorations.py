"""Carries out the changes to files that a rewind or a revert has planned, undoes them, and tells the agent."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Literal

from cockpit_server.features.review.checkpoint_stores import CheckpointStores, Taken
from cockpit_server.features.review.record import Restoration, ReviewRecords, StoredSwap
from cockpit_server.features.review.task_diffs import require_checkout
from cockpit_server.features.review.turn_checkpoints import TurnRecorder
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.mailbox import Message, Origin, OriginKind
from cockpit_server.protocol.review import Restored, RestoredFile
from cockpit_server.tasks.interface import Tasks, require_rest
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.workspaces import isolated_git, prefixes, restoring
from cockpit_server.workspaces.git import Git, named, printable
from cockpit_server.workspaces.restoring import Swap

_KEPT_NOTES = 20


class Restorations:
    def __init__(self, tasks: Tasks, records: ReviewRecords, stores: CheckpointStores, recorder: TurnRecorder) -> None:
        self._tasks, self._records, self._stores, self._recorder = tasks, records, stores, recorder
        tasks.on.prompting.add(self._add_notes_to_prompt)

    @asynccontextmanager
    async def changing(self, task_id: str) -> AsyncIterator[tuple[TaskRecord, Git]]:
        """Yield the task at rest. Nobody can send to it, merge it or complete it meanwhile."""
        tasks = self._tasks
        async with tasks.sending(task_id), tasks.finishing(task_id), self._recorder.holding_turns(task_id):
            record = tasks.get_open(task_id)
            await self._recorder.settled(record)
            require_rest(record)
            try:
                async with self._stores.git() as git:
                    yield record, git
            except isolated_git.FAILURES as error:
                raise _failure(error, "Nothing was changed.") from error
            if record.changes:
                await self._recorder.summarise(record)

    @asynccontextmanager
    async def swapping(
        self, git: Git, record: TaskRecord, restoration: Restoration, now: Taken, swaps: list[Swap]
    ) -> AsyncIterator[None]:
        """Make the swaps. If that fails, or the block does, the files are put back."""
        for prefix, part in now.parts.items():
            blobs = {each.split()[1] for swap in swaps_inside(prefix, swaps) for each in (swap.old, swap.new) if each}
            if blobs - await part.store.present(git, blobs):
                message = "The checkpoints have lost some of the files. Nothing was changed."
                raise CockpitError(Code.NO_CHECKPOINT, message)
        restoration.found, restoration.swaps = now.ref, list(map(StoredSwap.of, swaps))
        self._records.save_restoration(restoration)
        await self._tasks.store.settled()  # so that it can be undone after a crash
        try:
            await self._apply(git, record, now, swaps)
            yield
        except (*isolated_git.FAILURES, CockpitError) as error:
            with suppress(*isolated_git.FAILURES):
                back, _ = await asyncio.to_thread(_way_back, now, restoration)
                await self._apply(git, record, now, back)
                self._records.delete_restoration(restoration)
                raise _failure(error, "Nothing was changed.") from error
            raise _failure(error, "Some files have changed. An undo puts them back.") from error

    async def tell(self, record: TaskRecord, restoration: Restoration, what: str) -> None:
        """Have the agent learn of it with its next prompt, since it remembers the files as they were."""
        if restoration.swaps:
            restoration.note = f"The user {what}, which changed {_names(restoration)}."
            self._records.save_restoration(restoration)
            await self._note(record, restoration.note)

    async def undo(self, task_id: str, kind: Literal["rewind", "revert"], only_files: bool = False) -> Restored:
        async with self.changing(task_id) as (record, git):
            stored = await self._records.restorations(record.id)
            if not (done := [each for each in stored if each.kind == kind and (each.swaps or not only_files)]):
                raise CockpitError(Code.NOTHING_TO_UNDO, f"{record.id} has no {kind} to undo.")
            last = done[-1]
            has_conversation = last.position is not None and not only_files
            is_latest = record.last_rewind is not None and record.last_rewind.position == last.position
            if has_conversation and not is_latest:
                advice = " `--undo --only files` brings back its files." if last.swaps else ""
                message = f"The conversation has gone on since that rewind.{advice}"
                raise CockpitError(Code.NOTHING_TO_UNDO, message, canUndoFiles=bool(last.swaps))
            swaps = await self._undo_files(git, record, last) if last.swaps else []
            note = f"Undid {last.description}."
            if has_conversation:
                self._tasks.undo_conversation_rewind(record, note)
            else:
                self._tasks.transcripts.note(record, note)
                await self._tell_of_undo(record, last)
            if is_latest and not has_conversation:
                last.swaps = []  # its conversation can still come back
                self._records.save_restoration(last)
            else:
                self._records.delete_restoration(last)
            return Restored(task_id=record.id, files=describe(swaps), has_conversation=has_conversation)

    async def _undo_files(self, git: Git, record: TaskRecord, restoration: Restoration) -> list[Swap]:
        """Its row stays until all is done, so an undo that fails half-way can be repeated."""
        require_checkout(self._tasks, record)
        now = await self._stores.take(git, record.directory)
        if not restoration.found or restoration.found.checkout != now.ref.checkout:
            raise CockpitError(Code.NOTHING_TO_UNDO, f"{record.id} has moved to another checkout since.")
        swaps, conflicts = await asyncio.to_thread(_way_back, now, restoration)
        if conflicts:
            raise conflict(conflicts)
        try:
            await self._apply(git, record, now, swaps)
        except isolated_git.FAILURES as error:
            raise _failure(error, "Some files may have come back. Undo again for the rest.") from error
        return swaps

    async def _apply(self, git: Git, record: TaskRecord, now: Taken, swaps: list[Swap]) -> None:
        self._recorder.note_writer(record)
        try:
            for prefix, part in now.parts.items():
                kept = part.checkout.top if prefix else Path(record.directory)
                await restoring.apply(git, part.store, part.checkout, swaps_inside(prefix, swaps), kept)
        finally:
            self._recorder.note_writer(record)  # for a turn that has begun meanwhile

    async def _tell_of_undo(self, record: TaskRecord, restoration: Restoration) -> None:
        state = await self._records.state(record.id)
        if restoration.note in state.notes:
            state.notes.remove(restoration.note)
            self._records.save_state(record.id)
        elif restoration.swaps:
            await self._note(record, f"The user undid {restoration.description}, which changed {_names(restoration)}.")

    async def _note(self, record: TaskRecord, note: str) -> None:
        state = await self._records.state(record.id)
        state.notes = [*state.notes, note][-_KEPT_NOTES:]
        self._records.save_state(record.id)

    def _add_notes_to_prompt(self, record: TaskRecord, prompt: list[Message]) -> None:
        if (state := self._records.states.get(record.id)) and state.notes:
            text = " ".join([*state.notes, "Read a file again before you rely on what you remember of it."])
            prompt.append(self._tasks.mailbox.post(record, text, Origin(kind=OriginKind.NOTICE), restorable=False))
            state.notes = []
            self._records.save_state(record.id)


def describe(swaps: Sequence[Swap]) -> list[RestoredFile]:
    return [
        RestoredFile(
            path=printable(swap.path), action="delete" if swap.new is None else "restore" if swap.old else "recreate"
        )
        for swap in swaps
    ]


def swaps_inside(prefix: str, swaps: Iterable[Swap]) -> list[Swap]:
    """Those of one repository, by their paths there."""
    return [swap._replace(path=own) for swap in swaps if (own := prefixes.inside(prefix, swap.path))]


def swaps_below(prefix: str, swaps: Iterable[Swap]) -> list[Swap]:
    return [swap._replace(path=prefix + swap.path) for swap in swaps]


def conflict(paths: list[str], ending: str = "Nothing was changed.") -> CockpitError:
    files = sorted(map(printable, paths))
    message = f"That would overwrite a later edit in {named(files)}. {ending}"
    return CockpitError(Code.REWIND_CONFLICT, message, files=files)


def _way_back(now: Taken, restoration: Restoration) -> tuple[list[Swap], list[str]]:
    """The swaps that undo as much of it as was done, and the files that somebody has changed since."""
    back, conflicts = [], []
    for prefix, part in now.parts.items():
        top = part.checkout.top
        made = {swap.path: swap for swap in swaps_inside(prefix, (stored.swap for stored in restoration.swaps))}
        restoring.remove_partial_files(top, made)
        found = restoring.versions(part.checkout, made)
        swaps = [swap.reversed() for path, swap in made.items() if found[path] == swap.new]
        edited = [path for path, swap in made.items() if found[path] not in (swap.old, swap.new)]
        blocked = restoring.blocked(top, swaps)
        back += swaps_below(prefix, (swap for swap in swaps if swap.path not in blocked))
        conflicts += prefixes.added(prefix, edited + blocked)
    return back, conflicts


def _names(restoration: Restoration) -> str:
    return named([printable(stored.swap.path) for stored in restoration.swaps])


def _failure(error: Exception, outcome: str) -> CockpitError:
    if isinstance(error, CockpitError):
        return CockpitError(error.code, f"{error.message} {outcome}", **error.details)
    code = Code.REWIND_CONFLICT if isinstance(error, restoring.ChangedMeanwhileError) else Code.REWIND_FAILED
    return CockpitError(
        code, f"Could not put the files back: {printable(str(error)) or 'git took too long'}. {outcome}"
    )
