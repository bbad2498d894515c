"""A terminal's screen as cells that are already drawn: no escape sequence reaches a client."""

from typing import Annotated, Literal

from pydantic import Field

from cockpit_server.protocol.model import Model

# 0-255 for a palette colour, "#rrggbb" for a direct one, None for the default.
Color = int | str | None
# A mouse report in either of xterm's encodings, or arrow keys.
Wheel = Literal["sgr", "x10", "arrows"]


class DefaultColors(Model):
    foreground: Annotated[str, Field(pattern=r"^#[0-9a-fA-F]{6}$")]
    background: Annotated[str, Field(pattern=r"^#[0-9a-fA-F]{6}$")]


class Span(Model):
    text: str
    foreground: Color = None
    background: Color = None
    attributes: str = ""  # any of: bold dim italic underline reverse strike, with spaces between


class Frame(Model):
    columns: int
    lines: list[list[Span]]
    cursor: tuple[int, int] | None  # column and row; None while hidden
    scrollback: int  # how many lines lie above the live screen
    application_cursor: bool  # arrow keys are sent as ESC O A, not as ESC [ A
    wrapped: list[int] = []  # the rows whose text goes on in the next
    wheel: Wheel | None = None  # how the program wants to hear of the mouse wheel, if it does
