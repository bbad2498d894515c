"""All Crews' connections, and how each follows its Crew."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from cockpit_server.core.dispatch.background import Background
from cockpit_server.core.dispatch.callers import Caller
from cockpit_server.features.crews.record import CrewRecord
from cockpit_server.features.crews.service import Crews, Happening, Parts
from cockpit_server.integrations.discord.client.logins import Chat
from cockpit_server.integrations.discord.crew_chat.admission import Doorman
from cockpit_server.integrations.discord.crew_chat.connection import Connection
from cockpit_server.integrations.discord.crew_chat.inbound import Porter, Shelf
from cockpit_server.integrations.discord.crew_chat.record import ConnectionRecord
from cockpit_server.protocol.chats import Step
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.mailbox import Message, OriginKind, Receipt
from cockpit_server.protocol.operations.crews import OnCrew
from cockpit_server.tasks.record import TaskRecord

# Messages of these kinds carry on the chat conversation that the Crew was in. Any other ends it.
_CONTINUING = (OriginKind.ASK, OriginKind.NOTICE, OriginKind.SPECIALIST)


class CrewChats:
    def __init__(self, crews: Crews, chat: Chat) -> None:
        self.crews, self.chat = crews, chat
        self.connections: dict[str, Connection] = {}  # by Crew
        self.token_changes: dict[str, object] = {}  # by Crew: the one `connect` that may still take effect
        self._porters: dict[str, Porter] = {}
        self._shelf = Shelf(crews)
        self._closing = Background()
        crews.observers.add(self._follow_crew)
        crews.contributors.append(self._contribute)
        crews.icon_takers.append(self._take_icon)
        crews.tasks.on.receipt.add(self._follow_message)
        crews.tasks.on.changed.add(self._follow_task)
        chat.name_of = lambda crew_id: crews.roster.task(crews.roster.by_id[crew_id]).name

    async def load(self) -> None:
        for crew_id, body in await self.crews.tasks.store.read("SELECT crew_id, body FROM crew_connections"):
            connection = self.add(self.crews.roster.by_id[crew_id], ConnectionRecord.model_validate_json(body))
            await connection.arrivals.load(connection.task)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        tidying = self._closing.start(self._shelf.keep_tidy())
        for connection in self.connections.values():
            connection.align_link()
        try:
            yield
        finally:
            tidying.cancel()
            for connection in self.connections.values():
                self._close(connection)
            await self._closing.join()

    def of(self, call: OnCrew, caller: Caller) -> Connection:
        crew = self.crews.roster.find(call.crew, caller)
        if connection := self.connections.get(crew.id):
            return connection
        raise CockpitError(Code.CONNECTION_NOT_FOUND, "The Crew has no chat. See `cockpit crew setup begin`.")

    def add(self, crew: CrewRecord, record: ConnectionRecord) -> Connection:
        connection = self.connections[crew.id] = Connection(self.crews, self.chat, crew, record)
        porter = self._porters[crew.id] = Porter(connection, self._shelf)
        connection.link.on_message = Doorman(connection, porter.wake).hear
        connection.link.on_change = partial(self._follow_link, connection)
        return connection

    def remove(self, crew: CrewRecord) -> None:
        self.token_changes.pop(crew.id, None)
        if connection := self.connections.pop(crew.id, None):
            connection.is_removed = True
            self._close(connection)
            del self._porters[crew.id]
            connection.forget_avatar()
            self.chat.sign_out(crew.id)
            self.crews.tasks.store.write("DELETE FROM crew_connections WHERE crew_id = ?", crew.id)

    def _close(self, connection: Connection) -> None:
        connection.link.stop()
        connection.indicator.end_conversation()
        self._closing.start(connection.background.cancel())
        self._closing.start(connection.link.close())

    def _follow_crew(self, crew: CrewRecord, happening: Happening) -> None:
        if happening is Happening.REMOVED:
            self.remove(crew)
        elif connection := self.connections.get(crew.id):
            if happening is Happening.RESTARTED:
                connection.indicator.end_conversation()
            else:
                connection.align_link()

    def _follow_link(self, connection: Connection) -> None:
        if connection.is_removed:
            return
        record = connection.record
        if record.step is Step.INVITE and any(one.id not in record.earlier_servers for one in connection.servers):
            connection.go_to(Step.OWNER)
        if connection.link.state == "connected":
            connection.background.start(connection.refresh_avatar())
            self._porters[connection.crew.id].wake()
        self.crews.roster.save(connection.crew)

    def _follow_message(self, message: Message) -> None:
        if not (connection := self._of_task(message.task_id)):
            return
        connection.arrivals.note_receipt(message)
        if message.receipt is Receipt.SENDING:
            if arrival := connection.arrivals.behind(message):
                connection.indicator.begin_conversation(arrival.reply_place_id)
            elif message.origin.kind not in _CONTINUING:
                connection.indicator.end_conversation()

    def _follow_task(self, task: TaskRecord) -> None:
        if connection := self._of_task(task.id):
            connection.indicator.follow(task)
            self._porters[connection.crew.id].wake()

    def _of_task(self, task_id: str) -> Connection | None:
        crew = self.crews.roster.of_session(task_id)
        return self.connections.get(crew.id) if crew else None

    def _contribute(self, crew: CrewRecord, parts: Parts) -> None:
        if connection := self.connections.get(crew.id):
            parts.settings.append(connection.settings().model_dump(mode="json"))
            parts.connections.append(connection.status().model_dump(mode="json"))
            parts.has_failed |= connection.link.state == "error"
            parts.unanswered += connection.arrivals.unanswered(self.crews.tasks.now())
            if (avatar := connection.avatar_path).exists():
                parts.avatar = str(avatar)

    async def _take_icon(self, crew: CrewRecord, picture: bytes | None) -> None:
        if connection := self.connections.get(crew.id):
            await connection.change_avatar(picture)
