"""Follows the open pull requests of open tasks.

A look at the forge changes nothing until it is whole. A piece of feedback counts as settled in the transaction that
queues its message. So neither a crash nor a time offline loses or repeats one.
"""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from datetime import timedelta
from functools import partial
from typing import get_args

from cockpit_server.core.timers import Timers
from cockpit_server.integrations.forge import prompts
from cockpit_server.integrations.forge.api import Forge
from cockpit_server.integrations.forge.feedback import look
from cockpit_server.integrations.forge.forges import Forges
from cockpit_server.integrations.forge.record import FollowedPull, ForgeLink, Repository
from cockpit_server.integrations.forge.rest import Visitor
from cockpit_server.protocol.agents import Capability
from cockpit_server.protocol.backoff import Backoff
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.forge import (
    AUTOMATIC_ROUNDS,
    HOLD_REASONS,
    CheckState,
    Feedback,
    PullRequest,
    PullRequestDetail,
)
from cockpit_server.protocol.mailbox import Origin, OriginKind
from cockpit_server.settings import environment
from cockpit_server.tasks import phases
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.workspaces.git import open_git

POLL_SECONDS = (5, 10, 20, 30, 30, 60, 60, 60, 60, 120)  # since the last change
# A failure waits this long for the checks that still run, so that they share one round.
WAIT_FOR_OTHER_CHECKS = timedelta(minutes=5)


class Watcher:
    def __init__(self, tasks: Tasks, forges: Forges) -> None:
        self.links: dict[str, ForgeLink] = {}  # by task
        self._visitors: defaultdict[str, dict[str, Visitor]] = defaultdict(dict)  # by task, and then by site
        self._tasks, self._forges = tasks, forges
        self._paces: dict[str, Backoff] = {}  # of the tasks that are being followed
        self._timers = Timers(tasks.now)

    async def load(self) -> None:
        rows = await self._tasks.store.read("SELECT task_id, body FROM forge_links")
        self.links = {task_id: ForgeLink.model_validate_json(body) for task_id, body in rows}
        self._tasks.on.changed.add(self._on_task_changed)
        self._tasks.on.removing.add(self._forget)
        for record in self._tasks.by_id.values():
            if record.pull_request and record.id not in self.links:  # its row was damaged
                self._tasks.relabel(record, pull_request=None)
            self._on_task_changed(record)

    async def close(self) -> None:
        await self._timers.close()

    def followed(self, record: TaskRecord) -> FollowedPull:
        if (link := self.links.get(record.id)) is None or link.followed is None:
            message = f"{record.id} has no pull request. Open one with `cockpit task pr {record.id}`."
            raise CockpitError(Code.NO_PULL_REQUEST, message)
        return link.followed

    def visitor_at(self, record: TaskRecord, repository: Repository) -> Visitor:
        return self._visitors[record.id].setdefault(repository.site, Visitor())

    def keep(self, record: TaskRecord, link: ForgeLink) -> None:
        """Store the link, and look at its pull request soon."""
        if record.id in self._tasks.by_id:
            self.links[record.id] = link
            self._paces.pop(record.id, None)
            self._save(record)
            self._on_task_changed(record)

    async def refresh(self, record: TaskRecord, variables: Mapping[str, str] | None = None) -> float:
        """A failure becomes the pull request's `problem`. Returns how long the forge wants to be left alone."""
        async with self._tasks.lock(f"forge {record.id}"):
            before, seconds = self.followed(record), 0
            try:
                async with self._visit(record, variables) as forge:
                    after = await look(forge, before, self._tasks.now())
            except CockpitError as error:
                after = before.model_copy(update={"problem": error.message})
                seconds = error.details.get("retryAfterSeconds", 0)
            if record.id in self.links:
                self._take(record, before, after)
            return seconds

    def settle(self, record: TaskRecord, ids: Iterable[str], is_sent: bool) -> None:
        """The owner's decision about feedback that waits."""
        followed = self.followed(record)
        waiting = {piece.id: piece for piece in followed.feedback}
        for unknown in (each for each in ids if each not in waiting):
            raise CockpitError(Code.FEEDBACK_NOT_FOUND, f"No feedback {unknown!r} waits. It may have been sent.")
        chosen = [waiting[each] for each in dict.fromkeys(ids)]
        if is_sent:
            if record.can(Capability.COMMAND):
                raise CockpitError(Code.OPTION_UNSUPPORTED, f"{record.id} has no agent, and would run the text.")
            self._tasks.mailbox.check_room(record)
            self._tasks.mailbox.release(record)
        while chosen:
            batch = prompts.fitting(chosen)
            self._settle(record, batch, is_sent)
            chosen = chosen[len(batch) :]
        self._save(record)

    def describe(self, record: TaskRecord) -> PullRequestDetail:
        followed = self.followed(record)
        return PullRequestDetail(
            **dict(summary(followed)),
            task_id=record.id,
            title=followed.pull.title,
            branch=followed.pull.branch,
            into=followed.pull.into,
            all_checks=followed.checks,
            reviewers=followed.reviewers,
            feedback=followed.feedback,
            rounds=followed.rounds,
            checked_at=followed.checked_at,
        )

    @asynccontextmanager
    async def _visit(self, record: TaskRecord, variables: Mapping[str, str] | None) -> AsyncIterator[Forge]:
        tasks = self._tasks
        if (manifest := tasks.worktrees.manifest(record.id)) is None:
            raise CockpitError(Code.NOT_A_REPOSITORY, "The task's repository is no longer known.")
        variables = variables or environment.inheritable(record.owner_environment)
        async with open_git(tasks.spawner, tasks.home.scratch, variables) as git:
            in_repository, repository = git.in_repository(manifest.repository), self.links[record.id].repository
            async with self._forges.visit(repository, in_repository, self.visitor_at(record, repository)) as forge:
                yield forge

    def _take(self, record: TaskRecord, before: FollowedPull, after: FollowedPull) -> None:
        """`before` was in use during the look, so some of its feedback may have been settled or held since."""
        held = {piece.id: piece for piece in before.feedback if piece.held_because}
        after.settled, after.rounds = before.settled, before.rounds
        after.feedback = [held.get(piece.id, piece) for piece in after.feedback if piece.id not in after.settled]
        self.links[record.id].followed = after
        if after.pull.state != before.pull.state:
            self._tasks.transcripts.note(record, f"Pull request {after.pull.number} is {after.pull.state}.")
        self._announce(record, [piece for piece in after.feedback if piece.held_because and piece.id not in held])
        if after.model_copy(update={"checked_at": before.checked_at}) != before:
            self._save(record)
            if not after.problem and (pace := self._paces.get(record.id)):
                pace.reset()
        self._on_task_changed(record)

    def _announce(self, record: TaskRecord, held: Sequence[Feedback]) -> None:
        """The note may reach an agent with the conversation, so it quotes nothing."""
        if reasons := dict.fromkeys(HOLD_REASONS[piece.held_because] for piece in held if piece.held_because):
            number = self.followed(record).pull.number
            self._tasks.transcripts.note(
                record, f"Feedback on pull request {number} waits for you: {'; '.join(reasons)}."
            )
            self._tasks.mark_unread(record)

    def _on_task_changed(self, record: TaskRecord) -> None:
        link = self.links.get(record.id)
        if link is None or link.open_pull is None or record.completed_at:
            self._stop_following(record)
            return
        if record.id not in self._paces:
            self._paces[record.id] = Backoff(POLL_SECONDS)
            self._poll_later(record)
        if not (phases.is_busy(record) or record.queued):
            self._pass_on(record, link.open_pull)

    def _pass_on(self, record: TaskRecord, followed: FollowedPull) -> None:
        due = [piece for piece in followed.feedback if not piece.held_because]
        if not due:
            return
        if record.can(Capability.COMMAND) or followed.rounds >= AUTOMATIC_ROUNDS:
            for piece in due:
                piece.held_because = "no_agent" if record.can(Capability.COMMAND) else "rounds_used"
            self._announce(record, due)
        elif self._is_early(followed, due):
            return
        else:
            followed.rounds += 1
            self._settle(record, prompts.fitting(due), is_sent=True)
        self._save(record)

    def _is_early(self, followed: FollowedPull, due: Sequence[Feedback]) -> bool:
        are_fresh_failures = all(
            piece.kind == "check" and abs(self._tasks.now() - piece.seen_at) < WAIT_FOR_OTHER_CHECKS for piece in due
        )
        return are_fresh_failures and any(check.state == "pending" for check in followed.checks)

    def _settle(self, record: TaskRecord, feedback: Sequence[Feedback], is_sent: bool) -> None:
        followed = self.followed(record)
        followed.settled |= {piece.id for piece in feedback}
        followed.feedback = [piece for piece in followed.feedback if piece.id not in followed.settled]
        if is_sent:
            number = followed.pull.number
            origin = Origin(kind=OriginKind.NOTICE, label=f"pull request {number}")
            self._tasks.mailbox.post(record, prompts.about_feedback(number, feedback), origin)

    def _poll_later(self, record: TaskRecord, at_least: float = 0) -> None:
        if pace := self._paces.get(record.id):
            self._timers.after(record.id, max(pace.next_delay(), at_least), partial(self._poll, record))

    async def _poll(self, record: TaskRecord) -> None:
        seconds = 0.0
        try:
            seconds = await self.refresh(record)
        finally:
            self._poll_later(record, seconds)

    def _stop_following(self, record: TaskRecord) -> None:
        if self._paces.pop(record.id, None):
            self._timers.cancel(record.id)
            self._visitors.pop(record.id, None)

    def _forget(self, record: TaskRecord) -> None:
        self._stop_following(record)
        self.links.pop(record.id, None)
        self._visitors.pop(record.id, None)

    def _save(self, record: TaskRecord) -> None:
        link = self.links[record.id]
        self._tasks.store.write("REPLACE INTO forge_links VALUES (?, ?)", record.id, link.model_dump_json())
        self._tasks.relabel(record, pull_request=summary(link.followed) if link.followed else None)


def summary(followed: FollowedPull) -> PullRequest:
    states, verdicts = {check.state for check in followed.checks}, {each.verdict for each in followed.reviewers}
    if followed.pull.state != "open":  # nobody is asked for anything any more
        verdicts.discard("changes_requested")
    return PullRequest(
        number=followed.pull.number,
        url=followed.pull.url,
        state=followed.pull.state,
        is_draft=followed.pull.is_draft,
        checks=next((state for state in get_args(CheckState) if state in states), None),
        review="changes_requested" if "changes_requested" in verdicts else "approved" if verdicts else None,
        held=sum(piece.held_because is not None for piece in followed.feedback),
        problem=followed.problem,
    )
