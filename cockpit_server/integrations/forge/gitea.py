"""The calls of Gitea, and of Forgejo, which has the same ones."""

import re
from urllib.parse import urlsplit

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
    unless_withheld,
)
from cockpit_server.integrations.forge.record import Pull

_PAGE_OF_JOB = re.compile(r"(?P<run>/actions/runs/\d+)/jobs/\d+$")


class _Review(Review):
    comments_count: int = 0
    official: bool = False  # its author may write, which Gitea otherwise tells only an administrator


class _LineComment(Written):
    path: str
    position: int = 0
    original_position: int = 0


class _Status(BaseModel):
    id: int
    context: str
    status: str
    description: str = ""
    target_url: str = ""


class _Job(BaseModel):
    """Or a run of a workflow."""

    id: int
    html_url: str = ""


class Gitea(Forge):
    async def find_pull(self, source: str, branch: str) -> Pull | None:
        pulls = (each.as_pull() for each in await self.rest.get_all(PullAnswer, f"{self.root}/pulls", state="open"))
        wanted = (source.lower(), branch)
        return next((pull for pull in pulls if ((pull.source or "").lower(), pull.branch) == wanted), None)

    def draft_fields(self, title: str) -> dict[str, object]:
        return {"title": f"WIP: {title}"}

    async def reviews(self, number: int) -> tuple[list[Review], list[Comment]]:
        path, comments = f"{self.root}/pulls/{number}/reviews", []
        listed = await self.rest.get_all(_Review, path)
        reviews = [review for review in listed if review.state not in ("PENDING", "REQUEST_REVIEW")]
        writers = {review.author for review in reviews if review.official}
        for review in reviews:
            comments.append(Comment.of("review", review, is_by_writer=review.author in writers))
            for each in (
                await self.rest.get_all(_LineComment, f"{path}/{review.id}/comments") if review.comments_count else ()
            ):
                place = place_of(each.path, each.position or each.original_position)
                comments.append(Comment.of("line", each, place, each.author in writers))
        return list(reviews), comments

    async def runs(self, commit: str) -> list[Run]:
        statuses = await self.rest.get_all(_Status, f"{self.root}/commits/{commit}/statuses")
        latest = {each.context: each for each in sorted(statuses, key=lambda each: each.id)}
        return [
            Run(each.context, status_state(each.status), self._whole(each.target_url), each.description)
            for each in latest.values()
        ]

    async def read_log(self, run: Run, commit: str) -> str | None:
        """A status of Actions names its job only by the job's page."""
        if not (named := _PAGE_OF_JOB.search(run.url or "")):
            return None
        with unless_withheld():  # only the repository's owner may list the runs
            runs = await self.rest.get_all(_Job, f"{self.root}/actions/runs", "workflow_runs", head_sha=commit)
            for each in (each for each in runs if each.html_url.endswith(named["run"])):
                jobs = await self.rest.get_all(_Job, f"{self.root}/actions/runs/{each.id}/jobs", "jobs")
                for job in (job for job in jobs if job.html_url.endswith(named[0])):
                    return await self.rest.tail(f"{self.root}/actions/jobs/{job.id}/logs")
        page = f"{urlsplit(self.repository.site).path}/{self.repository.path}{named[0]}/logs"
        return await self.rest.tail(page, is_page=True)

    def _whole(self, url: str) -> str | None:
        site = urlsplit(self.repository.site)
        return f"{site.scheme}://{site.netloc}{url}" if url.startswith("/") else url or None
