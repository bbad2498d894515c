"""Look at and type into a task that runs in a terminal."""

from typing import Annotated

from pydantic import Field

from cockpit_server.protocol.operation import Change, Done, PromptText, Query, Retry, Subscription
from cockpit_server.protocol.rights import Rights
from cockpit_server.protocol.terminal import DefaultColors, Frame


class WatchScreen(Subscription[Frame]):
    """The screen now, then whenever it has changed. Frames that a client is too slow for are skipped."""

    op = "terminal.watch"
    rights = Rights(device=True)
    task_id: str


class ReadScreen(Query[Frame]):
    op = "terminal.read"
    rights = Rights(device=True)
    task_id: str
    lines_back: Annotated[int, Field(ge=0)] = 0


class ResizeScreen(Change[Done]):
    op = "terminal.resize"
    retry = Retry.HARMLESS
    rights = Rights(device=True)
    task_id: str
    columns: Annotated[int, Field(ge=2, le=1000)]
    rows: Annotated[int, Field(ge=1, le=500)]
    colors: DefaultColors | None = None  # what a program is told when it asks for them


class TypeKeys(Change[Done]):
    op = "terminal.type"
    retry = Retry.UNRECORDED
    rights = Rights(device=True)
    task_id: str
    text: PromptText  # as a terminal would send it: "\r" for Enter, "\x03" for ctrl+c
    paste: bool = False  # bracket it, if the program asked for that
