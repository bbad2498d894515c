"""One Crew's connection to Discord: its stored state, its gateway, its avatar and its typing indicator."""

import asyncio
import logging
import time
from pathlib import Path
from typing import TYPE_CHECKING

from cockpit_server.core.background import Background
from cockpit_server.features.crews.record import CrewRecord
from cockpit_server.features.crews.service import Crews
from cockpit_server.integrations.discord.client.gateway import Gateway
from cockpit_server.integrations.discord.client.logins import Logins
from cockpit_server.integrations.discord.client.models import Account, Named
from cockpit_server.integrations.discord.crew_chat.record import ConnectionRecord, InboundStore
from cockpit_server.protocol.chats import BotAccount, ConnectionSettings, ConnectionStatus, Setup, Step
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.operations.chats import ConnectionDetail
from cockpit_server.tasks.record import TaskRecord

if TYPE_CHECKING:
    from cockpit_server.integrations.discord.client.bot import Api


log = logging.getLogger(__name__)
TYPING_REPEAT_SECONDS = 7.0  # Discord shows it for 10
TYPING_LIMIT_SECONDS = 30 * 60.0


class TypingIndicator:
    """Shows "is typing" where the reply will go, while the Crew works on it."""

    def __init__(self, gateway: Gateway, background: Background) -> None:
        self._link, self._background = gateway, background
        self._place_id: str | None = None  # where the conversation is. It may take several turns.
        self._turn_id: str | None = None
        self._deadline = 0.0  # when to stop showing it in this turn. A post by the Crew ends it early.
        self._job: asyncio.Task[None] | None = None

    def begin_conversation(self, place_id: str) -> None:
        self._hide()
        self._place_id, self._turn_id = place_id, None

    def end_conversation(self) -> None:
        self._hide()
        self._place_id = None

    def note_post(self, place_id: str) -> None:
        if place_id == self._place_id:
            self._hide()
            self._deadline = 0

    def follow(self, task: TaskRecord) -> None:
        if task.turn_id != self._turn_id:
            self._hide()
            self._turn_id, self._deadline = task.turn_id, time.monotonic() + TYPING_LIMIT_SECONDS
        if not task.turn or task.requests:
            self._hide()
        elif self._place_id and not self._job:
            self._job = self._background.start(self._show(self._place_id))

    def _hide(self) -> None:
        if self._job:
            self._job.cancel()
        self._job = None

    async def _show(self, place_id: str) -> None:
        has_failed = False
        while time.monotonic() < self._deadline:
            pause = TYPING_REPEAT_SECONDS
            try:
                await self._link.bot.api.show_typing(place_id)
            except CockpitError as error:
                if not has_failed:
                    log.info("Typing cannot be shown in %s: %s", place_id, error.message)
                has_failed, pause = True, max(pause, error.details.get("retryAfter", 0))
            await asyncio.sleep(pause)


class Connection:
    def __init__(self, crews: Crews, logins: Logins, crew: CrewRecord, record: ConnectionRecord) -> None:
        self.crews, self.logins, self.crew, self.record = crews, logins, crew, record
        self.tasks = crews.tasks
        self.gateway = logins.gateway(crew.id, reads_messages=True)
        self.inbound_store = InboundStore(crews.tasks, crew.id)
        self.background = Background()  # cancelled when the connection is closed
        self.typing_indicator = TypingIndicator(self.gateway, self.background)
        self.is_removed = False

    @property
    def api(self) -> "Api":
        return self.gateway.bot.api

    @property
    def account(self) -> Account | None:
        return self.logins.account(self.crew.id)

    @property
    def task(self) -> TaskRecord:
        return self.crews.store.task(self.crew)

    @property
    def servers(self) -> list[Named]:
        return self.api.servers() if self.gateway.is_usable else []

    @property
    def avatar_path(self) -> Path:
        """A copy of the bot's picture, which serves as the Crew's icon."""
        return self.tasks.media_folder(self.task) / "avatar.png"

    def save(self) -> None:
        if not self.is_removed:  # it can be removed while a handler waits for Discord
            self.tasks.store.write(
                "INSERT INTO crew_connections VALUES (?, ?) ON CONFLICT DO UPDATE SET body = excluded.body",
                *(self.crew.id, self.record.model_dump_json()),
            )
            self.crews.store.save(self.crew)

    def update_gateway(self) -> None:
        """Connect while the Crew runs. The last steps of the set-up need Discord even if it is stopped."""
        step = self.record.step
        if step in (Step.INVITE, Step.OWNER) or (step is Step.DONE and self.crew.running):
            self.gateway.start()
        else:
            self.gateway.stop()
            self.typing_indicator.end_conversation()

    def go_to_step(self, step: Step) -> None:
        record = self.record
        record.step, record.candidate_id, record.rejected_ids, record.earlier_servers = step, None, [], []
        self.update_gateway()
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
        account, error = self.account, self.gateway.error
        return ConnectionStatus(
            state=self.gateway.state.value,
            account=account.name if account else None,
            workspaces=[server.name for server in self.servers],
            setup=self._setup(),
            error=error.message if error else None,
            error_code=error.code if error else None,
            pending=len(self.record.pending),
            owner_candidate=self.record.find_pending(self.record.candidate_id),
        )

    def detail(self, warning: str | None = None) -> ConnectionDetail:
        return ConnectionDetail(crew_id=self.crew.id, connection=self.settings(), status=self.status(), warning=warning)

    async def refresh_avatar(self) -> None:
        """The bot's name or picture may have been changed in Discord."""
        try:
            async with self.tasks.lock(f"avatar {self.crew.id}"):
                api = self.api
                account = api.account()
                if account != self.account or bool(account.avatar) != self.avatar_path.exists():
                    self._save_avatar(account, await api.avatar())
        except CockpitError as error:
            log.info("The avatar of %s could not be read: %s", self.crew.id, error.message)

    async def change_avatar(self, picture: bytes | None) -> None:
        """While Discord is not connected, this fails only if there is an avatar, which would hide the new icon."""
        async with self.tasks.lock(f"avatar {self.crew.id}"):
            if self.gateway.is_usable or self.avatar_path.exists():
                self._save_avatar(await self.api.set_avatar(picture), picture)

    def forget_avatar(self) -> None:
        self.avatar_path.unlink(missing_ok=True)

    def _save_avatar(self, account: Account, picture: bytes | None) -> None:
        if self.is_removed or not self.account or self.account.user_id != account.user_id:
            return  # another token has been entered meanwhile
        self.forget_avatar()
        if picture:
            self.avatar_path.parent.mkdir(parents=True, exist_ok=True)
            self.avatar_path.write_bytes(picture)
        self.logins.refresh(self.crew.id, account)
        self.save()

    def _setup(self) -> Setup:
        step = self.record.step
        return Setup(step=min(step, Step.OWNER).value, total=Step.OWNER.value, finished=step is Step.DONE)
