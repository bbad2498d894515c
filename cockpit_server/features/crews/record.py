"""A Crew's stored state. Its name, agent and model are those of its task. A new field needs a default."""

from collections.abc import Container
from pathlib import Path
from typing import Self

from cockpit_server.host.agents.runtime import Selection
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.crews import DeliveryRetry, Heartbeat, HeartbeatStatus, MemberTrust
from cockpit_server.protocol.launch_options import LAUNCH_OPTIONS, LaunchOptions
from cockpit_server.protocol.model import Model
from cockpit_server.tasks.record import TaskRecord


class Seat(LaunchOptions):
    """With what, and where, a session runs."""

    agent_type: str
    project_id: str | None
    directory: str

    @classmethod
    def of(cls, task: TaskRecord, project_id: str | None, directory: Path) -> Self:
        return cls(agent_type=task.agent_type, project_id=project_id, directory=str(directory), **task.launch_options())

    def needs_new_process(self, task: TaskRecord) -> bool:
        """A running agent can be given another model, but cannot be told to go back to its default."""
        is_reset = any(getattr(task, name) and not getattr(self, name) for name in LAUNCH_OPTIONS)
        return is_reset or (self.agent_type, self.directory) != (task.agent_type, task.directory)

    @property
    def selection(self) -> Selection:
        return Selection.of(self)

    def project_in(self, project_ids: Container[str | None]) -> str | None:
        """None if its project has been deleted meanwhile."""
        return self.project_id if self.project_id in project_ids else None


class CrewRecord(Model):
    id: str
    task_id: str
    running: bool = True
    approval_mode: ApprovalMode  # as chosen; its agent may fall back to a more careful one
    member_trust: MemberTrust = "colleagues"
    next_seat: Seat | None = None  # taken once the running turn has ended
    conversation_start: int = 0  # in the transcript. What came before a restart is not carried to another seat.

    restart_message_id: str | None = None  # the first message of the session that a restart is to begin
    is_renewed: bool = False  # the old session has ended, and that message has yet to be received
    restart_error: str | None = None
    seen_report: int = 0  # the turns up to this report have been taken note of
    failures: int = 0  # in a row
    retry: DeliveryRetry | None = None
    turned_away: list[str] = []  # messages that no model has read, until they are back in the queue
    unanswered: list[str] = []  # people's messages whose turns have failed since the last check

    heartbeat: Heartbeat = Heartbeat()
    pulse: HeartbeatStatus = HeartbeatStatus()
    settled_home: str | None = None  # the state of the home when the Crew declared itself settled
    settled_counts: bool = False  # not if it did so in a conversation, which a check should follow


class ChildRecord(Model):
    task_id: str
    crew_id: str
    quiet: bool = False  # it reports to something else, such as a Fleet
    told_report: int = 0  # the Crew has had, or needs no word of, the reports up to this one
    collected: list[int] = []  # later ones that a wait has handed over
    told_requests: list[str] = []
