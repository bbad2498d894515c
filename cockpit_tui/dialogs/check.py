"""The dialog that follows a task's check, and shows why it failed."""

import asyncio
from contextlib import suppress
from typing import Literal

from textual.strip import Strip

from cockpit_server.protocol.checks import TaskCheck
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.operations.checks import GetCheck
from cockpit_server.protocol.tasks import Task
from cockpit_server.protocol.text import one_line, visible
from cockpit_server.protocol.workspaces import CheckMark
from cockpit_tui.dialogs.text_dialog import TextDialog
from cockpit_tui.rendering.checks import agents_to_tell, mark_of
from cockpit_tui.rendering.painter import EMPTY_LINE, Painter, styled
from cockpit_tui.state.session import Session
from cockpit_tui.widgets.workers import start

REFRESH_SECONDS = 0.5
SHOWN_LINES = 400  # of the end of the output
_LINE_CHARACTERS = 1_000

Wish = Literal["tell", "cancel"]


class CheckDialog(TextDialog[Wish]):
    """The verdict is its last line, and the view stays at the end until the person scrolls."""

    def __init__(self, session: Session, task: Task, check: TaskCheck) -> None:
        super().__init__(f"Check of {task.name}")
        self._session, self._check = session, check
        self._mark = self._current_mark()
        self._follows_end = True

    def on_mount(self) -> None:
        self._view.scroll_lines(10**9)
        start(self, self._follow)

    def lines(self, painter: Painter, width: int) -> list[Strip]:
        mark, check, lines = self._mark, self._check, []

        def add_output(command: str, output: str) -> None:
            lines.extend(painter.wrap(styled(("$ ", "accent"), (visible(command), "strong")), width))
            for line in output.rstrip().split("\n")[-SHOWN_LINES:] if output.strip() else ():
                lines.extend(painter.wrap(styled(visible(line[:_LINE_CHARACTERS])), width) or [EMPTY_LINE])
            lines.append(EMPTY_LINE)

        if mark and mark.state == "failed" and check.failures:
            for failure in check.failures:
                lines += [EMPTY_LINE] * bool(lines)
                add_output(failure.command, failure.output)
                names = " and ".join(one_line(self._session.state.name_of(each), 60) for each in failure.task_ids)
                verdict = f"✗ {'The set-up' if failure.is_setup else 'It'} {failure.reason}", "bad"
                lines += painter.wrap(styled(verdict, f" on {visible(failure.into)} with {names}."), width)
            return lines
        if check.running:
            add_output(check.running, check.output)
        return lines + painter.wrap(styled(_status(mark)), width)

    def usable_keys(self) -> list[tuple[str, str]]:
        match self._wish():
            case "tell":
                count = self._agents()
                whom = {1: "the agent", 2: "both agents"}.get(count, f"all {count} agents")
                return [("s", f"send it to {whom}"), ("↑ ↓", "scroll"), ("esc", "close")]
            case "cancel":
                return [("esc", "leave it running"), ("x", "cancel"), ("↑ ↓", "scroll")]
        return super().usable_keys()

    def press(self, key: str) -> bool:
        if (wish := self._wish()) and key == {"tell": "s", "cancel": "x"}[wish]:
            self.finish(wish)
            return True
        self._follows_end &= key not in ("up", "k", "pageup")
        return super().press(key)

    def _wish(self) -> Wish | None:
        if self._mark is None or self._mark.state == "set_aside":
            return None
        if self._mark.state != "failed":
            return "cancel"
        return "tell" if self._agents() else None

    def _agents(self) -> int:
        state = self._session.state
        return len(agents_to_tell(task, state)) if (task := state.tasks.get(self._check.task_id)) else 0

    def _current_mark(self) -> CheckMark | None:
        task = self._session.state.tasks.get(self._check.task_id)
        return mark_of(task) if task else None

    async def _follow(self) -> None:
        while True:
            with suppress(CockpitError):  # the header says when the server is away
                mark = self._current_mark()
                check = await self._session.client.call(GetCheck(task_id=self._check.task_id))
                if (mark, check) != (self._mark, self._check):
                    self._mark, self._check = mark, check
                    self._view.scroll_lines(10**9 * self._follows_end)
                    self.redraw()
                    self.redraw_captions()
            await asyncio.sleep(REFRESH_SECONDS)


def _status(mark: CheckMark | None) -> tuple[str, str]:
    if mark is None:
        return "No check is running on this work, and no failure stands.", "muted"
    if mark.state == "queued":
        return "◷ It is in the merge queue.", "muted"
    if mark.state == "set_aside":
        return f"✗ {visible(mark.reason)}", "bad"
    if mark.state == "failed":
        return "✗ The check failed.", "bad"
    return (
        "◐ It merges if this passes." if mark.is_merging else "◐ All open work is being checked together."
    ), "working"
