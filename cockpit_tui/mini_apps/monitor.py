"""`cockpit monitor` shows a row for each task, or one task's live conversation with a line to steer it."""

from rich.text import Text
from textual.strip import Strip

from cockpit_server.protocol.tasks import Phase, Task
from cockpit_server.protocol.text import one_line
from cockpit_tui.actions import targets
from cockpit_tui.actions.context import Context
from cockpit_tui.mini_apps.base import MiniApp, always, close, never, table_with
from cockpit_tui.panes.tasks import TasksPane
from cockpit_tui.rendering import asks, requests
from cockpit_tui.rendering.asks import BRIEF_CHARACTERS
from cockpit_tui.rendering.labels import MINUTE, counted
from cockpit_tui.rendering.painter import styled
from cockpit_tui.rendering.status import badge_of
from cockpit_tui.screen import MainScreen, SizeClass
from cockpit_tui.state.connection import ConnectionState
from cockpit_tui.state.task_tree import Row, TaskRow

NAME_COLUMNS = range(12, 33)
STATE_COLUMNS, AGE_COLUMNS, TOOLS_COLUMNS = 9, 4, 9
_LIST = "the monitor's list"  # a target for the key guard
_LINES_FOR_BANNER = 8


class TaskRows(TasksPane):
    """The main app's task tree without headings, and with columns for what each task is doing."""

    HAS_HEADINGS = False

    def _draw_empty(self, width: int) -> list[Strip]:
        note = self.session.connection.word or "No tasks yet. They appear here as they start."
        return self.painter.wrap(styled((f" {note}", "muted")), width)

    def _draw_row(self, row: Row | None, width: int) -> Strip:
        assert isinstance(row, TaskRow)
        task = self.session.state.tasks[row.task_id]
        badge, has_cursor, tools = badge_of(task), task.id == self._cursor.selected, task.progress.turn_tool_call_count
        name = styled(
            (row.branches, "line"),
            (f"{badge.glyph} ", badge.style),
            (one_line(task.name, NAME_COLUMNS.stop), "strong" if task.attention or task.has_pending_ask else ""),
        )
        name.truncate(min(max(width // 4, NAME_COLUMNS.start), NAME_COLUMNS.stop), overflow="ellipsis", pad=True)
        facts = f"{self._age(task):>{AGE_COLUMNS}} {counted(tools, 'tool') if tools else '':>{TOOLS_COLUMNS}}"
        cursor = styled(("▸" if has_cursor else " ", "accent"))
        state = styled((f"{badge.word:<{STATE_COLUMNS}}", badge.style), (facts, "muted"), "  ")
        line = self.painter.line(Text(" ").join([cursor, name, state + self._doing(task)]), width)
        return self.painter.fill(line, width, "selected") if has_cursor else line

    def _age(self, task: Task) -> str:
        """How long the turn has been running, or else how long the task has been idle."""
        started_at = task.progress.turn_started_at if task.turn_id else None
        return self._ages.since(started_at) if started_at else self._ages.since(task.last_activity_at, MINUTE)

    def _doing(self, task: Task) -> Text:
        if task.turn_requests:
            return styled(*requests.brief(task.turn_requests[0], self.session.shorten))
        if task.phase is Phase.WORKING:
            return styled(task.progress.current_tool or "")
        asked = (asks.brief(ask) for ask in self.session.state.asks.values() if ask.task_id == task.id)
        return styled((one_line(task.error_message or next(asked, ""), BRIEF_CHARACTERS), "muted"))


class MonitorScreen(MainScreen):
    TASKS_PANE = TaskRows
    ENTER_STEERS = True  # whoever opens a running task here wants to correct it now
    AUTO_FOCUS = "TaskRows"

    def on_mount(self) -> None:
        self._session.connection.changed.subscribe(self._update_layout)
        self.go_to(self.tasks)

    def _arrange_panes(self) -> None:
        self._size_class = SizeClass.SMALL
        super()._arrange_panes()
        task = self._session.navigation.task
        self.header.display = self._session.connection.state not in (
            ConnectionState.CONNECTING,
            ConnectionState.CONNECTED,
        )
        self.centre.banner.display = self.app.size.height >= _LINES_FOR_BANNER or bool(task and task.error_reason)

    def _hidden_panes(self) -> list[tuple[str, str, int]]:
        return []


def _back(context: Context) -> None:
    context.screen.go_to(context.screen.tasks)
    context.session.navigation.open(None)
    context.session.guard.mark_changed(_LIST)


def _leave(context: Context) -> None:
    if not context.session.guard.blocks(_LIST):
        close(context)
    # A key that is held down returns to the list, but does not quit.
    context.session.guard.mark_changed(_LIST)


class Monitor(MiniApp):
    SCREEN = MonitorScreen
    TABLE = table_with(
        {
            **{f"tasks.{verb}": {} for verb in ("open", "stop", "dismiss", "undo", "pane", "shell")},
            "tasks.unfilter": {"run": _leave, "when": always, "hint": "close"},
            "attention.next": {"when": lambda c: c.session.state.needs, "hint": "what needs you"},
            "pane.back": {"run": _back},
            "composer.back": {"run": _back, "when": always},
            "composer.to-tasks": {"run": _back, "when": targets.is_composer_empty, "hint": ""},
            "composer.to-queue": {"when": never},
        }
    )
