"""The text field on which the composer and all forms are built."""

from textual.strip import Strip
from textual.widgets import TextArea

from cockpit_server.protocol.text import plain


class TextField(TextArea):
    def __init__(self, text: str = "", *, placeholder: str = "", multiline: bool = True) -> None:
        super().__init__(soft_wrap=True, highlight_cursor_line=False, placeholder=placeholder, compact=True)
        self.cursor_blink = False  # blinking alone would triple what the app costs at rest
        self.multiline = multiline
        self._initial_text = text

    @property
    def has_text(self) -> bool:
        return self.document.end != (0, 0)

    def on_mount(self) -> None:
        if self._initial_text:
            self.set_text(self._initial_text)

    def render_line(self, y: int) -> Strip:
        # Textual fails to wrap a placeholder to no width.
        return super().render_line(y) if self.content_size.width else Strip([])

    def set_text(self, text: str) -> None:
        self.load_text(plain(text))
        self.move_cursor(self.document.end)

    def type_text(self, text: str) -> None:
        text = plain(text) if self.multiline else plain(text).replace("\n", " ")
        self.replace(text, *self.selection, maintain_selection_offset=False)

    async def paste(self, text: str) -> None:
        self.type_text(text)

    def continue_line(self) -> bool:
        """Turn a backslash before the cursor into a new line. Every terminal can type that."""
        row, column = self.cursor_location
        if not self.multiline or not self.document[row][:column].endswith("\\"):
            return False
        self.replace("\n", (row, column - 1), (row, column), maintain_selection_offset=False)
        return True
