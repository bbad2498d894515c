"""The menu of a prompt field, which completes a command, a file or a participant's name."""

import re
from collections.abc import AsyncGenerator, Callable, Iterable, Sequence
from contextlib import aclosing, suppress
from typing import NamedTuple

from rich.cells import cell_len
from textual import events
from textual.strip import Strip

from cockpit_server.protocol.agents import AgentCommand
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.operations.suggestions import SuggestCommands, SuggestFiles
from cockpit_server.protocol.operations.turns import ListCommands
from cockpit_server.protocol.talk import RoomSummary
from cockpit_server.protocol.text import one_line
from cockpit_tui.rendering.painter import styled
from cockpit_tui.state.cursor import scrolled_to_show
from cockpit_tui.state.server_state import active_participants
from cockpit_tui.state.session import Session
from cockpit_tui.state.signal import Signal
from cockpit_tui.widgets.lines import FittedView
from cockpit_tui.widgets.prompt_field import PromptField, Recipient
from cockpit_tui.widgets.workers import start

_FILE_MENTION = re.compile(r'(?<![^\s(])@(?:"[^"]{0,500}|[^\s"]{0,500})\Z')
MAX_LINES = 8
HINT_CHARACTERS = 24
WIDE_WIDTH = 60


class Suggestion(NamedTuple):
    text: str  # replaces what was typed
    hint: str = ""
    detail: str = ""
    is_whole: bool = False  # it needs no argument, so `enter` also sends it


class Completion(NamedTuple):
    typed: str
    suggestions: list[Suggestion]


def complete_command(typed: str, own: Iterable[AgentCommand], advertised: Iterable[AgentCommand]) -> Completion:
    """Cockpit's own commands hide the agent's commands of the same name."""
    known = {it.name: Suggestion(f"/{it.name} ", it.hint, it.description, it.hint[:1] in ("", "[")) for it in own}
    for command in advertised:
        known.setdefault(command.name, Suggestion(f"/{command.name} ", command.hint, command.description))
    wanted = typed[1:].casefold()
    starts_a_word = re.compile(rf"(?<!\w){re.escape(wanted)}").search
    names = [name for name in known if starts_a_word(f"{name.casefold()} ")]
    names.sort(key=lambda name: (name.casefold() != wanted.strip(), not name.casefold().startswith(wanted)))
    return Completion(typed, [known[name] for name in names])


def complete_name(before_cursor: str, room: RoomSummary) -> Completion | None:
    lead, at, typed = before_cursor.rpartition("@")
    if not at or lead[-1:].isalnum():  # as in an e-mail address
        return None
    people = (who for who in active_participants(room) if who.name.casefold().startswith(typed.casefold()))
    return Completion(f"@{typed}", [Suggestion(f"@{who.name} ", detail=who.notify.value) for who in people])


def file_mention(before_cursor: str) -> str | None:
    """The file mention that ends at the cursor, including its `@`."""
    return found[0] if (found := _FILE_MENTION.search(before_cursor[-504:])) else None


def complete_file(typed: str, paths: Iterable[str]) -> Completion:
    return Completion(typed, [Suggestion(_mention_of(path)) for path in paths])


def _mention_of(path: str) -> str:
    """A folder's mention is left open, so that typing can continue inside the folder."""
    quote = '"' if any(map(str.isspace, path)) else ""
    return f"@{quote}{path}" if path.endswith("/") else f"@{quote}{path}{quote} "


async def agent_commands(session: Session, recipient: Recipient) -> AsyncGenerator[list[AgentCommand], None]:
    """Each list replaces the last. An agent that has yet to start is slower to ask than its project's files are."""
    if recipient.task_id and (advertised := await session.client.call(ListCommands(task_id=recipient.task_id))):
        yield advertised
    elif recipient.agent_type:
        suggest = SuggestCommands(
            agent_type=recipient.agent_type, directory=recipient.directory, environment=session.environment
        )
        async with aclosing(session.client.follow(suggest)) as listings:
            async for listed in listings:
                yield listed


class CompletionMenu(FittedView):
    """Suggestions are computed from the draft on each access, so that a key never acts on stale ones."""

    def __init__(self, session: Session, field: PromptField) -> None:
        super().__init__()
        self.own_commands: Callable[[], Sequence[AgentCommand]] = list
        self.loaded = Signal[[]]()
        self._session = session
        self._field = field
        self._advertised: list[AgentCommand] | None = None  # reloaded for each new "/"
        # The server's latest answer stays until the next one arrives, so that the menu does not flicker.
        self._files = Completion("", [])
        self._asked_files: str | None = None
        self._recipient = field.recipient  # whom those answers are for
        self._typed: str | None = None
        self._dismissed: str | None = None
        self._index = self._top = 0

    @property
    def completion(self) -> Completion | None:
        is_wanted = self.screen.focused is self._field and not self._field.is_recalling
        completion = self._complete() if is_wanted else None
        if (typed := completion.typed if completion else None) != self._typed:
            self._typed, self._dismissed, self._index = typed, None, 0
        return completion if typed != self._dismissed else None

    @property
    def selected(self) -> Suggestion | None:
        suggestions = completion.suggestions if (completion := self.completion) else []
        return suggestions[self._index % len(suggestions)] if suggestions else None

    @property
    def is_loading(self) -> bool:
        return self.completion is not None and self._asked_files not in (None, self._files.typed)

    @property
    def would_add(self) -> bool:
        """Whether the selected suggestion is up to date, and more than what is typed already."""
        selected, typed = self.selected, self._typed or ""
        return selected is not None and not self.is_loading and selected.text.strip() != typed.strip()

    def on_mount(self) -> None:
        self._field.moved.subscribe(self.redraw)

    def scroll_lines(self, lines: int) -> None:
        self._index += 1 if lines > 0 else -1
        self.redraw()

    def accept(self) -> None:
        if selected := self.selected:
            self._field.replace_before_cursor(self._typed or "", selected.text)

    def dismiss(self) -> None:
        self._dismissed = self._typed
        self.redraw()

    def on_click(self, click: events.Click) -> None:
        self._index = self._top + click.y
        self.accept()

    def draw(self, width: int, height: int) -> list[Strip]:
        if not (completion := self.completion) or not (suggestions := completion.suggestions):
            return []
        index, count = self._index % len(suggestions), min(MAX_LINES, max(self.app.size.height // 4, 2))
        self._top = scrolled_to_show(self._top, range(index, index + 1), count, len(suggestions))
        shown = suggestions[self._top :][:count]
        column = min(max(cell_len(f"{it.text}{_hint_of(it)}") for it in shown) + 2, width // 2)
        position = f"{index + 1}/{len(suggestions)}" if len(suggestions) > count and width >= WIDE_WIDTH else ""
        return [self._draw_row(it, it is suggestions[index], column, position, width) for it in shown]

    def _draw_row(self, suggestion: Suggestion, has_cursor: bool, column: int, position: str, width: int) -> Strip:
        name = styled((suggestion.text, "key" if has_cursor else ""), (_hint_of(suggestion), "muted"))
        name.pad_right(max(column - name.cell_len, 1))
        text = styled((" ▸ " if has_cursor else "   ", "accent")) + name
        text += styled((one_line(suggestion.detail, width), "" if has_cursor else "muted"))
        line = self.painter.line(text, width - 1, styled((position if has_cursor else "", "muted")))
        return self.painter.fill(line, width, "selected" if has_cursor else "code")

    def _complete(self) -> Completion | None:
        before, recipient = self._field.before_cursor, self._field.recipient
        if recipient != self._recipient:
            self._recipient, self._advertised, self._asked_files = recipient, None, None
        if recipient.directory and (mention := file_mention(before)):
            return self._complete_file(mention, recipient.directory)
        self._asked_files, self._files = None, Completion("", [])
        if recipient.room and (names := complete_name(before, recipient.room)):
            return names
        if before.startswith("/") and self._field.cursor_location[0] == 0:
            if self._advertised is None:
                self._advertised = []
                start(self, self._load_commands, recipient, group="commands")
            return complete_command(before, self.own_commands(), self._advertised)
        self._advertised = None
        return None

    def _complete_file(self, mention: str, directory: str) -> Completion:
        if mention != self._asked_files:
            self._asked_files = mention
            start(self, self._load_files, mention, directory, group="files")
        return Completion(mention, self._files.suggestions)

    async def _load_files(self, mention: str, directory: str) -> None:
        session, paths = self._session, []
        suggest = SuggestFiles(directory=directory, text=mention[1:].lstrip('"'), environment=session.environment)
        with suppress(CockpitError):  # the header reports a lost server
            paths = await session.client.call(suggest)
        if mention == self._asked_files:
            self._files = complete_file(mention, paths)
            self._announce()

    async def _load_commands(self, recipient: Recipient) -> None:
        with suppress(CockpitError):
            async with aclosing(agent_commands(self._session, recipient)) as listings:
                async for advertised in listings:
                    if self._advertised is not None and recipient == self._recipient:
                        self._advertised = advertised
                        self._announce()

    def _announce(self) -> None:
        self.redraw()
        self.loaded.emit()


def _hint_of(suggestion: Suggestion) -> str:
    return one_line(suggestion.hint, HINT_CHARACTERS)
