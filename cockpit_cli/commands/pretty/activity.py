"""Search hits, the digest and usage, for a person at a terminal."""

from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from cockpit_cli.commands.pretty.tables import more_hint, short_time, table, table_or
from cockpit_server.protocol import figures
from cockpit_server.protocol.operations.tracking import Digest, Hits, UsageReport
from cockpit_server.protocol.tasks import Usage
from cockpit_server.protocol.text import one_line, plain

_BAR_CELLS = 20
_LISTED_TASKS = 15


def _hits(found: Hits) -> RenderableType:
    lines = []
    for hit in found.hits:
        place = " ".join(filter(None, [hit.task_id, hit.ask_id, hit.room_id]))
        facts = f"  {place}  {plain(hit.author)}  {short_time(hit.created_at)}"
        excerpt = Text(hit.excerpt)
        for start, end in hit.marks:
            excerpt.stylize("bold yellow", start, end)
        lines += [Text.assemble((one_line(hit.title, 40), "bold"), (facts, "dim")), excerpt, Text()]
    return (
        Group(*lines[:-1], *more_hint(found.has_more, found.hits[-1].id)) if lines else Text("Nothing matches.", "dim")
    )


def _digest(digest: Digest) -> RenderableType:
    kinds = (
        (Text("! waiting", "yellow"), digest.waiting),
        (Text("✗ failed", "red"), digest.failed),
        (Text("◆ finished", "green"), digest.finished),
    )
    rows = [
        (item.task_id, state, Text.assemble((one_line(item.name, 40), "bold"), "\n", item.summary))
        for state, items in kinds
        for item in items
    ]
    return table_or("Nothing new.", (), rows)


def _usage(report: UsageReport) -> RenderableType:
    if not report.tasks:
        return Text("Nothing was used.", "dim")
    tasks = [(one_line(task.name, 24) + " (removed)" * task.is_removed, task.usage) for task in report.tasks]
    if rest := [used for _, used in tasks[_LISTED_TASKS:]]:
        tasks[_LISTED_TASKS:] = [(f"{len(rest)} more", sum(rest, Usage()))]
    sections = {
        "By day": [(day.day, day.usage) for day in report.days if day.usage.tokens or day.usage.cost_usd],
        "By agent": [(agent.agent_type, agent.usage) for agent in report.agents],
        "By task": tasks,
    }
    rows: list[Sequence[str | Text]] = [(Text("Total", "bold"), *_amounts(report.total), "")]
    for heading, items in sections.items():
        most = max((used.tokens for _, used in items), default=0)
        rows += [("",), (Text(heading, "bold"),)]
        rows += [
            (name, *_amounts(used), Text(figures.bar(used.tokens, most, _BAR_CELLS), "blue")) for name, used in items
        ]
    laid_out = table(("", "Tokens", "Cost", ""), rows)
    for column in laid_out.columns[1:3]:
        column.justify = "right"
    return laid_out


def _amounts(used: Usage) -> tuple[str, str]:
    return f"{used.tokens:,}", figures.cost(used)


ALL = (_hits, _digest, _usage)
