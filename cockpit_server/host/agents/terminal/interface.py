"""An agent's own interface in a terminal.

What the agent logs says when a turn begins and how it ends. The screen says what the log cannot: whether a prompt
may be typed now. Only the agent's prompt box is recognised, so anything else counts as a menu, whatever its words.
"""

import asyncio
import re
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import ClassVar, NamedTuple

from cockpit_server.host.agents.events import (
    Failure,
    MenuChanged,
    ModelResolved,
    Noted,
    PlanningChanged,
    SelectionChanged,
    SessionOpened,
    TextFinished,
    TurnEnded,
    TurnStarted,
)
from cockpit_server.host.agents.runtime import AgentError, Emit, Launch, Prompt, Selection, new_turn_id
from cockpit_server.host.agents.terminal import menus
from cockpit_server.host.agents.terminal.runtime import TerminalRuntime
from cockpit_server.host.agents.wire.process import Json, parse_line
from cockpit_server.protocol.tasks import Outcome, Source, WaitingReason

_POLL_SECONDS = 0.1
_STEADY_SECONDS = 0.3  # a view that lasts less may be half of a redraw
_SILENT_END_SECONDS = 1.5  # the log may lag this far behind the screen
_ANIMATED_END_SECONDS = 5.0  # the same, on a screen that never stops moving
_NEW_MENU_SECONDS = 1.0
_REACTION_SECONDS = 10.0
_SLOWEST_PASTE_PER_SECOND = 10_000  # characters
_INTERRUPT_KEYS = ("\x1b", "\x03")
# After a mention Enter would pick a completion, and after a backslash it would begin a new line.
_SWALLOWS_ENTER = re.compile(r"(\s|^)[@$#:]\S*\Z|\\\Z")


class View(Enum):
    STARTING = auto()
    IDLE = auto()
    WORKING = auto()
    MENU = auto()


class LoggedEnd(NamedTuple):
    outcome: Outcome
    answer: str | None = None
    failure: Failure | None = None


@dataclass
class _TurnEvidence:
    """What is known about the turn in flight."""

    is_logged: bool = False  # the agent logged its prompt
    was_escaped: bool = False
    ending: LoggedEnd | None = None
    since: float = field(default_factory=lambda: asyncio.get_running_loop().time())


class AgentInterface(TerminalRuntime):
    log_source: ClassVar[Source]
    stash_key: ClassVar[bytes]  # empties the prompt box, but keeps the text within reach
    stash_note: ClassVar[str]

    def __init__(self, launch: Launch, emit: Emit) -> None:
        super().__init__(launch, emit)
        self._session_id = launch.session_id
        self._view, self._view_since = View.STARTING, self._loop.time()
        self._menu: MenuChanged = MenuChanged(None)
        self._evidence = _TurnEvidence()
        self._is_sending = False
        self._logged_turn: str | None = None  # of the latest prompt
        self._model: ModelResolved | None = None
        self._selected, self._is_planning = (
            SelectionChanged(launch.selection.model, launch.selection.effort),
            launch.is_planning,
        )
        self._polled = asyncio.Event()

    @abstractmethod
    def _read_log(self) -> None:
        """Pass on what is new to `_session_opened`, `_prompt_logged` and `_end_logged`."""

    @abstractmethod
    def _read_view(self) -> View: ...

    @abstractmethod
    def _prompt_row(self) -> int | None:
        """The row on which the prompt box begins, if the cursor is in it."""

    @abstractmethod
    def _classify_menu(self) -> MenuChanged: ...

    async def send(self, turn: str, prompt: Prompt, selection: Selection) -> bool:
        self.turn, self._evidence, self._is_sending = turn, _TurnEvidence(), True
        try:
            if not await self._enter(prompt.text):
                return False
            self._evidence = _TurnEvidence()
            self.pty.write(b"\r")
            return await self._was_submitted(prompt.text)
        finally:
            self._is_sending = False
            self._evidence.since = self._loop.time()
            self._poll_within(0)

    def is_keystroke(self, text: str) -> bool:
        return self._menu.reason is not None and menus.is_answer(text)

    async def steer(self, turn: str, prompt: Prompt) -> bool:
        pty = self.pty
        # An agent takes a key that comes just after its dialog for one that was typed ahead.
        await self._wait_until(lambda: self._view is not View.MENU or self._view_seconds >= _NEW_MENU_SECONDS)
        if not (menus.is_answer(prompt.text) and self._read_view() is View.MENU):
            raise AgentError("No menu on the agent's screen takes this as an answer.")
        return await menus.answer(pty, prompt.text)

    async def type_keys(self, text: str, paste: bool) -> None:
        await super().type_keys(text, paste)
        if text in _INTERRUPT_KEYS and not paste:
            self._evidence.was_escaped = True

    async def close(self) -> None:
        await super().close()
        self._polled.set()

    def _session_opened(self, session_id: str) -> None:
        if session_id != self._session_id:
            self._session_id = session_id
            self.emit(SessionOpened(session_id))

    def _prompt_logged(self, prompt: str | None) -> None:
        if self._evidence.is_logged and (self._evidence.ending or self._evidence.was_escaped) and not self._is_sending:
            self._end_turn()
        self._begin_turn(prompt)
        self._evidence.is_logged, self._logged_turn = True, self.turn

    @property
    def _is_takeover(self) -> bool:
        """The task has a mode and a model of its own. They come along, and what changes here goes back with it."""
        return self.launch.approval_mode is not None

    def _model_logged(self, model: str | None, effort: str | None) -> None:
        if (resolved := ModelResolved(model, effort)) != self._model:
            self._model = resolved
            self.emit(resolved)

    def _selection_logged(self, model: str | None, effort: str | None) -> None:
        if self._is_takeover and (chosen := SelectionChanged(model, effort)) != self._selected:
            self._selected = chosen
            self.emit(chosen)

    def _planning_logged(self, is_on: bool) -> None:
        if self._is_takeover and is_on != self._is_planning:
            self._is_planning = is_on
            self.emit(PlanningChanged(is_on))

    def _end_logged(self, ending: LoggedEnd) -> None:
        if ending.answer or ending.failure:
            self._begin_turn()
        self._evidence.ending = ending

    async def _enter(self, text: str) -> bool:
        """Put `text`, and nothing else, into the prompt box. True if Enter may follow at once."""
        while True:
            await self._wait_until(lambda: self._is_steady(View.IDLE))
            if self._has_draft():
                self.pty.write(self.stash_key)
                self.emit(Noted(self.stash_note))
                if not await self._wait_until(lambda: not self._has_draft(), _REACTION_SECONDS):
                    return False
                if self._read_view() is not View.IDLE:
                    continue
            if not text.strip():
                return False
            self.pty.paste(text + " " if _SWALLOWS_ENTER.search(text[-1000:]) else text)
            timeout = _REACTION_SECONDS + len(text) / _SLOWEST_PASTE_PER_SECOND
            await self._wait_until(lambda: self._has_draft() or self._view is not View.IDLE, timeout)
            if self._read_view() is not View.IDLE:
                # A dialog came between, and may or may not have swallowed the paste.
                await self._wait_until(lambda: self._is_steady(View.IDLE))
                if not self._has_draft():
                    continue
            return self._has_draft()

    async def _was_submitted(self, text: str) -> bool:
        # The agent logs no prompt for its own commands, so for those an emptied prompt box is the only evidence.
        is_command = text.startswith(("/", "!"))

        def is_submitted() -> bool:
            has_left_the_box = not self._has_draft() and (is_command or self._is_steady(View.WORKING))
            return self._evidence.is_logged or has_left_the_box

        def is_settled() -> bool:
            return is_submitted() or (not self._has_draft() and self._is_steady(View.IDLE) and self._is_silent())

        with suppress(AgentError):  # it has exited, perhaps on this very command
            return await self._wait_until(is_settled, _REACTION_SECONDS) and is_submitted()
        return False

    async def _wait_until(self, condition: Callable[[], bool], timeout: float | None = None) -> bool:
        """Wait until a poll of the screen finds `condition` true."""
        self._on_activity()
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while not (self.pty and condition()):  # `pty` raises once the program has gone
                    self._polled.clear()
                    await self._polled.wait()
                return True
        return False

    def _has_draft(self) -> bool:
        if (row := self._prompt_row()) is None:
            return False
        # A placeholder is dim, but for its first letter where the agent draws the cursor itself.
        spans = self.screen.frame().lines[row]
        typed = "".join(span.text for span in spans if not {"dim", "reverse"} & set(span.attributes.split()))
        return self.screen.cursor != (2, row) or typed.startswith("!") or bool(typed[1:].strip())

    @property
    def _view_seconds(self) -> float:
        return self._loop.time() - self._view_since

    def _is_steady(self, view: View) -> bool:
        return self._view is view and self._view_seconds >= _STEADY_SECONDS and self._read_view() is view

    def _is_silent(self) -> bool:
        return self.pty.quiet_seconds >= _SILENT_END_SECONDS

    def _on_activity(self) -> None:
        self._poll_within(_POLL_SECONDS)

    def _poll(self) -> None:
        self._read_log()
        if (view := self._read_view()) is not self._view:
            self._view, self._view_since = view, self._loop.time()
        if view is not View.MENU or self._is_steady(View.MENU):
            self._report_menu(self._classify_menu() if view is View.MENU else MenuChanged(None))
        if self.turn is None:
            if view is View.WORKING and self._view_seconds >= _SILENT_END_SECONDS:
                self._begin_turn()
        elif not self._is_sending and self._has_ended():
            self._end_turn()
        self._polled.set()
        if self.pty.quiet_seconds < 2 * _SILENT_END_SECONDS or (self.turn and view is View.IDLE):
            self._on_activity()

    def _report_menu(self, menu: MenuChanged) -> None:
        if menu != self._menu:
            self._menu = menu
            self.emit(menu)

    def _has_ended(self) -> bool:
        evidence = self._evidence
        if self._view is View.WORKING:
            return False  # also after a logged end: another hook may have sent it back to work
        if evidence.ending:
            return True
        idle_seconds = self._loop.time() - max(self._view_since, evidence.since)
        if evidence.was_escaped:
            timeout = 2 * _STEADY_SECONDS
        else:
            timeout = _SILENT_END_SECONDS if self._is_silent() else _ANIMATED_END_SECONDS
        return self._view is View.IDLE and idle_seconds >= timeout

    def _begin_turn(self, prompt: str | None = None) -> None:
        if self.turn is None:
            self.turn, self._evidence = new_turn_id(), _TurnEvidence()
            self.emit(TurnStarted(self.turn, prompt))

    def _end_turn(self) -> None:
        turn, evidence = self.turn, self._evidence
        self.turn, self._evidence = None, _TurnEvidence()
        if turn is None:
            return
        if ending := evidence.ending:
            if ending.answer:
                self.emit(TextFinished(turn, f"{turn}-answer", ending.answer))
            self.emit(TurnEnded(turn, ending.outcome, ending.failure, source=self.log_source))
        elif evidence.is_logged or evidence.was_escaped:
            self.emit(TurnEnded(turn, Outcome.INTERRUPTED, source=Source.PTY_PATTERN))
        else:
            reason = WaitingReason.TERMINAL_PROMPT
            self.emit(
                TurnEnded(turn, Outcome.COMPLETED, message=self._tail(), reason=reason, source=Source.PTY_PATTERN)
            )

    def _exited(self, exit_code: int) -> None:
        self._read_log()
        if self._evidence.ending:
            self._end_turn()
        self._report_menu(MenuChanged(None))
        super()._exited(exit_code)
        self._polled.set()


class LogReader:
    """Follows a file of JSON lines to which an agent appends."""

    def __init__(self, path: Path, skip_history: bool = False) -> None:
        self.path = path
        self._offset = path.stat().st_size if skip_history else 0

    def new_records(self) -> Iterator[Json]:
        """The whole lines written since the last call. One that is not a JSON object is passed over."""
        try:
            with self.path.open("rb") as file:
                file.seek(self._offset)
                whole, line_feed, _ = file.read().rpartition(b"\n")
        except FileNotFoundError:
            return
        self._offset += len(whole) + len(line_feed)
        yield from filter(None, map(parse_line, whole.split(b"\n")))
