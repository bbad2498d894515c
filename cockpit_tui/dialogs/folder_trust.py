"""The dialog that shows what a folder's own configuration would run, and asks whether to trust it."""

from collections.abc import Awaitable, Callable, Iterator
from itertools import groupby

from textual.app import ComposeResult
from textual.geometry import Size
from textual.strip import Strip

from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.folder_trust import ConfigurationItem, FolderReview, TrustState
from cockpit_server.protocol.operations.folder_trust import DeclineFolder, ListTrustQuestions, TrustFolder
from cockpit_server.protocol.operations.lifecycle import CreateTask
from cockpit_server.protocol.text import visible
from cockpit_tui.dialogs.text_dialog import ScrollingText, TextDialog
from cockpit_tui.rendering.blocks import GAP, Indented, WrappedText, code
from cockpit_tui.rendering.painter import Block, Painter, Part, styled
from cockpit_tui.state.session import Session
from cockpit_tui.widgets.lines import Caption

_COMMANDS = ("hook", "MCP server")
_EITHER_WAY = "Its instructions are read either way."
_OPENINGS = {
    TrustState.UNTRUSTED: "has agent configuration of its own. If you trust it, all this runs as you, without asking.",
    TrustState.CHANGED: "has changed since you trusted it. If you trust it again, this runs as you, without asking.",
    TrustState.TRUSTED: "is trusted, so all this runs as you, without asking.",
}


async def ask_about_trust(
    session: Session, create: CreateTask, open_dialog: Callable[["TrustDialog"], Awaitable[bool | None]]
) -> None:
    """Ask about each untrusted folder of a new task. Cancelling raises, so that the caller restores the prompt."""
    questions = ListTrustQuestions(task=create)
    for review in (await session.client.call(questions)).reviews:
        is_trusted = await open_dialog(TrustDialog(session, review, "Start without", "Trust and start"))
        if is_trusted is None:
            raise CockpitError(Code.FOLDER_NOT_TRUSTED, "Nothing was started, and your prompt is kept.")
        decision = TrustFolder if is_trusted else DeclineFolder
        try:
            await session.client.call(
                decision(directory=review.directory, environment=create.environment, fingerprint=review.fingerprint)
            )
        except CockpitError as error:
            if error.code != Code.CONFIGURATION_CHANGED:
                raise
            await ask_about_trust(session, create, open_dialog)
            return


class _Listing(ScrollingText):
    has_shown_end = False

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        choices = 1 if self.app.has_class("-small") else 2
        return super().get_content_height(container, Size(viewport.width, viewport.height - choices), width)

    def draw(self, width: int, height: int) -> list[Strip]:
        lines = super().draw(width, height)
        self.has_shown_end |= lines[-1] is self.all_lines(self.painter, width)[-1]
        return lines


class TrustDialog(TextDialog[bool]):
    """This can open while a person types, so it ignores characters, and ignores enter until a button is chosen."""

    SCOPED_CSS = False  # the CSS depends on the app's size class
    DEFAULT_CSS = "TrustDialog .choices { margin-top: 1; } .-small TrustDialog .choices { margin: 0; }"

    def __init__(self, session: Session, review: FolderReview, refusing: str, trusting: str) -> None:
        super().__init__("Folder trust" if review.state is TrustState.TRUSTED else "Trust this folder?")
        self._view: _Listing = _Listing(self.lines)
        self._folder = visible(session.shorten(review.folder))
        self._shorten = session.shorten
        self._review = review
        self._labels = {False: refusing, True: trusting}
        self._choice: bool | None = None

    def contents(self) -> ComposeResult:
        yield self._view
        yield Caption(self._draw_choices, classes="choices")

    def lines(self, painter: Painter, width: int) -> list[Strip]:
        review = self._review
        is_changed = review.state is TrustState.CHANGED
        shown = [item for item in review.items if not (is_changed and item.is_trusted)]
        opening = styled((self._folder, "strong"), f" {_OPENINGS[review.state]} ", (_EITHER_WAY, "muted"))
        lines = painter.wrap(opening, width)
        blocks: list[Block] = []
        for file, items in groupby((item for item in shown if _has_details(item)), lambda item: item.file):
            blocks += [GAP, WrappedText(visible(self._shorten(file)), "accent")]
            blocks += [block for item in items for block in _blocks(item)]
        if files := [item for item in shown if not _has_details(item)]:
            blocks += [GAP, WrappedText("Scripts and other files", "accent")]
            blocks += [WrappedText(visible(self._shorten(item.file)), "", "  ", "    ") for item in files]
        remarks = [f"Unchanged, and not shown: {len(review.items) - len(shown)} more."] * (shown != review.items)
        remarks += [f"{agent} never loads it: you distrust the folder there." for agent in review.distrusted_in]
        blocks += [GAP, *(WrappedText(remark, "muted") for remark in remarks)] if remarks else []
        return lines + [line for block in blocks for line in painter.block(block, width)]

    def usable_keys(self) -> list[tuple[str, str]]:
        confirming = [("enter", "read on" if self._must_read_on else "confirm")] * (self._choice is not None)
        return [*confirming, ("← →", "choose"), ("esc", "cancel")]

    def press(self, key: str) -> bool:
        if key in ("left", "right", "tab"):
            self._choice = self._choice is False if key == "tab" else key == "right"
        elif key == "enter" and self._must_read_on:
            self._view.scroll_pages(1)
        elif key == "enter" and self._choice is not None:
            self.finish(self._choice)
        elif not super().press(key):
            return False
        self.call_after_refresh(self.redraw_captions)
        return True

    @property
    def _must_read_on(self) -> bool:
        return self._choice is True and not self._view.has_shown_end

    def _draw_choices(self, painter: Painter, width: int) -> list[Strip]:
        def button(choice: bool) -> Part:
            chosen = "badge.waiting" if choice else "badge"
            return f" {self._labels[choice]} ", chosen if self._choice is choice else "prompt"

        buttons = styled(button(False), "  ", button(True))
        return [painter.line(styled(" " * ((width - buttons.cell_len) // 2)) + buttons, width)]


def _has_details(item: ConfigurationItem) -> bool:
    return bool(item.name or item.detail)


def _blocks(item: ConfigurationItem) -> Iterator[Block]:
    if item.kind == "allow rule":
        yield WrappedText(visible(item.detail), "", ("  allows ", "muted"), " " * 9)
        return
    lead = f"  {item.kind} "
    yield WrappedText(visible(item.name), "", (lead, "muted"), " " * len(lead))
    if item.detail:
        is_command = item.kind in _COMMANDS
        lines = code(visible(item.detail), "bash" if is_command else "", ("$ " if is_command else "  ", "waiting"))
        yield from (Indented(line, "  ") for line in lines)
