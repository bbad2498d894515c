"""The Tasks pane, which shows every task that is not completed as a tree."""

from textual import events
from textual.message import Message
from textual.strip import Strip

from cockpit_server.protocol.events import ProjectChanged, ProjectRemoved, TaskChanged, TaskRemoved
from cockpit_server.protocol.operations.server import Snapshot
from cockpit_server.protocol.tasks import Phase, Task
from cockpit_server.protocol.text import one_line
from cockpit_tui.panes.pane import Pane
from cockpit_tui.rendering import asks, requests
from cockpit_tui.rendering.checks import check_remark, mark_of
from cockpit_tui.rendering.diffs import conflict_mark
from cockpit_tui.rendering.labels import MINUTE, counted, hints
from cockpit_tui.rendering.painter import EMPTY_LINE, styled
from cockpit_tui.rendering.status import OFFLINE, Badge, TaskLines, badge_of, lines_changed
from cockpit_tui.scope import Scope
from cockpit_tui.state.cursor import ListCursor, scrolled_to_show
from cockpit_tui.state.server_state import Change
from cockpit_tui.state.session import Session
from cockpit_tui.state.task_tree import Group, Row, TaskRow, TaskTree, row_key_of
from cockpit_tui.state.tasks import is_run_task
from cockpit_tui.widgets.lines import AgeLabels, set_titles

FILTER_CHARACTERS = 100
ACTIVITY_CHARACTERS = 200


class TasksPane(Pane):
    HAS_HEADINGS = True

    class Picked(Message):
        """A task was clicked."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.filter = ""
        self.is_filtering = False
        self._ages = AgeLabels(self, session.clock)
        self._task_tree = TaskTree(session.state)
        self._rows: list[Row | None] = []  # None is the gap between groups
        self._row_of: dict[str, int] = {}
        self._is_stale = True
        self._seen: dict[str, Task] = {}
        self._cursor = ListCursor[str](key=lambda task_id: task_id)
        self._top = 0  # counted in rows, which include headings and gaps
        self._follows_cursor = True
        self._is_roomy = True  # each task has two lines, and all rows are in view

    @property
    def wanted_lines(self) -> int:
        """What it takes to show every row. Without the focus, it gives up the second lines for another pane."""
        self._rebuild_rows()
        return len(self._rows) + len(self._row_of) * (self._is_roomy and self.is_active)

    @property
    def scope(self) -> Scope:
        return Scope.FILTER if self.is_filtering else Scope.TASKS

    @property
    def selected(self) -> Task | None:
        self._rebuild_rows()
        return self.session.state.tasks.get(self._cursor.selected or "")

    def on_mount(self) -> None:
        self.session.state.changed.subscribe(self._handle_change)
        self.session.connection.changed.subscribe(self.redraw)
        self.session.navigation.switched.subscribe(self.select_open_task)
        self.show_titles()

    def set_active(self, is_active: bool) -> None:
        self._rebuild_rows()
        self._is_stale = True
        self.is_filtering = False
        super().set_active(is_active)
        self.show_titles()

    def neighbour(self, task_id: str | None, step: int) -> Task | None:
        """The task `step` rows from this one, wrapping at the ends. Without a task, the first or the last one."""
        self._rebuild_rows()
        if not (order := self._cursor.items):
            return None
        start = order.index(task_id) if task_id in self._row_of else min(-step, 0)
        return self.session.state.tasks[order[(start + step) % len(order)]]

    def move(self, step: int) -> None:
        if self.selected:
            self._cursor.move(step)
            self._follows_cursor = True
            self.redraw()

    def jump(self, direction: int) -> None:
        self.move(direction * len(self.session.state.tasks))

    def scroll_pages(self, pages: int) -> None:
        self.move(pages * self.size.height)

    def scroll_lines(self, lines: int) -> None:
        self._top += lines
        self._follows_cursor = False
        self.redraw()

    def set_filter(self, text: str, *, is_typing: bool) -> None:
        self.filter, self.is_filtering = text[:FILTER_CHARACTERS], is_typing
        self._is_stale = True
        self.show_titles()
        self.redraw()

    def clicked(self, click: events.Click) -> None:
        offset = click.get_content_offset(self)
        by_line = [row for row in self._rows[self._top :] for _ in range(1 + self._has_two_lines(row))]
        if offset and offset.y < len(by_line) and isinstance(row := by_line[offset.y], TaskRow):
            self._select(row.task_id)
            self.post_message(self.Picked())
        else:
            super().clicked(click)

    def draw(self, width: int, height: int) -> list[Strip]:
        self._rebuild_rows()
        if not self._rows:
            return self._draw_empty(width)
        self._is_roomy = self._has_room(width, height)
        cursor = self._row_of[self._cursor.selected or ""]
        wanted = range(max(cursor - 1, 0), cursor + 1) if self._follows_cursor else range(self._top, self._top)
        self._top = scrolled_to_show(self._top, wanted, height, len(self._rows))
        return [line for row in self._rows[self._top : self._top + height] for line in self._draw_row(row, width)]

    def _has_room(self, width: int, height: int) -> bool:
        return len(self._rows) + len(self._row_of) <= height

    def _has_two_lines(self, row: Row | None) -> bool:
        return self._is_roomy and isinstance(row, TaskRow)

    def _draw_empty(self, width: int) -> list[Strip]:
        keys = self.session.keys
        if word := self.session.connection.word:
            return self.painter.wrap(styled((word, "muted")), width)
        if self.filter:
            what, hint = "No task matches.", (keys["tasks.filter"], "changes the filter")
        else:
            what, hint = "No tasks yet.", (keys["task.new"], "starts one")
        return self.painter.wrap(styled((f"{what}\n", "muted")) + hints(hint), width)

    def _draw_row(self, row: Row | None, width: int) -> list[Strip]:
        if row is None:
            return [EMPTY_LINE]
        if isinstance(row, Group):
            return [self.painter.line(styled((row.title, "heading")), width)]
        task = self.session.state.tasks[row.task_id]
        badge, is_open = self._badge(task), task.id == self.session.navigation.task_id
        has_cursor = self.is_active and task.id == self._cursor.selected
        run = self.session.state.tasks.get(task.parent_master_id or "") if task.fleet_node and row.branches else None
        label = task.name.removeprefix(f"{run.name} / ") if run else task.name
        name = (
            ("▸ " if has_cursor else "▎ " if is_open else "  ", "accent"),
            (row.branches, "line"),
            (f"{badge.glyph} ", badge.style),
            conflict_mark(task),
            (label, "strong" if is_open or task.attention or task.has_pending_ask else ""),
        )
        trunk = row.branches.replace("├", "│").replace("└", " ")
        indent = (("▎ " if is_open else "  ", "accent"), (f"{trunk}  ", "line")) if self._is_roomy else None
        activity = self._activity(task) if self._is_roomy else ""
        agent, changes = self._agent(task), lines_changed(task)
        if self._is_roomy and (mark := mark_of(task)) and mark.has_failed and task.phase is Phase.RESTING:
            agent, changes = "" if activity else agent, ()  # they make way for the failure, and with whom it is
        lines = TaskLines(name, indent, badge, agent, activity, changes, self._age(task), has_cursor)
        return self.painter.block(lines, width)

    def _badge(self, task: Task) -> Badge:
        return badge_of(task, self.session.connection)

    def _agent(self, task: Task) -> str:
        return "fleet" if is_run_task(task) else task.agent_type

    def _age(self, task: Task) -> str:
        """How long the turn has been running, or else how long the task has been at rest."""
        if self._badge(task) is OFFLINE:
            return ""
        started_at = task.progress.turn_started_at if task.turn_id else None
        return self._ages.since(started_at) if started_at else self._ages.since(task.last_activity_at, MINUTE)

    def _activity(self, task: Task) -> str:
        """What it is doing, or what it waits for."""
        if self._badge(task) is OFFLINE:
            return ""
        if task.turn_requests:
            return styled(*requests.brief(task.turn_requests[0], self.session.shorten)).plain
        if task.phase is Phase.WORKING:
            doing = task.progress.current_tool or next((it.text for it in task.todos if it.status == "in_progress"), "")
            tools = task.progress.turn_tool_call_count
            said = doing or ("planning" if task.is_planning else counted(tools, "tool") if tools else "")
        else:
            asked = (asks.brief(ask) for ask in self.session.state.asks.values() if ask.task_id == task.id)
            said = task.error_message or next(asked, "") or check_remark(task, self.session.state)
        return one_line(said.replace(f"{task.directory}/", ""), ACTIVITY_CHARACTERS)

    def _handle_change(self, change: Change) -> None:
        if isinstance(change, TaskChanged) and change.task_id in self.session.state.tasks:
            self._track(change.task)
        elif isinstance(change, TaskChanged | TaskRemoved):
            self._seen.pop(change.task_id, None)
            self._is_stale = True
        elif isinstance(change, Snapshot | ProjectChanged | ProjectRemoved):
            for task in self.session.state.tasks.values():
                self._track(task)
            self._is_stale = True
        else:
            return
        if self._cursor.selected and self._cursor.selected not in self.session.state.tasks:
            # Rebuild now, so that the key guard's time starts when the cursor is moved.
            self._rebuild_rows()
        self.redraw_changes()

    def _track(self, task: Task) -> None:
        before, self._seen[task.id] = self._seen.get(task.id), task
        self._is_stale |= before is None or row_key_of(before) != row_key_of(task)
        if before and before.turn_id != task.turn_id:
            self.session.guard.mark_changed(task.id)

    def _rebuild_rows(self) -> None:
        if not self._is_stale:
            return
        self._is_stale = False
        former_row = self._row_of.get(self._cursor.selected or "", 0)
        self._rows = []
        for row in self._task_tree.rows(self.filter, regroup=not self.is_active):
            if self.HAS_HEADINGS or isinstance(row, TaskRow):
                self._rows += [None, row] if self._rows and isinstance(row, Group) else [row]
        self._row_of = {row.task_id: index for index, row in enumerate(self._rows) if isinstance(row, TaskRow)}
        if not self._cursor.update(list(self._row_of)):
            nearest = min(self._row_of, key=lambda task_id: abs(self._row_of[task_id] - former_row), default=None)
            if nearest and self.is_active and not self.is_filtering:
                self.session.guard.mark_changed(nearest)
            self._cursor.select(nearest)

    def _select(self, task_id: str) -> None:
        self._cursor.select(task_id)
        self._follows_cursor = True
        self.redraw()

    def select_open_task(self) -> None:
        self._rebuild_rows()
        task_id = self.session.navigation.task_id
        if task_id and task_id in self._row_of and task_id != self._cursor.selected:
            if self.is_active:
                self.session.guard.mark_changed(task_id)
            self._select(task_id)
        self.redraw()

    def show_titles(self) -> None:
        typed = f"/{one_line(self.filter, FILTER_CHARACTERS)}{'▏' if self.is_filtering else ''}"
        set_titles(self, self.title("Tasks"), typed if self.filter or self.is_filtering else "")
