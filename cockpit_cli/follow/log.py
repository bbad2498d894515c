"""Appends lines to standard output: text for a person, or JSON for a script."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Group
from rich.live import Live
from rich.text import Text

from cockpit_cli.commands.output import json_line
from cockpit_cli.follow.style import OFFLINE, Stdout, name_of, request_lines, state_of, status_line
from cockpit_cli.thin_client import show
from cockpit_server.protocol.tasks import Task
from cockpit_server.protocol.text import one_line
from cockpit_server.protocol.transcript import Entry, EntryKind
from cockpit_tui.rendering.entries import SUMMARY_CHARACTERS, is_answer, is_compact, tool_summary
from cockpit_tui.rendering.origins import in_words
from cockpit_tui.rendering.painter import styled

_LEADS = {
    EntryKind.MESSAGE: ("❯ ", "strong"),
    EntryKind.NOTICE: ("· ", "muted"),
    EntryKind.ERROR: ("✗ ", "bad"),
    EntryKind.DIVIDER: ("── ", "muted"),
}
# What cannot be written until more has come: half of an escape sequence, or half of a line end.
_UNFINISHED = re.compile(r"(?:\x1b(?:\[[0-?]*[ -/]*|[\]PX^_][^\x07\x1b\n]*\x1b?|[ -/]*)|\r)\Z")


class JsonLog:
    @contextmanager
    def opened(self) -> Iterator[None]:
        yield

    def state(self, task: Task) -> None:
        self._write(type="state", task=task.model_dump(mode="json", include=set(Task.model_fields)))

    def offline(self, task: Task) -> None:
        self._write(type="offline")

    def streamed(self, entry: Entry) -> None:
        """Scripts get each entry once, when it is whole."""

    def entry(self, entry: Entry, directory: str) -> None:
        self._write(type="entry", entry=entry)

    def line(self, text: str) -> None:
        self._write(type="line", text=text)

    def _write(self, **fields: object) -> None:
        show({"out": json_line(fields)})


class TextLog:
    """On a terminal the task's state is a last line that is kept current. In a pipe, each change of it is a line."""

    def __init__(self) -> None:
        self._console = Stdout()
        self._live = Live(console=self._console, auto_refresh=False, redirect_stdout=False, redirect_stderr=False)
        self._state = Text()
        self._requests: set[str] = set()
        self._streamed: dict[int, str] = {}  # by position, the part of an answer that is written already
        self._open_line = ""  # the end of that part, which no line break has followed yet
        self._status = Text()
        self._previous: Entry | None = None

    @contextmanager
    def opened(self) -> Iterator[None]:
        if self._console.is_terminal:
            self._live.start()
        try:
            yield
        finally:
            self._end_line()
            self._live.stop()

    def state(self, task: Task) -> None:
        for request in task.turn_requests:
            if request.request_id not in self._requests:
                for line in request_lines(request):
                    self._write(line)
        self._requests = {request.request_id for request in task.turn_requests}
        self._show_state(task, state_of(task), status_line(task))

    def offline(self, task: Task) -> None:
        self._show_state(task, OFFLINE, status_line(task, is_offline=True))

    def streamed(self, entry: Entry) -> None:
        if is_answer(entry):
            unfinished = _UNFINISHED.search(entry.text, len(self._streamed.get(entry.position, "")))
            self._write_answer(entry, entry.text[: unfinished.start() if unfinished else None].rstrip(" "))

    def entry(self, entry: Entry, directory: str) -> None:
        if is_answer(entry):
            self._write_answer(entry, entry.text)
            self._end_line()
            self._streamed.pop(entry.position, None)
            return
        self._leave_gap(entry)
        if entry.tool:
            summary = tool_summary(entry.tool, directory)
            self._write(styled(*summary.parts, *(("  ", *summary.right) if summary.right else ())))
        elif entry.kind is EntryKind.THINKING:
            self._write(styled((f"∴ {one_line(entry.text, SUMMARY_CHARACTERS) or 'Thinking'}", "thought")))
        else:
            lead, style = _LEADS[entry.kind]
            text = in_words(entry.text, entry.origin).strip("\n")
            self._write(styled((lead + text.replace("\n", "\n  "), style)))

    def line(self, text: str) -> None:
        self._write(styled(text))

    def _write_answer(self, entry: Entry, text: str) -> None:
        if new := text.removeprefix(self._streamed.get(entry.position, "")):
            self._leave_gap(entry)
            self._streamed[entry.position] = text
            self._continue_line(styled(new).plain)

    def _continue_line(self, text: str) -> None:
        if not self._console.is_terminal:
            self._console.print(Text(text), end="", soft_wrap=True)
            self._open_line = (self._open_line + text).rpartition("\n")[2]
            return
        # The last row can still change as it wraps, so it is kept current along with the state.
        *rows, last = Text(self._open_line + text).wrap(self._console, self._console.width)
        self._open_line = last.plain
        self._update_live()
        if rows:
            self._console.print(Text("\n").join(rows))

    def _end_line(self) -> None:
        if self._open_line:
            self._continue_line("\n")

    def _update_live(self) -> None:
        self._live.update(Group(*([Text(self._open_line)] if self._open_line else []), self._status), refresh=True)

    def _leave_gap(self, entry: Entry) -> None:
        previous, self._previous = self._previous, entry
        if previous and previous.position != entry.position and not (is_compact(previous) and is_compact(entry)):
            self._write(Text())

    def _show_state(self, task: Task, state: Text, line: Text) -> None:
        if self._console.is_terminal:
            self._status = Text.assemble("\n", line, no_wrap=True, overflow="ellipsis")
            self._update_live()
        elif state != self._state:
            self._state = state
            self._write(Text.assemble("[", name_of(task), "  ", state, "]"))

    def _write(self, text: Text) -> None:
        self._end_line()
        self._console.print(text, soft_wrap=not self._console.is_terminal)


Log = JsonLog | TextLog
