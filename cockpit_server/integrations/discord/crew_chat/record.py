"""A connection's stored state. A new field needs a default."""

from cockpit_server.protocol.chats import Channel, Pending, Person, Places, Step
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.model import Model

_PENDING, _THREADS, _TOLD = 50, 500, 1_000


class ConnectionRecord(Model):
    step: Step = Step.GUIDE
    earlier_servers: list[str] = []  # joining any other ends the invite step
    candidate_id: str | None = None  # for the owner, at that step
    rejected_ids: list[str] = []  # "Someone else"

    people: list[Person] = []
    owner_ids: list[str] = []
    pending: list[Pending] = []
    told_ids: list[str] = []  # that they wait for the owner

    places: Places = Places()
    removed_channel_ids: list[str] = []
    thread_ids: list[str] = []  # those that the Crew has joined, the latest last
    bot_streaks: dict[str, int] = {}  # by channel: bots' messages since a person last wrote there

    def channel(self, channel_id: str) -> Channel | None:
        return next((channel for channel in self.places.channels if channel.id == channel_id), None)

    def listed_channel(self, channel_id: str) -> Channel:
        if channel := self.channel(channel_id):
            return channel
        raise CockpitError(Code.CHANNEL_NOT_FOUND, f"The channel {channel_id} is not among the Crew's places.")

    def waiting(self, user_id: str | None) -> Pending | None:
        return next((pending for pending in self.pending if pending.id == user_id), None)

    def add_pending(self, pending: Pending) -> None:
        """The candidate for the owner is never pushed out."""
        self.pending = [*(other for other in self.pending if other.id != pending.id), pending]
        if len(self.pending) > _PENDING:
            self.drop_pending(next(other.id for other in self.pending if other.id != self.candidate_id))

    def drop_pending(self, user_id: str) -> None:
        self.pending = [pending for pending in self.pending if pending.id != user_id]
        if self.candidate_id == user_id:
            self.candidate_id = None

    def note_told(self, user_id: str) -> None:
        self.told_ids = [*self.told_ids, user_id][-_TOLD:]

    def join(self, thread_id: str) -> None:
        self.thread_ids = [*(other for other in self.thread_ids if other != thread_id), thread_id][-_THREADS:]
