"""Every point at which a feature can take part in a task's life: `tasks.on.saved.append(self._notice)`.

All but `starting` and `checking` are synchronous, so what an observer changes shares the transaction of its cause.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path

from cockpit_server.host.agents.gate import Gate
from cockpit_server.protocol.mailbox import Message
from cockpit_server.protocol.requests import RequestContent, TurnRequest
from cockpit_server.protocol.tasks import Report
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.tasks.requests import Decision


@dataclass
class Outfit:
    """What features add to one start of a task's agent."""

    instructions: list[str] = field(default_factory=list)
    folders: list[Path] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    gate: Gate = field(default_factory=Gate)
    trusts_folder: bool = True  # whether the agent may load the configuration in the task's folders


class Observers:
    def __init__(self) -> None:
        # A task is about to be stored, and may still be changed; it has been stored.
        self.saving: list[Callable[[TaskRecord], None]] = []
        self.saved: list[Callable[[TaskRecord], None]] = []
        # It is about to lose its conversation; to be removed.
        self.clearing: list[Callable[[TaskRecord], None]] = []
        self.removing: list[Callable[[TaskRecord], None]] = []
        # Its agent is about to start. These are awaited, and cancelled with the start. An `AgentError` fails it.
        self.starting: list[Callable[[TaskRecord, Outfit], Awaitable[None]]] = []
        # It is about to be created, or its running agent to be given a turn. These may stop that agent.
        self.checking: list[Callable[[TaskRecord], Awaitable[None]]] = []

        # A message is about to be queued, and may still be reworded; it has a new receipt.
        self.posting: list[Callable[[Message], None]] = []
        self.receipt: list[Callable[[Message], None]] = []
        # A prompt is being handed over. These post, and return, what has waited to go along with one.
        self.prompting: list[Callable[[TaskRecord], list[Message]]] = []
        # A wait has handed a report to the task with this id.
        self.collected: list[Callable[[Report, str], None]] = []

        # An agent has raised a request, which may still be added to. If one of these decides it, it never waits.
        self.requested: list[Callable[[TaskRecord, RequestContent], Decision | None]] = []
        self.decided: list[Callable[[TaskRecord, TurnRequest, Decision], None]] = []
