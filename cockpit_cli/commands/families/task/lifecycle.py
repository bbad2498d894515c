"""Review and rewind a task's work, finish the task, and bring it back."""

from typing import Annotated

from typer import Argument, Exit, Option

from cockpit_cli.commands import options
from cockpit_cli.commands.invocation import invocation
from cockpit_cli.commands.options import TaskId
from cockpit_cli.commands.parsing import Family
from cockpit_cli.commands.pretty.diff import describe_diff
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations import lifecycle, review
from cockpit_server.protocol.operations.checks import CheckTogether
from cockpit_server.protocol.operations.reading import GetTask
from cockpit_server.protocol.review import Diff, RewindPart
from cockpit_server.protocol.text import one_line, plain

app = Family()


@app.verb("diff")
async def diff(
    task_id: TaskId,
    paths: Annotated[
        list[str] | None, Argument(metavar="[PATH]...", help="Only these, from the root of the repository.")
    ] = None,
    stat: Annotated[bool, Option("--stat", help="List the files without their patches.")] = False,
    turn: Annotated[str | None, Option(metavar="N", help="Only that turn's changes: from 1, or `last`.")] = None,
    unseen: Annotated[bool, Option("--unseen", help="Only what has changed since you last looked.")] = False,
    mark_seen: Annotated[bool, Option("--mark-seen", help="Record that you have looked, up to here.")] = False,
) -> Diff:
    """Show what a task changed since it began, committed or not."""
    number = None if turn is None else _turn_number("--turn", turn)
    wanted = review.GetDiff(task_id=task_id, paths=paths or [], patches=not stat, turn=number, unseen=unseen)
    changes = await invocation().call(wanted)
    if mark_seen:
        await invocation().call(review.MarkSeen(task_id=task_id, checkpoint=changes.checkpoint))
    if invocation().columns is None:
        return changes
    await invocation().send({"out": describe_diff(changes)})
    raise Exit


@app.verb("turns")
def turns(task_id: TaskId) -> review.ListTurns:
    """List a task's turns, each with the size of its changes."""
    return review.ListTurns(task_id=task_id)


@app.verb("rewind")
def rewind(
    task_id: TaskId,
    before: Annotated[str | None, Option(metavar="N", help="The first turn to take back: from 1, or `last`.")] = None,
    only: Annotated[RewindPart | None, Option(help="Default: both; outside git, the conversation.")] = None,
    keep: Annotated[list[str] | None, Option(metavar="PATH", help="Leave this file of the preview as it is.")] = None,
    preview: Annotated[bool, Option("--preview", help="Show what would change, and change nothing.")] = False,
    digest: Annotated[str | None, Option(metavar="HEX", help="Refuse unless `--preview` still gives this.")] = None,
    undo: Annotated[bool, Option("--undo", help="Undo the last rewind.")] = False,
) -> review.RewindTask | review.PreviewRewind | review.UndoRewind:
    """Put a task's files and conversation back to before a turn. Its commits stay."""
    if undo:
        if before or keep or preview or digest or only == "conversation":
            raise CockpitError(Code.INVALID_OPTION, "--undo goes with no other option but --only files.")
        return review.UndoRewind(task_id=task_id, only_files=only == "files")
    if before is None:
        raise CockpitError(
            Code.INVALID_OPTION, f"Name a turn with --before. `cockpit task turns {task_id}` lists them."
        )
    number = _turn_number("--before", before)
    if keep and only == "conversation":
        raise CockpitError(Code.INVALID_OPTION, "--only conversation keeps every file, so it takes no --keep.")
    if not preview:
        return review.RewindTask(task_id=task_id, before=number, only=only, keep=keep or [], digest=digest)
    if only or keep or digest:
        raise CockpitError(Code.INVALID_OPTION, "--preview shows everything, and takes no --only, --keep or --digest.")
    return review.PreviewRewind(task_id=task_id, before=number)


def _turn_number(option: str, text: str) -> review.TurnNumber:
    if text == "last":
        return "last"
    if not (text.isdecimal() and len(text) < 10):
        raise CockpitError(Code.INVALID_OPTION, f"{option} takes a turn's number or `last`, not {text!r}.")
    return int(text)


@app.verb("conflicts")
def conflicts(
    task_id: Annotated[str | None, Argument(metavar="[TASK]", help="Only this task's.")] = None,
    check: Annotated[bool, Option("--check", help="Also run the project's check on all open work.")] = False,
) -> review.ListConflicts | CheckTogether:
    """List the open tasks whose worktrees would conflict."""
    if check:
        return CheckTogether(task_id=task_id, environment=invocation().environment())
    return review.ListConflicts(task_id=task_id)


@app.verb("skip-setup")
def skip_setup(task_id: TaskId) -> review.SkipSetup:
    """Start a task's agent without its worktree's set-up, which has failed or is running."""
    return review.SkipSetup(task_id=task_id)


@app.verb("complete")
def complete(
    task_id: TaskId,
    keep_worktree: Annotated[bool, Option("--keep-worktree", help="Leave its worktree in place.")] = False,
) -> lifecycle.CompleteTask:
    """Stop a task and put it away. Its worktree is saved, then removed."""
    return lifecycle.CompleteTask(task_id=task_id, keep_worktree=keep_worktree)


@app.verb("restore")
def restore(task_id: TaskId) -> lifecycle.RestoreTask:
    """Bring back a completed task with its queue and worktree, or a removed task's worktree."""
    return lifecycle.RestoreTask(task_id=task_id)


@app.verb("remove")
async def remove(
    task_id: TaskId, yes: Annotated[bool, Option("--yes", help="Do not ask.")] = False
) -> lifecycle.RemovedTask:
    """Complete a task, and delete it with its conversation. Only at a terminal does it ask first."""
    if not yes and invocation().columns is not None:
        task = await invocation().call(GetTask(task_id=task_id, turns=0))
        question = f"Delete {one_line(plain(task.name), 80)!r} and its conversation for good?"
        await invocation().require_yes(question + (" Any work that has not landed is saved." if task.worktree else ""))
    return await invocation().call(lifecycle.RemoveTask(task_id=task_id))


@app.verb("resume")
def resume(
    task_id: TaskId,
    fresh_session: Annotated[bool, Option("--fresh-session", help="Begin anew, from a summary.")] = False,
    carry_on: Annotated[bool, Option("--continue", help="Also tell the agent to finish a failed turn.")] = False,
    env: options.Env = None,
) -> lifecycle.ResumeTask:
    """Start a stopped task's process again."""
    return lifecycle.ResumeTask(
        task_id=task_id,
        fresh_session=fresh_session,
        carry_on=carry_on,
        environment=invocation().environment(),
        extra_environment=options.variables(env),
    )


@app.verb("retry-start")
def retry_start(
    task_id: TaskId,
    instruction: options.Instruction = None,
    instruction_file: options.InstructionFile = None,
    stdin: options.Stdin = False,
    directory: Annotated[str | None, Option(metavar="PATH", help="Start in this folder instead.")] = None,
    confirm_stop: Annotated[bool, Option("--confirm-stop", help="For a branch: stop its source's turn.")] = False,
    env: options.Env = None,
) -> lifecycle.RetryStart:
    """Launch a task whose process never started."""
    return lifecycle.RetryStart(
        task_id=task_id,
        instruction=options.optional_text(instruction, instruction_file, stdin),
        directory=options.optional_path(directory),
        confirm_stop=confirm_stop,
        environment=invocation().environment(),
        extra_environment=options.variables(env),
    )


@app.verb("reconnect")
def reconnect(task_id: TaskId) -> lifecycle.ReconnectTask:
    """Restart a resting agent with its conversation, as is needed after signing in."""
    return lifecycle.ReconnectTask(task_id=task_id, environment=invocation().environment())
