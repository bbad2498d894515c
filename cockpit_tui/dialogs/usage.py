"""The usage dialog, which charts tokens and cost by day, agent and task."""

from collections.abc import Sequence
from datetime import date

from rich.text import Text
from textual.strip import Strip

from cockpit_server.protocol import figures
from cockpit_server.protocol.client import Client
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.operations.tracking import GetUsage, UsageReport
from cockpit_server.protocol.tasks import Usage
from cockpit_server.protocol.text import one_line
from cockpit_tui.dialogs.text_dialog import TextDialog
from cockpit_tui.rendering.labels import error_text, quantity
from cockpit_tui.rendering.painter import EMPTY_LINE, Painter, styled
from cockpit_tui.widgets.workers import start

CHART_LINES = 3
LISTED_TASKS = 8
_EIGHTHS = " ▁▂▃▄▅▆▇█"
_AMOUNT_CELLS, _COST_CELLS = 7, 11
PERIODS = (7, 14, 30)  # in days


def usage_lines(report: UsageReport, painter: Painter, width: int) -> list[Strip]:
    total = report.total
    if not report.tasks:
        return [painter.line(styled((f"Nothing was used in the last {len(report.days)} days.", "muted")), width)]
    amounts = (quantity(total.tokens), "strong"), (" tokens   ", "muted"), (figures.cost(total), "strong")
    period = styled((f"{len(report.days)} days", "muted"))
    lines = [painter.line(styled(*amounts, (" cost" * (total.cost_usd is None), "muted")), width, period)]

    tasks = [(one_line(task.name, 60) + " (removed)" * task.is_removed, task.usage) for task in report.tasks]
    if rest := [used for _, used in tasks[LISTED_TASKS:]]:
        tasks[LISTED_TASKS:] = [(f"{len(rest)} more", sum(rest, Usage()))]
    lines += _by_day(report, painter, width)
    lines += _ranking("By agent", [(agent.agent_type, agent.usage) for agent in report.agents], painter, width)
    lines += _ranking("By task", tasks, painter, width)
    if total.cost_is_partial:
        note = styled(("≥ and ? mean that some tokens have no known cost.", "muted"))
        lines += [EMPTY_LINE, *painter.wrap(note, width)]
    return lines


def _by_day(report: UsageReport, painter: Painter, width: int) -> list[Strip]:
    days = report.days[-width:]
    step, tokens = width // len(days), [day.usage.tokens for day in days]
    lines = _heading("Tokens by day", f"up to {quantity(max(tokens))}", painter, width)
    lines += [painter.line(row, width) for row in _columns(tokens, step, "accent")]
    first, last = (f"{(when := date.fromisoformat(day.day)):%b} {when.day}" for day in (days[0], days[-1]))
    axis = painter.line(styled((first, "muted")), step * len(days) - (step > 1), styled((last, "muted")))
    if not any(costs := [day.usage.cost_usd or 0 for day in days]):
        return [*lines, axis]
    lines += [axis, *_heading("Cost by day", f"up to ${max(costs):,.2f}", painter, width)]
    lines += [painter.line(row, width) for row in _columns(costs, step, "good")]
    unknown = [day.usage.cost_is_partial or (day.usage.cost_usd is None and day.usage.tokens > 0) for day in days]
    marks = "".join(("?" * is_unknown).center(max(step - 1, 1)).ljust(step) for is_unknown in unknown)
    return [*lines, painter.line(styled((marks, "waiting")), width)] if any(unknown) else lines


def _columns(amounts: Sequence[float], step: int, style: str) -> list[Text]:
    """Draw a bar chart. A zero is a faint dot, and any other amount is at least one step high."""
    heights = [max(1, round(amount / max(amounts) * CHART_LINES * 8)) if amount > 0 else 0 for amount in amounts]
    thickness = max(step - 1, 1)
    return [
        styled(
            *(
                (("·" * thickness).ljust(step), "line")
                if height == 0 and row == 0
                else ((_EIGHTHS[max(0, min(8, height - row * 8))] * thickness).ljust(step), style)
                for height in heights
            )
        )
        for row in reversed(range(CHART_LINES))
    ]


def _ranking(heading: str, rows: Sequence[tuple[str, Usage]], painter: Painter, width: int) -> list[Strip]:
    room, most = width - _AMOUNT_CELLS - _COST_CELLS, max(used.tokens for _, used in rows)
    name_cells = min(22, room * 2 // 3)
    lines = _heading(heading, "", painter, width)
    for name, used in rows:
        label = styled(name)
        label.truncate(name_cells - 1, overflow="ellipsis", pad=True)
        bar = styled(" ", (figures.bar(used.tokens, most, room - name_cells - 1), "accent"))
        cost = figures.cost(used).rjust(_COST_CELLS), "muted" if used.cost_usd is None else ""
        lines.append(painter.line(label + bar, width, styled(quantity(used.tokens).rjust(_AMOUNT_CELLS), cost)))
    return lines


def _heading(title: str, aside: str, painter: Painter, width: int) -> list[Strip]:
    return [EMPTY_LINE, painter.line(styled((title, "heading")), width, styled((aside, "muted")))]


class UsageDialog(TextDialog[None]):
    def __init__(self, client: Client) -> None:
        super().__init__("Usage")
        self._client = client
        self._period = 1
        self._report: UsageReport | str = "Loading…"

    def on_mount(self) -> None:
        start(self, self._load, group="load")

    def lines(self, painter: Painter, width: int) -> list[Strip]:
        if isinstance(self._report, str):
            return painter.wrap(styled((self._report, "muted")), width)
        return usage_lines(self._report, painter, width)

    def usable_keys(self) -> list[tuple[str, str]]:
        return [("← →", "period"), ("↑ ↓", "scroll"), ("esc", "close")]

    def press(self, key: str) -> bool:
        if step := {"left": -1, "right": 1}.get(key):
            self._period = (self._period + step) % len(PERIODS)
            start(self, self._load, group="load")
            return True
        return super().press("escape" if key in ("q", "enter") else key)

    async def _load(self) -> None:
        try:
            self._report = await self._client.call(GetUsage(days=PERIODS[self._period]))
        except CockpitError as error:
            self._report = error_text(error)
        self.redraw()
