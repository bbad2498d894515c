"""Cards as Discord's messages, and its interactions as plain values. A request that fails raises a `CockpitError`."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from io import BytesIO
from typing import Any, cast

import discord
from discord import ui

from cockpit_server.integrations.discord.client.bot import requesting
from cockpit_server.integrations.discord.client.models import Upload
from cockpit_server.integrations.discord.relay.cards import Card, Control, Menu
from cockpit_server.protocol.asks import AskStatus

_COLOURS = {AskStatus.PENDING: 0xE5A50A, AskStatus.ANSWERED: 0x2EA043, AskStatus.CLOSED: 0x6E7681}
_SEARCHED_MESSAGES = 500
_FORM_CHARACTERS = 4000
_THREAD_ARCHIVED = 50083
_NOBODY = discord.AllowedMentions.none()


class Channel:
    def __init__(self, client: discord.Client, channel_id: str) -> None:
        self._client = client
        self._channel = client.get_partial_messageable(int(channel_id))

    async def post(self, card: Card, user_id: str, uploads: Sequence[Upload], nonce: str) -> str:
        """The message's id. It pings that user alone, whatever the card says."""
        async with requesting():
            message = await self._channel.send(
                f"<@{user_id}>",
                embed=_embed(card),
                view=_view(card),
                files=[discord.File(BytesIO(upload.content), upload.name) for upload in uploads],
                allowed_mentions=_NOBODY.merge(discord.AllowedMentions(users=[discord.Object(user_id)])),
                nonce=nonce,
            )
        return str(message.id)

    async def update(self, message_id: str, card: Card) -> None:
        message = self._channel.get_partial_message(int(message_id))
        edit = partial(message.edit, embed=_embed(card), view=_view(card), allowed_mentions=_NOBODY)
        async with requesting():
            try:
                await edit()
            except discord.HTTPException as error:
                if error.code != _THREAD_ARCHIVED:
                    raise
                # A new message would reopen an archived thread, but an edit does not.
                thread = cast(discord.Thread, await self._client.fetch_channel(self._channel.id))
                await thread.edit(archived=False)
                await edit()

    async def find(self, footer: str) -> str | None:
        """The id of the bot's latest post that still has controls, and whose footer ends with this text."""
        async with requesting():
            async for message in self._channel.history(limit=_SEARCHED_MESSAGES):
                is_marked = any((embed.footer.text or "").endswith(footer) for embed in message.embeds)
                if is_marked and message.components and message.author == self._client.user:
                    return str(message.id)
        return None


class Click:
    """One use of a button, a menu or a form."""

    def __init__(self, interaction: discord.Interaction) -> None:
        data = cast(dict[str, Any], interaction.data or {})
        self.user_id = str(interaction.user.id)
        self.choices: list[int] = []
        self.text = ""
        self.control: Control | None = None
        with suppress(ValueError):  # the control may be from a program that used this application before
            self.control = Control.parse(data.get("custom_id", ""))
            self.choices = [int(value) for value in data.get("values", [])]
            self.text = next((row["component"]["value"] for row in data.get("components", [])), "")
        self._interaction = interaction

    async def acknowledge(self) -> None:
        async with requesting():
            await self._interaction.response.defer()

    async def reply_privately(self, text: str) -> None:
        """Only the one who clicked sees it."""
        response = self._interaction.response
        send = self._interaction.followup.send if response.is_done() else response.send_message
        async with requesting():
            await send(text[:1000], ephemeral=True, allowed_mentions=_NOBODY)

    async def open_form(self, control: Control, text: str) -> None:
        form = ui.Modal(title="Answer", custom_id=control.id)
        entry = ui.TextInput[ui.Modal](
            style=discord.TextStyle.paragraph, default=text or None, max_length=_FORM_CHARACTERS, required=False
        )
        form.add_item(ui.Label(text="In your own words", component=entry))
        form.stop()
        async with requesting():
            await self._interaction.response.send_modal(form)


def _embed(card: Card) -> discord.Embed:
    embed = discord.Embed(title=card.title, description=card.body, colour=_COLOURS[card.status])
    if card.note:
        embed.add_field(name=card.note[0], value=card.note[1], inline=False)
    return embed.set_footer(text=card.footer)


def _view(card: Card) -> ui.View:
    view = ui.View(timeout=None)
    for number, row in enumerate(card.rows):
        if isinstance(row, Menu):
            view.add_item(_select(row, number))
            continue
        for button in row:
            style, is_off = discord.ButtonStyle[button.style.value], not button.is_enabled
            view.add_item(
                ui.Button(label=button.label, custom_id=button.control.id, style=style, disabled=is_off, row=number)
            )
    view.stop()  # otherwise the library would keep the view to route its clicks, which we route by id
    return view


def _select(menu: Menu, row: int) -> ui.Select[ui.View]:
    options = [
        discord.SelectOption(
            label=option.label,
            value=str(option.choice),
            description=option.description or None,
            default=option.is_chosen,
        )
        for option in menu.options
    ]
    return ui.Select(
        custom_id=menu.control.id,
        placeholder=menu.hint,
        options=options,
        min_values=0 if menu.takes_several else 1,
        required=False,  # otherwise `min_values` may not be 0
        max_values=len(options) if menu.takes_several else 1,
        row=row,
    )
