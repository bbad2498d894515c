"""A git worktree for a task: make it, remove it without losing anything, and bring it back."""

import asyncio
import os
import re
import tarfile
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Literal

from cockpit_server.core.observers import Observers
from cockpit_server.host.processes.spawner import Spawner
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.workspaces import Worktree
from cockpit_server.workspaces import archives, placement, start_points
from cockpit_server.workspaces.git import Git, GitError, open_git, printable
from cockpit_server.workspaces.manifests import MANIFEST, Manifest, read_manifest, write_manifest
from cockpit_server.workspaces.start_points import StartPoint

_TASK_ID = re.compile(r"[\w-]+")
FAILURES = (GitError, OSError, ValueError, EOFError, tarfile.TarError)
_NOT_RECOGNISED = "This is no longer the worktree that Cockpit made, so it was left alone."
_NAMED_LOSSES = 10


class Worktrees:
    def __init__(self, root: Path, archive_root: Path, spawner: Spawner) -> None:
        self._root = root.resolve()
        self._archives = archive_root
        self._spawner = spawner
        self.on_moved = Observers[[Path, Path]]()  # a folder that holds a repository: where it was, and where it is
        self._new: set[str] = set()
        # git trips over a worktree that another git is still adding.
        self._locks: defaultdict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._fetches: defaultdict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)  # two would fight over one ref

    async def create(
        self,
        task_id: str,
        source_directory: Path,
        branch: str,
        environment: Mapping[str, str],
        start: StartPoint | str | None = None,
        beside: Sequence[Path] = (),
    ) -> tuple[Worktree, Path]:
        """The worktree, and the folder in it that matches `source_directory`.

        `start` may be a base as the user named it. Each other repository of the folders `beside` gets a worktree too.
        """
        built: list[Manifest] = []
        self._new.add(task_id)
        try:
            async with self._git(environment) as git:
                planned, remarks = await self._plan_all(git, task_id, source_directory, branch, start, beside)
                for manifest in planned:
                    async with self._locks[manifest.repository]:
                        await self._build(git, manifest)
                    built.append(manifest)
        except BaseException as error:
            if built:
                await self.discard(task_id)
            if not isinstance(error, FAILURES):
                raise
            raise CockpitError(Code.WORKTREE_FAILED, f"Could not make a worktree for {branch!r}: {error}") from error
        first = _view(built[0], "present", " ".join(remarks) or None)
        others = [_view(manifest, "present") for manifest in built[1:]]
        return _joined(first, others), built[0].path / built[0].subfolder

    async def make_again(self, task_id: str, old: Worktree, environment: Mapping[str, str]) -> tuple[Worktree, Path]:
        """In place of one that was pruned. If its branch went too, that begins anew at its target."""
        source, base = Path(old.source_directory), None
        async with self._git(environment) as git:
            git = git.in_folder(source)
            if old.target_branch and not await git.branch_tip(old.branch) and await git.branch_tip(old.target_branch):
                base = old.target_branch
        beside = [Path(other.source_directory) for other in old.others]
        return await self.create(task_id, source, old.branch, environment, base, beside)

    async def discard(self, task_id: str) -> None:
        """Undo a `create` whose task was never made."""
        for each in reversed(self.manifests(task_id)):
            with suppress(*FAILURES):
                async with self.opened(each.task_id) as (git, manifest):
                    if manifest:
                        await self._undo(git, manifest)

    async def remove(self, task_id: str) -> Worktree | None:
        """Save and delete the task's worktrees. If one cannot be saved, all stay, and the note says why."""
        views: list[Worktree] = []
        self._new.discard(task_id)
        for manifest in reversed(self.manifests(task_id)):
            views.insert(0, await self._remove_one(manifest))
            if views[0].state == "present":
                kept = await self.restore(task_id) if views[1:] else self.look_at(task_id)
                where = f" That is in {manifest.source_top.name}." if manifest.group else ""
                return (kept or views[0]).model_copy(update={"note": f"{views[0].note}{where}"})
        return _joined(views[0], views[1:]) if views else None

    async def restore(self, task_id: str) -> Worktree | None:
        views = [await self._restore_one(manifest) for manifest in self.manifests(task_id)]
        return _joined(views[0], views[1:]) if views else None

    def manifest(self, task_id: str) -> Manifest | None:
        found = read_manifest(self._archives / task_id) if _TASK_ID.fullmatch(task_id) else None
        if found and (repository := placement.moved_repository(found)):
            self._follow_move(found.repository, repository)
            return read_manifest(self._archives / task_id)
        return found

    def manifests(self, task_id: str) -> list[Manifest]:
        """One for each repository in which the task has a worktree. The first is where it works."""
        first = self.manifest(task_id)
        return [first, *filter(None, map(self.manifest, first.others))] if first else []

    def every_manifest(self) -> list[Manifest]:
        """Oldest first, whether or not the store has their tasks."""
        files = sorted(self._archives.glob(f"*/{MANIFEST}"), key=lambda file: file.stat().st_mtime)
        return list(filter(None, (read_manifest(file.parent) for file in files)))

    def on_disk(self) -> dict[str, Worktree]:
        """By task id, oldest first, whether or not the store has that task."""
        every = {manifest.task_id: manifest for manifest in self.every_manifest()}
        return {
            task_id: self._look_at_all([first, *filter(None, map(every.get, first.others))])
            for task_id, first in every.items()
            if not first.first
        }

    def look_at(self, task_id: str) -> Worktree | None:
        """Describe the worktree as it is on disk now."""
        return self._look_at_all(manifests) if (manifests := self.manifests(task_id)) else None

    def is_new(self, task_id: str) -> bool:
        """Whether this server has made it and not removed it. If it has no task, that is about to be created."""
        return task_id in self._new

    def is_first_of(self, repository: Path, task_id: str | None = None) -> bool:
        """Whether no other worktree of the repository is on disk or saved."""
        others = (read_manifest(folder) for folder in self._archives.glob("*/") if folder.name != task_id)
        return not any(other and other.repository == repository for other in others)

    async def repair(self, task_id: str, folder: Path) -> None:
        """One of the task's repositories has moved, and holds this folder."""
        async with self._git(os.environ) as git:
            repository = await _repository_of(git, folder)
            for manifest in self.manifests(task_id):
                there, own = manifest.model_copy(update={"repository": repository}), git.in_repository(repository)
                if placement.find_git_dir(there) or await own.find("show-ref", archives.saved_ref(manifest.task_id)):
                    break
            else:
                raise GitError("its repository is not the one that the worktree was made from")
            if manifest.repository == repository:
                return
            if placement.find_git_dir(manifest):
                raise GitError(f"the worktree's repository is still at {manifest.source_top}")
            await git.in_folder(folder).run("worktree", "repair")
            self._follow_move(manifest.repository, repository)

    def _follow_move(self, old: Path, new: Path) -> None:
        """A repository's git directory has moved, and with it the folders around it that have kept their names."""
        while old.name == new.name != "" and not old.parent.exists():
            old, new = old.parent, new.parent
        if old.name == new.name == ".git":
            old, new = old.parent, new.parent
        for manifest in self.every_manifest():
            if manifest.repository.is_relative_to(old) and not placement.find_git_dir(manifest):
                manifest.repository = new / manifest.repository.relative_to(old)
                if manifest.source_directory.is_relative_to(old):
                    manifest.source_directory = new / manifest.source_directory.relative_to(old)
                write_manifest(self.archive(manifest), manifest)
        self.on_moved.notify(old, new)

    def is_put_away(self, task_id: str) -> bool:
        """Whether Cockpit removed it or knows it only from a backup. False if somebody else deleted it."""
        manifest = self.manifest(task_id)
        return manifest is not None and bool(manifest.saved or self._not_backed_up(manifest) is not None)

    async def note_setup(self, task_id: str, *, copied: Sequence[str] = (), is_over: bool = False) -> None:
        async with self.opened(task_id) as (_, manifest):
            if manifest:
                manifest.copied = sorted({*manifest.copied, *copied})
                if is_over:
                    manifest.needs_setup, manifest.ready_at = False, time.time()
                await self._write(manifest)

    async def note_teardown(self, task_id: str) -> None:
        """The set-up is due again, if the worktree should stay."""
        async with self.opened(task_id) as (_, manifest):
            if manifest:
                manifest.needs_setup = True
                await self._write(manifest)

    def holding(self, folder: Path) -> Manifest | None:
        """The worktree that a folder is in, or the first of its task's."""
        below = folder.relative_to(self._root).parts if folder.is_relative_to(self._root) else ()
        words = below[0].split("-") if below else []  # the repository's name, and then the task's id
        return next(filter(None, (self.manifest("-".join(words[start:])) for start in range(1, len(words)))), None)

    def beside(self, folder: Path) -> list[Manifest]:
        """If the folder is in the first of a task's worktrees, the others."""
        first = self.holding(folder)
        return self.manifests(first.task_id)[1:] if first and first.others and folder.is_relative_to(first.path) else []

    def stand_ins(self, directory: Path, folders: Iterable[Path]) -> tuple[Path, ...]:
        """For whoever works in `directory`: the folders, each replaced by its copy in the worktrees there."""
        first = self.holding(directory)
        manifests = self.manifests(first.task_id) if first else []
        # One that was made from another worktree stands in for the main checkout too.
        tops = {each.repository.parent: each.path for each in manifests if each.repository.name == ".git"}
        tops |= {each.source_top: each.path for each in manifests}

        def stand_in(folder: Path) -> Path:
            top = next((above for above in (folder, *folder.parents) if above in tops), None)
            return copy if top and (copy := tops[top] / folder.relative_to(top)).is_dir() else folder

        return tuple(folder for folder in map(stand_in, folders) if folder != directory)

    def untrusted_fork(self, folder: Path) -> str | None:
        """The fork whose code the folder holds, unless the owner has agreed that it may be run."""
        manifest = self.holding(folder)
        return manifest.untrusted_fork if manifest else None

    async def trust_fork(self, task_id: str) -> None:
        """The set-up that the worktree went without is due again."""
        for each in reversed(self.manifests(task_id)):
            async with self.opened(each.task_id) as (_, manifest):
                if manifest and manifest.untrusted_fork:
                    manifest.untrusted_fork, manifest.needs_setup = None, True
                    await self._write(manifest)

    def lock(self, manifest: Manifest) -> asyncio.Lock:
        """Held while Cockpit changes the worktree's repository."""
        return self._locks[manifest.repository]

    def archive(self, manifest: Manifest) -> Path:
        return self._archives / manifest.task_id

    async def _plan_all(
        self, git: Git, task_id: str, source: Path, branch: str, start: StartPoint | str | None, beside: Sequence[Path]
    ) -> tuple[list[Manifest], list[str]]:
        """The worktrees, and remarks on what is not as the caller may expect."""
        remarks = []
        base = start if isinstance(start, str) else None
        if isinstance(start, str) and not (start := await self._resolve(git, source, start)):
            raise GitError(f"there is no branch, tag or commit {base!r} to begin at")
        planned = [first := await self._plan(git, task_id, source, branch, start)]
        for folder in beside:
            found = await git.in_folder(folder).find("rev-parse", "--show-toplevel")
            if not found or await _repository_of(git, folder) in {each.repository for each in planned}:
                continue
            top = Path(found)
            if any(top.is_relative_to(it.source_top) or it.source_top.is_relative_to(top) for it in planned):
                # Neither worktree could be saved and removed by itself.
                remarks.append(f"{top} gets no worktree, since one repository is inside the other.")
                continue
            try:
                own_start = await self._resolve(git, folder, base) if base else None
                other = await self._plan(git, f"{task_id}-{len(planned) + 1}", folder, branch, own_start)
            except GitError as error:
                raise GitError(f"in {top}, {error}") from error
            if base and not own_start:
                remarks.append(f"{top.name} has no {base}, so its worktree begins at its HEAD.")
            other.first = task_id
            first.untrusted_fork = first.untrusted_fork or other.untrusted_fork  # the first stands for them all
            first.others.append(other.task_id)
            planned.append(other)
        if first.others:
            group, above = first.path, os.path.commonpath([each.source_top for each in planned])
            for each in planned:
                each.group, each.path = group, group / each.source_top.relative_to(above)
                each.prefix = printable(f"{os.path.relpath(each.path, first.path)}/") if each.first else ""
        return planned, remarks

    async def _resolve(self, git: Git, source: Path, base: str) -> StartPoint | None:
        async with self._fetches[await _repository_of(git, source)]:
            return await start_points.resolve(git.in_folder(source), base)

    async def _plan(
        self, git: Git, task_id: str, source_directory: Path, branch: str, start: StartPoint | None
    ) -> Manifest:
        source = git.in_folder(source_directory)
        top = Path(await source.run("rev-parse", "--show-toplevel"))
        if branch.startswith("-") or await git.find("check-ref-format", f"refs/heads/{branch}") is None:
            raise GitError("git does not allow that as the name of a branch")
        tip = await source.branch_tip(branch)
        upstream = None if start or tip else await start_points.remote_branch(source, branch)
        revision = start.revision if start else upstream or "HEAD"
        head = await source.find("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        if start and head is None:
            raise GitError(f"there is no commit {revision!r} to branch from")
        if start and tip not in (None, head):
            raise GitError("that branch exists already, at another commit")
        if tip is None and head is None:
            raise GitError("the repository has no commit to branch from")
        repository = await _repository_of(git, source_directory)
        named_start = revision if revision.startswith("refs/") else str(head)
        fork = (start and start.untrusted_fork) or self.untrusted_fork(source_directory)
        return Manifest(
            task_id=task_id,
            path=self._root / f"{top.name}-{task_id}",
            branch=branch,
            source_directory=source_directory,
            repository=repository,
            subfolder=await source.run("rev-parse", "--show-prefix"),
            branched_at=None if tip else head,
            upstream=upstream,
            began_at=tip or head,
            proposed_on=start.proposed_on if start else None,
            target=start.target if start else await source.current_branch(),
            untrusted_fork=fork or await self.fork_in(git, repository, f"refs/heads/{branch}" if tip else named_start),
            needs_setup=True,
        )

    async def fork_in(self, git: Git, repository: Path, revision: str) -> str | None:
        """The untrusted fork whose branch this is, or whose commits lead to it.

        Commits that its target, a remote or the user's own checkout has taken are no longer the fork's.
        """
        git = git.in_repository(repository)
        for each in await asyncio.to_thread(self._untrusted_in, repository):
            shared = await git.find("merge-base", revision, str(each.began_at))
            taken = ("--not", f"refs/heads/{each.target}", "--remotes", "HEAD", "--")
            if revision == f"refs/heads/{each.branch}" or (
                shared and await git.run("rev-list", "-1", "--ignore-missing", shared, *taken)
            ):
                return each.untrusted_fork
        return None

    def _untrusted_in(self, repository: Path) -> list[Manifest]:
        found = []
        for archive in self._archives.glob("*"):
            with suppress(OSError, ValueError):  # one task's damaged file must not hold up all the others
                found.append(read_manifest(archive))
        return [each for each in found if each and each.untrusted_fork and each.repository == repository]

    async def _build(self, git: Git, manifest: Manifest) -> None:
        repository = git.in_repository(manifest.repository)
        if os.path.lexists(manifest.path):
            raise FileExistsError(f"{manifest.path} already exists")
        if manifest.branched_at:
            # Before the manifest is written, so that only a branch which this call made is ever undone.
            tracking = "--track" if manifest.upstream else "--no-track"
            await repository.run("branch", tracking, "--", manifest.branch, manifest.upstream or manifest.branched_at)
        try:
            await self._write(manifest)
            await placement.add(git, manifest.repository, placement.transit_of(manifest), manifest.branch)
            placement.move_in(manifest)
        except BaseException:
            await git.process_group.end()
            await self._undo(git, manifest)
            raise

    async def _undo(self, git: Git, manifest: Manifest) -> None:
        await placement.clear_transit(manifest)
        if git_dir := placement.find_git_dir(manifest):
            await placement.delete(manifest, git_dir)
        if manifest.branched_at:
            await delete_branch(git.in_repository(manifest.repository), manifest.branch, manifest.branched_at)
        await asyncio.to_thread(placement.delete_tree, self.archive(manifest))

    async def _remove_one(self, known: Manifest) -> Worktree:
        async with self.opened(known.task_id) as (git, found):
            manifest = found or known
            try:
                return await self._remove(git, manifest)
            except (archives.CannotSaveError, *FAILURES) as error:
                if manifest.saved and not os.path.lexists(manifest.path):
                    return _view(manifest, "removed", f"It was saved, but not all of it could be deleted: {error}")
                return _view(manifest, "present", f"The worktree was kept: {error}")

    async def _restore_one(self, known: Manifest) -> Worktree:
        async with self.opened(known.task_id) as (git, found):
            manifest = found or known
            try:
                return await self._restore(git, manifest)
            except FAILURES as error:
                with suppress(OSError):
                    await placement.clear_transit(manifest)
                message = f"Could not restore the worktree: {error}. What was saved is in {self.archive(manifest)}."
                raise CockpitError(Code.WORKTREE_FAILED, message) from error

    async def _remove(self, git: Git, manifest: Manifest) -> Worktree:
        await placement.clear_transit(manifest)
        git_dir, is_there = placement.find_git_dir(manifest), os.path.lexists(manifest.path)
        if placement.is_foreign(manifest, git_dir):
            return _view(manifest, "abandoned", _NOT_RECOGNISED)
        if git_dir:
            if is_there or not manifest.saved:
                folder = manifest.path if is_there else None
                manifest.saved = await archives.save(git, git_dir, folder, self.archive(manifest), set(manifest.copied))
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
            first = self.manifest(manifest.first) if manifest.first else None
            await asyncio.to_thread(archives.note_edits, self.archive(manifest), (first or manifest).ready_at)
            manifest.saved = None
            await self._write(manifest)
        archives.forget_files(self.archive(manifest))
        return _view(manifest, "present", note)

    async def _rebuild(self, git: Git, manifest: Manifest) -> str | None:
        """Returns a note if the worktree could not be put back on its branch."""
        repository, transit = git.in_repository(manifest.repository), placement.transit_of(manifest)
        saved, note = manifest.saved, None
        if saved is None:
            await placement.add(git, manifest.repository, transit, manifest.branch)
        else:
            if saved.branch and await repository.branch_tip(saved.branch) is None:
                await repository.find("branch", "--no-track", "--", saved.branch, saved.head)
            is_unmoved = saved.branch and await repository.branch_tip(saved.branch) == saved.head
            if is_unmoved:
                with suppress(GitError):  # it is checked out elsewhere
                    await placement.add(git, manifest.repository, transit, str(saved.branch), is_empty=True)
            if not transit.exists():
                await placement.add(git, manifest.repository, transit, saved.head, "--detach", is_empty=True)
                if saved.branch:
                    note = f"{saved.branch} has moved or is checked out elsewhere, so HEAD is detached where it was."
            await archives.restore(git, transit, saved, self.archive(manifest))
        placement.move_in(manifest)
        return note

    def _look_at_all(self, manifests: list[Manifest]) -> Worktree:
        first, *others = map(self._look_at, manifests)
        return _joined(first, others)

    def _look_at(self, manifest: Manifest) -> Worktree:
        if placement.is_foreign(manifest, placement.find_git_dir(manifest)) and not manifest.saved:
            return _view(manifest, "abandoned", _NOT_RECOGNISED)
        if manifest.path.exists() and not manifest.saved:
            return _view(manifest, "present")
        return _view(manifest, "removed", self._losses(manifest))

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
        file = self.archive(manifest) / archives.NOT_BACKED_UP
        return archives.read_list(file) if file.exists() else None

    @asynccontextmanager
    async def opened(self, task_id: str) -> AsyncIterator[tuple[Git, Manifest | None]]:
        """Nothing else of Cockpit's changes the repository meanwhile."""
        manifest = self.manifest(task_id)
        async with self._git(os.environ) as git:
            if manifest is None:
                yield git, None
            else:
                async with self._locks[manifest.repository]:
                    yield git, read_manifest(self.archive(manifest))

    @asynccontextmanager
    async def _git(self, environment: Mapping[str, str]) -> AsyncIterator[Git]:
        self._root.mkdir(parents=True, exist_ok=True)
        async with open_git(self._spawner, self._root, environment) as git:
            yield git

    async def _write(self, manifest: Manifest) -> None:
        await asyncio.to_thread(write_manifest, self.archive(manifest), manifest)


async def delete_branch(git: Git, branch: str, tip: str) -> bool:
    """Unless it has moved from `tip`, or is checked out."""
    return await git.branch_tip(branch) == tip and await git.find("branch", "-D", "--", branch) is not None


async def _repository_of(git: Git, folder: Path) -> Path:
    return (folder / await git.in_folder(folder).run("rev-parse", "--git-common-dir")).resolve()


def _joined(first: Worktree, others: list[Worktree]) -> Worktree:
    notes = [first.note, *(f"{Path(other.path).name}: {other.note}" for other in others if other.note)]
    return first.model_copy(update={"others": others, "note": " ".join(filter(None, notes)) or None})


def _view(manifest: Manifest, state: Literal["present", "removed", "abandoned"], note: str | None = None) -> Worktree:
    return Worktree(
        path=str(manifest.path),
        branch=manifest.branch,
        source_directory=str(manifest.source_directory),
        state=state,
        target_branch=manifest.target,
        note=note and printable(note),
    )
