"""A field for a passphrase."""

from rich.text import Text

from cockpit_tui.widgets.text_field import TextField


class SecretField(TextField):
    def __init__(self, placeholder: str = "") -> None:
        super().__init__(placeholder=placeholder, multiline=False)
        self.soft_wrap = False  # a line would break at the secret's spaces

    def get_line(self, line_index: int) -> Text:
        return Text("•" * len(self.document[line_index]), end="", no_wrap=True)

    @property
    def selected_text(self) -> str:
        return ""
