"""Answer a task's requests, stop its turn, and change how its agent works."""

from contextlib import suppress
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from cockpit_cli.commands import options
from cockpit_cli.commands.invocation import invocation
from cockpit_cli.commands.options import TaskId
from cockpit_cli.commands.parsing import OPTION_ORDER, Family, with_options
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operations import turns
from cockpit_server.protocol.operations.checks import CancelChecks

app = Family()
goal = Family("Give an agent an objective that it keeps working towards.")
app.add_typer(goal, name="goal")

RequestId = Annotated[str | None, Option("--request", metavar="ID", help="Default: the oldest one.")]


@app.verb("approve")
def approve(
    task_id: TaskId,
    scope: Annotated[Literal["once", "always"], Option(help="always: for as long as the task exists.")] = "once",
    request: RequestId = None,
    approval_mode: Annotated[
        str | None, Option(metavar="MODE", help="For a plan: carry it out in this mode. Default: the task's own.")
    ] = None,
) -> turns.ApproveRequest:
    """Allow a pending tool call, or accept a plan."""
    return turns.ApproveRequest(task_id=task_id, request_id=request, scope=scope, approval_mode=approval_mode)


@app.verb("deny")
def deny(
    task_id: TaskId,
    request: RequestId = None,
    reason: Annotated[str, Option(metavar="TEXT", help="Tell the agent why, or what to change in its plan.")] = "",
) -> turns.DenyRequest:
    """Refuse a pending tool call, or send a plan back. The turn goes on."""
    return turns.DenyRequest(task_id=task_id, request_id=request, reason=reason)


@app.verb("answer")
def answer(
    context: typer.Context,
    task_id: TaskId,
    text: Annotated[list[str] | None, Option(metavar="ANSWER", help="One for each question, in order.")] = None,
    question: Annotated[list[str] | None, Option(metavar="ID", help="Begins the choices for this question.")] = None,
    choice: Annotated[list[str] | None, Option(metavar="VALUE", help="An answer to the --question before it.")] = None,
    request: RequestId = None,
) -> turns.AnswerRequest:
    """Answer a pending question."""
    choices: dict[str, list[str]] = {}
    current: list[str] | None = None
    for name, value in context.meta[OPTION_ORDER]:
        if name == "--question":
            if value in choices:
                raise CockpitError(Code.OPTION_REPEATED, f"--question {value} was given twice.")
            current = choices[value] = []
        elif name == "--choice":
            if current is None:
                raise CockpitError(Code.OPTION_REQUIRED, "--choice must follow a --question.")
            current.append(value)
    return turns.AnswerRequest(task_id=task_id, request_id=request, texts=text or [], choices=choices)


@app.verb("cancel")
async def cancel(task_id: TaskId) -> Model:
    """Stop the running turn, or else a commit, a merge or a check. The task stays."""
    try:
        return await invocation().call(turns.CancelTurn(task_id=task_id))
    except CockpitError as error:
        if error.code in (Code.TASK_NO_ACTIVE_TURN, Code.TURN_LIFECYCLE_UNSUPPORTED) and not invocation().in_task:
            with suppress(CockpitError):  # the server of another machine may be older
                if (cancelled := await invocation().call(CancelChecks(task_id=task_id))).task_ids:
                    return cancelled
        raise


@app.verb("compact")
def compact(task_id: TaskId) -> turns.CompactThread:
    """Have the agent compact its conversation."""
    return turns.CompactThread(task_id=task_id, environment=invocation().environment())


@app.verb("clear")
def clear(
    task_id: TaskId, confirm: Annotated[bool, Option("--confirm", help="Required.")] = False
) -> turns.ClearThread:
    """Make the agent forget its conversation."""
    return turns.ClearThread(task_id=task_id, confirm=confirm)


@app.verb("approval-mode")
def approval_mode(
    task_id: TaskId,
    mode: Annotated[
        str | None, Argument(metavar="[MODE]", help="supervised, accept-edits, auto or full-access.")
    ] = None,
) -> turns.GetApprovalMode | turns.SetApprovalMode:
    """Show or change a task's approval mode."""
    if mode is None:
        return turns.GetApprovalMode(task_id=task_id)
    return turns.SetApprovalMode(task_id=task_id, approval_mode=mode)


@app.verb("plan")
def plan(task_id: TaskId, state: Annotated[Literal["on", "off"], Argument(metavar="on|off")]) -> turns.SetPlanning:
    """Turn plan mode on or off. In it, the agent changes nothing until you accept its plan."""
    return turns.SetPlanning(task_id=task_id, is_on=state == "on")


@app.verb("model")
@with_options(launch_options=options.launch_options)
def task_model(
    task_id: TaskId,
    model: Annotated[str | None, Argument(metavar="[MODEL]", help="One of the agent's models.")] = None,
    agent_type: options.AgentType = None,
    *,
    launch_options: dict[str, Any],
) -> turns.GetModel | turns.SetModel:
    """Show a task's model, or change it from the next turn. With --agent-type, the next send changes the agent."""
    if model is not None:
        return turns.SetModel(task_id=task_id, model=model, agent_type=agent_type, **launch_options)
    if any(value is not None for value in (agent_type, *launch_options.values())):
        raise CockpitError(Code.OPTION_REQUIRED, "Name the model too: `cockpit task model TASK MODEL --effort LEVEL`.")
    return turns.GetModel(task_id=task_id)


@goal.verb("start")
def start_goal(
    task_id: TaskId,
    objective: Annotated[str | None, Option(metavar="TEXT", help="What to achieve.")] = None,
    objective_file: Annotated[str | None, Option(metavar="PATH", help="Read the objective from a file.")] = None,
    stdin: options.Stdin = False,
) -> turns.StartGoal:
    """Start a goal. It ends when the agent completes it, or with `task clear`."""
    text = options.required_text("objective", objective, objective_file, stdin)
    return turns.StartGoal(task_id=task_id, objective=text, environment=invocation().environment())
