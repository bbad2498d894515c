"""The commands that were typed after "!", above the composer, until their output goes with a prompt or is closed."""

import re
from collections import defaultdict
from contextlib import aclosing, suppress

from rich.cells import chop_cells
from rich.text import Text
from textual.strip import Strip

from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operations.server import Snapshot
from cockpit_server.protocol.operations.shell import ShellRun, WatchShell
from cockpit_server.protocol.text import one_line
from cockpit_tui.rendering.labels import hints_that_fit
from cockpit_tui.rendering.painter import styled, width_safe
from cockpit_tui.state.server_state import Change
from cockpit_tui.state.session import Session
from cockpit_tui.state.signal import Signal
from cockpit_tui.widgets.lines import FittedView
from cockpit_tui.widgets.workers import start

EARLIER_LINES = 3
FRAME_COLUMNS, RULE_COLUMNS = 4, 6
_KIND = "shell"


class ShellCommand(Model):
    text: str
    run: ShellRun
    goes_with_prompt: bool = True

    @property
    def is_running(self) -> bool:
        return self.run.status == "running"

    @property
    def outcome(self) -> tuple[str, str]:
        """In words, with their style."""
        match self.run:
            case ShellRun(status="running"):
                return "● running", "working"
            case ShellRun(status="exited", exit_code=code):
                return (f"✗ exit {code}", "bad") if code else ("✓ exit 0", "good")
        return f"■ {self.run.status}", "waiting"

    @property
    def output(self) -> str:
        omitted = self.run.omitted_bytes
        return (f"[{omitted:,} earlier bytes are left out]\n" if omitted else "") + self.run.output.rstrip("\n")

    def as_told(self) -> str:
        """For the agent. No output can end the fence around it."""
        session = f"$ {self.text}\n{self.output}".rstrip("\n")
        fence = "`" * max([2, *map(len, re.findall("`+", session))]) + "`"
        return f"I ran this command ({self.outcome[0][2:]}):\n{fence}\n{session}\n{fence}"


class _SavedCommands(Model):
    commands: list[ShellCommand]


class ShellOutput(FittedView):
    """The latest command shows its output. Earlier ones that wait for a prompt have a line each."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.changed = Signal[[]]()
        self._session = session
        self._by_subject = defaultdict[str, list[ShellCommand]](list)
        self._lines_back = 0
        self._wrapped: tuple[object, list[str]] = None, []

    @property
    def latest(self) -> ShellCommand | None:
        return next(reversed(self._by_subject[self._subject]), None)

    @property
    def is_cut(self) -> bool:
        return self.latest is not None and len(self._wrapped[1]) > self._room

    def on_mount(self) -> None:
        self._session.navigation.switched.subscribe(self._switch)
        self._session.state.changed.subscribe(self._handle_change)
        self._switch()

    def commands_of(self, subject: str) -> list[ShellCommand]:
        return self._by_subject[subject]

    def show(self, subject: str, commands: list[ShellCommand]) -> None:
        self._by_subject[subject], self._lines_back = commands, 0
        self._save(subject)
        self._watch()

    def toggle(self) -> None:
        if latest := self.latest:
            latest.goes_with_prompt = not latest.goes_with_prompt
            self._save(self._subject)

    def close(self) -> None:
        self.show(self._subject, self._by_subject[self._subject][:-1])

    def scroll_lines(self, lines: int) -> None:
        self._lines_back = max(min(self._lines_back - lines, len(self._wrapped[1]) - self._room), 0)
        self.redraw()

    def scroll_pages(self, pages: int) -> None:
        self.scroll_lines(pages * self._room)

    def draw(self, width: int, height: int) -> list[Strip]:
        if not (latest := self.latest):
            return []
        inner = width - FRAME_COLUMNS
        output = self._output_lines(latest, inner)
        end = max(len(output) - self._lines_back, self._room)
        shown = [self.painter.line(Text(line), inner) for line in output[max(end - self._room, 0) : end]]
        place = f"{end - len(shown) + 1}-{end} of {len(output)}  " if len(shown) < len(output) else ""
        *earlier, _ = self._by_subject[self._subject][-EARLIER_LINES - 1 :]
        headings = [*((command, "") for command in earlier), (latest, place)]
        left, right = (self.painter.line(styled((side, "line")), 2) for side in ("│ ", " │"))
        return [
            *(self._heading("├┤" if index else "╭╮", *heading, width) for index, heading in enumerate(headings)),
            *(Strip.join([left, line.adjust_cell_length(inner), right]) for line in shown),
            self._rule("╰╯", self._keys(latest, width - RULE_COLUMNS), Text(), width),
        ]

    @property
    def _subject(self) -> str:
        return self._session.subject_of(self._session.navigation.current_id)

    @property
    def _room(self) -> int:
        return max(self.app.size.height // 3 - 2, 1)

    def _heading(self, corners: str, command: ShellCommand, place: str, width: int) -> Strip:
        text = styled(("$ ", "waiting"), (one_line(command.text, width), "strong"))
        return self._rule(corners, text, styled(" ", (place, "muted"), command.outcome, " "), width)

    def _rule(self, corners: str, text: Text, aside: Text, width: int) -> Strip:
        room = max(width - RULE_COLUMNS - aside.cell_len, 1)
        text.truncate(room, overflow="ellipsis")
        lead, fill = styled((f"{corners[0]}─ ", "line")), styled((" " + "─" * (room - text.cell_len), "line"))
        return self.painter.line(lead + text + fill + aside + styled((f"─{corners[1]}", "line")), width)

    def _output_lines(self, command: ShellCommand, width: int) -> list[str]:
        """Broken as in a terminal, which unlike laying all of it out is quick enough for each new piece of output."""
        if (wanted := (command.output, width)) != self._wrapped[0]:
            lines = width_safe(command.output).expandtabs().split("\n") if command.output else []
            self._wrapped = wanted, [part for line in lines for part in chop_cells(line, max(width, 2)) or [""]]
        return self._wrapped[1]

    def _keys(self, command: ShellCommand, width: int) -> Text:
        keys = self._session.keys
        if command.is_running:
            return hints_that_fit([(keys["shell.stop"], "stop")], width)
        fate, other = ("goes with your prompt", "leave out") if command.goes_with_prompt else ("left out", "send")
        lead = styled((f"{fate}  ", "good" if command.goes_with_prompt else "muted"))
        usable = [(keys["shell.close"], "close"), (keys["shell.attach"], other)]
        return lead + hints_that_fit(usable, width - lead.cell_len)

    def _switch(self) -> None:
        left = self._session.saved.take(self._subject, _KIND, _SavedCommands)
        self._by_subject[self._subject][:0] = [command for saved in left for command in saved.commands]
        self._lines_back = 0
        self._watch()
        self.redraw()

    def _handle_change(self, change: Change) -> None:
        if isinstance(change, Snapshot):
            self._watch()

    def _watch(self) -> None:
        self.workers.cancel_node(self)
        for command in self._by_subject[self._subject]:
            if command.is_running:
                start(self, self._follow, self._subject, command)

    async def _follow(self, subject: str, command: ShellCommand) -> None:
        with suppress(CockpitError):  # the header reports a lost server, and the next snapshot retries
            async with aclosing(self._session.client.follow(WatchShell(shell_id=command.run.id))) as runs:
                async for run in runs:
                    is_known = run.output or run.status == "exited"  # a new server has yet to hear the output
                    command.run = run if is_known else command.run.model_copy(update={"status": run.status})
                    self._save(subject)

    def _save(self, subject: str) -> None:
        def current() -> _SavedCommands | None:
            return _SavedCommands(commands=commands) if (commands := self._by_subject[subject]) else None

        self._session.saved.put(subject, _KIND, current)
        self.redraw()
        self.changed.emit()
