"""Commits a task's work, pushes it, and opens its pull request. Nothing else in Cockpit pushes.

Each step can be repeated: after a crash, the next call finds the pull request that this one has opened.
"""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cockpit_server.core.dispatch import Caller
from cockpit_server.features.landing import previews
from cockpit_server.features.landing.service import Landings
from cockpit_server.features.review.task_diffs import present_worktree
from cockpit_server.host.processes.commands import run_to_end
from cockpit_server.integrations.forge import remotes, rest
from cockpit_server.integrations.forge.api import Forge
from cockpit_server.integrations.forge.forges import Forges
from cockpit_server.integrations.forge.record import FollowedPull, ForgeLink, Pull
from cockpit_server.integrations.forge.remotes import Remote
from cockpit_server.integrations.forge.watcher import Watcher
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.forge import Pushed
from cockpit_server.protocol.landing import LandingPreview
from cockpit_server.protocol.operations.forge import PreviewPullRequest, PullRequestDraft, PushTask
from cockpit_server.protocol.operations.landing import AsUser, CommitTask, Committing
from cockpit_server.protocol.text import one_line, plain
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.workspaces import diffs
from cockpit_server.workspaces.git import Git, GitError, named, printable
from cockpit_server.workspaces.manifests import Manifest
from cockpit_server.workspaces.user_git import HOOK_SECONDS, User, UserGit, find_hooks, open_user_git

_KEPT_OUTPUT_BYTES = 16 * 1024
_QUOTED_LINES = 20
_LISTED_COMMITS = 50
_TITLE_WIDTH = 250


@dataclass(frozen=True)
class _Work:
    record: TaskRecord
    manifest: Manifest
    user: User
    own: UserGit
    git: Git  # in the user's repository
    remotes: dict[str, Remote]


@dataclass(frozen=True)
class _Proposal:
    """Where a new pull request would come from, and where it would go."""

    source: Remote
    base: Remote
    into: str | None
    forge: Forge | None
    obstacle: str | None  # why the branch can only be pushed
    existing: Pull | None  # opened by somebody else, or by a call whose answer was lost

    def head(self, branch: str) -> str:
        return branch if self.source.web == self.base.web else f"{self.source.path.partition('/')[0]}:{branch}"


@dataclass(frozen=True)
class _Push:
    is_change: bool
    output: str


class Pusher:
    def __init__(self, landings: Landings, forges: Forges, watcher: Watcher) -> None:
        self._tasks, self._landings, self._forges, self._watcher = landings.tasks, landings, forges, watcher

    async def preview(self, wanted: PreviewPullRequest, caller: Caller) -> PullRequestDraft:
        """The forge is not asked about a pull request that is being followed."""
        async with self._working(wanted.task_id, caller, AsUser(environment=wanted.environment)) as work:
            landing, head = await self._preview_landing(work.record), await _head(work)
            draft = PullRequestDraft(
                task_id=wanted.task_id,
                repository=remotes.base_remote(work.remotes).label,
                branch=work.manifest.branch,
                work=landing,
                new_files=await _new_files(work, landing, head),
                note=_about_other_repositories(work.record),
            )
            link = self._watcher.links.get(wanted.task_id)
            if (pull := link.open_pull.pull if link and link.open_pull else None) is None:
                async with self._proposing(work, wanted.into) as proposal:
                    draft.commits = await _subjects(work, proposal, head)
                    draft.title, draft.body = self._default_texts(work.record, landing, proposal, draft.commits)
                draft.repository = (proposal.base if proposal.forge else proposal.source).label
                draft.into, draft.no_pull_request_because, pull = proposal.into, proposal.obstacle, proposal.existing
        if pull:
            draft.open_already, draft.branch, draft.into = pull.number, pull.branch, pull.into
            draft.title, draft.body = pull.title, ""
        return draft

    async def push(self, wanted: PushTask, caller: Caller) -> Pushed:
        async with self._working(wanted.task_id, caller, wanted) as work:
            record = work.record
            self._tasks.require_may_run_code(record)  # a push runs a hook
            if (link := self._watcher.links.get(record.id)) and link.open_pull:
                await self._watcher.refresh(record, work.user.environment)
                if (pull := self._watcher.followed(record).pull).state != "open":  # nobody has asked for a new one
                    message = f"Pull request {pull.number} is {pull.state} now, so nothing was pushed."
                    raise CockpitError(Code.PUSH_FAILED, f"{message} Ask again to open a new one.")
            async with self._tasks.lock(f"forge {record.id}"):
                if (link := self._watcher.links.get(record.id)) and link.open_pull:
                    pushed = await self._update(work, link, link.open_pull, wanted, caller)
                else:
                    async with self._proposing(work, wanted.into) as proposal:
                        pushed = await self._open(work, proposal, wanted, caller)
        pushed.note = " ".join(filter(None, [pushed.note, _about_other_repositories(record)])) or None
        return pushed

    async def _open(self, work: _Work, proposal: _Proposal, wanted: PushTask, caller: Caller) -> Pushed:
        record, branch, forge = work.record, work.manifest.branch, proposal.forge
        _require_no_new_draft(proposal.existing, wanted)
        commit, left_out = await self._commit(wanted, caller, wanted.title)
        if not (subjects := await _subjects(work, proposal, commit)):
            raise CockpitError(
                Code.NOTHING_TO_PUSH, f"{record.id} has no work that {proposal.into or 'the remote'} lacks."
            )
        push = await self._push(work, proposal.source.name, commit, branch, "" if wanted.force else None)
        result = Pushed(
            task_id=record.id,
            outcome="pushed",
            branch=branch,
            commit=commit,
            url=remotes.page_for_opening(proposal.source, branch, push.output),
            note=proposal.obstacle,
            left_out=left_out,
        )
        if forge is None or proposal.into is None:
            self._tasks.transcripts.note(record, f"Pushed {branch} to {result.url or proposal.source.label}")
            return result

        title, body = self._default_texts(record, await self._preview_landing(record), proposal, subjects)
        title, body = wanted.title or title, body if wanted.body is None else wanted.body
        try:
            if pull := proposal.existing:
                pull, result.outcome = await _edit(forge, pull, wanted), "updated"
            else:
                pull, result.outcome = (
                    await forge.open_pull(proposal.head(branch), proposal.into, title, body, wanted.draft),
                    "opened",
                )
        except CockpitError as error:
            message = f"{branch} is pushed, but has no pull request yet. {error.message}"
            raise CockpitError(error.code, message, **error.details) from None
        link = self._watcher.links.get(record.id) or ForgeLink(repository=forge.repository)
        if link.repository != forge.repository:  # its issue is elsewhere
            link = ForgeLink(repository=forge.repository)
        earlier = link.followed if link.followed and link.followed.pull.url == pull.url else None  # it was reopened
        link.followed = (earlier or FollowedPull(pull=pull, pushed=commit)).model_copy(
            update={"pull": pull, "pushed": commit}
        )
        self._watcher.keep(record, link)
        self._tasks.transcripts.note(record, f"Pull request {pull.number} is open: {pull.url}")
        return result.model_copy(update={"url": pull.url, "pull_request": record.pull_request})

    async def _update(
        self, work: _Work, link: ForgeLink, followed: FollowedPull, wanted: PushTask, caller: Caller
    ) -> Pushed:
        record, pull = work.record, followed.pull
        _require_no_new_draft(pull, wanted)
        destination = _destination(work, link, pull)
        commit, left_out = await self._commit(wanted, caller)
        push = await self._push(work, destination, commit, pull.branch, followed.pushed if wanted.force else None)
        followed.pushed = commit
        if push.is_change:
            followed.checks, followed.feedback = [], [piece for piece in followed.feedback if piece.kind != "check"]
            self._tasks.transcripts.note(record, f"Pushed {commit[:10]} to pull request {pull.number}.")
        self._watcher.keep(record, link)
        if is_edited := bool(_edits(wanted)):
            async with self._forges.visit(
                link.repository, work.git, self._watcher.visitor_at(record, link.repository)
            ) as forge:
                followed.pull = await _edit(forge, pull, wanted)
            self._watcher.keep(record, link)
        outcome: Literal["updated", "up_to_date"] = "updated" if push.is_change or is_edited else "up_to_date"
        return Pushed(
            task_id=record.id,
            outcome=outcome,
            branch=pull.branch,
            commit=commit,
            url=pull.url,
            pull_request=record.pull_request,
            left_out=left_out,
        )

    @asynccontextmanager
    async def _working(self, task_id: str, caller: Caller, given: AsUser) -> AsyncIterator[_Work]:
        tasks = self._tasks
        record = tasks.get(task_id)
        manifest, user = present_worktree(tasks, record), self._landings.user(record, caller, given)
        try:
            async with open_user_git(tasks.spawner, tasks.home.scratch, user) as own:
                git = own.git.in_repository(manifest.repository)
                yield _Work(record, manifest, user, own, git, await remotes.list_remotes(git))
        except GitError as error:
            raise CockpitError(
                Code.PUSH_FAILED, remotes.without_logins(printable(f"Could not push: {error}"))
            ) from None

    @asynccontextmanager
    async def _proposing(self, work: _Work, into: str | None) -> AsyncIterator[_Proposal]:
        branch, into = work.manifest.branch, into or work.manifest.target
        source, base = await remotes.push_remote(work.git, work.remotes, branch), remotes.base_remote(work.remotes)
        base = base if base.site == source.site else source
        async with AsyncExitStack() as stack:
            forge, obstacle = None, None
            try:
                repository = await self._forges.identify(base)
            except CockpitError as error:
                obstacle = error.message
            else:
                visitor = self._watcher.visitor_at(work.record, repository)
                forge = await stack.enter_async_context(self._forges.visit(repository, work.git, visitor))
                if forge.rest.is_logged_in:
                    into = into or (await forge.about()).default_branch
                else:
                    forge, obstacle = None, rest.login_required(base.label.partition("/")[0]).message
            if into == branch and source.web == base.web:
                raise CockpitError(
                    Code.MERGE_TARGET_INVALID, f"{into} is the task's own branch. Name another with --into."
                )
            existing = await forge.find_pull(source.path, branch) if forge else None
            yield _Proposal(source, base, into, forge, obstacle, existing)

    async def _commit(self, wanted: PushTask, caller: Caller, message: str | None = None) -> tuple[str, list[str]]:
        commit = CommitTask(task_id=wanted.task_id, **{name: getattr(wanted, name) for name in Committing.model_fields})
        commit.message = commit.message or message
        committed = await self._landings.commit(commit, caller)
        assert committed.commit
        record, review = self._tasks.get(wanted.task_id), self._landings.review
        if not (record.worktree and record.worktree.others):
            return committed.commit, committed.left_out
        async with review.looking(record.id) as (_, git):  # a pull request is of one repository
            elsewhere = [
                it.path for it in (await review.diffs.whole(git, record, [])).files if it.path.startswith("../")
            ]
        return committed.commit, list(dict.fromkeys([*committed.left_out, *elsewhere]))

    async def _preview_landing(self, record: TaskRecord) -> LandingPreview:
        return await previews.preview(self._landings.review, record.id, None, self._landings.find_checks)

    def _default_texts(
        self, record: TaskRecord, landing: LandingPreview, proposal: _Proposal, subjects: list[str]
    ) -> tuple[str, str]:
        link = self._watcher.links.get(record.id)
        title = (link and link.issue_title) or landing.message.partition("\n")[0]
        listed = "\n".join(f"- {subject}" for subject in subjects) if len(subjects) > 1 else ""
        is_here = link and proposal.forge and link.repository == proposal.forge.repository
        closing = f"Closes #{link.issue}" if link and link.issue and is_here else ""
        return one_line(title, _TITLE_WIDTH), "\n\n".join(filter(None, [listed, closing]))

    async def _push(self, work: _Work, destination: str, commit: str, branch: str, lease: str | None) -> _Push:
        """With a `lease`, the branch is replaced if it is at that commit. An empty one means where git last saw it."""
        checkout = await diffs.locate_worktree(work.own.git, work.manifest)
        hooks = await find_hooks(work.own.git, checkout.top, work.manifest.source_top)
        git, reference, kept = work.own.unlocking(hooks.git), f"refs/heads/{branch}", bytearray()
        forcing = [] if lease is None else [f"--force-with-lease={reference}:{lease}".removesuffix(":")]
        argv = ["git", "-c", f"core.hooksPath={hooks.folder}", "push", "--porcelain", "--no-follow-tags", *forcing]
        argv += ["--recurse-submodules=check", "--", destination, f"{commit}:{reference}"]

        async def listen(stream: asyncio.StreamReader) -> None:
            while chunk := await stream.read(_KEPT_OUTPUT_BYTES):
                kept[:] = (kept + chunk)[-_KEPT_OUTPUT_BYTES:]
                await asyncio.sleep(0)  # reading from a full buffer would never yield to other tasks

        variables = {**git.process_group.environment, **git.variables, "PWD": str(checkout.top), "LANGUAGE": "en"}
        try:
            status = await run_to_end(
                self._tasks.spawner.process_group(checkout.top, variables), argv, listen, HOOK_SECONDS
            )
        except TimeoutError:
            raise CockpitError(Code.PUSH_FAILED, f"The push was stopped after {HOOK_SECONDS // 60} minutes.") from None
        output = remotes.without_logins(plain(kept.decode(errors="replace"))).strip()
        if status:
            raise _refusal(output, branch, hooks.has("pre-push"), work.user)
        return _Push(is_change=f"\n=\t{commit}:" not in f"\n{output}", output=output)


def _require_no_new_draft(pull: Pull | None, wanted: PushTask) -> None:
    if pull and wanted.draft and not pull.is_draft:
        raise CockpitError(Code.OPTION_CONFLICT, f"Pull request {pull.number} is open already, and is no draft.")


def _destination(work: _Work, link: ForgeLink, pull: Pull) -> str:
    """The name of a remote, or an address on the same host as one."""
    here = [remote for remote in work.remotes.values() if remote.site == link.repository.site]
    if not (here and pull.source):
        raise CockpitError(
            Code.PUSH_FAILED, f"Pull request {pull.number} has no branch that can be pushed to from here."
        )
    names = (remote.name for remote in here if remote.path.lower() == pull.source.lower())
    return next(names, here[0].url_of(pull.source))


def _about_other_repositories(record: TaskRecord) -> str | None:
    others = [Path(other.source_directory).name for other in record.worktree.others] if record.worktree else []
    return f"The task's work in {named(others)} is not pushed." if others else None


async def _new_files(work: _Work, landing: LandingPreview, head: str) -> list[str]:
    added = [
        file.path for file in landing.files if file.status == "added" and file.is_uncommitted and not file.is_left_out
    ]
    committed = set(map(printable, await work.git.paths("ls-tree", "-r", "--name-only", head))) if added else set()
    return [path for path in added if path not in committed]


async def _head(work: _Work) -> str:
    return str((await diffs.locate_worktree(work.own.git, work.manifest)).head)


async def _subjects(work: _Work, proposal: _Proposal, commit: str) -> list[str]:
    """Of the commits that the target lacks on the remote, oldest first. They may include the user's own."""
    known = await work.git.find("rev-parse", "--verify", f"refs/remotes/{proposal.base.name}/{proposal.into}")
    base = known or work.manifest.began_at or commit
    listed = await work.git.run(
        "log", f"-{_LISTED_COMMITS}", "--reverse", "--no-show-signature", "--format=%s.", f"{base}..{commit}", "--"
    )
    return [printable(line.removesuffix(".")) for line in listed.split("\n") if line]


def _edits(wanted: PushTask) -> dict[str, str]:
    given = {"title": wanted.title, "body": wanted.body, "base": wanted.into}
    return {name: value for name, value in given.items() if value is not None}


async def _edit(forge: Forge, pull: Pull, wanted: PushTask) -> Pull:
    return await forge.edit_pull(pull.number, edits) if (edits := _edits(wanted)) else pull


def _refusal(output: str, branch: str, has_hook: bool, user: User) -> CockpitError:
    lines = [line for line in output.split("\n") if line != "Done" and not line.startswith("hint:")]
    said = "\n".join(lines[-_QUOTED_LINES:])
    if re.search(r"^!\t.*\[rejected\]", output, re.MULTILINE):
        message = (
            f"The remote's {branch} has commits that the task lacks. Have it pull them. After a rebase, use --force."
        )
        return CockpitError(Code.PUSH_FAILED, message, output=output)
    if "Permission denied (publickey" in output:
        asking = (
            "That passphrase unlocks no key that the remote accepts."
            if user.passphrase
            else "The remote accepts no key that ssh can use. If yours is locked, give its passphrase."
        )
        return CockpitError(Code.PASSPHRASE_REQUIRED, asking)
    # git says this much, and names no ref, only when its hook has refused.
    if has_hook and "error: failed to push" in output and "\n!\t" not in output:
        return CockpitError(Code.HOOK_REFUSED, f"The pre-push hook failed.\n{said}", hook="pre-push", output=output)
    return CockpitError(Code.PUSH_FAILED, f"Could not push {branch}:\n{said}", output=output)
