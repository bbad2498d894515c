"""A git worktree for a task: make it, remove it without losing anything, and bring it back."""

import asyncio
import os
import re
import tarfile
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cockpit_server.host.processes.spawner import Spawner
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.workspaces import Worktree
from cockpit_server.workspaces import archives, placement
from cockpit_server.workspaces.git import Git, GitError, open_git, printable
from cockpit_server.workspaces.manifests import MANIFEST, Manifest, read_manifest, write_manifest

_TASK_ID = re.compile(r"[\w-]+")
_FAILURES = (GitError, OSError, ValueError, EOFError, tarfile.TarError)
_NOT_RECOGNISED = "This is no longer the worktree that Cockpit made, so it was left alone."
_NAMED_LOSSES = 10


@dataclass(frozen=True)
class StartPoint:
    """Where a new branch begins, if not at the source's HEAD."""

    revision: str
    target: str | None  # the branch on which its work is to land
    untrusted_fork: str | None = None


class Worktrees:
    def __init__(self, root: Path, archive_root: Path, spawner: Spawner) -> None:
        self._root = root.resolve()
        self._archives = archive_root
        self._spawner = spawner
        # git trips over a worktree that another git is still adding.
        self._locks: defaultdict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def create(
        self,
        task_id: str,
        source_directory: Path,
        branch: str,
        environment: Mapping[str, str],
        start: StartPoint | None = None,
    ) -> tuple[Worktree, Path]:
        """The worktree, and the folder in it that matches `source_directory`."""
        try:
            async with self._git(environment) as git:
                manifest = await self._plan(git, task_id, source_directory, branch, start)
                async with self._locks[manifest.repository]:
                    await self._build(git, manifest)
        except _FAILURES as error:
            raise CockpitError(Code.WORKTREE_FAILED, f"Could not make a worktree for {branch!r}: {error}") from error
        return _view(manifest, "present"), manifest.path / manifest.subfolder

    async def discard(self, task_id: str) -> None:
        """Undo a `create` whose task was never made."""
        with suppress(*_FAILURES):
            async with self._opened(task_id) as (git, manifest):
                if manifest:
                    await self._undo(git, manifest)

    async def remove(self, task_id: str) -> Worktree | None:
        """Save and delete the worktree. One that cannot be saved stays, and its note says why."""
        async with self._opened(task_id) as (git, manifest):
            if manifest is None:
                return None
            try:
                return await self._remove(git, manifest)
            except (archives.CannotSaveError, *_FAILURES) as error:
                if manifest.saved and not os.path.lexists(manifest.path):
                    return _view(manifest, "removed", f"It was saved, but not all of it could be deleted: {error}")
                return _view(manifest, "present", f"The worktree was kept: {error}")

    async def restore(self, task_id: str) -> Worktree | None:
        async with self._opened(task_id) as (git, manifest):
            if manifest is None:
                return None
            try:
                return await self._restore(git, manifest)
            except _FAILURES as error:
                with suppress(OSError):
                    await placement.clear_transit(manifest)
                message = f"Could not restore the worktree: {error}. What was saved is in {self._archive(manifest)}."
                raise CockpitError(Code.WORKTREE_FAILED, message) from error

    def manifest(self, task_id: str) -> Manifest | None:
        return read_manifest(self._archives / task_id) if _TASK_ID.fullmatch(task_id) else None

    def on_disk(self) -> dict[str, Worktree]:
        """By task id, oldest first, whether or not the store has that task."""
        files = sorted(self._archives.glob(f"*/{MANIFEST}"), key=lambda file: file.stat().st_mtime)
        return {file.parent.name: found for file in files if (found := self.look_at(file.parent.name))}

    def look_at(self, task_id: str) -> Worktree | None:
        """Describe the worktree as it is on disk now."""
        if (manifest := self.manifest(task_id)) is None:
            return None
        if placement.is_foreign(manifest, placement.find_git_dir(manifest)) and not manifest.saved:
            return _view(manifest, "abandoned", _NOT_RECOGNISED)
        if manifest.path.exists() and not manifest.saved:
            return _view(manifest, "present")
        return _view(manifest, "removed", self._losses(manifest))

    def is_put_away(self, task_id: str) -> bool:
        """Whether Cockpit removed it or knows it only from a backup. False if somebody else deleted it."""
        manifest = self.manifest(task_id)
        return manifest is not None and bool(manifest.saved or self._not_backed_up(manifest) is not None)

    async def note_setup(self, task_id: str, *, copied: Sequence[str] = (), is_over: bool = False) -> None:
        async with self._opened(task_id) as (_, manifest):
            if manifest:
                manifest.copied = sorted({*manifest.copied, *copied})
                manifest.needs_setup &= not is_over
                await self._write(manifest)

    def holding(self, folder: Path) -> Manifest | None:
        """The worktree that a folder is in."""
        below = folder.relative_to(self._root).parts if folder.is_relative_to(self._root) else ()
        words = below[0].split("-") if below else []  # the repository's name, and then the task's id
        return next(filter(None, (self.manifest("-".join(words[start:])) for start in range(1, len(words)))), None)

    def untrusted_fork(self, folder: Path) -> str | None:
        """The fork whose code the folder holds, unless the owner has agreed that it may be run."""
        manifest = self.holding(folder)
        return manifest.untrusted_fork if manifest else None

    async def trust_fork(self, task_id: str) -> None:
        """The set-up that the worktree went without is due again."""
        async with self._opened(task_id) as (_, manifest):
            if manifest and manifest.untrusted_fork:
                manifest.untrusted_fork, manifest.needs_setup = None, True
                await self._write(manifest)

    def lock(self, manifest: Manifest) -> asyncio.Lock:
        """Held while Cockpit changes the worktree's repository."""
        return self._locks[manifest.repository]

    async def _plan(
        self, git: Git, task_id: str, source_directory: Path, branch: str, start: StartPoint | None
    ) -> Manifest:
        source = git.in_folder(source_directory)
        top = Path(await source.run("rev-parse", "--show-toplevel"))
        if branch.startswith("-") or await git.find("check-ref-format", f"refs/heads/{branch}") is None:
            raise GitError("git does not allow that as the name of a branch")
        revision = start.revision if start else "HEAD"
        head = await source.find("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        tip = await source.branch_tip(branch)
        if start and head is None:
            raise GitError(f"there is no commit {revision!r} to branch from")
        if start and tip not in (None, head):
            raise GitError("that branch exists already, at another commit")
        if tip is None and head is None:
            raise GitError("the repository has no commit to branch from")
        repository = (source_directory / await source.run("rev-parse", "--git-common-dir")).resolve()
        fork = (start and start.untrusted_fork) or self.untrusted_fork(source_directory)
        return Manifest(
            task_id=task_id,
            path=self._root / f"{top.name}-{task_id}",
            branch=branch,
            source_directory=source_directory,
            repository=repository,
            subfolder=await source.run("rev-parse", "--show-prefix"),
            branched_at=None if tip else head,
            began_at=tip or head,
            target=start.target if start else await source.current_branch(),
            untrusted_fork=fork or (self._fork_on(repository, branch) if tip else None),
            needs_setup=True,
        )

    def _fork_on(self, repository: Path, branch: str) -> str | None:
        """A branch outlives its worktree, and holds the same code in the next one."""
        earlier = filter(None, (read_manifest(file.parent) for file in self._archives.glob(f"*/{MANIFEST}")))
        forks = (each.untrusted_fork for each in earlier if (each.repository, each.branch) == (repository, branch))
        return next(filter(None, forks), None)

    async def _build(self, git: Git, manifest: Manifest) -> None:
        repository = git.in_repository(manifest.repository)
        if os.path.lexists(manifest.path):
            raise FileExistsError(f"{manifest.path} already exists")
        if manifest.branched_at:
            # Before the manifest is written, so that only a branch which this call made is ever undone.
            await repository.run("branch", "--no-track", "--", manifest.branch, manifest.branched_at)
        try:
            await self._write(manifest)
            await repository.run("worktree", "add", "--quiet", "--", placement.transit_of(manifest), manifest.branch)
            await placement.move_in(git, manifest)
        except BaseException:
            await git.process_group.end()
            await self._undo(git, manifest)
            raise

    async def _undo(self, git: Git, manifest: Manifest) -> None:
        await placement.clear_transit(manifest)
        if git_dir := placement.find_git_dir(manifest):
            await placement.delete(manifest, git_dir)
        if manifest.branched_at:
            # git refuses this if the branch has gained a commit.
            deletion = ("update-ref", "-d", f"refs/heads/{manifest.branch}", manifest.branched_at)
            await git.in_repository(manifest.repository).find(*deletion)
        await asyncio.to_thread(placement.delete_tree, self._archive(manifest))

    async def _remove(self, git: Git, manifest: Manifest) -> Worktree:
        await placement.clear_transit(manifest)
        git_dir, is_there = placement.find_git_dir(manifest), os.path.lexists(manifest.path)
        if placement.is_foreign(manifest, git_dir):
            return _view(manifest, "abandoned", _NOT_RECOGNISED)
        if git_dir:
            if is_there or not manifest.saved:
                folder = manifest.path if is_there else None
                manifest.saved = await archives.save(
                    git, git_dir, folder, self._archive(manifest), set(manifest.copied)
                )
                await self._write(manifest)
            await placement.delete(manifest, git_dir)
        return _view(manifest, "removed", self._losses(manifest))

    async def _restore(self, git: Git, manifest: Manifest) -> Worktree:
        await placement.clear_transit(manifest)
        git_dir, note = placement.find_git_dir(manifest), None
        if placement.is_foreign(manifest, git_dir):
            if manifest.saved:
                raise FileExistsError(f"something else is at {manifest.path}")
            return _view(manifest, "abandoned", _NOT_RECOGNISED)
        if not manifest.path.exists():
            await self._remove(git, manifest)
            manifest.needs_setup = True  # what a tool can build again was not saved
            await self._write(manifest)
            notes = (await self._rebuild(git, manifest), self._losses(manifest))
            note = " ".join(filter(None, notes)) or None
        if manifest.saved:
            manifest.saved = None
            await self._write(manifest)
        archives.forget_files(self._archive(manifest))
        return _view(manifest, "present", note)

    async def _rebuild(self, git: Git, manifest: Manifest) -> str | None:
        """Returns a note if the worktree could not be put back on its branch."""
        repository, transit = git.in_repository(manifest.repository), placement.transit_of(manifest)
        saved, note = manifest.saved, None
        if saved is None:
            await repository.run("worktree", "add", "--quiet", "--", transit, manifest.branch)
        else:
            add = ("worktree", "add", "--quiet", "--no-checkout")
            if saved.branch and await repository.branch_tip(saved.branch) is None:
                await repository.find("branch", "--no-track", "--", saved.branch, saved.head)
            is_unmoved = saved.branch and await repository.branch_tip(saved.branch) == saved.head
            if not (is_unmoved and await repository.find(*add, "--", transit, str(saved.branch)) is not None):
                await repository.run(*add, "--detach", "--", transit, saved.head)
                if saved.branch:
                    note = f"{saved.branch} has moved or is checked out elsewhere, so HEAD is detached where it was."
            await archives.restore(git, transit, saved, self._archive(manifest))
        await placement.move_in(git, manifest)
        return note

    def _losses(self, manifest: Manifest) -> str | None:
        saved, not_backed_up = manifest.saved, self._not_backed_up(manifest)
        if not (saved and saved.has_files):
            if not_backed_up is None:
                return "Its folder had already been deleted, with any uncommitted files."
            return "It is known only from a backup, which does not hold its uncommitted files."
        losses = []
        if saved.left_out:
            losses.append(f"Not saved, being large, ignored and rebuildable: {', '.join(saved.left_out)}.")
        if not_backed_up:
            named = sorted(not_backed_up, key=lambda path: (path.count("/"), path))[:_NAMED_LOSSES]
            more = f" and {rest:,} more" if (rest := len(not_backed_up) - len(named)) else ""
            losses.append(f"It comes from a backup, which left out what may be secret: {', '.join(named)}{more}.")
        return " ".join(losses) or None

    def _not_backed_up(self, manifest: Manifest) -> list[str] | None:
        """None unless the archive came from a backup."""
        file = self._archive(manifest) / archives.NOT_BACKED_UP
        return archives.read_list(file) if file.exists() else None

    @asynccontextmanager
    async def _opened(self, task_id: str) -> AsyncIterator[tuple[Git, Manifest | None]]:
        manifest = self.manifest(task_id)
        async with self._git(os.environ) as git:
            if manifest is None:
                yield git, None
            else:
                async with self._locks[manifest.repository]:
                    yield git, read_manifest(self._archive(manifest))

    @asynccontextmanager
    async def _git(self, environment: Mapping[str, str]) -> AsyncIterator[Git]:
        self._root.mkdir(parents=True, exist_ok=True)
        async with open_git(self._spawner, self._root, environment) as git:
            yield git

    async def _write(self, manifest: Manifest) -> None:
        await asyncio.to_thread(write_manifest, self._archive(manifest), manifest)

    def _archive(self, manifest: Manifest) -> Path:
        return self._archives / manifest.task_id


def _view(manifest: Manifest, state: Literal["present", "removed", "abandoned"], note: str | None = None) -> Worktree:
    return Worktree(
        path=str(manifest.path),
        branch=manifest.branch,
        source_directory=str(manifest.source_directory),
        state=state,
        target_branch=manifest.target,
        note=note and printable(note),
    )
