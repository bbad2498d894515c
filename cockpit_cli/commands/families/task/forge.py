"""A task's pull request: push to it, and decide about its feedback."""

from typing import Annotated

from typer import Argument, Option

from cockpit_cli.commands.families.task.landing import Digest, LeaveOut, PassphraseStdin, as_user, unlocking
from cockpit_cli.commands.invocation import invocation
from cockpit_cli.commands.options import TaskId
from cockpit_cli.commands.parsing import Family
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.forge import PullRequestDetail
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operations.forge import (
    DismissFeedback,
    GetPullRequest,
    PreviewPullRequest,
    PushTask,
    SendFeedback,
    TrustFork,
)

app = Family()


@app.verb("pr")
async def pr(
    task_id: TaskId,
    title: Annotated[str | None, Option(metavar="TEXT", help="Default: what `--preview` shows.")] = None,
    body: Annotated[str | None, Option(metavar="TEXT", help="Default: what `--preview` shows.")] = None,
    body_file: Annotated[str | None, Option(metavar="PATH", help="Read the body from this file.")] = None,
    into: Annotated[str | None, Option(metavar="BRANCH", help="Default: the branch it was made from.")] = None,
    draft: Annotated[bool, Option("--draft", help="Open it as a draft.")] = False,
    force: Annotated[bool, Option("--force", help="After a rebase: replace what the task has pushed.")] = False,
    message: Annotated[str | None, Option(metavar="TEXT", help="For the commit of its uncommitted work.")] = None,
    leave_out: LeaveOut = None,
    digest: Digest = None,
    passphrase_stdin: PassphraseStdin = False,
    preview: Annotated[bool, Option("--preview", help="Show the title and body, and push nothing.")] = False,
) -> Model:
    """Commit and push a worktree's work, and open its pull request unless it has one."""
    if preview:
        if any((title, body, body_file, draft, force, message, leave_out, digest, passphrase_stdin)):
            raise CockpitError(Code.INVALID_OPTION, "--preview goes with no other option but --into.")
        previewing = PreviewPullRequest(task_id=task_id, into=into, environment=invocation().environment())
        return await invocation().call(previewing)
    if body_file is not None:
        if body is not None:
            raise CockpitError(Code.INPUT_SOURCE_CONFLICT, "Give either --body or --body-file.")
        body = invocation().read_file(body_file).replace("\r\n", "\n")
    wanted = PushTask(
        task_id=task_id,
        title=title,
        body=body,
        into=into,
        draft=draft,
        force=force,
        message=message,
        leave_out=leave_out or [],
        digest=digest,
        **as_user(passphrase_stdin),
    )
    return await unlocking(invocation().call, wanted)


@app.verb("feedback")
async def feedback(
    task_id: TaskId,
    ids: Annotated[list[str] | None, Argument(metavar="[ID]...", help="What to send or dismiss.")] = None,
    send: Annotated[bool, Option("--send", help="Give these to the agent.")] = False,
    dismiss: Annotated[bool, Option("--dismiss", help="Drop these.")] = False,
) -> PullRequestDetail:
    """Show the checks and reviews of a task's pull request, and the feedback that waits for you."""
    if send + dismiss != bool(ids):
        raise CockpitError(Code.INVALID_OPTION, "Give ids together with either --send or --dismiss.")
    if ids:
        return await invocation().call((SendFeedback if send else DismissFeedback)(task_id=task_id, ids=ids))
    return await invocation().call(
        GetPullRequest(task_id=task_id, refresh=True, environment=invocation().environment())
    )


@app.verb("trust-fork")
def trust_fork(task_id: TaskId) -> TrustFork:
    """Agree that a fork's code may be run: its set-up, checks, hooks and agent configuration."""
    return TrustFork(task_id=task_id)
