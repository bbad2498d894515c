"""A Crew's stored state. Its name, agent and model are those of its task. A new field needs a default."""

from collections.abc import Container
from pathlib import Path
from typing import Self

from pydantic import Field

from cockpit_server.host.agents.runtime import Selection
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.crews import DeliveryRetry, Heartbeat, HeartbeatStatus, MemberTrust
from cockpit_server.protocol.launch_options import LAUNCH_OPTIONS, LaunchOptions
from cockpit_server.protocol.model import Model
from cockpit_server.tasks.record import TaskRecord


class SessionConfig(LaunchOptions):
    """The agent, launch options and folder of a Crew's session."""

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
    approval_mode: ApprovalMode  # as the owner chose it. The agent may fall back to a more careful one.
    member_trust: MemberTrust = "colleagues"
    # Applied once the running turn has ended.
    next_config: SessionConfig | None = Field(default=None, alias="nextSeat")
    # The transcript position of the last restart. A new session is given no history from before it.
    conversation_start: int = 0

    restart_message_id: str | None = None  # the message with which the restarted session will begin
    # The old session has ended, but the new one has not received that message yet.
    is_restart_under_way: bool = Field(default=False, alias="isRenewed")
    restart_error: str | None = None
    # The last report whose turn the supervisor has dealt with.
    handled_report: int = Field(default=0, alias="seenReport")
    turn_message_ids: list[str] = []  # those delivered into its latest turn that had any
    failures: int = 0  # in a row
    retry: DeliveryRetry | None = None
    # Messages that were rejected before a model read them, and are not back in the queue yet.
    rejected_ids: list[str] = Field(default=[], alias="turnedAway")
    unanswered: list[str] = []  # people's messages whose turns have failed since the last periodic check

    heartbeat: Heartbeat = Heartbeat()
    heartbeat_status: HeartbeatStatus = Field(default=HeartbeatStatus(), alias="pulse")
    check_message_id: str | None = None  # of the periodic check whose result is not known yet
    # The fingerprint of the home when the Crew declared itself settled (`cockpit crew check --settled`).
    settled_fingerprint: str | None = Field(default=None, alias="settledHome")
    # False if it declared that during a conversation, because a periodic check should still follow one.
    settled_allows_skip: bool = Field(default=False, alias="settledCounts")


class ChildRecord(Model):
    task_id: str
    crew_id: str
    quiet: bool = False  # the Crew gets no notices, because the task reports to something else, such as a Fleet
    # The Crew has been notified of the reports up to this one, or needs no notice of them.
    notified_report: int = Field(default=0, alias="toldReport")
    collected: list[int] = []  # later reports that a wait has already returned
    notified_requests: list[str] = Field(default=[], alias="toldRequests")
