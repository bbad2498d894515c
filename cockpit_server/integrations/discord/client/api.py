"""Requests to Discord, in terms of `things`. Each raises a `CockpitError` when it fails."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from io import BytesIO
from typing import Final

import discord

from cockpit_server.integrations.discord.client.failures import requesting
from cockpit_server.integrations.discord.client.models import Account, Author, File, Named, Place, Role, Said, Upload

_THREAD_NAME_CHARACTERS = 100
_THREAD_EXISTS = 160004
_A_DAY: Final = 1440  # minutes of silence, after which a thread is archived
_ANNOUNCEMENT: Final = 10  # the public thread of an announcement channel
_PUBLIC: Final = 11


class Api:
    def __init__(self, client: discord.Client) -> None:
        self._client = client

    def account(self) -> Account:
        user = self._client.user
        assert user, "it has logged in"
        return Account(
            application_id=str(self._client.application_id),
            user_id=str(user.id),
            name=user.display_name,
            avatar=user.avatar.key if user.avatar else None,
        )

    def servers(self) -> list[Named]:
        return [_named(guild) for guild in self._client.guilds if not guild.unavailable]

    def channels(self) -> list[Place]:
        guilds = self._client.guilds
        return [place for guild in guilds for place in (*map(_place, guild.text_channels), *map(_place, guild.forums))]

    def roles(self) -> list[Role]:
        guilds = self._client.guilds
        return [Role(id=str(role.id), name=role.name, server=_named(guild)) for guild in guilds for role in guild.roles]

    async def place(self, place_id: str) -> Place:
        if channel := self._client.get_channel(int(place_id)):
            return _place(channel)
        async with requesting():
            return _place(await self._client.fetch_channel(int(place_id)))

    async def role_ids(self, user_id: str) -> list[str]:
        """In all the servers that the bot shares with this person."""
        found = []
        for guild in self._client.guilds:
            async with requesting():
                with suppress(discord.NotFound):
                    found += [str(role.id) for role in (await guild.fetch_member(int(user_id))).roles]
        return found

    async def send(
        self, place_id: str, text: str, uploads: Sequence[Upload] = (), replying_to: str | None = None
    ) -> str:
        """The new message's id."""
        reference = replying_to and discord.MessageReference(
            message_id=int(replying_to), channel_id=int(place_id), fail_if_not_exists=False
        )
        async with requesting():
            message = await self._client.get_partial_messageable(int(place_id)).send(
                text or None,
                files=[discord.File(BytesIO(upload.content), upload.name) for upload in uploads],
                reference=reference or None,  # type: ignore[arg-type]  # the overloads lack the default
                nonce=secrets.token_hex(12),  # so that the library's own retry after a 502 posts nothing twice
            )
        return str(message.id)

    async def start_thread(self, place_id: str, name: str, message_id: str | None = None) -> str | None:
        """The public thread's id. None if the message has a thread already."""
        http, name = self._client.http, " ".join(name.split())[:_THREAD_NAME_CHARACTERS]
        channel = self._client.get_channel(int(place_id))
        is_news = isinstance(channel, discord.TextChannel) and channel.is_news()
        async with requesting():
            try:
                thread = await (
                    http.start_thread_with_message(place_id, message_id, name=name, auto_archive_duration=_A_DAY)
                    if message_id
                    else http.start_thread_without_message(
                        place_id, name=name, auto_archive_duration=_A_DAY, type=_ANNOUNCEMENT if is_news else _PUBLIC
                    )
                )
            except discord.HTTPException as error:
                if error.code == _THREAD_EXISTS:
                    return None
                raise
        return str(thread["id"])

    async def has_own_thread(self, message_id: str) -> bool:
        """Whether this bot started a thread from the message. Such a thread has the message's id."""
        async with requesting():
            try:
                thread = await self._client.fetch_channel(int(message_id))
            except discord.NotFound:
                return False
        return isinstance(thread, discord.Thread) and str(thread.owner_id) == self.account().user_id

    async def show_typing(self, place_id: str) -> None:
        async with requesting():
            await self._client.get_partial_messageable(int(place_id)).typing()

    async def history(self, place_id: str, limit: int) -> list[Said]:
        """The latest messages, oldest first."""
        channel = self._client.get_partial_messageable(int(place_id))
        async with requesting():
            latest = [message async for message in channel.history(limit=limit)]
        return [said(message, self._client) for message in reversed(latest)]

    async def download(self, file: File) -> bytes:
        async with requesting():
            return await self._client.http.get_from_cdn(file.url)

    async def avatar(self) -> bytes | None:
        """As a PNG."""
        if not (self._client.user and (asset := self._client.user.avatar)):
            return None
        async with requesting():
            return await asset.replace(format="png", size=256).read()

    async def set_avatar(self, picture: bytes | None) -> Account:
        assert self._client.user, "it has logged in"
        async with requesting():
            user = await self._client.user.edit(avatar=picture)
        return self.account().model_copy(update={"avatar": user.avatar and user.avatar.key})


def said(message: discord.Message, client: discord.Client) -> Said:
    author, own_role = message.author, message.guild and message.guild.self_role
    roles = author.roles if isinstance(author, discord.Member) and not message.webhook_id else []
    reply = message.reference if message.type is discord.MessageType.reply else None
    # Its author is among the mentions only if the reply was sent with its ping on.
    answers_us = bool(reply and isinstance(reply.resolved, discord.Message) and reply.resolved.author == client.user)
    forwarded = message.message_snapshots  # a forward has no text or files of its own
    quoted = [f"> {line}" for snapshot in forwarded for line in snapshot.content.splitlines()]
    files = [*message.attachments, *(file for snapshot in forwarded for file in snapshot.attachments)]
    return Said(
        id=str(message.id),
        place_id=str(message.channel.id),
        is_direct=isinstance(message.channel, discord.DMChannel),
        author=Author(
            id=str(message.webhook_id or author.id),
            name=author.display_name,
            is_bot=author.bot or bool(message.webhook_id),
            role_ids=[str(role.id) for role in roles],
        ),
        text="\n".join(filter(None, [message.content, "Forwarded:" * bool(forwarded), *quoted])),
        mentions_us=answers_us or client.user in message.mentions or own_role in message.role_mentions,
        replies_to=str(reply.message_id) if reply else None,
        files=[File(name=file.filename, size=file.size, url=file.url) for file in files],
        time=message.created_at,
    )


def _named(thing: discord.Guild | discord.abc.GuildChannel | discord.Thread) -> Named:
    return Named(id=str(thing.id), name=thing.name or str(thing.id))


def _place(channel: discord.abc.GuildChannel | discord.Thread | discord.abc.PrivateChannel) -> Place:
    if isinstance(channel, discord.abc.PrivateChannel):
        return Place(id=str(channel.id), name="DM")
    place = Place(id=str(channel.id), name=channel.name, server=_named(channel.guild))
    if isinstance(channel, discord.Thread):
        parent_id = str(channel.parent_id)
        place.parent = Named(id=parent_id, name=channel.parent.name if channel.parent else parent_id)
    return place
