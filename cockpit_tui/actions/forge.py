"""Start a task from an issue, push its work to a pull request, and decide about feedback and forks."""

from functools import partial

from cockpit_server.protocol.agents import Capability
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.forge import Pushed
from cockpit_server.protocol.operations.forge import PreviewPullRequest, PushTask, TrustFork
from cockpit_server.protocol.operations.messages import SendMessage
from cockpit_server.protocol.tasks import Task
from cockpit_server.protocol.text import plain
from cockpit_tui.actions.context import Context
from cockpit_tui.actions.landing import request_about_hook
from cockpit_tui.actions.navigation import enter_task
from cockpit_tui.dialogs.chooser import confirmation
from cockpit_tui.dialogs.forge import PullRequestDialog, PullRequestForm
from cockpit_tui.dialogs.form import Form
from cockpit_tui.dialogs.landing import RefusalDialog
from cockpit_tui.dialogs.new_task import NewTaskForm
from cockpit_tui.rendering.diffs import named_paths
from cockpit_tui.rendering.forge import open_pull_of
from cockpit_tui.state.review import EVERYTHING
from cockpit_tui.state.tasks import host_of
from cockpit_tui.widgets.secret_field import SecretField


async def start_task(context: Context) -> None:
    """It offers the repository of the task that is open."""
    current = context.task
    folder = current.worktree.source_directory if current and current.worktree and not host_of(current) else None
    if task := await context.open_dialog(NewTaskForm(context.session, "", is_from_forge=True, folder=folder)):
        enter_task(context, task)


async def show(context: Context, task: Task) -> None:
    wanted = await context.open_dialog(PullRequestDialog(context.session, task)) if task.pull_request else "push"
    if wanted:
        await push(context, task)


async def push(context: Context, task: Task) -> None:
    if task.untrusted_fork:
        await trust_fork(context, task)
    elif not context.claim(task.id):
        return
    elif open_pull_of(task) and (digest := await _digest_of_plain_fix(context, task)):
        context.notify(f"Pushing {task.name}…")
        await _push(context, task, PushTask(task_id=task.id, digest=digest))
    else:
        await context.open_dialog(PullRequestForm(context.session, task, partial(_push, context, task)))


async def _digest_of_plain_fix(context: Context, task: Task) -> str | None:
    """None if the push would open a pull request, run a changed hook, or publish a new file that is not on screen."""
    view = context.screen.centre.diff
    is_reviewed = view.is_active and view.task_id == task.id and view.span == EVERYTHING
    seen = view.rows.diff.digest if is_reviewed and view.rows else None
    draft = await context.call(PreviewPullRequest(task_id=task.id, environment=context.session.environment))
    is_plain = draft.open_already and not draft.work.changed_hooks and (seen or not draft.new_files)
    return (seen or draft.work.digest) if is_plain else None


async def trust_fork(context: Context, task: Task) -> None:
    warning = (
        f"The code from {plain(task.untrusted_fork or '')} will run as you, outside any sandbox: in the set-up,"
        " the check, git's hooks and the agent's configuration. Files such as .env are copied to it. Read it first."
    )
    if await context.open_dialog(confirmation("Trust this fork?", warning, "Trust it")):
        await context.call(TrustFork(task_id=task.id))


async def _push(context: Context, task: Task, wanted: PushTask) -> None:
    wanted.environment = context.session.environment
    try:
        context.notify(_outcome(await context.call(wanted)))
    except CockpitError as error:
        if error.code == Code.PASSPHRASE_REQUIRED and (passphrase := await _ask_for_passphrase(context, error)):
            await _push(context, task, wanted.model_copy(update={"passphrase": passphrase}))
        elif "output" not in error.details:
            raise
        else:
            await _offer_to_agent(context, task, error)


async def _ask_for_passphrase(context: Context, error: CockpitError) -> str | None:
    async def typed() -> str:
        return field.text

    field = SecretField("It is not kept")
    form = Form("Push", {"Passphrase": field}, typed, "push")
    form.show_problem(error.message)
    return await form.open(context.app)


async def _offer_to_agent(context: Context, task: Task, error: CockpitError) -> None:
    can_send = error.code == Code.HOOK_REFUSED and Capability.COMMAND not in task.capabilities
    if not await RefusalDialog("Not pushed", error, can_send).open(context.app):
        raise CockpitError(error.code, error.message.partition("\n")[0])
    request = SendMessage(task_id=task.id, text=request_about_hook(error), environment=context.session.environment)
    await context.session.outbox.send(request)


def _outcome(pushed: Pushed) -> str:
    number = pushed.pull_request and pushed.pull_request.number
    done = {
        "opened": f"Opened pull request {number}.",
        "updated": f"Pushed to pull request {number}.",
        "up_to_date": f"Pull request {number} has it all already.",
        "pushed": f"Pushed {plain(pushed.branch)}. {plain(pushed.url or '')}".strip(),
    }[pushed.outcome]
    left_out = f"Left out: {named_paths(pushed.left_out)}." if pushed.left_out else None
    return " ".join(filter(None, [done, left_out, pushed.note if number else None]))
