"""A Crew is a resident agent: one task that never ends, with a home, a queue and rules for who may ask what of it."""

from enum import StrEnum, auto
from typing import Any, Literal

from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.launch_options import LaunchOptions
from cockpit_server.protocol.model import Model, Timestamp
from cockpit_server.protocol.tasks import Status, WaitingReason

CREW_ID_VARIABLE = "AGI_COCKPIT_CREW_ID"

# What another feature shows of itself in a Crew, such as a chat connection, as JSON.
Part = dict[str, Any]
CrewState = Literal["running", "error", "stopped"]
MemberTrust = Literal["colleagues", "strict"]


class Speaker(StrEnum):
    """Who a message, and so a turn, counts as coming from. The least trusted comes first."""

    NOBODY = auto()
    MEMBER = auto()
    OWNER = auto()


class CrewAgent(LaunchOptions):
    type: str
    approval_mode: ApprovalMode


class Hours(Model):
    start: str  # HH:MM, in the server's time zone
    end: str


class Heartbeat(Model):
    enabled: bool = True
    interval_minutes: int = 30
    hours: Hours | None = Hours(start="08:00", end="23:00")  # None: always
    skip_when_settled: bool = True


class Settled(Model):
    """The Crew's word that nothing needs it."""

    at: Timestamp
    next: Timestamp | None = None
    note: str | None = None
    expires_at: Timestamp


class HeartbeatStatus(Model):
    last_run_at: Timestamp | None = None
    last_result: Literal["ok", "acted", "skipped", "failed"] | None = None
    last_skip_reason: str | None = None
    could_have_skipped: bool = False  # the last check was sent only because skipping is off
    next_run_at: Timestamp | None = None
    settled: Settled | None = None


class DeliveryRetry(Model):
    error: str | None
    retry_at: Timestamp


class Crew(Model):
    id: str
    name: str
    task_id: str
    running: bool
    home: str
    project_id: str | None  # None: it works in its home
    icon: str | None  # the path of a picture
    agent: CrewAgent
    heartbeat: Heartbeat
    member_trust: MemberTrust
    connections: list[Part]
    created_at: Timestamp


class ChildTask(Model):
    id: str
    name: str
    status: Status
    waiting_reason: WaitingReason | None


class OpenAsk(Model):
    id: str
    task_id: str
    summary: str
    created_at: Timestamp


class QueueCounts(Model):
    queued: int
    unconfirmed: int


class CrewStatus(Model):
    id: str
    name: str
    state: CrewState
    restarting: bool
    restart_error: str | None
    delivery_retry: DeliveryRetry | None
    heartbeat: HeartbeatStatus
    connections: list[Part]
    child_tasks: list[ChildTask]
    asks: list[OpenAsk]
    queue: QueueCounts
    autoruns: list[Part]


class CrewDetail(Model):
    crew: Crew
    status: CrewStatus


class CrewGlimpse(Model):
    """All that a Crew, or a child of one, sees of the others in a list."""

    id: str
    name: str
    running: bool
    state: CrewState


class ListedCrew(Crew):
    state: CrewState


class StaleMemory(Model):
    path: str
    until: str


class Unanswered(Model):
    message_id: str
    source_id: str | None
    label: str | None
    text: str
    created_at: Timestamp


class Checkup(Model):
    child_tasks: list[ChildTask]
    asks: list[OpenAsk]
    queue: QueueCounts
    autoruns: list[Part]
    heartbeat_items: list[str]
    unanswered: list[Unanswered]
    expired_memories: list[StaleMemory]
    settled: Settled | None
