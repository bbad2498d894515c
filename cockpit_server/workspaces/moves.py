"""Moves a branch together with the files and the index of its checkout, wholly or not at all.

Git overwrites files in place, so a kill or a full disk leaves them cut short. Here all that takes time or space happens
in a `Stage`. Then, while git holds the lock on each ref, renames exchange the files, and refs move last. So the ref
alone says whether a move has happened, and a note of it in Cockpit's home lets the next server finish or undo it.
"""

import asyncio
import logging
import os
import secrets
import shlex
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Self

from pydantic import Field

from cockpit_server.host.processes.spawner import Spawner
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.model import Model
from cockpit_server.workspaces import commits, conflicts, isolated_git
from cockpit_server.workspaces.git import Git, GitError, GitKilledError, named, open_git, printable
from cockpit_server.workspaces.isolated_git import Checkout
from cockpit_server.workspaces.manifests import atomic_write
from cockpit_server.workspaces.staging import Stage, is_folder

log = logging.getLogger(__name__)
_LOCK_ATTEMPTS = 20  # an editor that runs `git status` holds the index for a moment
_LOCK_PAUSE_SECONDS = 0.1
_FAILURES = (*isolated_git.FAILURES, CockpitError)


class Move(Model):
    repository: Path
    checkout: Checkout | None  # where the branch is checked out
    branch: str | None  # None for a detached HEAD
    old: str | None  # None before the first commit
    files_at: str  # the commit whose files the checkout has: `old`, or one that was made of its uncommitted files
    new: str
    reason: str  # for the reflog
    token: str = Field(default_factory=lambda: secrets.token_hex(6))

    @classmethod
    def of_work(cls, work: commits.Work, new: str, reason: str) -> Self:
        """Put the work's own branch at `new`."""
        checkout = work.checkout
        assert work.commit
        return cls(
            repository=checkout.repository,
            checkout=checkout,
            branch=work.branch,
            old=checkout.head,
            files_at=work.commit,
            new=new,
            reason=reason,
        )

    @property
    def reference(self) -> str:
        return f"refs/heads/{self.branch}" if self.branch else "HEAD"

    def place(self, git: Git) -> Git:
        placed = git.in_folder(self.checkout.top) if self.checkout else git.in_repository(self.repository)
        return placed.with_variables(GIT_OPTIONAL_LOCKS="0")

    def stage(self) -> Stage | None:
        return Stage(self.checkout, self.token) if self.checkout else None


class Intent(Model):
    """The first move decides: once it has happened, the others are made to follow."""

    task_id: str
    summary: str  # for a person, once it has happened
    moves: list[Move]


class MovedMeanwhileError(GitError):
    """The branch is no longer where its move begins, or no longer checked out where it was."""

    def __init__(self, move: Move) -> None:
        super().__init__(f"{move.branch or 'HEAD'} has changed meanwhile. Try again")
        self.move = move


class Mover:
    def __init__(self, folder: Path, spawner: Spawner) -> None:
        self._folder, self._spawner = folder, spawner
        self._locks: defaultdict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def perform(self, git: Git, intent: Intent) -> list[str]:
        """Raises if nothing has moved. Returns a warning if a later move could not follow the first."""
        group = git.process_group
        async with (
            self._locks[intent.moves[0].repository],
            open_git(self._spawner, group.directory, group.environment) as steady,  # which nobody can cancel
        ):
            await self.recover(steady, intent.moves[0].repository)
            self._folder.mkdir(exist_ok=True)
            note = self._folder / f"{intent.moves[0].token}.json"
            await asyncio.to_thread(_write, note, intent)
            job = asyncio.create_task(_perform(git, steady, intent, note))
            try:
                return await asyncio.shield(job)
            finally:
                await asyncio.wait([job])  # a cancellation must not leave it open

    async def recover(self, git: Git, repository: Path | None = None) -> list[Intent]:
        """Finish or undo what was cut short. Returns what has happened."""
        happened = []
        for note in sorted(self._folder.glob("*.json")):
            try:
                intent = Intent.model_validate_json(note.read_bytes())
                first, *followers = intent.moves
                if repository not in (None, first.repository):
                    continue
                has_moved = [await _settle(git, move, was_killed=True) for move in intent.moves]
                for move, has_followed in zip(followers, has_moved[1:], strict=True):
                    if has_moved[0] and not has_followed and not await _follow_late(git, move):
                        intent.summary += f" But {_stays(move)}, since it has changed meanwhile."
                note.unlink()
                happened += [intent] if has_moved[0] else []
            except _FAILURES as error:  # the repository may be on a disk that is not mounted now
                log.warning("Could not settle the landing in %s: %r", note, error)
        return happened


async def require_free(git: Git, top: Path, old: str, changes: dict[str, str], branch: str | None) -> None:
    """Refuse if uncommitted work is in the way of `changes`, which has git's status letter for each path."""
    git, options = git.with_variables(GIT_OPTIONAL_LOCKS="0"), ("--no-renames", "--ignore-submodules")
    status = await git.paths("status", "--porcelain", "--untracked-files=no", *options)
    edited = [entry[3:] for entry in status if entry[1] != " "]
    edited += await git.paths("diff-index", "--cached", "--name-only", *options, old)  # HEAD may be behind `old`
    if paths := (changes.keys() & edited) | await asyncio.to_thread(_taken_places, top, changes):
        raise _in_the_way(top, list(paths), branch)


def _write(note: Path, intent: Intent) -> None:
    with atomic_write(note) as file:
        file.write(intent.model_dump_json().encode())


async def _perform(git: Git, steady: Git, intent: Intent, note: Path) -> list[str]:
    failure = await _attempt(git, intent.moves)
    has_moved = [await _settle(steady, move, isinstance(failure, GitKilledError)) for move in intent.moves]
    note.unlink()
    if failure and not has_moved[0]:
        raise failure
    behind = [move for move, has in zip(intent.moves, has_moved, strict=True) if not has]
    return [printable(f"{_stays(move)}: {failure}") for move in behind if not await _follow_late(steady, move)]


def _stays(move: Move) -> str:
    return printable(f"{move.branch or 'HEAD'} stays where it was, in {move.repository}")


async def _follow_late(git: Git, move: Move) -> bool:
    failure = await _attempt(git, [move])
    return await _settle(git, move, isinstance(failure, GitKilledError))


async def _attempt(git: Git, moves: list[Move]) -> Exception | None:
    try:
        stages = [await _prepare(move.place(git), move) for move in moves]
        async with AsyncExitStack() as refs:  # any may be refused until all are locked, and the first moves first
            for move in reversed(moves):
                await refs.enter_async_context(_changing_ref(move.place(git), move))
            for move, stage in zip(moves, stages, strict=True):
                if stage and (edited := await asyncio.to_thread(stage.edited)):
                    raise _in_the_way(stage.checkout.top, edited, move.branch)
                if stage:
                    await asyncio.to_thread(stage.exchange)
    except _FAILURES as error:
        return error
    return None


async def _prepare(git: Git, move: Move) -> Stage | None:
    if stage := move.stage():
        await _lock(stage)
    if await _position(git, move) != move.old or (stage and await git.current_branch() != move.branch):
        raise MovedMeanwhileError(move)
    if stage is None:
        return None
    changes = await conflicts.changed_paths(git, move.files_at, move.new)
    await asyncio.to_thread(stage.open, changes)
    git = git.with_variables(GIT_INDEX_FILE=str(stage.index))
    if move.files_at != move.old:
        committed = await conflicts.changed_paths(git, move.old or stage.checkout.empty("tree"), move.files_at)
        await commits.set_entries(git, move.files_at, committed)
    if changes:
        await _refresh(git)
        await require_free(git, stage.checkout.top, move.files_at, changes, move.branch)
        switch = ("-m", "-u", move.files_at, move.new)
        await git.run("read-tree", "--dry-run", *switch)  # it also sees edits of files that are assumed unchanged
        await (await _aside(git, stage)).run("read-tree", *switch)
    await asyncio.to_thread(stage.seal, {path for path, letter in changes.items() if letter == "D"})
    return stage


async def _lock(stage: Stage) -> None:
    for _ in range(_LOCK_ATTEMPTS):
        if stage.try_to_lock():
            return
        await asyncio.sleep(_LOCK_PAUSE_SECONDS)
    raise CockpitError(Code.MERGE_BLOCKED, printable(f"Another git is at work, or has left {stage.lock} behind."))


async def _aside(git: Git, stage: Stage) -> Git:
    """A git whose work tree is the empty stage, where it writes only what changes. Filters run in the real one."""
    filters = await git.run("config", "-z", "--get-regexp", r"^filter\..*\.(smudge|process)$", fine=(0, 1))
    go_home = f'cd {shlex.quote(str(stage.checkout.top))} && export GIT_WORK_TREE="$PWD" && '
    settings = [
        f"{key}={go_home.replace('%', '%%') if key.endswith('smudge') else go_home}{command}"
        for key, _, command in (item.partition("\n") for item in filters.split("\0")[:-1])
        if command
    ]
    aside = git.in_folder(stage.new).with_settings(*settings)
    return aside.with_variables(GIT_DIR=str(stage.checkout.git_dir), GIT_WORK_TREE=str(stage.new))


@asynccontextmanager
async def _changing_ref(git: Git, move: Move) -> AsyncIterator[None]:
    update = f"update {move.reference} {move.new} {move.old or '0' * len(move.new)}"
    try:
        async with git.with_hooks().changing_ref(update, move.reason):
            yield
    except GitError as error:
        if await _position(git, move) not in (move.old, move.new):
            raise MovedMeanwhileError(move) from error
        raise


async def _settle(git: Git, move: Move, was_killed: bool) -> bool:
    """Finish the move if its ref has moved, and undo it otherwise. Returns which."""
    git, stage = move.place(git), move.stage()
    position = await _position(git, move)
    is_elsewhere = position not in (move.old, move.new)
    has_moved = position == move.new or (
        is_elsewhere and await git.find("merge-base", "--is-ancestor", move.new, str(position)) is not None
    )
    if was_killed and (stage is None or stage.is_ready):
        _remove_stale_locks(move)
    if stage:
        # Whoever has committed on top of a half-made move has made those files their own.
        await asyncio.to_thread(stage.finish if has_moved else stage.close if is_elsewhere else stage.undo)
        if has_moved:
            await _refresh(git)  # or `git diff-index` would take each renamed file for changed
    return has_moved


def _remove_stale_locks(move: Move) -> None:
    git_dir = move.checkout.git_dir if move.checkout else move.repository
    for lock in (move.repository / f"refs/heads/{move.branch}.lock", git_dir / "HEAD.lock"):
        with suppress(FileNotFoundError):
            if lock.read_bytes().strip() in (b"", move.new.encode()):
                lock.unlink()


async def _position(git: Git, move: Move) -> str | None:
    return await git.run("rev-parse", "--verify", "--quiet", move.reference, fine=(0, 1)) or None


async def _refresh(git: Git) -> None:
    await git.find("update-index", "-q", "--ignore-submodules", "--refresh")


def _taken_places(top: Path, changes: dict[str, str]) -> set[str]:
    """An untracked or ignored file may be where a new file or its folder must go."""
    new = [path for path, letter in changes.items() if letter == "A"]
    leaving = {path.casefold() for path, letter in changes.items() if letter == "D"}  # a file system may ignore case
    wanted = {*new, *(folder for path in new for folder in conflicts.folders_above(path))}
    there = {path for path in wanted if os.path.lexists(top / path) and not is_folder(top / path)}
    for path in new:
        if is_folder(top / path) and not os.path.lexists(top / path / ".git"):
            there |= {str(file.relative_to(top)) for file in (top / path).rglob("*") if not is_folder(file)}
    return {path for path in there if leaving.isdisjoint(map(str.casefold, [path, *conflicts.folders_above(path)]))}


def _in_the_way(top: Path, paths: list[str], branch: str | None) -> CockpitError:
    files = sorted(map(printable, paths))
    return CockpitError(
        Code.MERGE_TARGET_DIRTY,
        f"The merge would overwrite uncommitted work in {printable(str(top))}: {named(files)}. "
        "Nothing was changed. Commit or stash that work, then try again.",
        files=files,
        into=branch,
    )
