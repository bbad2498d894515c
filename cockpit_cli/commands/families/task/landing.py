"""Commit a task's work, and land it on a branch."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Annotated, TypedDict, TypeVar

from typer import Argument, Option

from cockpit_cli.commands.families.task.checks import merge_in_order
from cockpit_cli.commands.invocation import invocation
from cockpit_cli.commands.options import TaskId
from cockpit_cli.commands.parsing import Family
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operation import Result
from cockpit_server.protocol.operations.checks import GetCheck, QueueMerges
from cockpit_server.protocol.operations.landing import AsUser, CommitTask, PreviewLanding
from cockpit_server.protocol.operations.review import MergeTask
from cockpit_server.protocol.review import Strategy

app = Family()

Digest = Annotated[str | None, Option(metavar="HEX", help="Refuse unless `task diff` still gives this.")]
LeaveOut = Annotated[list[str] | None, Option(metavar="PATH", help="Leave this uncommitted. May be repeated.")]
PassphraseStdin = Annotated[bool, Option("--passphrase-stdin", help="Read your key's passphrase from standard input.")]
Preview = Annotated[bool, Option("--preview", help="Show what it would take and run, and change nothing.")]


Wanted = TypeVar("Wanted", bound=AsUser)


class UserFields(TypedDict):
    environment: dict[str, str] | None
    passphrase: str | None


def as_user(passphrase_stdin: bool) -> UserFields:
    passphrase = invocation().read_stdin().split("\n")[0].removesuffix("\r") if passphrase_stdin else None
    return {"environment": invocation().environment(), "passphrase": passphrase}


async def unlocking(call: Callable[[Wanted], Awaitable[Result]], wanted: Wanted) -> Result:
    """A person at a terminal is asked for the passphrase, once it turns out that one is needed."""
    try:
        return await call(wanted)
    except CockpitError as error:
        is_missing = error.code == Code.PASSPHRASE_REQUIRED and wanted.passphrase is None
        if not (is_missing and (passphrase := invocation().ask_secret("Passphrase of your key"))):
            raise
    return await call(wanted.model_validate({**dict(wanted), "passphrase": passphrase}))


async def _cancel_on_interrupt(task_ids: Sequence[str]) -> None:
    """The last goes first, or it would begin when the one before it ends."""
    if not invocation().in_task:
        as_json = ["--json"] * invocation().wants_json
        await invocation().send({"interrupt": [["task", "cancel-check", it, *as_json] for it in reversed(task_ids)]})


@app.verb("commit")
async def commit(
    task_id: TaskId,
    message: Annotated[str | None, Option(metavar="TEXT", help="Default: what `--preview` shows.")] = None,
    leave_out: LeaveOut = None,
    digest: Digest = None,
    passphrase_stdin: PassphraseStdin = False,
    preview: Preview = False,
) -> Model:
    """Commit a task's work where it is, with your hooks and signing."""
    if preview:
        _require_alone(message, leave_out, digest, passphrase_stdin)
        return await invocation().call(PreviewLanding(task_id=task_id))
    user = as_user(passphrase_stdin)
    wanted = CommitTask(task_id=task_id, message=message, leave_out=leave_out or [], digest=digest, **user)
    await _cancel_on_interrupt([task_id])
    return await unlocking(invocation().call, wanted)


@app.verb("merge")
async def merge(
    task_ids: Annotated[list[str], Argument(metavar="TASK...", help="Several land in this order.")],
    into: Annotated[str | None, Option(metavar="BRANCH", help="Default: the branch it was made from.")] = None,
    message: Annotated[str | None, Option(metavar="TEXT", help="For its uncommitted work, or the squash.")] = None,
    squash: Annotated[bool, Option("--squash", help="Land all its work as one commit.")] = False,
    rebase: Annotated[bool, Option("--rebase", help="Replay its commits on the branch.")] = False,
    leave_out: LeaveOut = None,
    digest: Digest = None,
    passphrase_stdin: PassphraseStdin = False,
    preview: Preview = False,
) -> Model | None:
    """Land a worktree's work on a branch once its project's check has passed, or refuse and change nothing."""
    task_id, *later = task_ids
    if preview:
        _require_alone(message, squash, rebase, leave_out, digest, passphrase_stdin)
        if later:
            raise CockpitError(Code.INVALID_OPTION, "--preview takes one task.")
        return await invocation().call(PreviewLanding(task_id=task_id, into=into))
    wanted = MergeTask(
        task_id=task_id,
        into=into,
        message=message,
        strategy=_strategy(squash, rebase),
        leave_out=leave_out or [],
        digest=digest,
        **as_user(passphrase_stdin),
    )
    await _cancel_on_interrupt(task_ids)
    if not (later or (await invocation().call(GetCheck(task_id=task_id))).command):
        return await unlocking(invocation().call, wanted)
    queued = await unlocking(merge_in_order, QueueMerges.of(wanted, *later))
    return queued if later else queued.merges[0].merged


def _strategy(squash: bool, rebase: bool) -> Strategy:
    if squash and rebase:
        raise CockpitError(Code.INVALID_OPTION, "Choose either --squash or --rebase.")
    return "squash" if squash else "rebase" if rebase else "merge"


def _require_alone(*others: object) -> None:
    if any(others):
        raise CockpitError(Code.INVALID_OPTION, "--preview changes nothing, so it takes no option that says how.")
