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
from cockpit_server.protocol.tasks import ErrorReason, Outcome, Phase, Task
from cockpit_server.protocol.text import one_line
from cockpit_tui.rendering.labels import hints
from cockpit_tui.rendering.painter import Painter, Part, styled
from cockpit_tui.state.tasks import why_offline

MODE_MEANINGS = {
    ApprovalMode.SUPERVISED: "asks before edits and commands",
    ApprovalMode.ACCEPT_EDITS: "edits files without asking",
    ApprovalMode.AUTO: "the agent's reviewer decides",
    ApprovalMode.FULL_ACCESS: "never asks",
}
NAMED_TASKS = 2
NAMING_WIDTH = 140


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


def badge_of(task: Task) -> Badge:
    if why_offline(task):
        return Badge("◌", "offline", "waiting")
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
    if task.attention:
        return Badge("◆", "unread", "good")
    if task.last_outcome is Outcome.INTERRUPTED:
        return Badge("■", "stopped", "muted")
    return Badge("○", "on duty" if task.kept_by else "done" if task.last_outcome else "ready", "muted")


@dataclass(frozen=True)
class TaskLine:
    """A row of the task list."""

    name: tuple[Part, ...]
    badge: Badge
    details: tuple[str, ...]  # the first that fits follows the state
    has_cursor: bool

    def paint(self, painter: Painter, width: int) -> list[Strip]:
        name, (_, word, style) = styled(*self.name), self.badge
        detail = next((more for more in self.details if name.cell_len + cell_len(word + more) + 1 < width), "")
        line = painter.line(name, width, styled((word, style), (detail, "muted")))
        return [painter.fill(line, width, "selected") if self.has_cursor else line]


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
