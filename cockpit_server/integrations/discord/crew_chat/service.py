"""All Crews' connections, and how each follows its Crew."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from cockpit_server.core.background import Background
from cockpit_server.core.dispatch import Caller
from cockpit_server.features.crews.record import CrewRecord
from cockpit_server.features.crews.service import Crews, LifecycleChange, ViewExtras
from cockpit_server.integrations.discord.client.gateway import GatewayState
from cockpit_server.integrations.discord.client.logins import Logins
from cockpit_server.integrations.discord.crew_chat.admission import Admission
from cockpit_server.integrations.discord.crew_chat.connection import Connection
from cockpit_server.integrations.discord.crew_chat.inbound import AttachmentStore, Delivery
from cockpit_server.integrations.discord.crew_chat.record import ConnectionRecord
from cockpit_server.protocol.chats import Step
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.mailbox import Message, OriginKind, Receipt
from cockpit_server.protocol.operations.crews import OnCrew
from cockpit_server.tasks.record import TaskRecord

# Messages of these kinds continue the chat conversation that the Crew was in. Any other kind ends it.
_CONTINUING = (OriginKind.ASK, OriginKind.NOTICE, OriginKind.SPECIALIST)


class CrewChats:
    def __init__(self, crews: Crews, logins: Logins) -> None:
        self.crews, self.logins = crews, logins
        self.connections: dict[str, Connection] = {}  # by Crew
        self.token_changes: dict[str, object] = {}  # by Crew: the one `connect` that may still take effect
        self._deliveries: dict[str, Delivery] = {}
        self._attachment_store = AttachmentStore(crews)
        self._closing = Background()
        crews.observers.add(self._on_crew_changed)
        crews.view_contributors.append(self._add_to_view)
        crews.before_icon_change.append(self._on_icon_set)
        crews.tasks.on.receipt.add(self._on_receipt)
        crews.tasks.on.changed.add(self._on_task_changed)
        logins.crew_name = lambda crew_id: crews.store.task(crews.store.by_id[crew_id]).name

    async def load(self) -> None:
        for crew_id, body in await self.crews.tasks.store.read("SELECT crew_id, body FROM crew_connections"):
            connection = self.add(self.crews.store.by_id[crew_id], ConnectionRecord.model_validate_json(body))
            await connection.inbound_store.load(connection.task)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._attachment_store.clean_up_after(0)
        for connection in self.connections.values():
            connection.update_gateway()
            for message in self.crews.turns.messages(connection.crew):
                self._follow_conversation(connection, message)
        try:
            yield
        finally:
            for connection in self.connections.values():
                self._close(connection)
            await self._attachment_store.close()
            await self._closing.join()

    def find(self, call: OnCrew, caller: Caller) -> Connection:
        crew = self.crews.store.find(call.crew, caller)
        if connection := self.connections.get(crew.id):
            return connection
        raise CockpitError(Code.CONNECTION_NOT_FOUND, "The Crew has no chat. See `cockpit crew setup begin`.")

    def add(self, crew: CrewRecord, record: ConnectionRecord) -> Connection:
        connection = self.connections[crew.id] = Connection(self.crews, self.logins, crew, record)
        delivery = self._deliveries[crew.id] = Delivery(connection, self._attachment_store)
        connection.gateway.on_message = Admission(connection, delivery.wake).receive
        connection.gateway.on_change = partial(self._on_gateway_changed, connection)
        return connection

    def remove(self, crew: CrewRecord) -> None:
        self.token_changes.pop(crew.id, None)
        if connection := self.connections.pop(crew.id, None):
            connection.is_removed = True
            self._close(connection)
            del self._deliveries[crew.id]
            connection.forget_avatar()
            self.logins.sign_out(crew.id)
            self.crews.tasks.store.write("DELETE FROM crew_connections WHERE crew_id = ?", crew.id)

    def _close(self, connection: Connection) -> None:
        connection.gateway.stop()
        connection.typing_indicator.end_conversation()
        self._closing.start(connection.background.cancel())
        self._closing.start(connection.gateway.close())

    def _on_crew_changed(self, crew: CrewRecord, change: LifecycleChange) -> None:
        if change is LifecycleChange.REMOVED:
            self.remove(crew)
        elif connection := self.connections.get(crew.id):
            if change is LifecycleChange.RESTARTED:
                connection.typing_indicator.end_conversation()
            else:
                connection.update_gateway()

    def _on_gateway_changed(self, connection: Connection) -> None:
        if connection.is_removed:
            return
        record = connection.record
        if record.step is Step.INVITE and any(one.id not in record.earlier_servers for one in connection.servers):
            connection.go_to_step(Step.OWNER)
        if connection.gateway.state is GatewayState.CONNECTED:
            connection.background.start(connection.refresh_avatar())
            connection.typing_indicator.follow(connection.task)
            self._deliveries[connection.crew.id].wake()
        self.crews.store.save(connection.crew)

    def _on_receipt(self, message: Message) -> None:
        if not (connection := self._find_for_task(message.task_id)):
            return
        connection.inbound_store.note_receipt(message)
        if message.receipt is Receipt.SENDING:
            self._follow_conversation(connection, message)

    def _follow_conversation(self, connection: Connection, message: Message) -> None:
        inbound = connection.inbound_store.source_of(message)
        if inbound and not inbound.is_answered:
            connection.typing_indicator.begin_conversation(inbound.reply_place_id)
        elif message.origin.kind not in _CONTINUING:
            connection.typing_indicator.end_conversation()

    def _on_task_changed(self, task: TaskRecord) -> None:
        if connection := self._find_for_task(task.id):
            connection.typing_indicator.follow(task)
            self._deliveries[connection.crew.id].wake()

    def _find_for_task(self, task_id: str) -> Connection | None:
        crew = self.crews.store.of_session(task_id)
        return self.connections.get(crew.id) if crew else None

    def _add_to_view(self, crew: CrewRecord, extras: ViewExtras) -> None:
        if connection := self.connections.get(crew.id):
            extras.settings.append(connection.settings().model_dump(mode="json"))
            extras.connections.append(connection.status().model_dump(mode="json"))
            extras.has_failed |= connection.gateway.state is GatewayState.ERROR
            extras.unanswered += connection.inbound_store.unanswered(self.crews.tasks.now())
            if (avatar := connection.avatar_path).exists():
                extras.avatar = str(avatar)

    async def _on_icon_set(self, crew: CrewRecord, picture: bytes | None) -> None:
        if connection := self.connections.get(crew.id):
            await connection.change_avatar(picture)
