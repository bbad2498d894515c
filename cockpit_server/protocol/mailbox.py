"""Everything that is said to a task enters its mailbox, and gets a receipt."""

from enum import StrEnum, auto

from pydantic import Field

from cockpit_server.protocol.model import Model, Timestamp


class Receipt(StrEnum):
    QUEUED = auto()
    SENDING = auto()
    RECEIVED = auto()
    UNCONFIRMED = auto()  # it may or may not have arrived, and is never sent again by itself
    UNDELIVERABLE = auto()


class OriginKind(StrEnum):
    USER = "user"  # the owner
    AGENT = "agent"  # another task
    NOTICE = "notice"  # Cockpit itself
    ASK = "ask"
    TALK = "talk"
    SPECIALIST = "specialist"
    RULE = "rule"
    PAGE = "page"
    AUTORUN = "autorun"
    FLEET = "fleet"
    CREW = "crew"
    CHAT = "chat"
    HEARTBEAT = "heartbeat"
    RESTART = "restart"


class Origin(Model):
    kind: OriginKind
    task_id: str | None = None
    source_id: str | None = None  # the Ask or the room; in a decision of the kind "rule", that rule
    # For a message to a Crew, `speaker` is "owner", "member" or "nobody", and `label` is the name to show.
    speaker: str | None = Field(default=None, exclude_if=lambda speaker: speaker is None)
    label: str | None = Field(default=None, exclude_if=lambda label: label is None)


class Message(Model):
    id: str
    task_id: str
    text: str
    media: list[str] = []
    origin: Origin
    restorable: bool = True  # whether restoring a completed task queues it again
    receipt: Receipt = Receipt.QUEUED
    reason: str | None = None  # why it is unconfirmed or undeliverable
    turn_id: str | None = None  # the turn that it started or joined
    after_report_seq: int = 0  # the reports up to this one came before it was delivered
    created_at: Timestamp
