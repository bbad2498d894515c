"""What is stored of a task's issue and pull request. A login is never part of it."""

from typing import Literal

from cockpit_server.protocol.forge import Check, Feedback, PullState, Reviewer
from cockpit_server.protocol.model import Model, Timestamp


class Repository(Model):
    kind: Literal["github", "gitea"]
    site: str  # the address of the forge, without a final slash
    path: str  # owner/name


class Pull(Model):
    """As the forge has it."""

    number: int
    url: str
    title: str
    state: PullState
    is_draft: bool
    into: str
    commit: str
    branch: str
    source: str | None  # the repository that has the branch; None if there is none to push to
    is_from_fork: bool


class FollowedPull(Model):
    pull: Pull
    pushed: str  # the last commit of the branch that the task is known to have had
    checks: list[Check] = []
    reviewers: list[Reviewer] = []
    feedback: list[Feedback] = []  # that the agent has not been given
    settled: set[str] = set()  # the ids of all that it was given, or that the owner dismissed
    log_attempts: dict[str, int] = {}  # by failed check: how often its log could not be fetched
    rounds: int = 0
    problem: str | None = None
    checked_at: Timestamp | None = None


class ForgeLink(Model):
    repository: Repository
    issue: int | None = None  # that the task began with
    issue_title: str = ""
    followed: FollowedPull | None = None

    @property
    def open_pull(self) -> FollowedPull | None:
        return self.followed if self.followed and self.followed.pull.state == "open" else None
