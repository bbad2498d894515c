"""Which bot each Crew and the Ask relay use, and where its token is stored.

A Discord application can serve only one of them. The parameter `used_by` is a Crew's id, or `ASK_RELAY`.
"""

import asyncio
import re
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial

from cockpit_server.core.background import Background, in_daemon_thread
from cockpit_server.core.store.store import Store
from cockpit_server.core.token_store import KEYRING_SECONDS, TokenStore
from cockpit_server.integrations.discord.client.gateway import Gateway, load_library
from cockpit_server.integrations.discord.client.models import Account
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.home import Home
from cockpit_server.protocol.model import Model

ASK_RELAY = "ask-relay"
# View Channel, Send Messages, Embed Links, Attach Files, Read Message History, and starting and writing in threads.
_PERMISSIONS = sum(1 << bit for bit in (10, 11, 14, 15, 16, 35, 38))
_FITS_A_HEADER = re.compile(r"[!-~]{1,512}")


class LoginRecord(Model):
    account: Account
    token_key: str  # each token gets a new key, so that one transaction can replace a token


class Logins:
    def __init__(self, store: Store, home: Home) -> None:
        self.crew_name: Callable[[str], str] = str  # a Crew's name, from its id
        self.token_folder = home.path / "tokens"
        self._store = store
        self._tokens = TokenStore(self.token_folder)
        self._logins: dict[str, LoginRecord] = {}
        self._background = Background()

    async def load(self) -> None:
        rows = await self._store.read("SELECT holder, body FROM chat_logins")
        self._logins = {used_by: LoginRecord.model_validate_json(body) for used_by, body in rows}
        if not self._store.has_set_aside():  # A token may belong to a login among that.
            for key in self._tokens.in_files() - {login.token_key for login in self._logins.values()}:
                self._tokens.remove(key)  # a killed server left it behind

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """On shutdown, wait until the discarded tokens have been removed, unless the keyring does not answer."""
        try:
            yield
        finally:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._background.join(), KEYRING_SECONDS)
            await self._background.cancel()

    def account(self, used_by: str) -> Account | None:
        return login.account if (login := self._logins.get(used_by)) else None

    def invite_url(self, used_by: str) -> str:
        application_id = self._login(used_by).account.application_id
        return f"https://discord.com/oauth2/authorize?client_id={application_id}&scope=bot&permissions={_PERMISSIONS}"

    async def sign_in(
        self, used_by: str, token: str, reads_messages: bool, is_wanted: Callable[[], bool] = lambda: True
    ) -> Account:
        """Check the token, and store it in place of the previous one. The caller continues in the same transaction."""
        if not (token := token.strip().removeprefix("Bot ")):
            raise CockpitError(Code.CREDENTIALS_REQUIRED, "The token is empty.")
        if not _FITS_A_HEADER.fullmatch(token):
            raise CockpitError(Code.TOKEN_INVALID, "That is no token: one is a single word of ASCII characters.")
        await load_library()
        from cockpit_server.integrations.discord.client.bot import check_token

        login = LoginRecord(
            account=await check_token(token, reads_messages), token_key=f"discord-{secrets.token_hex(8)}"
        )
        try:
            await in_daemon_thread(self._tokens.store, login.token_key, token)
            if not is_wanted():
                message = "The set-up changed while the token was being checked, so it was not kept. Enter it again."
                raise CockpitError(Code.SETUP_CHANGED, message)
            self._check_free(login.account, used_by)
        except BaseException:
            self._discard(login)
            raise
        self.sign_out(used_by)
        self._save(used_by, login)
        return login.account

    def sign_out(self, used_by: str) -> None:
        """Free the application, and delete its token. Stop its gateway first."""
        if login := self._logins.pop(used_by, None):
            self._store.write("DELETE FROM chat_logins WHERE holder = ?", used_by)
            self._store.after_commit(partial(self._discard, login))

    def refresh(self, used_by: str, account: Account) -> None:
        """Record the bot's new name or avatar."""
        self._save(used_by, self._login(used_by).model_copy(update={"account": account}))

    def gateway(self, used_by: str, reads_messages: bool) -> Gateway:
        """A new gateway, not yet started. It reads the current token each time that it starts."""
        return Gateway(used_by, lambda: self._tokens.read(self._login(used_by).token_key), reads_messages)

    def _login(self, used_by: str) -> LoginRecord:
        if login := self._logins.get(used_by):
            return login
        raise CockpitError(Code.CREDENTIALS_REQUIRED, "There is no token yet. Enter one first.")

    def _check_free(self, account: Account, used_by: str) -> None:
        for other, login in self._logins.items():
            if other != used_by and login.account.application_id == account.application_id:
                details = (
                    {"usage": ASK_RELAY} if other == ASK_RELAY else {"usage": "crew", "name": self.crew_name(other)}
                )
                user = f"The Crew {details['name']}" if "name" in details else "The Ask relay"
                message = f"{user} uses this Discord application already. Create another in the Developer Portal."
                raise CockpitError(Code.APP_IN_USE, message, **details)

    def _save(self, used_by: str, login: LoginRecord) -> None:
        self._logins[used_by] = login
        self._store.write("INSERT OR REPLACE INTO chat_logins VALUES (?, ?)", used_by, login.model_dump_json())

    def _discard(self, login: LoginRecord) -> None:
        self._background.start(in_daemon_thread(self._tokens.remove, login.token_key))
