"""One Crew's connection: its stored state, its link to Discord, and how both are shown."""

from typing import TYPE_CHECKING

from cockpit_server.core.dispatch.background import Background
from cockpit_server.features.crews.record import CrewRecord
from cockpit_server.features.crews.service import Crews
from cockpit_server.integrations.discord.client.logins import Chat
from cockpit_server.integrations.discord.client.models import Account, Named
from cockpit_server.integrations.discord.crew_chat.arrivals import Arrivals
from cockpit_server.integrations.discord.crew_chat.indicator import Indicator
from cockpit_server.integrations.discord.crew_chat.record import ConnectionRecord
from cockpit_server.protocol.chats import BotAccount, ConnectionSettings, ConnectionStatus, Setup, Step
from cockpit_server.protocol.operations.chats import ConnectionDetail
from cockpit_server.tasks.record import TaskRecord

if TYPE_CHECKING:
    from cockpit_server.integrations.discord.client.api import Api


class Connection:
    def __init__(self, crews: Crews, chat: Chat, crew: CrewRecord, record: ConnectionRecord) -> None:
        self.crews, self.chat, self.crew, self.record = crews, chat, crew, record
        self.tasks = crews.tasks
        self.link = chat.link(crew.id, reads_messages=True)
        self.arrivals = Arrivals(crews.tasks, crew.id)
        self.background = Background()  # ends with the connection
        self.indicator = Indicator(self.link, self.background)
        self.is_removed = False

    @property
    def api(self) -> "Api":
        return self.link.bot.api

    @property
    def account(self) -> Account | None:
        return self.chat.account(self.crew.id)

    @property
    def task(self) -> TaskRecord:
        return self.crews.roster.task(self.crew)

    @property
    def servers(self) -> list[Named]:
        return self.api.servers() if self.link.is_usable else []

    def save(self) -> None:
        if not self.is_removed:  # as it may be while a handler waits for Discord
            self.tasks.store.write(
                "INSERT INTO crew_connections VALUES (?, ?) ON CONFLICT DO UPDATE SET body = excluded.body",
                *(self.crew.id, self.record.model_dump_json()),
            )
            self.crews.roster.save(self.crew)

    def align_link(self) -> None:
        """The last steps of the set-up need Discord even while the Crew is stopped."""
        step = self.record.step
        if step in (Step.INVITE, Step.OWNER) or (step is Step.DONE and self.crew.running):
            self.link.start()
        else:
            self.link.stop()
            self.indicator.end_conversation()

    def go_to(self, step: Step) -> None:
        record = self.record
        record.step, record.candidate_id, record.rejected_ids, record.earlier_servers = step, None, [], []
        self.align_link()
        self.save()

    def settings(self) -> ConnectionSettings:
        record, account = self.record.model_copy(deep=True), self.account
        return ConnectionSettings(
            account=BotAccount(id=account.user_id, name=account.name) if account else None,
            setup=self._setup(),
            people=record.people,
            owner_ids=record.owner_ids,
            pending=record.pending,
            places=record.places,
        )

    def status(self) -> ConnectionStatus:
        account, error = self.account, self.link.error
        return ConnectionStatus(
            state=self.link.state,
            account=account.name if account else None,
            workspaces=[server.name for server in self.servers],
            setup=self._setup(),
            error=error.message if error else None,
            error_code=error.code if error else None,
            pending=len(self.record.pending),
            owner_candidate=self.record.waiting(self.record.candidate_id),
        )

    def detail(self, warning: str | None = None) -> ConnectionDetail:
        return ConnectionDetail(crew_id=self.crew.id, connection=self.settings(), status=self.status(), warning=warning)

    def _setup(self) -> Setup:
        step = self.record.step
        return Setup(step=min(step, Step.OWNER).value, total=Step.OWNER.value, finished=step is Step.DONE)
