"""Keep track: search all that was said, sum up what happened, and count what it cost."""

from typing import Annotated, Literal

from pydantic import AwareDatetime, Field

from cockpit_server.protocol import limits
from cockpit_server.protocol.model import Model, Timestamp
from cockpit_server.protocol.operation import Count, Query
from cockpit_server.protocol.rights import ForTask, Rights
from cockpit_server.protocol.tasks import DailyUsage, Usage

HitKind = Literal["conversation", "ask", "room"]


class Hit(Model):
    id: int  # falls from one hit to the next
    kind: HitKind
    title: str  # the task's name or the room's topic
    author: str
    excerpt: str  # one line, without control codes
    marks: list[tuple[int, int]]  # where the words are in it, in code points
    created_at: Timestamp
    task_id: str | None = None
    position: int | None = None  # of the entry in that task's conversation
    ask_id: str | None = None
    room_id: str | None = None
    seq: int | None = None  # of the message in that room


class Hits(Model):
    hits: list[Hit]  # newest first
    has_more: bool


class Search(Query[Hits]):
    op = "search"
    rights = Rights(task=ForTask.ALLOWED)
    text: Annotated[str, Field(max_length=limits.SEARCH_CHARACTERS)]
    kind: HitKind | None = None
    task_id: str | None = None
    before: Count | None = None  # a hit's id, to read on from
    limit: Annotated[int, Field(ge=1, le=200)] = 20


class DigestItem(Model):
    task_id: str
    name: str
    at: Timestamp
    summary: str  # one line, without control codes
    request_id: str | None = None
    ask_id: str | None = None


class Digest(Model):
    """Each list has its oldest item first."""

    waiting: list[DigestItem]
    failed: list[DigestItem]
    finished: list[DigestItem]


class GetDigest(Query[Digest]):
    """All that waits now, and the tasks that came to rest after `since`; without it, those that are unread."""

    op = "digest"
    rights = Rights(task=ForTask.ALLOWED)
    since: AwareDatetime | None = None


class TaskUsage(Model):
    task_id: str
    name: str
    is_removed: bool
    usage: Usage


class AgentUsage(Model):
    agent_type: str
    usage: Usage


class UsageReport(Model):
    total: Usage
    days: list[DailyUsage]  # each day of the period, oldest first
    tasks: list[TaskUsage]  # most tokens first, like `agents`
    agents: list[AgentUsage]


class GetUsage(Query[UsageReport]):
    op = "usage"
    rights = Rights(task=ForTask.ALLOWED)
    days: Annotated[int, Field(ge=1, le=3_660)] = 14  # up to and including today
    task_id: str | None = None
    agent_type: str | None = None
