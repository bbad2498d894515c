"""The graph of a Fleet Run, which is shown in place of a conversation for the Run's own task."""

from textual import events
from textual.strip import Strip

from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.events import FleetRunChanged, TaskChanged
from cockpit_server.protocol.fleets import NodeStatus, Run, RunNode
from cockpit_server.protocol.operations.fleets import GetRun
from cockpit_server.protocol.operations.server import Snapshot
from cockpit_tui.panes.pane import ListPane
from cockpit_tui.rendering.fleets import Row, heading, rows_of
from cockpit_tui.rendering.labels import SECOND, duration, error_text
from cockpit_tui.rendering.painter import EMPTY_LINE, styled
from cockpit_tui.scope import Scope
from cockpit_tui.state.server_state import Change
from cockpit_tui.state.session import Session
from cockpit_tui.state.signal import Signal
from cockpit_tui.widgets.lines import AgeLabels
from cockpit_tui.widgets.workers import Reloader


class FleetView(ListPane[Row]):
    SCOPE = Scope.FLEET
    DEFAULT_CSS = "FleetView { height: 1fr; margin-left: 1; }"

    def __init__(self, session: Session) -> None:
        super().__init__(session, key=lambda row: row.node.id)
        self.run: Run | None = None
        self.changed = Signal[[]]()
        self._run_id: str | None = None
        self._problem = ""
        self._reloader = Reloader(self, self._load)
        self._ages = AgeLabels(self, session.clock)

    @property
    def selected_node(self) -> RunNode | None:
        return self.selected.node if self.selected else None

    def on_mount(self) -> None:
        self.session.state.changed.subscribe(self._handle_change)

    def show(self, task_id: str | None) -> None:
        task = self.session.navigation.task
        if (run_id := task.fleet_run_id if task and task_id else None) != self._run_id:
            self._run_id, self.run, self._problem = run_id, None, ""
            self.cursor.update([])
            self.redraw()
        self._reload()

    def move(self, step: int) -> None:
        super().move(step)
        self.changed.emit()

    def scroll_lines(self, lines: int) -> None:
        self.move(int(lines / 2))

    def clicked(self, click: events.Click) -> None:
        if (index := click.style.meta.get("row")) is not None:
            self.move(index - self.cursor.index)
        super().clicked(click)

    def draw(self, width: int, height: int) -> list[Strip]:
        painter = self.painter
        if self.run is None:
            return painter.wrap(styled((self._problem, "muted")), width)
        state, reason = heading(self.run)
        lines = [painter.line(state, width, styled((self.run.run_id, "muted")) if width > 50 else None)]
        lines.append(painter.line(reason, width) if reason else EMPTY_LINE)
        lines += [EMPTY_LINE] * bool(reason and height > 8)
        room = max((height - len(lines)) // 2, 1)
        for index in self.cursor.visible(room):
            row = self.cursor.items[index]
            task = self.session.state.tasks.get(row.node.task_id or "")
            painted = row.paint(
                painter, width, task, self._age(row.node), self.is_active and index == self.cursor.index
            )
            lines += [painter.tagged(line, width, "row", index) for line in painted]
        if self.cursor.top + room < len(self.cursor.items):
            lines += [EMPTY_LINE] * (len(lines) < height)
            lines[-1] = painter.with_more_below(lines[-1], width)
        return lines

    def _age(self, node: RunNode) -> str:
        if node.started_at is None:
            return ""
        if node.ended_at:
            return duration(node.ended_at - node.started_at, SECOND)[0]
        return (
            self._ages.since(node.started_at)
            if node.status in (NodeStatus.RUNNING, NodeStatus.AWAITING_APPROVAL)
            else ""
        )

    def _handle_change(self, change: Change) -> None:
        # A snapshot follows a reconnection, and the Run may have advanced in the meantime.
        if isinstance(change, Snapshot) or (isinstance(change, FleetRunChanged) and change.run.run_id == self._run_id):
            self._reload()
        elif isinstance(change, TaskChanged) and self.run:
            self.redraw_changes()

    def _reload(self) -> None:
        if self._run_id:
            self._reloader.request()

    async def _load(self) -> None:
        if not (run_id := self._run_id):
            return
        try:
            run = (await self.session.client.call(GetRun(run_id=run_id))).run
        except CockpitError as error:
            self._problem = error_text(error)
        else:
            if run_id == self._run_id:
                self.run = run
                self.cursor.update(rows_of(run))
                self.changed.emit()
        self.redraw()
