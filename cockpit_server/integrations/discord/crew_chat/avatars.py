"""The bot's name and picture. A copy of the picture serves as the Crew's icon."""

import logging
from pathlib import Path

from cockpit_server.integrations.discord.client.models import Account
from cockpit_server.integrations.discord.crew_chat.connection import Connection
from cockpit_server.protocol.errors import CockpitError

log = logging.getLogger(__name__)


def path_of(connection: Connection) -> Path:
    return connection.tasks.media_folder(connection.task) / "avatar.png"


async def read_again(connection: Connection) -> None:
    try:
        async with connection.tasks.lock(f"avatar {connection.crew.id}"):
            api = connection.api
            account = api.account()
            if account != connection.account or bool(account.avatar) != path_of(connection).exists():
                _keep(connection, account, await api.avatar())
    except CockpitError as error:
        log.info("The avatar of %s could not be read: %s", connection.crew.id, error.message)


async def change(connection: Connection, picture: bytes | None) -> None:
    """Without a link this refuses only if there is an avatar, which would hide the new icon."""
    async with connection.tasks.lock(f"avatar {connection.crew.id}"):
        if connection.link.is_usable or path_of(connection).exists():
            _keep(connection, await connection.api.set_avatar(picture), picture)


def forget(connection: Connection) -> None:
    path_of(connection).unlink(missing_ok=True)


def _keep(connection: Connection, account: Account, picture: bytes | None) -> None:
    if connection.is_removed or not connection.account or connection.account.user_id != account.user_id:
        return  # another token has been entered meanwhile
    forget(connection)
    if picture:
        path_of(connection).parent.mkdir(parents=True, exist_ok=True)
        path_of(connection).write_bytes(picture)
    connection.chat.refresh(connection.crew.id, account)
    connection.save()
