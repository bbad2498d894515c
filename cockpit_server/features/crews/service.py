"""The Crews, as their handlers and other features use them."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

from cockpit_server.core.observers import Observers
from cockpit_server.features.asks import Asks
from cockpit_server.features.crews.ceilings import Ceilings
from cockpit_server.features.crews.record import CrewRecord, Seat
from cockpit_server.features.crews.store import Roster
from cockpit_server.features.crews.wrapping import wrap
from cockpit_server.protocol.agents import Capability
from cockpit_server.protocol.crews import Part, Speaker
from cockpit_server.protocol.mailbox import Message, Origin, OriginKind, Receipt
from cockpit_server.tasks.interface import Tasks


def speaker_of(origin: Origin) -> Speaker:
    if origin.speaker:
        return Speaker(origin.speaker)
    is_owners_answer = origin.kind is OriginKind.ASK and origin.task_id is None
    return Speaker.OWNER if origin.kind in (OriginKind.USER, OriginKind.AGENT) or is_owners_answer else Speaker.NOBODY


class TurnLog:
    """Only in memory: no turn outlives the server."""

    def __init__(self, tasks: Tasks, roster: Roster) -> None:
        self._roster = roster
        self._latest: dict[str, list[Message]] = {}  # by Crew: the messages of its latest turn that had any
        tasks.on.receipt.add(self._notice)

    def messages(self, crew: CrewRecord, turn_id: str | None = None) -> list[Message]:
        """What was delivered into the running turn, or into the one named, if that is the latest."""
        turn_id = turn_id or self._roster.task(crew).turn_id
        return [message for message in self._latest.get(crew.id, []) if turn_id and message.turn_id == turn_id]

    def speaker(self, crew: CrewRecord) -> Speaker:
        """The least trusted of those who spoke into the running turn."""
        speakers = [speaker_of(message.origin) for message in self.messages(crew)]
        least = min(speakers, key=list(Speaker).index, default=Speaker.NOBODY)
        return Speaker.NOBODY if least is Speaker.MEMBER and crew.member_trust == "strict" else least

    def _notice(self, message: Message) -> None:
        if message.receipt is Receipt.SENDING and (crew := self._roster.of_session(message.task_id)):
            self._latest[crew.id] = [*self.messages(crew), message]


class Happening(Enum):
    STARTED = auto()  # also when it was running already, but not when the server starts
    STOPPED = auto()
    RESTARTED = auto()  # its old session has ended
    REMOVED = auto()  # the last moment at which it can be looked up


@dataclass
class Parts:
    """What other features show of themselves in a Crew."""

    settings: list[Part] = field(default_factory=list)  # `crew.connections`
    connections: list[Part] = field(default_factory=list)  # `status.connections`
    autoruns: list[Part] = field(default_factory=list)
    has_failed: bool = False  # its state is then `error`
    avatar: str | None = None  # the path of a picture, which wins over its own icon
    unanswered: list[Message] = field(default_factory=list)  # received, and still owed a reply


class Crews:
    def __init__(self, tasks: Tasks, asks: Asks) -> None:
        self.tasks, self.asks = tasks, asks
        self.roster = Roster(tasks)
        self.turns = TurnLog(tasks, self.roster)
        self.ceilings = Ceilings(tasks, self.roster, self.home)
        self.observers = Observers[[CrewRecord, Happening]]()  # told within the change's transaction
        self.contributors: list[Callable[[CrewRecord, Parts], None]] = []
        # Given a new icon as a square PNG, or None, before it is kept. If one raises, nothing changes.
        self.icon_takers: list[Callable[[CrewRecord, bytes | None], Awaitable[None]]] = []

    def home(self, crew: CrewRecord) -> Path:
        return self.tasks.home.path.resolve() / "crews" / crew.id

    def icon(self, crew: CrewRecord) -> Path:
        return self.tasks.media_folder(self.roster.task(crew)) / "icon.png"

    def seat(self, crew: CrewRecord) -> Seat:
        """As chosen, which its session may not have caught up with."""
        task = self.roster.task(crew)
        return crew.next_seat or Seat.of(task, task.project_id, Path(task.directory))

    def save(self, crew: CrewRecord) -> None:
        """With its task, whose queue follows from it."""
        self.roster.save(crew)
        self.tasks.save(self.roster.task(crew))

    def post(
        self, crew: CrewRecord, text: str, origin: Origin, images: Sequence[str] = (), message_id: str | None = None
    ) -> Message:
        """Add to the queue, in the caller's transaction. Others' words must be wrapped already."""
        task = self.roster.task(crew)
        return self.tasks.mailbox.post(task, text, origin, images if task.can(Capability.IMAGES) else (), message_id)

    def notify(self, crew: CrewRecord, line: str, *wrapped: str, task_id: str | None = None) -> Message:
        """Cockpit's own word. The line holds only ids and states; names and output go in wrappers."""
        text = "\n".join([wrap("cockpit_notice", line), *wrapped])
        return self.tasks.mailbox.tell_parent(self.roster.task(crew), task_id, text, speaker=Speaker.NOBODY)

    def announce(self, crew: CrewRecord, happening: Happening) -> None:
        self.observers.notify(crew, happening)

    def parts(self, crew: CrewRecord) -> Parts:
        parts = Parts()
        for contributor in self.contributors:
            contributor(crew, parts)
        return parts
