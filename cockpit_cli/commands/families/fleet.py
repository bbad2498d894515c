"""`fleet`: graphs of agents, gates and loops."""

from typing import Annotated, Any

from typer import Argument, Option

from cockpit_cli.commands import options
from cockpit_cli.commands.invocation import invocation
from cockpit_cli.commands.parsing import Family, with_options
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations import fleets
from cockpit_server.protocol.operations.lifecycle import SelectTask

app = Family("Run a graph of agents, gates and loops from a YAML file.")
side_panel = Family()

RunId = Annotated[str, Argument(metavar="RUN", help="A Run's id.")]
Directory = Annotated[str, Option(metavar="PATH", help="The folder that it is for. Default: here.", show_default=False)]
Sets = Annotated[
    list[str] | None,
    Option("--set", metavar="NODE.FIELD=VALUE", help="Override a field; NODE may be *. Can be repeated."),
]
Unsets = Annotated[list[str] | None, Option(metavar="NODE.FIELD", help="Drop an override. Can be repeated.")]
SkipCheck = Annotated[bool, Option("--skip-account-check", help="Start without asking each agent about its login.")]
Node = Annotated[str | None, Option("--node", metavar="NODE", help="A node's id, as `fleet status` gives it.")]


def _run_options(
    fleet: Annotated[str, Argument(metavar="FLEET", help="A name from `fleet list`, or the path of a file.")],
    directory: Directory = ".",
    args: Annotated[
        list[str] | None, Option("--arg", metavar="NAME=VALUE", help="An argument. Can be repeated.")
    ] = None,
    sets: Sets = None,
    max_parallel: Annotated[int | None, Option(metavar="N", help="How many nodes may work at once.")] = None,
) -> dict[str, Any]:
    is_path = "/" in fleet or fleet.lower().endswith((".yaml", ".yml"))
    return {
        "fleet": invocation().path(fleet) if is_path else fleet,
        "directory": invocation().path(directory),
        "args": _pairs("--arg", args),
        "overrides": _pairs("--set", sets),
        "max_parallel": max_parallel,
        "environment": invocation().environment(),
    }


@app.verb("list")
def list_fleets(
    runs: Annotated[bool, Option("--runs", help="List the Runs instead.")] = False, directory: Directory = "."
) -> fleets.ListFleets | fleets.ListRuns:
    """List the Fleets that can be run in a folder."""
    if runs and directory != ".":
        raise CockpitError(Code.OPTION_CONFLICT, "--runs lists the Runs of every folder.")
    return fleets.ListRuns() if runs else fleets.ListFleets(directory=invocation().path(directory))


@app.verb("validate")
@with_options(launch=_run_options)
def validate(launch: dict[str, Any]) -> fleets.ValidateFleet:
    """Check a Fleet, and show what a Run of it would consist of."""
    return fleets.ValidateFleet(**launch)


@app.verb("run")
@with_options(launch=_run_options)
def run(
    launch: dict[str, Any],
    title: Annotated[str | None, Option(metavar="TEXT", help="The Run's name. Default: the Fleet's.")] = None,
    skip_account_check: SkipCheck = False,
) -> fleets.RunFleet:
    """Start a Run, and return its id at once."""
    return fleets.RunFleet(
        **launch, title=title, skip_account_check=skip_account_check, create_key=invocation().request_id
    )


@app.verb("wait")
def wait(
    run_id: RunId,
    since: Annotated[int, Option(metavar="SEQ", help="Ignore pauses and gates up to this `latestSeq`.")] = 0,
    timeout: options.Timeout = None,
) -> fleets.WaitForRun:
    """Wait until a Run ends, pauses or opens a human gate."""
    return fleets.WaitForRun(run_id=run_id, since=since, timeout=options.seconds(timeout))


@app.verb("status")
def status(run_id: RunId) -> fleets.GetRun:
    """Show a Run and its nodes."""
    return fleets.GetRun(run_id=run_id)


@app.verb("show")
def show(run_id: RunId) -> fleets.ShowRun:
    """Show a Run with its definition, its base commit and all its tasks."""
    return fleets.ShowRun(run_id=run_id)


@app.verb("logs")
def logs(run_id: RunId, node: Node = None) -> fleets.ReadRunLog:
    """Show what has happened in a Run."""
    return fleets.ReadRunLog(run_id=run_id, node=node)


@app.verb("output")
def output(
    run_id: Annotated[str | None, Argument(metavar="[RUN]", help="A Run's id.")] = None,
    node: Node = None,
    attempt: Annotated[int | None, Option(metavar="N", help="An earlier attempt of a command gate.")] = None,
    value: Annotated[str | None, Option(metavar="JSON", help="Submit the calling node's result.")] = None,
    file: Annotated[str | None, Option(metavar="PATH", help="Submit it from a file.")] = None,
    stdin: options.Stdin = False,
) -> fleets.ReadOutput | fleets.SubmitOutput:
    """Read a node's report and output. From inside a node, submit its output."""
    if (text := options.optional_text(value, file, stdin)) is not None:
        if attempt is not None:
            raise CockpitError(Code.OPTION_CONFLICT, "--attempt is for reading an output.")
        return fleets.SubmitOutput(text=text, run_id=run_id, node=node)
    if run_id is None or node is None:
        raise CockpitError(Code.OPTION_REQUIRED, "Name a Run and a --node to read, or give a --value to submit.")
    return fleets.ReadOutput(run_id=run_id, node=node, attempt=attempt)


@app.verb("pause")
def pause(run_id: RunId) -> fleets.PauseRun:
    """Start no more nodes. Those at work finish."""
    return fleets.PauseRun(run_id=run_id)


@app.verb("stop")
def stop(run_id: RunId) -> fleets.StopRun:
    """End the nodes at work. The Run can be resumed."""
    return fleets.StopRun(run_id=run_id)


@app.verb("resume")
def resume(run_id: RunId, sets: Sets = None, unset: Unsets = None) -> fleets.ResumeRun:
    """Go on. Each interrupted or stopped node starts again, in the same workspace."""
    return fleets.ResumeRun(**_resume_fields(run_id, sets, unset))


@app.verb("retry")
def retry(
    run_id: RunId,
    node: Annotated[str, Option("--node", metavar="NODE", help="The node to do again.")],
    sets: Sets = None,
    unset: Unsets = None,
    grant_iterations: Annotated[int, Option(metavar="N", help="More iterations for each loop concerned.")] = 0,
) -> fleets.RetryNode:
    """Do a node again, and all that follows from it."""
    return fleets.RetryNode(**_resume_fields(run_id, sets, unset), node=node, grant_iterations=grant_iterations)


@app.verb("rerun")
def rerun(run_id: RunId, skip_account_check: SkipCheck = False) -> fleets.RunFleet:
    """Start a new Run with the same arguments, from the file as it is now."""
    return fleets.RunFleet(
        rerun_of=run_id,
        skip_account_check=skip_account_check,
        create_key=invocation().request_id,
        environment=invocation().environment(),
    )


@app.verb("complete-tasks")
def complete_tasks(
    run_id: RunId, dry_run: Annotated[bool, Option("--dry-run", help="Only list them.")] = False
) -> fleets.CompleteRunTasks:
    """Complete a Run's tasks that are at rest. Their worktrees stay."""
    return fleets.CompleteRunTasks(run_id=run_id, dry_run=dry_run)


@app.verb("remove")
def remove(run_id: RunId) -> fleets.RemoveRun:
    """Forget an ended Run and its logs. Its tasks, worktrees and branches stay."""
    return fleets.RemoveRun(run_id=run_id)


@side_panel.verb("fleet")
async def show_in_app(run_id: RunId) -> SelectTask:
    """Show a Run's graph in the app."""
    return SelectTask(task_id=(await invocation().call(fleets.GetRun(run_id=run_id))).run.task_id)


def _resume_fields(run_id: str, sets: list[str] | None, unset: list[str] | None) -> dict[str, Any]:
    environment = invocation().environment()
    return {"run_id": run_id, "overrides": _pairs("--set", sets), "unset": unset or [], "environment": environment}


def _pairs(option: str, given: list[str] | None) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for name, equals, value in (pair.partition("=") for pair in given or []):
        if not equals:
            raise CockpitError(Code.INVALID_OPTION, f"Write {option} {name}=VALUE.")
        if name in pairs:
            raise CockpitError(Code.OPTION_REPEATED, f"{option} {name} is given twice.")
        pairs[name] = value
    return pairs
