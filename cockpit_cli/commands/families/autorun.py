"""`autorun`: give an instruction on a schedule."""

from datetime import datetime
from typing import Annotated, Any

from typer import Argument, Option

from cockpit_cli.commands import options
from cockpit_cli.commands.invocation import invocation
from cockpit_cli.commands.parsing import Family, with_options
from cockpit_server.protocol.agents import UiMode
from cockpit_server.protocol.autoruns import ScheduleType, Target
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations import autoruns
from cockpit_server.protocol.studio import MASTER

app = Family("Give an instruction once, at an interval or by cron.")
AutorunId = Annotated[str, Argument(metavar="AUTORUN", help="An Autorun's id.")]


@with_options(launch_options=options.launch_options)
def _autorun_options(
    *,
    name: Annotated[str | None, Option(metavar="TEXT", help="Default: the start of the instruction.")] = None,
    instruction: options.Instruction = None,
    instruction_file: options.InstructionFile = None,
    stdin: options.Stdin = False,
    type: Annotated[ScheduleType | None, Option(help="Default: what fits the option below.")] = None,
    at: Annotated[str | None, Option(metavar="TIME", help="Once, such as 2030-01-31T09:00.")] = None,
    minutes: Annotated[int | None, Option(metavar="N", help="The interval; with --type once, the delay.")] = None,
    expression: Annotated[str | None, Option(metavar="CRON", help='Such as "0 9 * * 1-5", in local time.')] = None,
    execution_target: Annotated[Target | None, Option(help="Default: a new task, unless one is named.")] = None,
    target_task: Annotated[str | None, Option(metavar="TASK", help="Send to this task.")] = None,
    target_crew: Annotated[str | None, Option(metavar="CREW", help="Send to this Crew.")] = None,
    directory: Annotated[str | None, Option(metavar="PATH", help="Default: a new temporary folder.")] = None,
    master: Annotated[bool, Option("--master", help="Start a Master task: short for --directory master.")] = False,
    agent_type: options.AgentType = None,
    ui_mode: Annotated[UiMode | None, Option(help="terminal: the agent's own interface.")] = None,
    approval_mode: options.ApprovalMode = None,
    model: Annotated[str | None, Option(metavar="ID", help="Default: the agent's own choice.")] = None,
    launch_options: dict[str, Any],
    system_prompt: Annotated[str | None, Option(metavar="NAME", help="A saved system prompt.")] = None,
    account: Annotated[str | None, Option(metavar="NAME", help="Default: auto.")] = None,
    browser_identity: Annotated[str | None, Option(metavar="NAME", help="Default: Default.")] = None,
    complete_on_finish: Annotated[
        options.Boolean | None, Option(help="Complete each new task after a clean turn.")
    ] = None,
) -> dict[str, Any]:
    if master and (directory is not None or target_task or target_crew):
        raise CockpitError(Code.OPTION_CONFLICT, "--master cannot be combined with --directory or a target.")
    return {
        "name": name,
        "instruction": options.optional_text(instruction, instruction_file, stdin),
        "type": type,
        "run_at": None if at is None else _run_time(at),
        "minutes": minutes,
        "expression": expression,
        "execution_target": execution_target,
        "target_task_id": target_task,
        "target_crew": target_crew,
        "directory": MASTER if master else directory and options.directory(directory),
        "agent_type": agent_type,
        "ui_mode": ui_mode,
        "approval_mode": approval_mode,
        "model": model,
        **launch_options,
        "system_prompt": system_prompt,
        "account": account,
        "browser_identity": browser_identity,
        "complete_on_finish": options.boolean(complete_on_finish),
        "environment": invocation().environment(),
    }


def _run_time(text: str) -> datetime:
    if moment := options.exact_time(text):
        return moment
    raise CockpitError(Code.SCHEDULE_INVALID, f"{text!r} is not a time such as 2030-01-31T09:00.")


@app.verb("create")
@with_options(draft=_autorun_options)
def create(draft: dict[str, Any]) -> autoruns.CreateAutorun:
    """Schedule an instruction for a new task, an existing task or a Crew."""
    return autoruns.CreateAutorun(**draft, create_key=invocation().request_id)


@app.verb("list")
def list_autoruns() -> autoruns.ListAutoruns:
    """List the Autoruns, with their next run and last result."""
    return autoruns.ListAutoruns()


@app.verb("get")
def get(autorun_id: AutorunId) -> autoruns.GetAutorun:
    """Show an Autorun."""
    return autoruns.GetAutorun(autorun_id=autorun_id)


@app.verb("history")
def history(autorun_id: AutorunId) -> autoruns.ListRuns:
    """List an Autorun's runs, the newest first."""
    return autoruns.ListRuns(autorun_id=autorun_id)


@app.verb("update")
@with_options(draft=_autorun_options)
def update(autorun_id: AutorunId, draft: dict[str, Any]) -> autoruns.UpdateAutorun:
    """Change only what is given. An empty value returns a setting to its default."""
    return autoruns.UpdateAutorun(**draft, autorun_id=autorun_id)


@app.verb("run")
def run(autorun_id: AutorunId) -> autoruns.RunAutorun:
    """Run it now. Its schedule stays as it is."""
    return autoruns.RunAutorun(autorun_id=autorun_id, environment=invocation().environment())


@app.verb("toggle")
def toggle(
    autorun_id: AutorunId, enabled: Annotated[options.Boolean | None, Option(help="Default: the other state.")] = None
) -> autoruns.ToggleAutorun:
    """Turn it off or on."""
    return autoruns.ToggleAutorun(
        autorun_id=autorun_id, enabled=options.boolean(enabled), environment=invocation().environment()
    )


@app.verb("delete")
def delete(
    autorun_id: Annotated[str | None, Argument(metavar="[AUTORUN]", help="An Autorun's id.")] = None,
    finished_once: Annotated[bool, Option("--finished-once", help="All that have had their one run.")] = False,
    target_crew: Annotated[str | None, Option(metavar="CREW", help="Of those, only this Crew's.")] = None,
    confirm: Annotated[bool, Option("--confirm", help="Needed for --finished-once without a Crew.")] = False,
) -> autoruns.DeleteAutoruns:
    """Delete an Autorun and its history. Its tasks stay."""
    return autoruns.DeleteAutoruns(
        autorun_id=autorun_id, finished_once=finished_once, target_crew=target_crew, confirm=confirm
    )
