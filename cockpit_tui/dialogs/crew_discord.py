"""The dialog for a Crew's Discord connection: the steps of its set-up, and then its people and channels.

It reloads the Crew whenever that changes, so a step that is finished in Discord also finishes on screen.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from rich.text import Text
from textual.app import App, ComposeResult
from textual.strip import Strip

from cockpit_server.protocol.chats import (
    Channel,
    ConnectionSettings,
    ConnectionStatus,
    Listed,
    Mode,
    Pending,
    Person,
    PersonKind,
    Step,
)
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.events import CrewChanged
from cockpit_server.protocol.operation import Result
from cockpit_server.protocol.operations import chats
from cockpit_server.protocol.operations.chats import ChatChange, ChatQuery
from cockpit_server.protocol.operations.crews import GetCrew
from cockpit_server.protocol.operations.server import Snapshot
from cockpit_server.protocol.text import one_line, plain
from cockpit_tui.dialogs.chooser import Choice, Chooser, confirmation, current_mark
from cockpit_tui.dialogs.form import Form, text_form
from cockpit_tui.rendering.labels import error_text
from cockpit_tui.rendering.painter import EMPTY_LINE, Painter, Part, styled
from cockpit_tui.state.server_state import Change
from cockpit_tui.state.session import Session
from cockpit_tui.widgets.lines import Caption
from cockpit_tui.widgets.text_field import TextField
from cockpit_tui.widgets.workers import start

MenuHandler = Callable[[], Awaitable[object]]
Row = Choice[MenuHandler]
PORTAL = "https://discord.com/developers/applications"
_NAMES = {Step.GUIDE: "Application", Step.TOKEN: "Token", Step.INVITE: "Invite", Step.OWNER: "Owner"}
_Mode = TypeVar("_Mode", bound=Mode)
_MODES: dict[Mode, str] = {"mention": "mentions", "all": "every message", "off": "off"}
_KINDS: dict[PersonKind, str] = {"user": "member", "group": "role", "crew": "bot"}
_STATES: dict[str, Part] = {
    "connected": ("● connected", "good"),
    "connecting": ("… connecting", "waiting"),
    "disconnected": ("○ disconnected", "muted"),
    "error": ("✗ refused", "bad"),
}


@dataclass(frozen=True)
class ConnectionView:
    """The connection as it was last read, with helpers that build the dialog's rows."""

    app: App[None]
    session: Session
    copy: Callable[[str], Awaitable[None]]  # copies text to the clipboard
    crew_id: str
    settings: ConnectionSettings
    status: ConnectionStatus

    async def call(self, operation: ChatChange[Result] | ChatQuery[Result]) -> Result:
        operation.crew = self.crew_id
        return await self.session.client.call(operation)

    def row(self, label: str, change: ChatChange[Result], detail: str = "") -> Row:
        return Choice(lambda: self.call(change), label, detail)

    def menu(self, heading: str, rows: Sequence[Row], message: str = "") -> MenuHandler:
        async def choose() -> None:
            if handler := await Chooser(heading, rows, message=message).open(self.app):
                await handler()

        return choose


async def nothing() -> None:
    pass


CANCEL: Row = Choice(nothing, "Cancel")


def name(text: str) -> str:
    """Shorten and clean a name from Discord, where anybody can choose any name."""
    return one_line(text, 28)


class TokenForm(Form[chats.ConnectionDetail]):
    """The token is never shown on screen. A pasted token is checked at once."""

    def __init__(self, view: ConnectionView) -> None:
        self._view, self._token = view, ""
        self._field = _HiddenField(self)
        super().__init__("The bot's token", {"": self._field}, self._connect, "check")

    def take(self, text: str) -> None:
        self._token = text if len(text) > 1 else self._token + text
        self._show()
        if len(text) > 1:
            self.press("enter")

    def press(self, key: str) -> bool:
        if key in ("backspace", "ctrl+u"):
            self._token = self._token[:-1] if key == "backspace" else ""
            self._show()
            return True
        if key in ("escape", "ctrl+c") and self._is_submitting:
            start(self.app, self._cancel)
        return super().press(key)

    def _show(self) -> None:
        self._field.set_text("•" * min(len(self._token), 40))

    async def _connect(self) -> chats.ConnectionDetail:
        return await self._view.call(chats.ConnectChat(token=self._token))

    async def _cancel(self) -> None:
        with self.showing_errors():
            await self._view.call(chats.CancelTokenChange())


class _HiddenField(TextField):
    def __init__(self, form: TokenForm) -> None:
        super().__init__(placeholder="Paste it here", multiline=False)
        self._form = form

    def type_text(self, text: str) -> None:
        self._form.take(plain(text))


def progress(view: ConnectionView) -> Text:
    now = view.status.setup.step
    parts: list[Part] = []
    for step, label in _NAMES.items():
        glyph, style = ("✓", "good") if step < now else ("●", "accent") if step == now else ("○", "muted")
        parts += [(f"{glyph} {label}", style), "   "]
    return styled(*parts[:-1])


def advice(view: ConnectionView) -> list[Text]:
    status = view.status
    bot = (name(status.account or "the bot"), "strong")
    if status.setup.step <= Step.TOKEN:
        return [
            styled(("1  ", "muted"), "Create an application in Discord's Developer Portal."),
            styled(("2  ", "muted"), "Under Bot, turn on the ", ("Message Content Intent", "strong"), "."),
            styled(("3  ", "muted"), "Press ", ("Reset Token", "strong"), " there, and copy the token."),
        ]
    if status.setup.step == Step.INVITE:
        return [styled("Open the invite address, and add ", bot, " to a server. This step ends when it joins.")]
    if candidate := status.owner_candidate:
        who = (name(candidate.name), "strong"), (f" (id {candidate.id})", "waiting")
        return [styled(*who, " has written. Is that you? Anybody can take a name, so compare the id with your own.")]
    return [styled("Send ", bot, " a direct message in Discord, so that it learns who you are.")]


def _setup_rows(view: ConnectionView) -> list[Row]:
    """The first row is always harmless, because the rows can change under the cursor."""
    status = view.status
    own: list[Row]
    if status.setup.step <= Step.TOKEN:
        own = [token_row(view, "Enter the token"), Choice(partial(_copy, view, PORTAL), "Copy the portal's address")]
        if status.account:
            own.append(Choice(partial(_keep_token, view), "Keep the token", f"of {name(status.account)}"))
    elif status.setup.step == Step.INVITE:
        own = [invite_row(view), *([view.row("Next", chats.AdvanceSetup())] if status.workspaces else [])]
    elif candidate := status.owner_candidate:
        own = [
            Choice(nothing, "Not sure yet"),
            view.row("Yes, it's me", chats.AnswerOwnerStep(user_id=candidate.id, is_owner=True)),
            view.row("Someone else", chats.AnswerOwnerStep(user_id=candidate.id, is_owner=False)),
        ]
    else:
        own = [Choice(nothing, "Wait for the message"), view.row("Continue without an owner", chats.AdvanceSetup())]
    leaving = disconnect_row(view) if status.account else view.row("Cancel the set-up", chats.DisconnectChat())
    return [*own, *([redo_row(view)] if status.setup.step > Step.TOKEN else []), leaving]


def token_row(view: ConnectionView, label: str) -> Row:
    return Choice(lambda: TokenForm(view).open(view.app), label)


def invite_row(view: ConnectionView) -> Row:
    async def copy_invite() -> str:
        return await _copy(view, (await view.call(chats.GetInviteUrl())).url)

    return Choice(copy_invite, "Copy the invite address")


def redo_row(view: ConnectionView) -> Row:
    state = view.status.setup
    steps = [step for step in _NAMES if step < state.step or state.finished]
    choices = [CANCEL, *(view.row(_NAMES[step], chats.RedoSetup(step=step)) for step in steps)]
    return Choice(
        view.menu("Redo a step", choices, "Until it is finished again, the Crew hears nobody."), "Redo a step"
    )


def disconnect_row(view: ConnectionView) -> Row:
    choices = [CANCEL, view.row("Disconnect", chats.DisconnectChat())]
    return Choice(view.menu("Disconnect", choices, "This deletes the token, the people and the places."), "Disconnect")


async def _keep_token(view: ConnectionView) -> None:
    for _ in range(view.status.setup.step, Step.INVITE):
        await view.call(chats.AdvanceSetup())


async def _copy(view: ConnectionView, address: str) -> str:
    """Copy the address instead of opening it, because a text browser would take over the terminal."""
    await view.copy(address)
    return f"Copied. Open it in a browser:\n{address}"


def _connection_rows(view: ConnectionView) -> list[Row]:
    settings, places = view.settings, view.settings.places
    direct = _modes(view, places.dm, lambda mode: chats.SetDirectMode(mode=mode), "all", "off")
    other = _modes(view, places.other, lambda mode: chats.SetOtherMode(mode=mode), "mention", "off")
    connection = [invite_row(view), token_row(view, "Change the token"), redo_row(view)]
    sections: dict[str, list[Row]] = {
        "Waiting": [_pending(view, pending) for pending in settings.pending],
        "People": [
            *(_person(view, person) for person in settings.people),
            Choice(view.menu("Let in", _additions(view, None)), "+ Let somebody in"),
        ],
        "Places": [
            Choice(view.menu("Direct messages", direct), "Direct messages", aside=_mode_label(places.dm)),
            *(_channel(view, channel) for channel in places.channels),
            Choice(view.menu("Other channels", other), "Other channels", aside=_mode_label(places.other)),
            Choice(partial(_add_channel, view), "+ List a channel"),
        ],
        "Bot": [Choice(view.menu("The bot", [*connection, disconnect_row(view)]), "Invite, token, set-up")],
    }
    return [
        replace(row, label=f"{'' if index else heading:<9}{row.label}")
        for heading, section in sections.items()
        for index, row in enumerate(section)
    ]


def _pending(view: ConnectionView, pending: Pending) -> Row:
    choices = [
        CANCEL,
        view.row("Approve", chats.ApprovePending(user_id=pending.id), "their next message reaches the Crew"),
        view.row("Deny", chats.DenyPending(user_id=pending.id), "they are not told"),
    ]
    message = f"The id is {pending.id}. Their requests would run on your agent's account."
    return Choice(view.menu(name(pending.name), choices, message), name(pending.name), pending.id, ("waits", "waiting"))


def _person(view: ConnectionView, person: Person) -> Row:
    is_owner = person.id in view.settings.owner_ids
    choices = [CANCEL, view.row("Remove", chats.RemovePerson(id=person.id))]
    if person.kind == "user":
        mark = chats.MarkOwner(user_id=person.id, is_owner=not is_owner)
        choices.insert(1, view.row("Make a member" if is_owner else "Make an owner", mark))
    aside = ("owner", "good") if is_owner else (_KINDS[person.kind], "muted")
    return Choice(
        view.menu(name(person.label), choices, f"The id is {person.id}."), name(person.label), person.id, aside
    )


def _channel(view: ConnectionView, channel: Channel) -> Row:
    def change(mode: Mode) -> chats.SetChannel:
        return chats.SetChannel(channel_id=channel.id, mode=mode)

    label, guests = f"#{name(channel.name)}", [name(person.label) for person in channel.people]
    choices = [
        *_modes(view, channel.mode, change, *_MODES),
        Choice(view.menu(f"Let in, only in {label}", _additions(view, channel.id)), "+ Let somebody in here"),
        *(
            view.row(f"Remove {guest}", chats.RemovePerson(id=person.id, channel_id=channel.id), person.id)
            for guest, person in zip(guests, channel.people, strict=True)
        ),
        view.row("Take off the list", chats.RemoveChannel(channel_id=channel.id), "it then counts as any other"),
    ]
    return Choice(
        view.menu(label, choices), label, f"also {', '.join(guests)}" * bool(guests), _mode_label(channel.mode)
    )


def _modes(
    view: ConnectionView, now: _Mode, change: Callable[[_Mode], chats.ChatChange[chats.ConnectionDetail]], *modes: _Mode
) -> list[Row]:
    """One row for each mode, with the current mode first."""
    return [
        Choice(partial(view.call, change(mode)), _MODES[mode].capitalize(), aside=current_mark(mode == now))
        for mode in sorted(modes, key=lambda mode: mode != now)
    ]


def _mode_label(mode: Mode) -> tuple[str, str]:
    return _MODES[mode], "muted" if mode == "off" else "accent"


def _additions(view: ConnectionView, channel_id: str | None) -> list[Row]:
    async def by_id(kind: PersonKind, heading: str) -> None:
        async def checked(text: str) -> chats.AddPerson:
            return chats.AddPerson(id=text, kind=kind, channel_id=channel_id)

        if addition := await text_form(heading, "add", checked, multiline=False).open(view.app):
            await _add(view, addition)

    async def by_role() -> None:
        if role := await _pick(view, "Roles", "", (await view.call(chats.ListGroups())).groups):
            await _add(view, chats.AddPerson(id=role.id, kind="group", channel_id=channel_id))

    return [
        Choice(partial(by_id, "user", "The person's Discord id"), "A person", "by id"),
        Choice(by_role, "A role", "or everyone in a server"),
        Choice(partial(by_id, "crew", "The bot's or webhook's id"), "A bot or webhook", "by id"),
    ]


async def _add(view: ConnectionView, addition: chats.AddPerson) -> None:
    try:
        await view.call(addition)
    except CockpitError as error:
        if error.code != Code.AUDIENCE_CONFIRMATION_REQUIRED:
            raise
        warning = plain(error.message).partition(" To go ahead")[0]
        if await confirmation("Let them all in?", warning, "Let them in").open(view.app):
            await view.call(addition.model_copy(update={"confirm": True}))


async def _add_channel(view: ConnectionView) -> None:
    listed = {channel.id for channel in view.settings.places.channels}
    channels = [channel for channel in (await view.call(chats.ListChannels())).channels if channel.id not in listed]
    if channel := await _pick(view, "Channels", "#", channels):
        await view.call(chats.SetChannel(channel_id=channel.id, mode="mention"))


async def _pick(view: ConnectionView, heading: str, sign: str, things: Sequence[Listed]) -> Listed | None:
    choices = [Choice(thing, sign + name(thing.name), name(thing.workspace)) for thing in things]
    return await Chooser(heading, choices, search_hint=f"Search {heading.lower()}").open(view.app)


class DiscordDialog(Chooser[MenuHandler]):
    def __init__(self, session: Session, crew_id: str, crew_name: str, copy: Callable[[str], Awaitable[None]]) -> None:
        super().__init__(f"{name(crew_name)} on Discord", ())
        self._session, self._crew_id, self._copy = session, crew_id, copy
        self._view: ConnectionView | None = None
        self._note: Part = ""  # the result of the last choice
        self._head = Caption(self._draw_head, classes="message")

    def contents(self) -> ComposeResult:
        yield self._head
        yield self._list

    def on_mount(self) -> None:
        self._session.state.changed.subscribe(self._follow)
        start(self, self._read, group="read")

    def on_unmount(self) -> None:
        self._session.state.changed.unsubscribe(self._follow)

    def usable_keys(self) -> list[tuple[str, str]]:
        return [("enter", "choose"), ("↑ ↓", "move"), ("esc", "close")]

    def choose(self, value: MenuHandler) -> None:
        # The app owns the worker, so that closing the dialog does not cancel the change.
        start(self.app, self._perform, value)

    def _follow(self, change: Change) -> None:
        is_ours = isinstance(change, CrewChanged) and change.crew_id == self._crew_id
        if is_ours or isinstance(change, Snapshot):
            start(self, self._read, group="read")

    async def _perform(self, handler: MenuHandler) -> None:
        self._show("")
        try:
            if isinstance(note := await handler(), str):
                self._show((note, "muted"))
        except CockpitError as error:
            self._show((f"✗ {error_text(error)}", "bad"))
        if self.is_attached:
            start(self, self._read, group="read")

    async def _read(self) -> None:
        try:
            detail = await self._session.client.call(GetCrew(crew=self._crew_id))
        except CockpitError as error:
            self._list.set_choices((), placeholder=error_text(error))
            return
        if not detail.crew.connections:
            self._view = None
            self._list.set_choices((), placeholder="It is disconnected.")
        else:
            settings = ConnectionSettings.model_validate(detail.crew.connections[0])
            status = ConnectionStatus.model_validate(detail.status.connections[0])
            if self._view and self._view.status.setup != status.setup:
                self._note = ""
            self._view = ConnectionView(self.app, self._session, self._copy, self._crew_id, settings, status)
            self._list.set_choices((_connection_rows if status.setup.finished else _setup_rows)(self._view))
        self._show(self._note)

    def _show(self, note: Part) -> None:
        self._note = note
        self._head.redraw()

    def _draw_head(self, painter: Painter, width: int) -> list[Strip]:
        if not (view := self._view):
            return []
        status = view.status
        if status.setup.finished:
            lines = [painter.line(_summary(status), width)]
        else:
            lines = [painter.line(progress(view), width), EMPTY_LINE]
            lines += [line for text in advice(view) for line in painter.wrap(text, width)]
        for remark in (status.error and (f"✗ {plain(status.error)}", "bad"), self._note):
            if remark:
                lines += [EMPTY_LINE, *painter.wrap(styled(remark), width)]
        return lines


def _summary(status: ConnectionStatus) -> Text:
    servers = f" in {', '.join(map(name, status.workspaces))}" * bool(status.workspaces)
    return styled(_STATES[status.state], (" as ", "muted"), (name(status.account or ""), "strong"), (servers, "muted"))
