"""The Studios' artifacts: each version with its checks, and a preview of one file at a time."""

import asyncio
from pathlib import Path

from textual.app import ComposeResult
from textual.strip import Strip

from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.events import ArtifactSelected
from cockpit_server.protocol.operations.studio import ListStudios
from cockpit_server.protocol.studio import Artifact, ArtifactFile, Studio, Verdict
from cockpit_server.protocol.text import one_line
from cockpit_tui.dialogs.chooser import Choice, ChoiceList
from cockpit_tui.dialogs.dialog import LINE_KEYS, Dialog
from cockpit_tui.rendering.images import ImageBlock, Thumbnail, read_thumbnail
from cockpit_tui.rendering.labels import error_text
from cockpit_tui.rendering.painter import Painter, styled
from cockpit_tui.state.session import Session
from cockpit_tui.state.viewer import open_in_viewer
from cockpit_tui.widgets.lines import Caption
from cockpit_tui.widgets.workers import start

LISTED_CHECKS = 3
_NONE_YET = "None yet. A new task that works in a Studio makes one."
_MARKS = {Verdict.PASS: ("✓", "good"), Verdict.WARNING: ("!", "waiting"), Verdict.FAIL: ("✗", "bad")}
Row = Artifact | Studio  # a Studio is listed only if its manifest is broken


class ArtifactsDialog(Dialog[None]):
    SCOPED_CSS = False  # the CSS depends on the app's size class
    DEFAULT_CSS = """
    ArtifactsDialog #box { height: 90%; }
    ArtifactsDialog ChoiceList { max-height: 8; }
    ArtifactsDialog .about { height: 1fr; margin-top: 1; }
    .-small ArtifactsDialog #box { height: 100%; }
    .-small ArtifactsDialog ChoiceList { max-height: 4; }
    """

    def __init__(self, session: Session, wanted: ArtifactSelected | None = None) -> None:
        super().__init__("Studio artifacts")
        self._session = session
        self._wanted = wanted and (wanted.studio_id, wanted.name, wanted.version)
        self._file_index = 0
        self._preview: Thumbnail | str = ""  # a string is a note shown in place of a preview
        self._list = ChoiceList[Row](lambda _: start(self, self._open))
        self._about = Caption(self._draw_about, classes="about")
        self._list.moved.subscribe(self._show_first_image)

    @property
    def _files(self) -> list[ArtifactFile]:
        return row.files if isinstance(row := self._list.selected, Artifact) else []

    def contents(self) -> ComposeResult:
        yield self._list
        yield self._about

    def on_mount(self) -> None:
        start(self, self._load)

    def usable_keys(self) -> list[tuple[str, str]]:
        return [("enter", "open"), ("↑ ↓", "artifact"), ("← →", "file"), ("esc", "close")]

    def press(self, key: str) -> bool:
        if step := LINE_KEYS.get(key):
            self._list.scroll_lines(step)
        elif step := {"left": -1, "right": 1}.get(key):
            self._show_file((self._file_index + step) % (len(self._files) or 1))
        elif key == "enter":
            self._list.accept()
        else:
            return super().press(key)
        return True

    async def _load(self) -> None:
        try:
            studios = (await self._session.client.call(ListStudios())).studios
        except CockpitError as error:
            self._list.set_choices((), placeholder=error_text(error))
            return
        choices = [choice for studio in studios for choice in _choices(studio)]
        self._list.set_choices(choices, placeholder=_NONE_YET)
        for index, row in enumerate(choice.value for choice in choices):
            if isinstance(row, Artifact) and (row.studio_id, row.name, row.version) == self._wanted:
                self._list.move_to(index)

    async def _open(self) -> None:
        if not self._files or (file := self._files[self._file_index]).is_missing:
            return
        try:
            await open_in_viewer(file.path, self._session.environment)
        except CockpitError as error:
            self._preview = error_text(error)
            self._about.redraw()

    def _show_first_image(self) -> None:
        self._show_file(next((index for index, file in enumerate(self._files) if file.kind == "image"), 0))

    def _show_file(self, index: int) -> None:
        self._file_index, self._preview = index, ""
        self._about.redraw()
        start(self, self._load_preview, group="preview")

    async def _load_preview(self) -> None:
        if not self._files:
            return
        file = self._files[self._file_index]
        if file.is_missing:
            self._preview = "The file is missing."
        elif file.kind == "image":
            self._preview = await asyncio.to_thread(read_thumbnail, file.path)
        else:
            self._preview = "Press enter to open it in the system's viewer."
        self._about.redraw()

    def _draw_about(self, painter: Painter, width: int) -> list[Strip]:
        row = self._list.selected
        if not isinstance(row, Artifact):
            return (
                painter.wrap(styled((one_line(f"{row.directory}/{row.problem}", 1_000), "bad")), width) if row else []
            )
        worst_first = sorted(row.checks, key=lambda check: -list(Verdict).index(check.status))
        texts = [
            styled(_MARKS[it.status], f" {one_line(it.name, width)}  ", (one_line(it.detail, width), "muted"))
            for it in worst_first[:LISTED_CHECKS]
        ]
        if rest := len(worst_first[LISTED_CHECKS:]):
            texts.append(styled((f"  and {rest} more: cockpit studio get {row.studio_id}", "muted")))
        name = styled((one_line(Path(row.files[self._file_index].path).name, width), "strong"))
        lines = [painter.line(text, width) for text in ([*texts, styled()] if texts else [])]
        lines.append(painter.line(name, width, styled((f"{self._file_index + 1} of {len(row.files)}", "muted"))))
        if isinstance(self._preview, str):
            return lines + painter.wrap(styled((self._preview, "muted")), width)
        return lines + ImageBlock(self._preview, max(self._about.size.height - len(lines), 1)).paint(painter, width)


def _choices(studio: Studio) -> list[Choice[Row]]:
    if studio.problem:
        return [Choice(studio, studio.id, studio.title, ("cannot be read", "bad"))]
    return [
        Choice(it, f"{it.name} v{it.version}", it.title, (it.status, _MARKS[it.status][1]) if it.status else "")
        for it in reversed(studio.artifacts)
    ]
