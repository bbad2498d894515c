"""The interface to Crews for their handlers and for other features, and who started a Crew's current turn."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

from cockpit_server.core.observers import Observers
from cockpit_server.features.asks import Asks
from cockpit_server.features.crews.ceilings import Ceilings
from cockpit_server.features.crews.prompts import wrap
from cockpit_server.features.crews.record import CrewRecord, SessionConfig
from cockpit_server.features.crews.store import CrewStore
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
    """The messages delivered into each Crew's turn. Their origins say who spoke, whatever their text claims."""

    def __init__(self, tasks: Tasks, store: CrewStore) -> None:
        self._tasks, self._store = tasks, store
        self._latest: dict[str, list[Message]] = {}  # by Crew: the messages of its latest turn that had any
        tasks.on.receipt.add(self._on_receipt)

    async def load(self) -> None:
        for crew in self._store.by_id.values():
            if (task := self._store.task(crew)).turn:
                found = [await self._tasks.mailbox.find(task, message_id) for message_id in crew.turn_message_ids]
                # With one of them set aside as damaged, the others must not pass for all who spoke.
                self._latest[crew.id] = [message for message in found if message] if all(found) else []

    def messages(self, crew: CrewRecord, turn_id: str | None = None) -> list[Message]:
        """The messages of the running turn, or of the named turn if that is the latest one."""
        turn_id = turn_id or self._store.task(crew).turn_id
        return [message for message in self._latest.get(crew.id, []) if turn_id and message.turn_id == turn_id]

    def speaker(self, crew: CrewRecord) -> Speaker:
        """The least trusted of those who spoke into the running turn."""
        speakers = [speaker_of(message.origin) for message in self.messages(crew)]
        least = min(speakers, key=list(Speaker).index, default=Speaker.NOBODY)
        return Speaker.NOBODY if least is Speaker.MEMBER and crew.member_trust == "strict" else least

    def _on_receipt(self, message: Message) -> None:
        if message.receipt is Receipt.SENDING and (crew := self._store.of_session(message.task_id)):
            self._latest[crew.id] = [*self.messages(crew), message]
            crew.turn_message_ids = [each.id for each in self._latest[crew.id]]
            self._store.save(crew)


class LifecycleChange(Enum):
    STARTED = auto()  # also sent if it was running already, but not when the server starts
    STOPPED = auto()
    RESTARTED = auto()  # its old session has ended
    REMOVED = auto()  # the last moment at which it can be looked up


@dataclass
class ViewExtras:
    """What other features add to the view of a Crew."""

    settings: list[Part] = field(default_factory=list)  # `crew.connections`
    connections: list[Part] = field(default_factory=list)  # `status.connections`
    autoruns: list[Part] = field(default_factory=list)
    has_failed: bool = False  # its state is then `error`
    avatar: str | None = None  # the path of a picture that is shown instead of the Crew's icon
    unanswered: list[Message] = field(default_factory=list)  # messages that still need a reply


class Crews:
    def __init__(self, tasks: Tasks, asks: Asks) -> None:
        self.tasks, self.asks = tasks, asks
        self.store = CrewStore(tasks)
        self.turns = TurnLog(tasks, self.store)
        self.ceilings = Ceilings(tasks, self.store, self.home)
        self.observers = Observers[[CrewRecord, LifecycleChange]]()  # notified within the change's transaction
        self.view_contributors: list[Callable[[CrewRecord, ViewExtras], None]] = []
        # Each is given the new icon as a square PNG, or None, before it is saved. If one raises, nothing changes.
        self.before_icon_change: list[Callable[[CrewRecord, bytes | None], Awaitable[None]]] = []

    def home(self, crew: CrewRecord) -> Path:
        return self.tasks.home.path.resolve() / "crews" / crew.id

    def icon(self, crew: CrewRecord) -> Path:
        return self.tasks.media_folder(self.store.task(crew)) / "icon.png"

    def session_config(self, crew: CrewRecord) -> SessionConfig:
        """The latest configuration that was chosen. The running session may still have the previous one."""
        task = self.store.task(crew)
        return crew.next_config or SessionConfig.of(task, task.project_id, Path(task.directory))

    def save(self, crew: CrewRecord) -> None:
        """Also saves its task, so that the supervisor pauses or resumes the queue to match."""
        self.store.save(crew)
        self.tasks.save(self.store.task(crew))

    def post(
        self, crew: CrewRecord, text: str, origin: Origin, images: Sequence[str] = (), message_id: str | None = None
    ) -> Message:
        """Queue a message in the caller's transaction. Text that is not the owner's must be wrapped already."""
        task = self.store.task(crew)
        return self.tasks.mailbox.post(task, text, origin, images if task.can(Capability.IMAGES) else (), message_id)

    def notify(self, crew: CrewRecord, line: str, *wrapped: str, task_id: str | None = None) -> Message:
        """Queue a notice from Cockpit. `line` may hold only ids and states. Names and output belong in `wrapped`."""
        text = "\n".join([wrap("cockpit_notice", line), *wrapped])
        return self.tasks.mailbox.tell_parent(self.store.task(crew), task_id, text, speaker=Speaker.NOBODY)

    def announce(self, crew: CrewRecord, change: LifecycleChange) -> None:
        self.observers.notify(crew, change)

    def view_extras(self, crew: CrewRecord) -> ViewExtras:
        extras = ViewExtras()
        for contributor in self.view_contributors:
            contributor(crew, extras)
        return extras
