"""Who started the turn that a Crew is taking. That follows from what was delivered, not from what a text claims."""

from cockpit_server.features.crews.record import CrewRecord
from cockpit_server.features.crews.store import Roster
from cockpit_server.protocol.crews import Speaker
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
