"""`cockpit monitor` shows a row for each task, or one task's live conversation with a line to steer it."""

from rich.text import Text
from textual.strip import Strip

from cockpit_server.protocol.tasks import Phase
from cockpit_server.protocol.text import one_line
from cockpit_tui.actions import targets
from cockpit_tui.actions.context import Context
from cockpit_tui.mini_apps.base import MiniApp, always, close, never, table_with
from cockpit_tui.panes.status_bars import FoldedPane
from cockpit_tui.panes.tasks import TasksPane
from cockpit_tui.rendering.painter import styled
from cockpit_tui.rendering.status import lines_changed
from cockpit_tui.screen import MainScreen, SizeClass
from cockpit_tui.state.connection import ConnectionState
from cockpit_tui.state.task_tree import Row, TaskRow

COLUMNS_WIDTH = 72  # below this, rows look as in the main app
NAME_COLUMNS, AGENT_COLUMNS, STATE_COLUMNS, AGE_COLUMNS, CHANGES_COLUMNS = 33, 8, 9, 4, 10
_LIST = "the monitor's list"  # a target for the key guard
_LINES_FOR_BANNER = 8


class TaskRows(TasksPane):
    """The main app's task tree without headings, and with columns for what each task is doing."""

    HAS_HEADINGS = False

    def _draw_empty(self, width: int) -> list[Strip]:
        note = self.session.connection.word or "No tasks yet. They appear here as they start."
        return self.painter.wrap(styled((f" {note}", "muted")), width)

    def _has_room(self, width: int, height: int) -> bool:
        return width < COLUMNS_WIDTH and super()._has_room(width, height)

    def _draw_row(self, row: Row | None, width: int) -> list[Strip]:
        if width < COLUMNS_WIDTH:
            return super()._draw_row(row, width)
        assert isinstance(row, TaskRow)
        task = self.session.state.tasks[row.task_id]
        badge, has_cursor = self._badge(task), task.id == self._cursor.selected
        name = styled(
            (row.branches, "line"),
            (f"{badge.glyph} ", badge.style),
            (one_line(task.name, NAME_COLUMNS), "strong" if task.attention or task.has_pending_ask else ""),
        )
        name.truncate(min(width // 4, NAME_COLUMNS), overflow="ellipsis", pad=True)
        changes = styled(*lines_changed(task))
        changes.pad_right(max(CHANGES_COLUMNS - changes.cell_len, 0))
        cells = (
            styled(("▸" if has_cursor else " ", "accent")),
            name,
            styled((f"{one_line(self._agent(task), AGENT_COLUMNS):<{AGENT_COLUMNS}}", "muted")),
            styled((f"{badge.word:<{STATE_COLUMNS}}", badge.style), (f"{self._age(task):>{AGE_COLUMNS}} ", "muted")),
            changes,
            styled((self._activity(task), "" if task.phase is Phase.WORKING else "muted")),
        )
        line = self.painter.line(Text(" ").join(cells), width)
        return [self.painter.fill(line, width, "selected") if has_cursor else line]


class MonitorScreen(MainScreen):
    TASKS_PANE = TaskRows
    ENTER_STEERS = True  # whoever opens a running task here wants to correct it now
    AUTO_FOCUS = "TaskRows"
    HAS_PANE_KEYS = False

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

    def _hidden_panes(self) -> list[FoldedPane]:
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
