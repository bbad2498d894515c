"""Starts a task from an issue or a pull request, and takes the owner's word that a fork's code may be run."""

import asyncio
import re
from itertools import chain, count
from pathlib import Path

from cockpit_server.core.dispatch import Caller
from cockpit_server.integrations.forge import feedback, prompts, remotes
from cockpit_server.integrations.forge.api import Forge, Issue
from cockpit_server.integrations.forge.forges import Forges
from cockpit_server.integrations.forge.record import FollowedPull, ForgeLink, Pull
from cockpit_server.integrations.forge.remotes import Remote
from cockpit_server.integrations.forge.rest import Visitor
from cockpit_server.integrations.forge.watcher import Watcher
from cockpit_server.protocol import limits
from cockpit_server.protocol.agents import Capability
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.forge import Feedback
from cockpit_server.protocol.operations.forge import CreateFromForge
from cockpit_server.protocol.text import one_line
from cockpit_server.settings import environment
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.workspaces.git import Git, GitError, open_git, printable
from cockpit_server.workspaces.start_points import StartPoint

_FETCH_SECONDS = 10 * 60
_TITLE_WIDTH = limits.NAME_CHARACTERS - 20  # which leaves room for the number
_ITEM = re.compile(
    r"#?(?P<number>\d{1,9})|https?://(?P<label>[^?#]+)/(?:issues|pulls?)/(?P<linked>\d{1,9})(?:[/?#].*)?"
)


class Starter:
    def __init__(self, tasks: Tasks, forges: Forges, watcher: Watcher) -> None:
        self._tasks, self._forges, self._watcher = tasks, forges, watcher

    async def start(self, create: CreateFromForge, caller: Caller) -> TaskRecord:
        tasks = self._tasks
        record = tasks.plan(create, caller)
        if record.can(Capability.COMMAND):
            raise CockpitError(
                Code.OPTION_UNSUPPORTED, "An issue or a pull request needs an agent. A shell would run it."
            )
        if not (item := _ITEM.fullmatch(create.item)):
            message = "Give the number of an issue or a pull request, or its address."
            raise CockpitError(Code.INVALID_OPTION, message)
        async with open_git(tasks.spawner, tasks.home.scratch, environment.inheritable(record.environment)) as opened:
            git = await _in_repository_of(opened, Path(record.directory))
            remote = _remote_of(await remotes.list_remotes(git), item["label"])
            async with self._forges.visit(await self._forges.identify(remote), git, Visitor()) as forge:
                issue = await forge.issue(int(item["number"] or item["linked"]))
                link, said = await self._read(forge, issue)
            followed = link.followed
            if followed and create.base is not None:
                raise CockpitError(
                    Code.OPTION_CONFLICT, "A pull request begins at its own commits, so it takes no base."
                )
            start = await _fetch(git, remote, followed.pull) if followed else None

        told = prompts.fitting(piece for piece in said if not piece.held_because)
        if followed:
            followed.settled = {piece.id for piece in told}
            followed.feedback = [piece for piece in said if piece.id not in followed.settled]
        taken = {other.name for other in tasks.by_id.values() if not other.completed_at}
        title = f"{one_line(issue.title, _TITLE_WIDTH)} (#{issue.number})"
        names = chain([title], (f"{title} {number}" for number in count(2)))
        record.name = create.name or next(name for name in names if name not in taken)
        prompt = prompts.about_item(create.instruction, issue, followed is not None, told, len(said) - len(told))
        await tasks.create(
            record, create.model_copy(update={"instruction": prompt, "name": record.name}), caller, start
        )
        self._watcher.keep(record, link)
        if record.untrusted_fork:
            tasks.transcripts.note(
                record,
                f"This code is from the fork {record.untrusted_fork}, so it gets no set-up, copied files, checks, hooks"
                f" or agent configuration. Once you have read it, agree with `cockpit task trust-fork {record.id}`.",
            )
        return record

    async def trust_fork(self, record: TaskRecord) -> None:
        tasks = self._tasks
        if manifest := tasks.worktrees.holding(Path(record.directory)):
            await tasks.worktrees.trust_fork(manifest.task_id)
        for each in list(tasks.by_id.values()):
            if each.untrusted_fork and tasks.may_run_code(each):
                tasks.transcripts.note(each, f"You agreed that the code from {each.untrusted_fork} may be run.")
                tasks.relabel(each, untrusted_fork=None)

    async def _read(self, forge: Forge, issue: Issue) -> tuple[ForgeLink, list[Feedback]]:
        now = self._tasks.now()
        if issue.pull_request:
            pull = await forge.pull(issue.number)
            followed = await feedback.look(forge, FollowedPull(pull=pull, pushed=pull.commit), now)
            followed.pushed = followed.pull.commit
            return ForgeLink(repository=forge.repository, followed=followed), followed.feedback
        access = feedback.Access(forge, [])
        judged = [await access.judged(comment, now) for comment in await forge.comments(issue.number)]
        link = ForgeLink(repository=forge.repository, issue=issue.number, issue_title=one_line(issue.title, 250))
        return link, list(filter(None, judged))


async def _in_repository_of(git: Git, folder: Path) -> Git:
    found = await git.in_folder(folder).find("rev-parse", "--path-format=absolute", "--git-common-dir")
    if found is None:
        raise CockpitError(Code.NOT_A_REPOSITORY, f"{printable(str(folder))} is not in a git repository.")
    return git.in_repository(Path(found))


def _remote_of(known: dict[str, Remote], label: str | None) -> Remote:
    """An address only chooses among the remotes, so it cannot lead a login elsewhere."""
    if label is None:
        return remotes.base_remote(known)
    for remote in known.values():
        if remote.label.lower() == label.lower():
            return remote
    message = (
        f"{one_line(label.rpartition('@')[2], 200)} is no remote of this repository. Start the task in a clone of it."
    )
    raise CockpitError(Code.NO_REMOTE, message)


async def _fetch(git: Git, remote: Remote, pull: Pull) -> StartPoint:
    try:
        async with asyncio.timeout(_FETCH_SECONDS):
            options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
            await git.run("fetch", *options, "--", remote.name, f"refs/pull/{pull.number}/head")
    except (GitError, TimeoutError) as error:
        reason = remotes.without_logins(printable(str(error))) or "it took too long"
        raise CockpitError(Code.FETCH_FAILED, f"Could not fetch pull request {pull.number}: {reason}") from None
    fork = (pull.source or f"of pull request {pull.number}") if pull.is_from_fork else None
    return StartPoint(pull.commit, pull.into, fork, await _proposed_on(git, remote, pull))


async def _proposed_on(git: Git, remote: Remote, pull: Pull) -> str | None:
    """Judged by what the user has already, so that no commit of a stranger's is left out of the diff."""
    targets = (f"refs/remotes/{remote.name}/{pull.into}", f"refs/heads/{pull.into}")
    tips = [tip for target in targets if (tip := await git.find("rev-parse", "--verify", target))]
    return await git.find("merge-base", pull.commit, *(tips or ["HEAD"])) or await git.find("rev-parse", "HEAD")
