"""Commits a task's work, prepares and applies its landing, and serves the operations."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from cockpit_server.core.dispatch import Caller, Handlers
from cockpit_server.features.landing import previews
from cockpit_server.features.landing.messages import default_message
from cockpit_server.features.review import task_diffs
from cockpit_server.features.review.service import Review
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.landing import Committed, LandingPreview
from cockpit_server.protocol.operation import Call, Role
from cockpit_server.protocol.operations.landing import AsUser, CommitTask, PreviewLanding
from cockpit_server.protocol.operations.review import MergeTask
from cockpit_server.protocol.review import Merged
from cockpit_server.settings import environment
from cockpit_server.tasks.builder import ServerBuilder, Stage
from cockpit_server.tasks.interface import require_rest
from cockpit_server.tasks.permission_checks import effective_mode
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.workspaces import commits, conflicts, isolated_git, merges, prefixes, submodules
from cockpit_server.workspaces.git import named, open_git, printable
from cockpit_server.workspaces.manifests import Manifest
from cockpit_server.workspaces.merges import Landing, TargetMovedError
from cockpit_server.workspaces.moves import Intent, Move, Mover
from cockpit_server.workspaces.user_git import User, UserGit, find_hooks, open_user_git

Check = Callable[[TaskRecord, Landing, User], Awaitable[None]]
_MOST_ATTEMPTS = 10
_HOW_TO_UNLOCK = {
    Role.CLI: " Unlock the key in ssh-agent or gpg-agent, or pipe the passphrase in with --passphrase-stdin.",
    Role.TASK: " Only the owner can give it.",
}


@dataclass(eq=False)
class _UnderWay:
    task_id: str
    cancelled: asyncio.Event = field(default_factory=asyncio.Event)
    over: asyncio.Event = field(default_factory=asyncio.Event)
    is_given_up: bool = False


class Landings:
    def __init__(self, review: Review) -> None:
        self.review, self.tasks = review, review.tasks
        self.check: Check | None = None  # it may refuse a prepared landing, and no lock is held meanwhile
        self.find_checks: previews.FindChecks = lambda record, changed: previews.DueChecks([], [])
        self._mover = Mover(self.tasks.home.path / "landings", self.tasks.spawner)
        self._under_way: list[_UnderWay] = []

    async def recover(self) -> None:
        async with open_git(self.tasks.spawner, self.tasks.home.path, os.environ) as git:
            happened = await self._mover.recover(git)
        for intent in happened:
            if record := self.tasks.by_id.get(intent.task_id):
                self.tasks.transcripts.note(record, intent.summary)

    def user(self, record: TaskRecord, caller: Caller, given: AsUser) -> User:
        if caller.task_id:
            return User(self.tasks.environment_of(caller, None))
        return User(environment.inheritable(given.environment or record.owner_environment), given.passphrase)

    async def cancel(self, task_id: str | None) -> list[str]:
        """Returns the tasks whose commit or merge was given up. One that has landed only loses its last hooks."""
        found = [each for each in self._under_way if task_id in (None, each.task_id)]
        for each in found:
            each.cancelled.set()
        for each in found:
            await each.over.wait()
        return [each.task_id for each in found if each.is_given_up]

    async def commit(self, wanted: CommitTask, caller: Caller) -> Committed:
        async with self._cancellable(wanted) as cancelled, self._working(wanted, caller, cancelled) as (record, own):
            message, changed = await self._inspect(own, record, wanted, caller)
            made, mixed = [], [] if record.worktree else await self._with_earlier_edits(record)
            for manifest in previews.manifests_of(self.tasks, record):
                prefix, folder = (manifest.prefix, manifest.path) if manifest else ("", Path(record.directory))
                checkout, leave_out = (
                    await isolated_git.locate(own.git, folder),
                    prefixes.all_inside(prefix, wanted.leave_out),
                )
                if manifest:
                    choice = commits.Choice(copied=manifest.copied, leave_out=leave_out)
                else:
                    choice = commits.Choice(only=set(changed), leave_out=leave_out)
                hooks = await find_hooks(own.git, checkout.top, manifest.source_top if manifest else None)
                with _naming_repository(manifest):
                    made.append((prefix, await commits.commit(own, checkout, choice, message, hooks), hooks))
            first, new = made[0][1], [(prefix, work, hooks) for prefix, work, hooks in made if work.is_new]
            result = Committed(
                task_id=record.id,
                branch=first.branch,
                outcome="committed" if new else "nothing_to_commit",
                commit=first.commit,
                files=[],
                left_out=[prefix + path for prefix, work, _ in made for path in work.left_out],
            )
            moves, summaries = [], []
            for prefix, work, hooks in new:
                checkout, commit = work.checkout, str(work.commit)
                files = await conflicts.changed_paths(hooks.git, checkout.head or checkout.empty("tree"), commit)
                result.files += prefixes.added(prefix, map(printable, files))
                moves.append(Move.of_work(work, commit, f"commit: {message.splitlines()[0]}"))
                summaries.append(f"Committed as {commit[:10]}{f' in {prefix}' if prefix else ''}.")
            if moves:
                intent = Intent(task_id=record.id, summary=" ".join(summaries), moves=moves)
                result.warnings = await self._mover.perform(own.git, intent)
                self.tasks.transcripts.note(record, intent.summary)
                self._mark_stale(record, first.branch)
            if mixed := [path for path in mixed if path in result.files]:
                result.warnings.append(f"The commit also holds edits from before the task began, in {named(mixed)}.")
            for _, _, hooks in new:
                result.warnings += await own.announce(hooks, "post-commit")
        return result

    async def merge(self, wanted: MergeTask, caller: Caller) -> Merged:
        landing = None
        async with self._cancellable(wanted) as cancelled:
            for _ in range(_MOST_ATTEMPTS):
                landing = await self._prepare(wanted, caller, cancelled, landing)
                if self.check and landing.moving:
                    record = self.tasks.get(wanted.task_id)
                    await self.check(record, landing, self.user(record, caller, wanted))
                with suppress(TargetMovedError):
                    return await self._apply(wanted, caller, cancelled, landing)
        raise CockpitError(Code.MERGE_BLOCKED, "The target branch keeps moving. Nothing was changed. Try again.")

    async def _prepare(
        self, wanted: MergeTask, caller: Caller, cancelled: asyncio.Event, earlier: Landing | None
    ) -> Landing:
        """With an `earlier` landing whose target has moved, the same work is merged again."""
        async with self._working(wanted, caller, cancelled) as (record, own):
            task_diffs.present_worktree(self.tasks, record)
            await self.review.recorder.summarise(record)  # its row is to show what has landed
            message, changed = await self._inspect(own, record, wanted, caller, is_first=earlier is None)
            parts = []
            for number, manifest in enumerate(self.tasks.worktrees.manifests(record.id)):
                await self._require_trusted_target(own, manifest, wanted.into or manifest.target)
                if manifest.group and not prefixes.all_inside(manifest.prefix, changed):
                    parts.append(await merges.untouched(own, manifest, wanted.into))
                    continue
                leave_out = prefixes.all_inside(manifest.prefix, wanted.leave_out)
                request = merges.Request(message, wanted.into, wanted.strategy, leave_out)
                with _naming_repository(manifest):
                    parts.append(
                        await merges.prepare(own, manifest, request, earlier.parts[number].work if earlier else None)
                    )
            return replace(parts[0], others=parts[1:])

    async def _apply(self, wanted: MergeTask, caller: Caller, cancelled: asyncio.Event, landing: Landing) -> Merged:
        """Lands exactly those commits, or raises `TargetMovedError`."""
        shown = next(iter(landing.moving), landing)
        merged = Merged(
            task_id=wanted.task_id,
            branch=shown.branch,
            into=shown.into,
            outcome=shown.outcome,
            commit=shown.commit,
            files=[part.manifest.prefix + path for part in landing.parts for path in part.files],
            work_commit=shown.work_commit,
            left_out=[part.manifest.prefix + path for part in landing.parts for path in part.work.left_out],
            commits={str(part.manifest.source_top): part.commit for part in landing.moving if landing.others},
        )
        if not landing.moving:
            return merged
        async with self._working(wanted, caller, cancelled) as (record, own):
            task_diffs.present_worktree(self.tasks, record)
            async with AsyncExitStack() as locks:
                for part in sorted(landing.moving, key=lambda part: part.manifest.repository):
                    await locks.enter_async_context(self.tasks.worktrees.lock(part.manifest))
                await locks.enter_async_context(self.review.recorder.holding_turns(record.id))
                _require_rest(record, caller)
                merged.warnings = await merges.apply(own, self._mover, landing)
            self.tasks.transcripts.note(record, landing.summary)
            self._mark_stale(record, shown.into)
            await self.review.recorder.note_merge(record)
            for part in landing.moving:
                merged.warnings += await merges.announce(own, part)
        return merged

    @asynccontextmanager
    async def _cancellable(self, wanted: CommitTask | MergeTask) -> AsyncIterator[asyncio.Event]:
        self._under_way.append(run := _UnderWay(self.tasks.get(wanted.task_id).id))
        try:
            yield run.cancelled
        except CockpitError as error:
            run.is_given_up = run.cancelled.is_set()
            if run.is_given_up:
                done = "merged" if isinstance(wanted, MergeTask) else "committed"
                raise CockpitError(Code.LANDING_CANCELLED, f"It was cancelled, and nothing was {done}.") from error
            raise
        finally:
            self._under_way.remove(run)
            run.over.set()

    @asynccontextmanager
    async def _working(
        self, wanted: CommitTask | MergeTask, caller: Caller, cancelled: asyncio.Event
    ) -> AsyncIterator[tuple[TaskRecord, UserGit]]:
        tasks = self.tasks
        with tasks.merges.running(wanted.task_id):
            async with tasks.finishing(wanted.task_id):
                record = tasks.get(wanted.task_id)
                user = self.user(record, caller, wanted)
                try:
                    async with open_user_git(tasks.spawner, tasks.home.scratch, user, cancelled) as own:
                        yield record, own
                except CockpitError as error:
                    if error.code == Code.PASSPHRASE_REQUIRED and not wanted.passphrase:
                        error.message += _HOW_TO_UNLOCK.get(caller.role, "")
                    raise
                except isolated_git.FAILURES as error:
                    is_merge = isinstance(wanted, MergeTask)
                    code, verb = (Code.MERGE_FAILED, "merge") if is_merge else (Code.COMMIT_FAILED, "commit")
                    raise CockpitError(code, f"Could not {verb}: {printable(str(error))}") from error

    async def _inspect(
        self,
        own: UserGit,
        record: TaskRecord,
        wanted: CommitTask | MergeTask,
        caller: Caller,
        is_first: bool = True,
    ) -> tuple[str, list[str]]:
        """Refuse work that is not what the caller saw, or may not run. Returns the message and the changed paths."""
        task_diffs.require_checkout(self.tasks, record)
        self.tasks.require_may_run_code(record)
        _require_rest(record, caller)
        async with self.review.looking(record.id) as (_, looking):
            diff = await self.review.diffs.whole(looking, record, [])
            top = (await isolated_git.locate(looking, Path(record.directory))).top
        if is_first and wanted.digest and wanted.digest != diff.digest:
            raise CockpitError(Code.DIFF_CHANGED, "The task's files have changed since that diff. Look again.")
        changed = previews.paths_of(diff.files)
        if unknown := [
            path for path in wanted.leave_out if not any(submodules.is_among(each, [path]) for each in changed)
        ]:
            raise CockpitError(
                Code.INVALID_OPTION, f"The task has not changed {named(unknown)}, so it cannot be left out."
            )
        if caller.task_id and effective_mode(self.tasks.get(caller.task_id)) is not ApprovalMode.FULL_ACCESS:
            hooks = []
            for manifest in previews.manifests_of(self.tasks, record):
                prefix, folder, source = (
                    (manifest.prefix, manifest.path, manifest.source_top) if manifest else ("", top, None)
                )
                found, own_paths = await find_hooks(own.git, folder, source), prefixes.all_inside(prefix, changed)
                hooks += prefixes.added(prefix, await previews.changed_hooks(record, found, own_paths, source))
            if hooks:
                message = f"Only the owner may commit or merge this work, since it changes a git hook: {named(hooks)}."
                raise CockpitError(Code.FORBIDDEN, message, files=hooks)
        files = [file.path for file in diff.files]
        message = (wanted.message or "").strip()
        return message or await default_message(self.tasks, record, own.git.in_folder(top), files), changed

    async def _with_earlier_edits(self, record: TaskRecord) -> list[str]:
        shown = await previews.preview(self.review, record.id, None, self.find_checks)
        return [file.path for file in shown.files if file.has_earlier_edits]

    async def _require_trusted_target(self, own: UserGit, manifest: Manifest, into: str | None) -> None:
        """The check and the hooks run the target's code too."""
        if into and (fork := await self.tasks.worktrees.fork_in(own.git, manifest.repository, f"refs/heads/{into}")):
            message = f"{into} holds code from the fork {fork}, and a merge could run it. Trust that task's fork first."
            raise CockpitError(Code.FORK_NOT_TRUSTED, message)

    def _mark_stale(self, record: TaskRecord, moved: str | None) -> None:
        for other in self.tasks.by_id.values():
            if other is record or (other.worktree and other.worktree.branch == moved):
                self.review.conflict_tracker.mark_stale(other.id)


@contextmanager
def _naming_repository(manifest: Manifest | None) -> Iterator[None]:
    """A refusal says which of several repositories it is about, and names files as the diff does."""
    try:
        yield
    except CockpitError as error:
        if manifest and manifest.group:
            error.message = f"In {printable(manifest.path.name)}: {error.message}"
            if isinstance(files := error.details.get("files"), list):
                error.details["files"] = prefixes.added(manifest.prefix, files)
        raise


def _require_rest(record: TaskRecord, caller: Caller) -> None:
    if caller.task_id != record.id:  # a task that asks for its own landing is waiting for the answer
        require_rest(record)


async def _refuse_secrets_from_tasks(call: Call[object], caller: Caller) -> None:
    """A task's variables could name programs for git to run, and its passphrase would be stored with the request."""
    if caller.task_id and isinstance(call, AsUser) and (call.environment or call.passphrase):
        raise CockpitError(Code.FORBIDDEN, "Only the owner may give git an environment or a passphrase.")


handlers = Handlers[Landings]()


@handlers.operation
async def preview_landing(landings: Landings, wanted: PreviewLanding, caller: Caller) -> LandingPreview:
    return await previews.preview(landings.review, wanted.task_id, wanted.into, landings.find_checks)


@handlers.operation
async def commit_task(landings: Landings, wanted: CommitTask, caller: Caller) -> Committed:
    return await landings.commit(wanted, caller)


async def wire_landing(builder: ServerBuilder, review: Review) -> Landings:
    landings = Landings(review)
    await landings.recover()
    builder.add_policy(Stage.ARRIVED, _refuse_secrets_from_tasks)
    builder.mount(landings, handlers)
    return landings
