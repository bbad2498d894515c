"""Set up a project's worktrees and its check, follow a check, and tell agents why it failed."""

import asyncio
from pathlib import Path

from cockpit_server.protocol.checks import FLAKY_CHECK, CheckedConflicts
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations.checks import (
    AwaitMerges,
    CancelChecks,
    CheckTogether,
    GetCheck,
    QueueMerges,
    TellCheckFailure,
)
from cockpit_server.protocol.operations.projects import SetProjectSetup
from cockpit_server.protocol.review import Merged
from cockpit_server.protocol.tasks import Task
from cockpit_server.protocol.workspaces import Project
from cockpit_tui.actions.context import Context
from cockpit_tui.dialogs.check import CheckDialog, Wish
from cockpit_tui.dialogs.chooser import Choice, Chooser
from cockpit_tui.dialogs.form import Form
from cockpit_tui.rendering.labels import counted
from cockpit_tui.state.tasks import host_of
from cockpit_tui.widgets.text_field import TextField


async def edit_setup(context: Context) -> None:
    """A folder in which a task works is offered too, and becomes a project."""
    session = context.session
    projects = list(session.state.projects.values())
    choices: list[Choice[Project | str]] = [
        Choice(project, project.name, session.shorten(project.folders[0])) for project in projects
    ]
    known = {folder for project in projects for folder in project.folders}
    folders = dict.fromkeys([*filter(None, map(_source_of, session.state.tasks.values())), str(session.directory)])
    choices += [Choice(each, Path(each).name or each, session.shorten(each)) for each in folders if each not in known]
    if (chosen := await context.open_dialog(Chooser("Whose worktrees?", choices))) is None:
        return
    if isinstance(chosen, str):
        chosen = Project(id=chosen, name=session.shorten(chosen), folders=[chosen], created_at=session.clock())
    project = chosen
    globs = TextField("\n".join(project.copy_files), placeholder="Such as .env, one on each line")
    command = TextField(project.setup_command or "", placeholder="Such as npm ci; runs outside any sandbox")
    check = TextField(project.check_command or "", placeholder="Such as npm test; must pass before a merge")
    teardown = TextField(project.teardown_command or "", placeholder="Runs before a worktree is removed")

    async def submit() -> None:
        setup = SetProjectSetup(
            project=project.id,
            folder=None if project in projects else project.folders[0],
            copy_files=[line.strip() for line in globs.text.split("\n") if line.strip()],
            command=command.text,
            check=check.text,
            teardown=teardown.text,
        )
        context.notify(f"New worktrees of {(await context.call(setup)).name} will be set up so.")

    fields = {"Copy": globs, "Then run": command, "Check": check, "Teardown": teardown}
    await context.open_dialog(Form(f"Worktrees of {project.name}", fields, submit, "save"))


async def merge_when_checked(context: Context, task: Task, queue: QueueMerges) -> Merged | None:
    """Queue a merge and show its check. None means that the person has been told all there is.

    They may leave before it is over. A refusal is then raised as `merge_failed`, so that no dialog interrupts them.
    """
    client = context.session.hosts.client_of(host_of(task))
    await client.call(queue)
    dialog = CheckDialog(context.session, task, await context.call(GetCheck(task_id=task.id)))
    watching = asyncio.create_task(context.open_dialog(dialog))
    landing = asyncio.create_task(client.call(AwaitMerges(task_ids=[task.id])))
    try:
        await asyncio.wait([watching, landing], return_when=asyncio.FIRST_COMPLETED)
        if not (is_watched := not watching.done()):
            wish = watching.result()
            context.notify(await _grant(context, task, wish) if wish else f"{task.name} merges if its check passes.")
        [queued] = (await landing).merges
        refusal = queued.refusal
        if is_watched and refusal and refusal.code == Code.CHECK_FAILED:
            wish = await watching
            context.notify(await _grant(context, task, wish) if wish else "The check failed, so nothing was merged.")
            return None
    finally:
        landing.cancel()
        if context.app.screen_stack[-1:] == [dialog]:  # there is no screen while the app quits
            dialog.finish(None)
    if refusal is None or refusal.code == Code.CHECK_CANCELLED:
        return queued.merged
    if is_watched:
        raise refusal.as_error()
    raise CockpitError(Code.MERGE_FAILED, f"{task.name}: {refusal.message.splitlines()[0]}")


async def show(context: Context, task: Task) -> None:
    dialog = CheckDialog(context.session, task, await context.call(GetCheck(task_id=task.id)))
    if wish := await context.open_dialog(dialog):
        context.notify(await _grant(context, task, wish))


async def tell(context: Context, task: Task) -> None:
    if context.claim(task.id):
        context.notify(await _grant(context, task, "tell"))


async def cancel(context: Context, task: Task) -> None:
    context.notify(await _grant(context, task, "cancel"))


async def check_together(context: Context) -> None:
    """With a task of another machine selected, that machine's work is meant."""
    client = context.session.hosts.client_of(host_of(context.task))
    context.notify("Checking all open work together.")
    found = await client.call(CheckTogether(environment=context.session.environment))
    context.notify(_verdict(context, found))


async def _grant(context: Context, task: Task, wish: Wish) -> str:
    if wish == "cancel":
        cancelled = await context.call(CancelChecks(task_id=task.id))
        return "Cancelled the check." if cancelled.task_ids else "The check had ended already."
    told = await context.call(TellCheckFailure(task_id=task.id, environment=context.session.environment))
    return f"Sent the failure to {' and '.join(map(context.session.state.name_of, told.task_ids))}."


def _verdict(context: Context, found: CheckedConflicts) -> str:
    name_of = context.session.state.name_of
    groups = [" + ".join(map(name_of, each.task_ids)) or f"{each.into} alone" for each in found.check_failures]
    if groups:
        verdict = f"The check fails with {'; '.join(groups)}."
    elif found.checked_task_ids:
        verdict = f"The check passes with the work of {counted(len(found.checked_task_ids), 'task')}."
    else:
        verdict = "There is no open work to check."
    if found.is_check_flaky:
        verdict = f"{verdict} {FLAKY_CHECK}"
    if not found.unchecked:
        return verdict
    first, *others = found.unchecked
    more = f" ({len(others)} more left out)" if others else ""
    return f"{verdict} {name_of(first.task_id)} was left out: {first.reason}{more}."


def _source_of(task: Task) -> str | None:
    return task.worktree.source_directory if task.worktree and not host_of(task) else None
