"""A task's pull request on a forge: GitHub, Gitea or Forgejo."""

from typing import Literal

from cockpit_server.protocol.model import Model, Timestamp

PullState = Literal["open", "merged", "closed"]
CheckState = Literal["failed", "pending", "stopped", "passed"]  # of several checks, the first of these counts
Verdict = Literal["approved", "changes_requested"]
HoldReason = Literal["rounds_used", "no_write_access", "access_unknown", "no_agent"]
AUTOMATIC_ROUNDS = 2  # of feedback that go to the agent without the owner
CHECK_MARKS: dict[CheckState, str] = {"pending": "◌", "stopped": "■", "passed": "✓", "failed": "✗"}
VERDICT_WORDS: dict[Verdict, str] = {"approved": "approved", "changes_requested": "asks for changes"}
HOLD_REASONS: dict[HoldReason, str] = {
    "rounds_used": f"the agent has had its {AUTOMATIC_ROUNDS} rounds",
    "no_write_access": "its author has no write access",
    "access_unknown": "the forge does not tell whether its author has write access",
    "no_agent": "the task has no agent",
}


class PullRequest(Model):
    """What a task's row shows. It holds no text that a stranger wrote."""

    number: int
    url: str
    state: PullState = "open"
    is_draft: bool = False
    checks: CheckState | None = None  # of all of them; None if it has none
    review: Verdict | None = None
    held: int = 0  # the pieces of feedback that wait for the owner
    problem: str | None = None  # why this may be out of date


class Check(Model):
    name: str
    state: CheckState
    url: str | None = None


class Reviewer(Model):
    login: str
    verdict: Verdict


class Feedback(Model):
    """A failed check or a comment."""

    id: str
    kind: Literal["check", "comment"]
    author: str  # a login, or the name of the check
    place: str | None = None  # the file and line that a comment is on
    verdict: Verdict | None = None  # of the review whose text this is
    text: str  # of a check, the end of its log
    url: str | None = None
    seen_at: Timestamp
    held_because: HoldReason | None = None  # None if it goes to the agent by itself


class PullRequestDetail(PullRequest):
    task_id: str
    title: str
    branch: str
    into: str
    all_checks: list[Check]
    reviewers: list[Reviewer]
    feedback: list[Feedback]  # that the agent has not been given
    rounds: int  # of feedback that went to the agent by itself
    checked_at: Timestamp | None


class Pushed(Model):
    task_id: str
    outcome: Literal["opened", "updated", "up_to_date", "pushed"]  # "pushed": without a pull request
    branch: str
    commit: str
    url: str | None  # of the pull request, or else where to open one
    pull_request: PullRequest | None = None
    note: str | None = None  # why there is no pull request, or what was not pushed
    left_out: list[str] = []  # untracked, and too large or a repository
