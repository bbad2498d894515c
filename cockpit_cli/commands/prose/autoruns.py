"""Autoruns and their runs, for a person at a terminal."""

from datetime import datetime

from rich.console import RenderableType
from rich.text import Text

from cockpit_cli.commands.prose.tables import table
from cockpit_server.protocol.autoruns import Autorun
from cockpit_server.protocol.autoruns import RunStatus as AutorunStatus
from cockpit_server.protocol.operations.autoruns import AutorunList, RunList

_AUTORUN_COLORS = {AutorunStatus.CREATED: "green", AutorunStatus.DELIVERED: "green", AutorunStatus.FAILED: "red"}


def _autoruns(listed: AutorunList) -> RenderableType:
    rows = [
        (it.id, it.name, it.in_words(), _next_run(it), _autorun_status(it.last_run_status)) for it in listed.autoruns
    ]
    if not rows:
        return Text("No Autoruns. See `cockpit help autorun`.", "dim")
    return table(("Autorun", "Name", "Schedule", "Next run", "Last run"), rows)


def _autorun_runs(listed: RunList) -> RenderableType:
    rows = [(_time(run.at), _autorun_status(run.status), run.detail or run.task_id or "") for run in listed.runs]
    return table(("Time", "Result", "Task or cause"), rows) if rows else Text("It has not run yet.", "dim")


def _next_run(autorun: Autorun) -> Text:
    if autorun.next_run_at:
        return Text(_time(autorun.next_run_at))
    return Text(f"off: {autorun.attention_reason}", "yellow") if autorun.attention_reason else Text("off", "dim")


def _autorun_status(status: AutorunStatus | None) -> Text:
    return Text(status, _AUTORUN_COLORS.get(status, "yellow")) if status else Text()


def _time(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}"


ALL = (_autoruns, _autorun_runs)
