"""Colours, requests and the status line, in the terminal's own palette, because its background is not Cockpit's."""

import sys

from rich.console import Console
from rich.text import Text
from rich.theme import Theme

from cockpit_server.protocol import cards
from cockpit_server.protocol.requests import TurnRequest
from cockpit_server.protocol.tasks import Phase, Task
from cockpit_server.protocol.text import one_line, visible
from cockpit_tui.rendering.labels import counted
from cockpit_tui.rendering.painter import styled
from cockpit_tui.rendering.status import badge_of

NAME_CHARACTERS = 40
OFFLINE = styled(("◌ offline", "waiting"))

_STYLES = {
    "muted": "dim",
    "thought": "dim italic",
    "strong": "bold",
    "key": "bold blue",
    "working": "cyan",
    "good": "green",
    "waiting": "yellow",
    "urgent": "bold yellow",
    "bad": "red",
    "alarm": "bold red",
    "diff.added": "green",
    "diff.removed": "red",
}


class Stdout(Console):
    def __init__(self) -> None:
        super().__init__(theme=Theme(_STYLES), force_terminal=sys.stdout.isatty(), markup=False, highlight=False)

    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # which the launcher turns into the usual exit status


def state_of(task: Task) -> Text:
    badge = badge_of(task.model_copy(update={"attention": None}))  # whoever sees this has read the turn
    return styled((f"{badge.glyph} {badge.word}", badge.style))


def name_of(task: Task) -> Text:
    return styled((one_line(task.name, NAME_CHARACTERS), "strong"))


def request_lines(request: TurnRequest) -> list[Text]:
    asked = "\n".join(question.question for question in request.questions) or request.detail
    verb = "asks" if request.questions else f"wants to {visible(request.action)}"
    lines = [styled((f"! {verb}: ", "urgent"), visible(asked))]
    if warning := cards.warning(request):
        lines.append(styled("  ", (warning, "alarm")))
    return lines + [styled((f"  {label} ", "muted"), text) for label, text in cards.in_lines(request)]


def status_line(task: Task, *, is_offline: bool = False) -> Text:
    """What matters least comes last, because a narrow pane cuts off the end."""
    progress, facts = task.progress, []
    if is_offline:
        facts = ["waiting for the server"]
    elif task.phase is Phase.WORKING and progress.turn_tool_call_count:
        facts = [counted(progress.turn_tool_call_count, "tool"), *filter(None, [progress.current_tool])]
    state = OFFLINE if is_offline else state_of(task)
    return Text.assemble(state, "  ", name_of(task), styled((" · ".join(["", *facts]), "muted")))
