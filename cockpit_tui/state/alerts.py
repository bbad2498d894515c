"""Tell a person who is looking elsewhere that something needs them.

`Alerts` uses the bell, the title and desktop notifications. Text is cleaned, so it cannot end an escape sequence.
`AwayTracker` notices when the person comes back to something new.
"""

import asyncio
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta

from cockpit_server.protocol.attention import Need
from cockpit_server.protocol.events import TaskChanged
from cockpit_server.protocol.operations.server import Snapshot
from cockpit_server.protocol.text import one_line
from cockpit_tui.state.server_state import Change
from cockpit_tui.state.session import Session

BELL = "\a"
SAVE_TITLE, RESTORE_TITLE = "\x1b[22;2t", "\x1b[23;2t"

MAX_TEXT_CHARACTERS = 200
BATCH_SECONDS = 0.3  # alerts in this time are sent as one, and dropped if already handled
QUIET_SECONDS = 3.0
MIN_AWAY_TIME = timedelta(minutes=1)


def title_sequence(text: str) -> str:
    return f"\x1b]2;{one_line(text, MAX_TEXT_CHARACTERS)}\x1b\\"


def notification_sequence(text: str, environment: Mapping[str, str]) -> str:
    text, terminal = one_line(text, MAX_TEXT_CHARACTERS), environment.get("TERM", "")
    if "KITTY_WINDOW_ID" in environment or terminal == "xterm-kitty":
        command = f"99;;Cockpit: {text}"
    elif "VTE_VERSION" in environment or terminal.startswith(("foot", "rxvt")):
        command = f"777;notify;Cockpit;{text.replace(';', ',')}"
    else:
        command = f"9;Cockpit: {text}"
    sequence = f"\x1b]{command}\x1b\\"
    return _through_tmux(sequence) if "TMUX" in environment else sequence


def _through_tmux(sequence: str) -> str:
    return "\x1bPtmux;" + sequence.replace("\x1b", "\x1b\x1b") + "\x1b\\"


class Alerts:
    def __init__(self, session: Session, write: Callable[[str], None], is_watched: Callable[[], bool]) -> None:
        """`is_watched` says whether the open task is on screen in a terminal that has the focus."""
        self._session = session
        self._write = write
        self._is_watched = is_watched
        self._needs: list[Need] | None = None
        self._unsent: set[tuple[str, datetime]] = set()
        self._has_news = asyncio.Event()
        self._title: str | None = None
        session.state.changed.subscribe(self._handle_change)

    async def run(self) -> None:
        while await self._has_news.wait():
            await asyncio.sleep(BATCH_SECONDS)
            self._has_news.clear()
            unsent, self._unsent = self._unsent, set()
            if needs := [need for need in self._session.state.needs if _key_of(need) in unsent]:
                self._notify(needs)
                await asyncio.sleep(QUIET_SECONDS)

    def restore_title(self) -> None:
        self._set_title(None)

    def _handle_change(self, change: Change) -> None:
        needs = self._session.state.needs
        if self._needs is not None and needs is not self._needs:
            known = set(map(_key_of, _affected(self._needs, change)))
            if new := {_key_of(need) for need in _affected(needs, change) if not self._is_on_screen(need)} - known:
                self._unsent |= new
                self._has_news.set()
        if self._needs is not None or isinstance(change, Snapshot):
            self._needs = needs
        title = f"({len(needs)}) cockpit" if needs else "cockpit"
        self._set_title(title if self._is_on("title") else None)

    def _is_on_screen(self, need: Need) -> bool:
        is_open = need.task_id == self._session.navigation.task_id
        return need.kind in ("unread", "failure") and is_open and self._is_watched()

    def _notify(self, needs: list[Need]) -> None:
        if self._is_on("bell"):
            self._write(BELL)
        if self._is_on("desktop"):
            others = f" (and {len(needs) - 1} more)" if len(needs) > 1 else ""
            self._write(notification_sequence(_describe(needs[0]) + others, self._session.environment))

    def _set_title(self, title: str | None) -> None:
        if title != self._title:
            saving = SAVE_TITLE if self._title is None else ""
            self._write(RESTORE_TITLE if title is None else saving + title_sequence(title))
            self._title = title

    def _is_on(self, channel: str) -> bool:
        return bool(self._session.state.settings.get(f"notifications.{channel}"))


def _affected(needs: list[Need], change: Change) -> list[Need]:
    return [need for need in needs if need.task_id == change.task_id] if isinstance(change, TaskChanged) else needs


def _key_of(need: Need) -> tuple[str, datetime]:
    return need.id, need.since


def _describe(need: Need) -> str:
    name = need.task.name if need.task else need.task_id
    if need.request and not need.request.questions:
        return f"{name} wants to {need.request.action}"
    if need.kind == "unread" and (task := need.task):
        if task.worktree and task.worktree.check and task.worktree.check.state == "failed":
            return f"{name} fails the check"
        if task.pull_request and task.pull_request.held:
            return f"{name} has feedback for you"
    phrases = {"request": "waits for you", "ask": "asks you", "failure": "has failed", "unread": "has finished"}
    return f"{name} {phrases[need.kind]}"


class AwayTracker:
    """Calls `notify` if something needs the person when the app opens, or when it regains the focus after a while."""

    def __init__(self, session: Session, notify: Callable[[], None]) -> None:
        self._session = session
        self._notify = notify
        self._has_opened = False
        self._left_at: datetime | None = None
        session.state.changed.subscribe(self._handle_change)

    def follow_focus(self, has_focus: bool) -> None:
        now = self._session.clock()
        left_at, self._left_at = self._left_at, None if has_focus else now
        if not (has_focus and left_at and now - left_at >= MIN_AWAY_TIME):
            return
        if any(need.since >= left_at for need in self._session.state.needs):
            self._notify()

    def _handle_change(self, change: Change) -> None:
        if isinstance(change, Snapshot) and not self._has_opened:
            self._has_opened = True
            if self._session.state.needs:
                self._notify()
