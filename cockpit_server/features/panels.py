"""Side panels (`cockpit side-panel`): a task asks the app to show a page, an Ask, a diff, a terminal or a file.

The server checks the panel first, so that the caller is told if it cannot be shown.
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from cockpit_server.core.dispatch import Caller, Handlers
from cockpit_server.features import pages
from cockpit_server.features.asks import Asks
from cockpit_server.features.review.task_diffs import require_checkout
from cockpit_server.protocol import limits
from cockpit_server.protocol.agents import UiMode
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.events import TaskSelected
from cockpit_server.protocol.operations.showing import FileText, ReadShownFile, ShownPanel, ShowPanel
from cockpit_server.protocol.showing import Panel
from cockpit_server.tasks.builder import ServerBuilder


@dataclass
class Panels:
    asks: Asks
    show: Callable[[TaskSelected], None]


handlers = Handlers[Panels]()


@handlers.operation
async def show_panel(panels: Panels, show: ShowPanel, caller: Caller) -> ShownPanel:
    asks, tasks, subject = panels.asks, panels.asks.tasks, show.subject
    task_id = show.task_id
    if subject and show.panel is Panel.HTML:
        task_id = (await pages.find(tasks, subject, task_id, caller)).task_id
    elif subject and show.panel is Panel.ASK:
        task_id = task_id or asks.get_open(subject).task_id
    record = tasks.get_open(task_id or caller.acting_task(None))
    match show.panel:
        case Panel.HTML:
            subject = subject or (await pages.find(tasks, None, record.id, caller)).id
        case Panel.ASK:
            subject = next((ask.id for ask in asks.open_for(record.id) if subject in (None, ask.id)), None)
            if subject is None:
                raise CockpitError(Code.ASK_NOT_FOUND, f"{record.id} has no such open Ask.")
        case Panel.DIFF:
            require_checkout(tasks, record)
        case Panel.TERMINAL if record.ui_mode is not UiMode.TERMINAL:
            raise CockpitError(Code.TASK_HAS_NO_TERMINAL, f"{record.id} does not run in a terminal.")
        case Panel.FILE:
            subject = str(Path(record.directory, subject or ""))
            await asyncio.to_thread(_text_of, Path(subject))
    panels.show(TaskSelected(task_id=record.id, panel=show.panel, subject=subject))
    return ShownPanel(task_id=record.id, panel=show.panel, subject=subject)


@handlers.operation
async def read_file(panels: Panels, read: ReadShownFile, caller: Caller) -> FileText:
    return FileText(text=await asyncio.to_thread(_text_of, Path(read.path)))


def _text_of(path: Path) -> str:
    try:
        if not path.is_file():  # a pipe would never end
            raise CockpitError(Code.FILE_NOT_FOUND, f"{path} is not a file.")
        with path.open("rb") as file:
            content = file.read(limits.SHOWN_FILE_BYTES + 1)
        if len(content) > limits.SHOWN_FILE_BYTES:
            raise CockpitError(Code.FILE_TOO_LARGE, f"{path} is over the limit of 1 MiB.")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise CockpitError(Code.FILE_UNREADABLE, f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        raise CockpitError(Code.INVALID_ENCODING, f"{path} is not UTF-8 text (see byte {error.start}).") from None


async def wire_panels(builder: ServerBuilder, asks: Asks, show: Callable[[TaskSelected], None]) -> None:
    builder.mount(Panels(asks, show), handlers)
