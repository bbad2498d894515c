"""Reads a pull request's checks and comments from its forge, and finds out whose words may reach an agent."""

import hashlib
from collections.abc import Iterable
from datetime import datetime

from cockpit_server.integrations.forge import api, prompts
from cockpit_server.integrations.forge.api import Comment, Forge, Run
from cockpit_server.integrations.forge.record import FollowedPull
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.forge import Check, Feedback, HoldReason
from cockpit_server.protocol.text import one_line, plain

_LOG_ATTEMPTS = 3
_HOLDS_BY_ACCESS: dict[bool | None, HoldReason | None] = {True: None, False: "no_write_access", None: "access_unknown"}


async def look(forge: Forge, known: FollowedPull, now: datetime) -> FollowedPull:
    """A copy of `known`, as things are now. Feedback that was deleted, or is about an earlier commit, is dropped."""
    pull = await forge.pull(known.pull.number)
    found = known.model_copy(
        update={"pull": pull, "feedback": [], "log_attempts": {}, "problem": None, "checked_at": now}
    )
    if pull.state != "open":
        return found
    try:
        runs = await forge.runs(pull.commit)
    except CockpitError as error:
        if error.code != Code.FORGE_REFUSED:
            raise
        runs, found.problem = [], f"Your login may not read its checks. {error.message}"
    reviews, on_code = await forge.reviews(pull.number)
    comments = [*on_code, *await forge.comments(pull.number)]
    access = Access(forge, comments)
    found.checks = [Check(name=one_line(run.name, 200), state=run.state, url=run.url) for run in runs]
    # Anybody may approve, which counts for nothing.
    found.reviewers = [each for each in api.verdicts(reviews) if await access.of(each.login) is not False]

    waiting = {piece.id: piece for piece in known.feedback}
    failures = {_id_of(run, pull.commit): run for run in runs if run.state == "failed"}
    for key, run in failures.items():
        if key in known.settled:
            continue
        attempts, tail = known.log_attempts.get(key, 0), None
        if key not in waiting and attempts < _LOG_ATTEMPTS:
            try:
                tail = await forge.log_tail(run, pull.commit)
            except CockpitError:  # logs come from another host, which may be barred for good
                found.log_attempts[key] = attempts + 1
                continue
        found.feedback.append(waiting.get(key) or _failure(key, run, tail, now))
    # What waits for the owner stays as they may have read it. The rest follows its author's edits.
    held = {key: piece for key, piece in waiting.items() if piece.held_because}
    for comment in (each for each in comments if each.id not in known.settled):
        if piece := held.get(comment.id) or await access.judged(comment, now):
            piece.seen_at = waiting.get(piece.id, piece).seen_at
            found.feedback.append(piece)
    return found


class Access:
    """Who may write to the repository. Each person is asked about once."""

    def __init__(self, forge: Forge, comments: Iterable[Comment]) -> None:
        self._forge = forge
        self._vouched_for = {each.author for each in comments if each.is_by_writer and each.author}
        self._known: dict[str, bool | None] = {}

    async def of(self, login: str) -> bool | None:
        if login not in self._known:
            answer = await self._forge.can_write(login)
            self._known[login] = True if answer is None and login in self._vouched_for else answer
        return self._known[login]

    async def judged(self, comment: Comment, now: datetime) -> Feedback | None:
        """None if it says nothing."""
        if not (text := prompts.as_shown(comment.text)):
            return None
        return Feedback(
            id=comment.id,
            kind="comment",
            author=comment.author or "somebody",
            place=comment.place,
            verdict=comment.verdict,
            text=text,
            url=comment.url,
            seen_at=now,
            held_because=_HOLDS_BY_ACCESS[await self.of(comment.author)],
        )


def _id_of(run: Run, commit: str) -> str:
    """A check that is run again, and fails again, is no news."""
    return "check-" + hashlib.sha256(f"{commit} {run.suite} {run.name}".encode(errors="replace")).hexdigest()[:8]


def _failure(key: str, run: Run, tail: str | None, now: datetime) -> Feedback:
    text = tail[-prompts.PIECE_CHARACTERS :] if tail else plain(run.summary)[: prompts.PIECE_CHARACTERS].strip()
    return Feedback(
        id=key,
        kind="check",
        author=one_line(run.name, 200),
        text=text if tail else f"{text}\n[The forge gives no log of it.]".strip(),
        url=run.url,
        seen_at=now,
    )
