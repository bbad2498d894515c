"""Finish tasks, and bring them back."""

from typing import Annotated

from typer import Option

from cockpit_cli.commands import options
from cockpit_cli.commands.options import TaskId
from cockpit_cli.commands.parsing import Family
from cockpit_cli.commands.session import session
from cockpit_server.protocol.operations import lifecycle

app = Family()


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


@app.verb("worktrees")
def worktrees() -> lifecycle.ListWorktrees:
    """List the worktrees that are on disk or saved, also those whose task is gone."""
    return lifecycle.ListWorktrees()


@app.verb("remove")
def remove(task_id: TaskId) -> lifecycle.RemoveTask:
    """Complete a task, and delete it with its conversation."""
    return lifecycle.RemoveTask(task_id=task_id)


@app.verb("resume")
def resume(
    task_id: TaskId,
    fresh_session: Annotated[bool, Option("--fresh-session", help="Begin anew, from a summary.")] = False,
    carry_on: Annotated[bool, Option("--continue", help="Also tell the agent to finish a failed turn.")] = False,
) -> lifecycle.ResumeTask:
    """Start a stopped task's process again."""
    return lifecycle.ResumeTask(
        task_id=task_id, fresh_session=fresh_session, carry_on=carry_on, environment=session().environment()
    )


@app.verb("retry-start")
def retry_start(
    task_id: TaskId,
    instruction: options.Instruction = None,
    instruction_file: options.InstructionFile = None,
    stdin: options.Stdin = False,
    directory: Annotated[str | None, Option(metavar="PATH", help="Start in this folder instead.")] = None,
    confirm_stop: Annotated[bool, Option("--confirm-stop", help="For a branch: stop its source's turn.")] = False,
) -> lifecycle.RetryStart:
    """Launch a task whose process never started."""
    return lifecycle.RetryStart(
        task_id=task_id,
        instruction=options.optional_text(instruction, instruction_file, stdin),
        directory=options.optional_path(directory),
        confirm_stop=confirm_stop,
        environment=session().environment(),
    )


@app.verb("reconnect")
def reconnect(task_id: TaskId) -> lifecycle.ReconnectTask:
    """Restart a resting agent with its conversation, as is needed after signing in."""
    return lifecycle.ReconnectTask(task_id=task_id, environment=session().environment())
