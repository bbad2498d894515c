"""The colours of the themes. All other modules refer to a style by its meaning, such as "muted" or "bad"."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from rich.color import Color
from rich.style import Style
from rich.syntax import ANSISyntaxTheme
from rich.terminal_theme import TerminalTheme
from rich.theme import Theme as RichTheme
from textual.theme import BUILTIN_THEMES, Theme


@dataclass(frozen=True)
class Colors:
    background: str
    surface: str  # dialogs and code
    selection: str
    line: str
    muted: str
    text: str
    bright: str
    blue: str
    cyan: str
    green: str
    amber: str
    red: str
    violet: str
    added: str  # the backgrounds of a diff
    removed: str
    is_dark: bool = True

    def for_widgets(self, name: str) -> Theme:
        return Theme(
            name,
            primary=self.blue,
            accent=self.blue,
            warning=self.amber,
            error=self.red,
            success=self.green,
            foreground=self.text,
            background=self.background,
            surface=self.surface,
            panel=self.line,
            dark=self.is_dark,
            variables={
                "text-muted": self.muted,
                "input-cursor-background": self.text,
                "input-cursor-foreground": self.background,
                "input-selection-background": self.line,
                "input-selection-foreground": self.bright,
            },
        )

    def for_text(self) -> RichTheme:
        return RichTheme(
            {
                "muted": self.muted,
                "line": self.line,
                "strong": f"bold {self.bright}",
                "accent": self.blue,
                "heading": f"bold {self.blue}",
                "key": f"bold {self.blue}",
                "speaker": f"bold {self.violet}",
                "working": self.cyan,
                "good": self.green,
                "landed": self.violet,
                "waiting": self.amber,
                "urgent": f"bold {self.amber}",
                "bad": self.red,
                "thought": f"italic {self.muted}",
                "selected": f"on {self.selection}",
                "code": f"on {self.surface}",
                "prompt": f"{self.bright} on {self.selection}",
                "marked": f"{self.background} on {self.blue}",
                "badge": f"bold {self.background} on {self.blue}",
                "badge.waiting": f"bold {self.background} on {self.amber}",
                "alarm": f"bold {self.background} on {self.red}",
                "diff.added": f"on {self.added}",
                "diff.removed": f"on {self.removed}",
                "markdown.code": self.cyan,
                "markdown.strong": f"bold {self.bright}",
                "markdown.block_quote": f"italic {self.muted}",
                "markdown.hr": self.line,
                "markdown.item.bullet": self.blue,
                "markdown.item.number": self.blue,
                "markdown.link": self.blue,
                "markdown.link_url": f"underline {self.muted}",
                "markdown.table.border": self.line,
                "markdown.table.header": f"bold {self.bright}",
                **{f"markdown.h{level}": f"bold {self.blue if level < 3 else self.bright}" for level in range(1, 7)},
            }
        )

    def for_code(self) -> ANSISyntaxTheme:
        colors = {
            ("Comment",): self.muted,
            ("Keyword",): self.violet,
            ("Operator", "Word"): self.violet,
            ("Name", "Builtin"): self.cyan,
            ("Name", "Class"): self.amber,
            ("Name", "Decorator"): self.amber,
            ("Name", "Function"): self.blue,
            ("Name", "Tag"): self.blue,
            ("Name", "Variable"): self.cyan,
            ("Literal", "Number"): self.amber,
            ("Literal", "String"): self.green,
            ("Generic", "Deleted"): self.red,
            ("Generic", "Inserted"): self.green,
        }
        return ANSISyntaxTheme({token: Style(color=color) for token, color in colors.items()})

    def for_terminal(self) -> TerminalTheme:
        """The colours that a terminal program's 16 named colours map to."""
        hues = self.red, self.green, self.amber, self.blue, self.violet, self.cyan
        black, white, brightest = (
            (self.selection, self.text, self.bright) if self.is_dark else (self.bright, self.line, self.background)
        )
        named = self.background, self.text, black, *hues, white, self.muted, *hues, brightest
        background, text, *palette = (Color.parse(color).get_truecolor() for color in named)
        return TerminalTheme(background, text, list(palette[:8]), list(palette[8:]))


class NoColors(Colors):
    """Textual drops every colour under `NO_COLOR`, so this theme uses bold, dim and reverse text instead."""

    def for_widgets(self, name: str) -> Theme:
        colors = ("accent", "warning", "error", "success", "foreground", "background", "surface", "panel", "boost")
        unset: dict[str, Any] = dict.fromkeys(colors, "ansi_default")
        return replace(BUILTIN_THEMES["ansi-dark"], name=name, **unset)

    def for_text(self) -> RichTheme:
        faint, reversed_ = ("muted", "line"), ("selected", "marked", "badge", "badge.waiting", "alarm")
        others = {"prompt": "bold", "thought": "italic dim", "markdown.code": "bold"}
        return RichTheme(
            super().for_text().styles | dict.fromkeys(faint, "dim") | dict.fromkeys(reversed_, "reverse") | others
        )


DEFAULT_THEME, NO_COLOR_THEME = "dark", "no-color"
THEMES = {
    DEFAULT_THEME: Colors(
        background="#11141b",
        surface="#191e28",
        selection="#252d3d",
        line="#384258",
        muted="#8590a8",
        text="#ccd3e2",
        bright="#f1f4fa",
        blue="#7cabf8",
        cyan="#66cfdb",
        green="#8fd18c",
        amber="#f2bd68",
        red="#f58088",
        violet="#bf9df5",
        added="#173124",
        removed="#3a1d25",
    ),
    "light": Colors(
        background="#fbfbfd",
        surface="#eff1f6",
        selection="#dfe6f4",
        line="#b9c1d3",
        muted="#5a647b",
        text="#2a3142",
        bright="#0f1420",
        blue="#1f5cc4",
        cyan="#086c7c",
        green="#1d6f32",
        amber="#8f5500",
        red="#b92a3a",
        violet="#7340c2",
        added="#dcf3e1",
        removed="#fbe3e6",
        is_dark=False,
    ),
}
THEMES[NO_COLOR_THEME] = NoColors(**asdict(THEMES[DEFAULT_THEME]))
