"""List, show, label and export tasks, and pin their answers."""

import re
from datetime import UTC, datetime
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from cockpit_cli.commands.invocation import invocation
from cockpit_cli.commands.options import TaskId
from cockpit_cli.commands.output import json_line
from cockpit_cli.commands.parsing import Family
from cockpit_cli.commands.results import WithFields
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.model import format_time
from cockpit_server.protocol.operations.lifecycle import PinTask, RenameTask, SelectTask
from cockpit_server.protocol.operations.projects import GetTaskProject, MoveTask
from cockpit_server.protocol.operations.reading import (
    Export,
    ExportTask,
    GetTask,
    ListAnswers,
    ListTasks,
    ListTaskSummaries,
    PinAnswer,
    TaskFilter,
)
from cockpit_server.protocol.tasks import Status
from cockpit_server.protocol.text import one_line, plain
from cockpit_server.protocol.transcript import Entry, EntryKind, ToolCall

app = Family()
Turns = Annotated[int, Option(metavar="N", help="How many of the latest turns to show.")]
MaxLines = Annotated[int, Option(metavar="N", help="How many lines of terminal output to show.")]


@app.verb("list")
async def list_tasks(
    status: Annotated[Status | None, Option(help="Only tasks in this status.")] = None,
    all: Annotated[bool, Option("--all", help="Every status, completed too.")] = False,
    pinned: Annotated[bool, Option("--pinned", help="Only pinned tasks that are not completed.")] = False,
    directory: Annotated[str | None, Option(metavar="TEXT", help="Part of the folder's path.")] = None,
    name: Annotated[str | None, Option(metavar="TEXT", help="Part of the name, in any case.")] = None,
    parent: Annotated[str | None, Option(metavar="TASK", help="This task and its children, as summaries.")] = None,
    recursive: Annotated[bool, Option("--recursive", help="With --parent: all descendants.")] = False,
    summary: Annotated[bool, Option("--summary", help="Only a few fields of each task.")] = False,
) -> ListTasks | WithFields:
    """List the tasks that are not completed."""
    wanted = TaskFilter(
        status=status, all=all, pinned=pinned, directory=directory, name=name, parent=parent, recursive=recursive
    )
    if parent is None and not summary:
        return ListTasks(**dict(wanted))
    summaries = await invocation().call(ListTaskSummaries(**dict(wanted)))
    return WithFields(summaries, {"generatedAt": format_time(datetime.now(UTC))})


@app.verb("get")
def get(task_id: TaskId, turns: Turns = 1, max_lines: MaxLines = 200) -> GetTask:
    """Show a task with its latest turns and pending requests."""
    return GetTask(task_id=task_id, turns=turns, max_lines=max_lines)


@app.verb("current")
def current(turns: Turns = 1, max_lines: MaxLines = 200) -> GetTask:
    """Show the task that this shell runs in."""
    return GetTask(turns=turns, max_lines=max_lines)


@app.verb("goto")
def goto(task_id: TaskId) -> SelectTask:
    """Show a task in the app."""
    return SelectTask(task_id=task_id)


@app.verb("pin")
def pin(task_id: TaskId) -> PinTask:
    """Pin a task."""
    return PinTask(task_id=task_id)


@app.verb("unpin")
def unpin(task_id: TaskId) -> PinTask:
    """Unpin a task."""
    return PinTask(task_id=task_id, pinned=False)


@app.verb("rename")
def rename(task_id: TaskId, name: Annotated[str, Option(metavar="TEXT", help="The new name.")]) -> RenameTask:
    """Rename a task."""
    return RenameTask(task_id=task_id, name=name)


@app.verb("project")
def task_project(
    task_id: TaskId,
    target: Annotated[str | None, Argument(metavar="[PROJECT]", help="An id or a name.")] = None,
    project: Annotated[str | None, Option(metavar="ID|NAME", help="The same, as an option.")] = None,
) -> GetTaskProject | MoveTask:
    """Show a task's project, or move the task and its children to another."""
    match [given for given in (target, project) if given is not None]:
        case []:
            return GetTaskProject(task_id=task_id)
        case [chosen]:
            return MoveTask(task_id=task_id, project=chosen)
    raise CockpitError(Code.OPTION_CONFLICT, "Name the project once.")


@app.verb("export")
async def export(
    task_id: TaskId,
    form: Annotated[Literal["markdown", "json"] | None, Option("--format", help="Default: markdown.")] = None,
) -> None:
    """Print a task's whole conversation, in a pipe too."""
    if invocation().wants_json and form == "markdown":
        raise CockpitError(Code.OPTION_CONFLICT, "--json cannot be combined with --format markdown.")
    exported = await invocation().call(ExportTask(task_id=task_id))
    is_json = invocation().wants_json or form == "json"
    await invocation().send({"out": json_line({"ok": True, "data": exported}) if is_json else _markdown(exported)})
    raise typer.Exit


def _markdown(exported: Export) -> str:
    task = exported.task
    facts = " · ".join(filter(None, [task.id, task.agent_type, task.model, task.directory]))
    screen = [_fenced(exported.terminal_output)] if exported.terminal_output else []
    return plain("\n\n".join([f"# {one_line(task.name, 200)}", facts, *map(_entry, exported.entries), *screen])) + "\n"


def _entry(entry: Entry) -> str:
    if entry.tool:
        return _tool(entry.tool)
    if entry.kind is EntryKind.MESSAGE:
        images = "".join(f"\n\n![](<{path}>)" for path in entry.media)
        return f"## {entry.role.title()} · {format_time(entry.created_at)}\n\n{entry.text.rstrip()}{images}"
    return "\n".join(f"> {line}" for line in entry.text.splitlines())


def _tool(tool: ToolCall) -> str:
    exit_code = "" if tool.exit_code is None else f", exit code {tool.exit_code}"
    texts = [_fenced(text) for text in (tool.subject, tool.input, tool.output) if text]
    changes = [_fenced(f"--- {change.path}\n+++ {change.path}\n{change.diff}", "diff") for change in tool.changes]
    return "\n\n".join([f"**{one_line(tool.name, 100)}** ({tool.status}{exit_code})", *texts, *changes])


def _fenced(text: str, language: str = "") -> str:
    text = plain(text)  # first, or an escape sequence could hide a fence
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


pinned_answers = Family("Keep an agent's answers in view in `task get`.")
AnswerId = Annotated[str, Argument(metavar="ANSWER", help="An id from `pinned-answers list TASK --all`.")]


@pinned_answers.verb("list")
def list_answers(
    task_id: TaskId, all: Annotated[bool, Option("--all", help="Each turn's answer, pinned or not.")] = False
) -> ListAnswers:
    """List a task's pinned answers."""
    return ListAnswers(task_id=task_id, all=all)


@pinned_answers.verb("pin")
def pin_answer(task_id: TaskId, answer_id: AnswerId) -> PinAnswer:
    """Pin an answer."""
    return PinAnswer(task_id=task_id, answer_id=answer_id)


@pinned_answers.verb("unpin")
def unpin_answer(task_id: TaskId, answer_id: AnswerId) -> PinAnswer:
    """Unpin an answer."""
    return PinAnswer(task_id=task_id, answer_id=answer_id, pinned=False)
