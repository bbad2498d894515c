"""Short descriptions of state: a task's badge and row, the summary after an absence, and an account's usage."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rich.cells import cell_len
from rich.text import Text
from textual.strip import Strip

from cockpit_server.protocol.accounts import DEFAULT_ACCOUNT, Account, AuthState
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.attention import Need
from cockpit_server.protocol.operations.moving import Alternative
from cockpit_server.protocol.tasks import ContextUse, ErrorReason, Outcome, Phase, Task
from cockpit_server.protocol.text import one_line
from cockpit_tui.rendering.forge import open_pull_of, pull_label
from cockpit_tui.rendering.labels import cut_title, hints, quantity
from cockpit_tui.rendering.painter import Painter, Part, styled
from cockpit_tui.state.connection import Connection, ConnectionState
from cockpit_tui.state.tasks import why_offline

MODE_MEANINGS = {
    ApprovalMode.SUPERVISED: "asks before edits and commands",
    ApprovalMode.ACCEPT_EDITS: "edits files without asking",
    ApprovalMode.AUTO: "the agent's reviewer decides",
    ApprovalMode.FULL_ACCESS: "never asks",
}
TODO_LOOKS = {  # a glyph, its style, and the style of the text
    "completed": ("✓", "good", "muted"),
    "in_progress": ("▸", "working", "strong"),
    "pending": ("○", "muted", ""),
}
NAMED_TASKS = 2
NAMING_WIDTH = 140
GAUGE_CELLS = 8
NEARLY_FULL = 0.8
AGE_COLUMNS, STATE_COLUMNS = 3, 8
NAME_COLUMNS = 25  # what the facts on a row's only line leave to its name
AGENT_COLUMNS, ALL_FACTS_COLUMNS = 16, 32  # the room from which those facts include the agent, and the state
ACTIVITY_COLUMNS = 8  # the least that still says something


class Badge(NamedTuple):
    glyph: str
    word: str
    style: str

    @property
    def label(self) -> Part:
        return f"{self.glyph} {self.word}", self.style


_BY_PHASE = {
    Phase.WORKING: Badge("●", "running", "working"),
    Phase.APPROVAL: Badge("!", "approval", "urgent"),
    Phase.QUESTION: Badge("?", "asks you", "urgent"),
    Phase.MENU: Badge("?", "needs a key", "urgent"),
    Phase.LIMITED: Badge("◔", "limit", "waiting"),
    Phase.FAILED: Badge("✗", "failed", "bad"),
    Phase.COMPLETED: Badge("✓", "completed", "muted"),
}
_BY_PAUSE = {"stopped": Badge("■", "stopped", "muted"), "retrying": Badge("✗", "retrying", "bad")}
_BY_ERROR = {
    ErrorReason.NOT_INSTALLED: Badge("✗", "no agent", "bad"),
    ErrorReason.START_FAILED: Badge("✗", "not started", "bad"),
    ErrorReason.SETUP_FAILED: Badge("✗", "set-up failed", "bad"),
    ErrorReason.SIGNED_OUT: Badge("✗", "signed out", "bad"),
    ErrorReason.CONTEXT_FULL: Badge("✗", "context full", "bad"),
    ErrorReason.STALLED: Badge("✗", "stalled", "bad"),
    ErrorReason.SERVER_STOPPED: Badge("◌", "cut short", "waiting"),
}
_BY_REVIEW = {
    None: Badge("○", "in review", "muted"),
    "approved": Badge("✓", "approved", "good"),
    "changes_requested": Badge("✗", "needs changes", "bad"),
}
_BY_CHECK = {
    "queued": Badge("◷", "queued", "muted"),
    "checking": Badge("◐", "checking", "working"),
    "failed": Badge("✗", "check failed", "bad"),
    "set_aside": Badge("✗", "not merged", "bad"),
}


_CALM = ("working", "muted")  # the styles of states that need nobody, for which a glyph will do where room is short
_GONE = (ConnectionState.SILENT, ConnectionState.STOPPED, ConnectionState.FAILED)
OFFLINE = Badge("◌", "offline", "waiting")


def badge_of(task: Task, connection: Connection | None = None) -> Badge:
    """Once the server of `connection` is gone, nobody knows what became of a turn."""
    is_server_gone = connection and connection.state in _GONE
    if why_offline(task) or (is_server_gone and task.turn_id):
        return OFFLINE
    if task.paused and not (task.turn_id or task.has_pending_ask):
        return _BY_PAUSE.get(task.paused, Badge("◌", task.paused, "waiting"))
    if task.phase in (Phase.FAILED, Phase.RESTING) and task.error_reason in _BY_ERROR:
        return _BY_ERROR[task.error_reason]
    if task.phase is not Phase.RESTING:
        return _BY_PHASE[task.phase]
    if task.last_outcome is Outcome.FAILED:
        return _BY_PHASE[Phase.FAILED]
    if task.has_pending_ask:
        return _BY_PHASE[Phase.QUESTION]
    if task.worktree and task.worktree.check:
        return _BY_CHECK[task.worktree.check.state]
    if (pull := open_pull_of(task)) and pull.held:
        return Badge("!", "feedback", "waiting")
    if task.attention:
        return Badge("◆", "unread", "good")
    if task.changes and task.changes.is_landed:
        return Badge("✓", "merged", "landed")
    if pull:
        return _BY_REVIEW[pull.review]
    if task.last_outcome is Outcome.INTERRUPTED:
        return Badge("■", "stopped", "muted")
    return Badge("○", "on duty" if task.kept_by else "done" if task.last_outcome else "ready", "muted")


def lines_changed(task: Task) -> tuple[Part, ...]:
    """A pull request takes their place."""
    if task.pull_request:
        return pull_label(task.pull_request)
    if not ((changes := task.changes) and changes.files):
        return ()
    added, removed = f"+{quantity(changes.added)}", f"−{quantity(changes.removed)}"
    return ((f"✓ {added} {removed}", "landed"),) if changes.is_landed else ((added, "good"), " ", (removed, "bad"))


def context_gauge(use: ContextUse) -> Text:
    if not use.limit:
        return styled((f"context {quantity(use.tokens)}", "muted"))
    share = min(use.tokens / use.limit, 1)
    cells, style = round(share * GAUGE_CELLS), "waiting" if share >= NEARLY_FULL else "accent"
    bar = ("━" * cells, style), ("─" * (GAUGE_CELLS - cells), "line")
    return styled(("context ", "muted"), *bar, (f" {share:.0%}", "waiting" if share >= NEARLY_FULL else "muted"))


@dataclass(frozen=True)
class TaskLines:
    """A row of the task list. On one line it has as many of the facts as the list's width has room for."""

    name: tuple[Part, ...]
    indent: tuple[Part, ...] | None  # what the second line begins with, if there is one
    badge: Badge
    agent: str
    activity: str
    changes: tuple[Part, ...]
    age: str
    has_cursor: bool

    def paint(self, painter: Painter, width: int) -> list[Strip]:
        name, state = styled(*self.name), styled((self.badge.word, self.badge.style))
        if self.indent is None:
            facts = self._facts(width, name.cell_len)
            lines = [painter.line(cut_title(name, width - facts.cell_len - 1), width, facts)]
        else:
            indent, right = styled(*self.indent), _spaced(styled(*self.changes), styled((self.age, "muted")))
            is_long = name.cell_len + state.cell_len >= width  # the name matters most, so the state makes way
            details = self._details(width - indent.cell_len - right.cell_len - 1, state if is_long else Text())
            lines = [
                painter.line(cut_title(name, width), width, None if is_long else state),
                painter.line(indent + details, width, right),
            ]
        return [painter.fill(line, width, "selected") for line in lines] if self.has_cursor else lines

    def _details(self, room: int, state: Text) -> Text:
        """Whole words only, except that an activity may be cut."""
        parts = [state] if state and self.badge.style not in _CALM else []
        for part, least in ((self.agent, cell_len(self.agent)), (self.activity, ACTIVITY_COLUMNS)):
            if part and (not parts or sum(text.cell_len + len(" · ") for text in parts) + least <= room):
                parts.append(styled((part, "muted")))
        return styled((" · ", "muted")).join(parts)

    def _facts(self, width: int, name_width: int) -> Text:
        """In a wide list all rows have the same facts, which line up. In a narrow one the name comes first."""
        room = width - NAME_COLUMNS
        _, word, style = self.badge
        changes, age = styled(*self.changes), styled((f"{self.age:>{AGE_COLUMNS}}", "muted"))
        agent, last = styled((self.agent, "muted")), age if style in _CALM else styled((word, style))
        wide = (changes, agent, styled((f"{word:>{STATE_COLUMNS}}", style)), age) if room >= ALL_FACTS_COLUMNS else ()
        forms = [wide, (changes, agent, last), (agent, last)]
        if room < AGENT_COLUMNS:
            forms, room = [(changes, last)], width - name_width - 1
        return next((text for form in forms if form and (text := _spaced(*form)).cell_len <= room), last)


def _spaced(*texts: Text) -> Text:
    return Text(" ").join(filter(None, texts))


WAITING = Badge("!", "waiting", "urgent")
FAILED = Badge("✗", "failed", "bad")
FINISHED = Badge("◆", "finished", "good")
_KINDS = {WAITING: ("request", "ask"), FAILED: ("failure",), FINISHED: ("unread",)}


def away_summary(needs: Sequence[Need], key: str, width: int) -> Text:
    groups = [styled(("While you were away", "muted"))] if width >= 76 else []
    for badge, kinds in _KINDS.items():
        if found := [need for need in needs if need.kind in kinds]:
            names = list(dict.fromkeys(one_line(need.task.name, 12) for need in found if need.task))
            listed = ", ".join(names[:NAMED_TASKS] + ["…"] * (len(names) > NAMED_TASKS))
            count = f"{badge.glyph} {len(found)} {badge.word}"
            groups.append(styled((count, badge.style), f" {listed}" if width >= NAMING_WIDTH else ""))
    return Text("  ").join([*groups, hints((key, "digest"))])


def state_of(account: Account) -> str:
    if account.auth_state is not AuthState.OK:
        return account.auth_state.replace("_", " ")
    windows = (f"{window.used_percent:.0f}% of {window.window}" for window in account.usage)
    return " · ".join(filter(None, (account.email, *windows)))


def name_of(alternative: Alternative) -> str:
    return alternative.label + ("" if alternative.account == DEFAULT_ACCOUNT else f" as {alternative.account}")
