"""The field for a prompt, in the composer and in dialogs.

An image or a long paste stands in its text as a chip, such as `[Image 1]`, which is edited as one character.
"""

import asyncio
import re
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.widgets.text_area import Edit, EditResult, Location

from cockpit_server.protocol.agents import AgentInfo, Capability, UiMode
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.talk import RoomSummary
from cockpit_server.protocol.tasks import Task
from cockpit_server.protocol.text import one_line, plain
from cockpit_tui.rendering.labels import counted
from cockpit_tui.state import images
from cockpit_tui.state.drafts import Draft, Image, Paste, Piece, split
from cockpit_tui.state.session import Session
from cockpit_tui.state.signal import Signal
from cockpit_tui.state.tasks import host_of
from cockpit_tui.widgets.text_field import TextField

FOLDED_LINES, FOLDED_CHARACTERS = 10, 1_000  # a paste with more than either folds
# Each key wraps its whole line anew, and each frame joins the whole text. So more than this is never unfolded here.
LONGEST_LINE, LONGEST_TEXT = 4_000, 40_000
NAME_CHARACTERS = 24
_LONG_LINE = re.compile(f"^.{{{LONGEST_LINE},}}", re.MULTILINE)
_CHIP = re.compile(r"\[(?:Image|Pasted) (\d+)(?:: [^\[\]\n]*)?\]")


@dataclass(frozen=True)
class Recipient:
    """Who a prompt is for. That decides what the field offers."""

    subject: str  # what its draft is saved under
    directory: str | None = None  # where "@" looks, if that is on this machine
    task_id: str | None = None
    agent_type: str | None = None  # whose commands to offer while no running agent has named its own
    room: RoomSummary | None = None
    why_no_images: str = ""


def recipient_of(task: Task) -> Recipient:
    host = host_of(task)
    has_files = not host and Capability.COMMAND not in task.capabilities
    is_asked = has_files and task.ui_mode is UiMode.VISUAL and task.needs_resume
    why_no_images = _why_no_images("This task's agent", task.capabilities, host)
    directory, agent_type = task.directory if has_files else None, task.agent_type if is_asked else None
    return Recipient(task.id, directory, task.id, agent_type, why_no_images=why_no_images)


def recipient_for(subject: str, agent: AgentInfo | None, directory: str | None, host: str | None = None) -> Recipient:
    """For a task that has yet to start. While its agent is not known, the server decides about images."""
    label, capabilities = (agent.label, agent.capabilities) if agent else ("", [Capability.IMAGES])
    why_no_images = _why_no_images(label, capabilities, host)
    if host or Capability.COMMAND in capabilities:
        return Recipient(subject, why_no_images=why_no_images)
    return Recipient(subject, directory, agent_type=agent.agent_type if agent else None, why_no_images=why_no_images)


def _why_no_images(agent: str, capabilities: list[Capability], host: str | None) -> str:
    if host:
        return f"Images cannot be sent to {host} from here."
    return "" if Capability.IMAGES in capabilities else f"{agent} takes no images."


class PromptField(TextField):
    COMPONENT_CLASSES: ClassVar[set[str]] = {"prompt-field--chip"}
    DEFAULT_CSS = "PromptField .prompt-field--chip { color: $accent; background: $panel 60%; text-style: bold; }"

    def __init__(self, session: Session, recipient: Recipient, draft: Draft | None = None) -> None:
        self._chips: dict[str, Paste | Image] = {}  # by label. Deleted ones stay, since that can be undone
        super().__init__()
        self.session = session
        self.recipient = recipient
        self.moved = Signal[[]]()  # emitted when the text or the cursor changes
        self._initial_text = self._labelled(draft or Draft())
        self._recalled, self._recalled_text = Draft(), ""

    @property
    def draft(self) -> Draft:
        return Draft.of(*split(self.text, _CHIP, lambda label: self._chips.get(label[0])))

    @property
    def before_cursor(self) -> str:
        row, column = self.cursor_location
        return self.document[row][:column]

    @property
    def is_recalling(self) -> bool:
        """Whether the draft is an earlier prompt that has not been touched."""
        return bool(self._recalled_text) and self.cursor_at_end_of_text and self.text == self._recalled_text

    @property
    def paste_at_cursor(self) -> Paste | None:
        chip = self._chip_at(self.cursor_location, with_edges=True)
        return piece if chip and isinstance(piece := self._chips[chip[0]], Paste) else None

    def load(self, draft: Draft) -> None:
        self._chips = {}
        self.set_text(self._labelled(draft))

    def take(self) -> Draft:
        draft, self._recalled_text = self.draft, ""
        if self._chips:
            self.load(Draft())
        else:
            self.clear()  # unlike loading, this can be undone
        return draft

    def recall(self, step: int) -> None:
        self._recalled = self.session.history.neighbour(self._recalled if self.is_recalling else Draft(), step)
        self.load(self._recalled)
        self._recalled_text = self.text

    def replace_before_cursor(self, typed: str, text: str) -> None:
        row, column = self.cursor_location
        self.replace(text, (row, column - len(typed)), (row, column), maintain_selection_offset=False)

    async def paste(self, text: str) -> None:
        """If it names images that cannot be attached, it is inserted as text, and the reason is raised."""
        text = text.replace("\r\n", "\n").replace("\r", "\n")  # a terminal sends each line's end as a return
        if paths := images.pasted_paths(text, self.session.resolve):
            try:
                self._require_images()
                attached = [await self._copy_of(Path(path)) for path in paths]
            except CockpitError as error:
                self.type_text(text)
                raise CockpitError(error.code, f"{error.message} The path was pasted as text.") from None
            self._insert(*(piece for image in attached for piece in (image, " ")))
        elif len(text) > FOLDED_CHARACTERS or text.count("\n") > FOLDED_LINES:
            self._insert(Paste(text=text))
        else:
            self.type_text(text)

    async def paste_image(self) -> None:
        self._require_images()
        content = await images.read_clipboard(self.session.environment)
        self._insert(await self._copy_of(content), " ")

    def unfold(self) -> bool:
        """Replace the paste at the cursor with its text. False if that is too long for anything but an editor."""
        row, paste = self.cursor_location[0], self.paste_at_cursor
        chip = self._chip_at(self.cursor_location, with_edges=True)
        if not (chip and paste) or _LONG_LINE.search(paste.text) or len(self.text + paste.text) > LONGEST_TEXT:
            return False
        self.replace(plain(paste.text), (row, chip.start()), (row, chip.end()), maintain_selection_offset=False)
        return True

    def as_sent(self) -> Draft:
        """The draft, with the images that "@" names. For an agent that takes none, "@" only names the file."""
        draft, directory, why_not = self.draft, self.recipient.directory, self.recipient.why_no_images
        if why_not and draft.images:
            raise CockpitError(Code.OPTION_UNSUPPORTED, f"{why_not} Nothing was sent.")
        if why_not or not directory:
            return draft
        return images.with_mentioned(draft, lambda named: self.session.resolve(named, Path(directory)))

    def on_text_area_selection_changed(self) -> None:
        self.moved.emit()

    def on_text_area_changed(self) -> None:
        self.session.drafts.mark_changed(self.recipient.subject)
        self.moved.emit()

    def edit(self, edit: Edit) -> EditResult:
        """Widen an edit to whole chips, and move an insertion out of one."""
        if self._chips:
            top, bottom = edit.top, edit.bottom
            end = self._chip_edge(bottom, 1)
            edit.from_location, edit.to_location = end if top == bottom else self._chip_edge(top, -1), end
        return super().edit(edit)

    def get_cursor_left_location(self) -> Location:
        return self._chip_edge(super().get_cursor_left_location(), -1)

    def get_cursor_right_location(self) -> Location:
        return self._chip_edge(super().get_cursor_right_location(), 1)

    def get_line(self, line_index: int) -> Text:
        line = super().get_line(line_index)
        for chip in self._chips_in(line_index):
            line.stylize(self.get_component_rich_style("prompt-field--chip"), *chip.span())
        return line

    def _chips_in(self, row: int) -> list[re.Match[str]]:
        if not self._chips or row >= self.document.line_count:
            return []
        return [label for label in _CHIP.finditer(self.document[row]) if label[0] in self._chips]

    def _chip_at(self, location: Location, *, with_edges: bool = False) -> re.Match[str] | None:
        row, column = location
        chips = self._chips_in(row)
        return next((chip for chip in chips if chip.start() - with_edges < column < chip.end() + with_edges), None)

    def _chip_edge(self, location: Location, direction: int) -> Location:
        chip = self._chip_at(location)
        return (location[0], chip.end() if direction > 0 else chip.start()) if chip else location

    def _insert(self, *pieces: Piece) -> None:
        self.type_text(self._labelled(Draft.of(*pieces), self.text))

    def _labelled(self, draft: Draft, beside: str = "") -> str:
        """The draft as the field shows it. No label is one that the person's own text holds."""
        texts = [beside, *self._chips, *(piece for piece in draft.pieces if isinstance(piece, str))]
        taken = {(label[0][1], int(label[1][:9])) for text in texts for label in _CHIP.finditer(text)}

        def shown(piece: Piece) -> str:
            if isinstance(piece, str):
                return piece
            kind, detail = ("Image", _name_of(piece)) if isinstance(piece, Image) else ("Pasted", _size_of(piece))
            number = next(number for number in count(1) if (kind[0], number) not in taken)
            taken.add((kind[0], number))
            label = f"[{kind} {number}{detail and ': '}{detail}]"
            self._chips[label] = piece
            return label

        return "".join(shown(part) for piece in draft.pieces for part in _folded(piece))

    def _require_images(self) -> None:
        if self.recipient.why_no_images:
            raise CockpitError(Code.OPTION_UNSUPPORTED, self.recipient.why_no_images)

    async def _copy_of(self, original: Path | bytes) -> Image:
        def read() -> tuple[bytes, str]:
            if isinstance(original, bytes):
                return images.within_limit(original, ".png")
            return images.within_limit(original.read_bytes(), original.suffix)

        try:
            path = self.session.drafts.copy_image(self.recipient.subject, *await asyncio.to_thread(read))
        except OSError as error:
            raise CockpitError(Code.MEDIA_INVALID, f"The image cannot be attached: {error.strerror}.") from None
        return Image(path=path, source=str(original) if isinstance(original, Path) else "")


def _folded(piece: Piece) -> list[Piece]:
    """Fold each line that is too long, or else all of the text if that is."""
    if not isinstance(piece, str):
        return [piece]
    parts = split(piece, _LONG_LINE, lambda line: Paste(text=line[0]))
    return parts if sum(len(part) for part in parts if isinstance(part, str)) <= LONGEST_TEXT else [Paste(text=piece)]


def _name_of(image: Image) -> str:
    return one_line(re.sub(r"[\[\]]", "", image.source.rpartition("/")[2]), NAME_CHARACTERS)


def _size_of(paste: Paste) -> str:
    lines = paste.text.rstrip("\n").count("\n") + 1
    return counted(lines, "line") if lines > 1 else counted(len(paste.text), "character")
