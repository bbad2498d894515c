"""The calls that GitHub and Gitea share. The models have only the fields that are read."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import quote

from pydantic import BaseModel, StringConstraints

from cockpit_server.integrations.forge.record import Pull, Repository
from cockpit_server.integrations.forge.rest import Rest
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.forge import CheckState, Reviewer, Verdict
from cockpit_server.protocol.text import plain

_LOG_LINES = 60
_TIMESTAMP = re.compile(r"^\d{4}-\d\d-\d\dT[\d:.]+Z ", re.MULTILINE)
_VERDICTS: dict[str, Verdict] = {
    "APPROVED": "approved",
    "CHANGES_REQUESTED": "changes_requested",
    "REQUEST_CHANGES": "changes_requested",
}


class User(BaseModel):
    login: str


class Named(BaseModel):
    full_name: Annotated[str, StringConstraints(pattern=r"^[\w.-]+/[\w.-]+$")]


class About(Named):
    default_branch: str


class Written(BaseModel):
    id: int
    user: User | None = None  # None if the account is gone
    body: str | None = None
    html_url: str | None = None

    @property
    def author(self) -> str:
        return self.user.login if self.user else ""


class Issue(Written):
    number: int
    title: str
    pull_request: object = None  # set if it is one


class Review(Written):
    state: str
    dismissed: bool = False


class _End(BaseModel):
    ref: str
    sha: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]*$")]
    repo: Named | None = None


class PullAnswer(Issue):
    html_url: str
    state: str
    draft: bool | None = None
    merged_at: str | None = None
    head: _End
    base: _End

    def as_pull(self) -> Pull:
        # On Gitea, anybody can open a pull request without a branch. Its head then names the repository itself.
        source = self.head.repo.full_name if self.head.repo and not self.head.ref.startswith("refs/") else None
        return Pull(
            number=self.number,
            url=self.html_url,
            title=self.title,
            state="merged" if self.merged_at else "open" if self.state == "open" else "closed",
            is_draft=bool(self.draft),
            into=self.base.ref,
            commit=self.head.sha,
            branch=self.head.ref,
            source=source,
            is_from_fork=self.base.repo is None or source != self.base.repo.full_name,
        )


class _Permission(BaseModel):
    permission: str


@dataclass(frozen=True)
class Comment:
    id: str
    author: str
    text: str
    url: str | None
    place: str | None = None
    is_by_writer: bool = False  # the forge has said so already
    verdict: Verdict | None = None

    @classmethod
    def of(cls, kind: str, written: Written, place: str | None = None, is_by_writer: bool = False) -> "Comment":
        verdict = _VERDICTS.get(written.state) if isinstance(written, Review) and not written.dismissed else None
        key, text = f"{kind}-{written.id}", written.body or ""
        return cls(key, written.author, text, written.html_url, place, is_by_writer, verdict)


@dataclass(frozen=True)
class Run:
    """A check of one commit."""

    name: str
    state: CheckState
    url: str | None
    summary: str
    job: int | None = None  # in GitHub Actions
    suite: int | None = None  # since two workflows may have jobs of one name


class Forge(ABC):
    def __init__(self, rest: Rest, repository: Repository) -> None:
        self.rest, self.repository = rest, repository
        self.root = f"/repos/{quote(repository.path)}"

    @abstractmethod
    async def find_pull(self, source: str, branch: str) -> Pull | None:
        """The open one from that branch."""

    @abstractmethod
    def draft_fields(self, title: str) -> dict[str, object]: ...

    @abstractmethod
    async def reviews(self, number: int) -> tuple[list[Review], list[Comment]]:
        """The reviews, oldest first, and all that they say."""

    @abstractmethod
    async def runs(self, commit: str) -> list[Run]: ...

    @abstractmethod
    async def read_log(self, run: Run, commit: str) -> str | None: ...

    async def about(self) -> About:
        return await self.rest.get(About, self.root)

    async def issue(self, number: int) -> Issue:
        try:
            return await self.rest.get(Issue, f"{self.root}/issues/{number}")
        except CockpitError as error:
            if error.code == Code.FORGE_NOT_FOUND:
                why = (
                    "your login cannot see it."
                    if self.rest.is_logged_in
                    else "it is private. No login was found for it."
                )
                error.message = f"{self.repository.path} has no issue or pull request {number}, or {why}"
            raise

    async def pull(self, number: int) -> Pull:
        return (await self.rest.get(PullAnswer, f"{self.root}/pulls/{number}")).as_pull()

    async def open_pull(self, head: str, into: str, title: str, body: str, is_draft: bool) -> Pull:
        fields = {"head": head, "base": into, "title": title, "body": body}
        wanted = fields | (self.draft_fields(title) if is_draft else {})
        return (await self.rest.send(PullAnswer, "POST", f"{self.root}/pulls", wanted)).as_pull()

    async def edit_pull(self, number: int, fields: Mapping[str, str]) -> Pull:
        return (await self.rest.send(PullAnswer, "PATCH", f"{self.root}/pulls/{number}", fields)).as_pull()

    async def comments(self, number: int) -> list[Comment]:
        written = await self.rest.get_all(Written, f"{self.root}/issues/{number}/comments")
        return [Comment.of("comment", each) for each in written]

    async def can_write(self, login: str) -> bool | None:
        """None if the forge does not tell."""
        if login and self.rest.is_logged_in:
            with unless_withheld():
                access = await self.rest.get(_Permission, f"{self.root}/collaborators/{quote(login, '')}/permission")
                return access.permission in ("write", "admin", "owner")
        return None

    async def log_tail(self, run: Run, commit: str) -> str | None:
        """Only the forge's own CI has logs. The address of any other is a stranger's choice, and is never fetched."""
        with unless_withheld():
            if log := await self.read_log(run, commit):
                return _last_lines(log)
        return None


def verdicts(reviews: Iterable[Review]) -> list[Reviewer]:
    """Each reviewer's last word. A mere comment changes none."""
    latest: dict[str, Verdict] = {}
    for review in reviews:
        if review.dismissed or review.state == "DISMISSED":
            latest.pop(review.author, None)
        elif review.state in _VERDICTS:
            latest[review.author] = _VERDICTS[review.state]
    return [Reviewer(login=login, verdict=verdict) for login, verdict in latest.items()]


def status_state(word: str) -> CheckState:
    return "pending" if word == "pending" else "failed" if word in ("failure", "error") else "passed"


def place_of(path: str, line: int | None) -> str:
    return f"{path}:{line}" if line else path


def _last_lines(log: str) -> str:
    lines = _TIMESTAMP.sub("", plain(log)).rstrip().split("\n")
    # What follows the last error is the runner's tidying up.
    errors = [number for number, line in enumerate(lines, 1) if line.startswith("##[error]")]
    return "\n".join(lines[: errors[-1] if errors else None][-_LOG_LINES:])


@contextmanager
def unless_withheld() -> Iterator[None]:
    """A failure that may pass is still raised, so that the question is asked again."""
    try:
        yield
    except CockpitError as error:
        if error.code not in (Code.FORGE_NOT_FOUND, Code.FORGE_REFUSED):
            raise
