"""The centre pane, which holds the view of the open task or room, or the welcome text if none is open."""

from contextlib import suppress

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.strip import Strip

from cockpit_server.protocol.agents import AgentInfo, Capability, UiMode
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.operations.lifecycle import MarkRead
from cockpit_server.protocol.operations.server import Snapshot
from cockpit_server.protocol.text import one_line
from cockpit_tui.panes.banner import Banner
from cockpit_tui.panes.conversation import Conversation
from cockpit_tui.panes.diff import DiffView
from cockpit_tui.panes.fleet import FleetView
from cockpit_tui.panes.pane import Pane
from cockpit_tui.panes.queue import QueuePane
from cockpit_tui.panes.reader import Reader, noun_of
from cockpit_tui.panes.requests import RequestsPane
from cockpit_tui.panes.talk import RoomBar, RoomView
from cockpit_tui.panes.terminal import Terminal
from cockpit_tui.rendering.labels import counted
from cockpit_tui.rendering.painter import EMPTY_LINE, styled
from cockpit_tui.state.server_state import Change
from cockpit_tui.state.session import Session
from cockpit_tui.state.tasks import host_of, is_run_task
from cockpit_tui.widgets.lines import LinesView, set_titles
from cockpit_tui.widgets.workers import start

MAX_WIDTH = 64
MAX_ADVISED = 2
NAME_CHARACTERS = 40


class Welcome(LinesView):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session

    @property
    def _agents(self) -> list[AgentInfo]:
        return list(self._session.modes.agents.values())

    def on_mount(self) -> None:
        self._session.state.changed.subscribe(self._handle_change)
        self._session.modes.changed.subscribe(self.redraw)

    def draw(self, width: int, height: int) -> list[Strip]:
        inner = min(width - 2, MAX_WIDTH)
        motto = self.painter.wrap(styled(("One keyboard for all of your coding agents.", "strong")), inner)
        agents, steps = self._draw_table(self._found(), inner), self._draw_table(self._steps(), inner)
        lines = [*motto, EMPTY_LINE, *agents, EMPTY_LINE, *steps]
        if len(lines) > height:
            lines = [*agents, *steps] if len(agents) + len(steps) <= height else steps
        margin = Strip.blank((width - max(line.cell_length for line in lines)) // 2)
        return [EMPTY_LINE] * ((height - len(lines)) // 2) + [Strip.join([margin, line]) for line in lines]

    def _draw_table(self, rows: list[tuple[Text, Text]], width: int) -> list[Strip]:
        indent = max((label.cell_len for label, _ in rows), default=0) + 2
        lines = []
        for label, text in rows:
            lines += self.painter.wrap_indented(
                label + " " * (indent - label.cell_len), Text(" " * indent), text, width
            )
        return lines

    def _found(self) -> list[tuple[Text, Text]]:
        """Only the first few missing agents get a line on how to install them. The others are counted."""
        found = [agent for agent in self._agents if agent.installed]
        missing = [agent for agent in self._agents if not agent.installed]
        rows = [(styled(("✓ found", "good")), styled(", ".join(agent.label for agent in found)))] if found else []
        advised = [agent for agent in self._agents[:MAX_ADVISED] if not agent.installed]
        rows += [(styled((f"✗ {agent.label}", "muted")), styled(agent.install_hint)) for agent in advised]
        if others := len(missing) - len(advised):
            advice = styled(("not installed: see ", "muted"), "cockpit agents")
            rows.append((styled((f"○ {others} more", "muted")), advice))
        if len(advised) == MAX_ADVISED:
            rows.append((styled(("▸ try it", "accent")), styled("cockpit demo", (" needs no agent", "muted"))))
        return rows

    def _steps(self) -> list[tuple[Text, Text]]:
        keys, folder = self._session.keys, self._session.shorten(str(self._session.directory))
        steps = [(keys["task.new"], "choose the agent, folder and model")]
        if any(agent.installed and Capability.COMMAND not in agent.capabilities for agent in self._agents):
            steps.insert(0, (keys["composer.start"], f"start what you type below in {folder}"))
        elif self._agents:
            steps = [(keys["task.new"], "start a terminal, or an agent once you have installed one")]
        if self._session.state.tasks:
            steps.append((keys["composer.to-tasks"], "go to your tasks"))
        steps.append(("/ @", "complete a command or a file"))
        steps.append((keys["app.help"], "see every key"))
        return [(styled((key, "key")), styled(step)) for key, step in steps]

    def _handle_change(self, _: Change) -> None:
        if self.display:
            self.redraw()


class Centre(Vertical):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.welcome = Welcome(session)
        self.conversation = Conversation(session)
        self.terminal = Terminal(session)
        self.room = RoomView(session)
        self.diff = DiffView(session)
        self.fleet = FleetView(session)
        self.reader = Reader(session)
        self.requests = RequestsPane(session)
        self.room_bar = RoomBar(session)
        self.banner = Banner(session)
        self.queue = QueuePane(session)
        self.key = ""  # the key that focuses it, while pressing that would do so
        self._session = session
        self._marked: MarkRead | None = None

    @property
    def view(self) -> Pane | None:
        """The widget that shows the open task or room."""
        if (task := self._session.navigation.task) is None:
            return self.room if self._session.navigation.room else None
        if self.diff.task_id == task.id:
            return self.diff
        if self.reader.wanted and self.reader.wanted.task_id == task.id:
            return self.reader
        if is_run_task(task):
            return self.fleet
        return self.terminal if task.ui_mode is UiMode.TERMINAL else self.conversation

    def compose(self) -> ComposeResult:
        yield from (self.welcome, self.conversation, self.terminal, self.room, self.diff, self.fleet)
        yield from (self.reader, self.room_bar, self.requests, self.banner, self.queue)

    def on_mount(self) -> None:
        self._session.navigation.switched.subscribe(self._show_current)
        self._session.navigation.changed.subscribe(self._follow_ui_mode)
        self._session.navigation.changed.subscribe(self.show_titles)
        self.diff.toggled.subscribe(self._show_current)
        self.diff.toggled.subscribe(self.show_titles)
        self.diff.changed.subscribe(self.show_titles)
        self.reader.changed.subscribe(self._show_current)
        self.reader.changed.subscribe(self.show_titles)
        self._session.state.changed.subscribe(self._watch_again)
        self._show_current()
        self.show_titles()

    def close_panels(self) -> None:
        self.reader.close()
        self.diff.close()

    def mark_read(self) -> None:
        """Call this while a person can see the pane."""
        self.room.mark_read()
        task = self._session.navigation.task
        if task and task.is_unread:
            read = MarkRead(task_id=task.id, report_seq=task.latest_report_seq)
            if read != self._marked:
                self._marked = read
                start(self, self._send, read)

    async def _send(self, read: MarkRead) -> None:
        with suppress(CockpitError):  # it is safe for the task to stay unread
            await self._session.client.call(read)
        self._marked = None

    def _watch_again(self, change: Change) -> None:
        if isinstance(change, Snapshot):
            self._show_current()

    def _follow_ui_mode(self) -> None:
        if self.view and not self.view.display:
            self._show_current()

    def _show_current(self) -> None:
        self.welcome.display = self.view is None
        self.room_bar.display = self.view is self.room
        self.diff.display = self.view is self.diff
        self.reader.display = self.view is self.reader
        self.banner.display = self.view not in (self.room, self.diff, self.fleet)
        for view in (self.conversation, self.terminal, self.room, self.fleet):
            view.display = view is self.view
            view.show(self._session.navigation.current_id if view.display else None)

    def show_titles(self) -> None:
        key = self.key
        if room := self._session.navigation.room:
            topic = one_line(room.topic, NAME_CHARACTERS)
            set_titles(self, f"{key} {topic} · room", counted(room.latest_seq, "message"))
            return
        if (task := self._session.navigation.task) is None:
            set_titles(self, f"{key} Welcome")
            return
        if self.view is self.diff:
            set_titles(self, f"{key} {one_line(task.name, NAME_CHARACTERS)} · diff", self.diff.summary)
            return
        if self.view is self.reader and self.reader.wanted:
            noun = noun_of(self.reader.wanted)
            set_titles(self, f"{key} {one_line(task.name, NAME_CHARACTERS)} · {noun}", self.reader.summary)
            return
        name = " on ".join(filter(None, [one_line(task.name, NAME_CHARACTERS), host_of(task)]))
        mode = "plan mode" if task.is_planning else task.approval_mode
        title = (f"{key} {name}", "fleet" if self.view is self.fleet else task.agent_type, mode)
        where = f"branch {task.worktree.branch}" if task.worktree else self._session.shorten(task.directory)
        subtitle = (task.account, task.model, task.effort, "temporary folder" if task.is_temporary else where)
        set_titles(self, " · ".join(filter(None, title)), " · ".join(filter(None, subtitle)))
