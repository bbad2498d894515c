"""GitHub's own calls."""

from pydantic import BaseModel

from cockpit_server.integrations.forge.api import (
    Comment,
    Forge,
    PullAnswer,
    Review,
    Run,
    Written,
    place_of,
    status_state,
)
from cockpit_server.integrations.forge.record import Pull
from cockpit_server.protocol.forge import CheckState


class _LineComment(Written):
    path: str
    line: int | None = None
    original_line: int | None = None
    pull_request_review_id: int | None = None


class _Status(BaseModel):
    context: str
    state: str
    description: str | None = None
    target_url: str | None = None


class _App(BaseModel):
    slug: str | None = None


class _Suite(BaseModel):
    id: int


class _Output(BaseModel):
    title: str | None = None
    summary: str | None = None
    text: str | None = None


class _CheckRun(BaseModel):
    id: int
    name: str
    conclusion: str | None = None
    html_url: str | None = None
    app: _App | None = None
    check_suite: _Suite | None = None
    output: _Output

    @property
    def state(self) -> CheckState:
        if self.conclusion in ("success", "neutral", "skipped"):
            return "passed"
        if self.conclusion in ("failure", "timed_out"):
            return "failed"
        return "stopped" if self.conclusion else "pending"  # it was cancelled, or waits for a person

    def as_run(self) -> Run:
        summary = "\n".join(filter(None, [self.output.title, self.output.summary, self.output.text]))
        job = self.id if self.app and self.app.slug == "github-actions" else None
        return Run(
            self.name, self.state, self.html_url, summary, job, self.check_suite.id if self.check_suite else None
        )


class GitHub(Forge):
    async def find_pull(self, source: str, branch: str) -> Pull | None:
        head = f"{source.partition('/')[0]}:{branch}"
        found = await self.rest.get_all(PullAnswer, f"{self.root}/pulls", state="open", head=head)
        return found[0].as_pull() if found else None

    def draft_fields(self, title: str) -> dict[str, object]:
        return {"draft": True}

    async def reviews(self, number: int) -> tuple[list[Review], list[Comment]]:
        listed = await self.rest.get_all(Review, f"{self.root}/pulls/{number}/reviews")
        on_lines = await self.rest.get_all(_LineComment, f"{self.root}/pulls/{number}/comments")
        reviews = [review for review in listed if review.state != "PENDING"]
        submitted = {None, *(review.id for review in reviews)}
        return reviews, [
            *(Comment.of("review", review) for review in reviews),
            *(
                Comment.of("line", each, place_of(each.path, each.line or each.original_line))
                for each in on_lines
                if each.pull_request_review_id in submitted
            ),
        ]

    async def runs(self, commit: str) -> list[Run]:
        check_runs = await self.rest.get_all(_CheckRun, f"{self.root}/commits/{commit}/check-runs", "check_runs")
        statuses = await self.rest.get_all(_Status, f"{self.root}/commits/{commit}/status", "statuses")
        return [
            *(each.as_run() for each in check_runs),
            *(
                Run(each.context, status_state(each.state), each.target_url, each.description or "")
                for each in statuses
            ),
        ]

    async def read_log(self, run: Run, commit: str) -> str | None:
        return await self.rest.tail(f"{self.root}/actions/jobs/{run.job}/logs") if run.job else None
