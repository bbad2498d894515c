"""Prune what finished tasks have left, and follow a folder that has moved."""

from cockpit_server.protocol.operations.worktrees import PreviewPrune, Prune, SetTaskFolder
from cockpit_server.protocol.tasks import Task
from cockpit_tui.actions.context import Context
from cockpit_tui.dialogs.form import text_form
from cockpit_tui.dialogs.worktrees import PruneDialog
from cockpit_tui.rendering.labels import counted
from cockpit_tui.state.tasks import host_of


async def prune(context: Context) -> None:
    shown = await context.call(PreviewPrune())
    if not (shown.cleared or shown.kept):
        context.notify("No finished task has left a worktree, an archive or a branch.")
    elif chosen := await context.open_dialog(PruneDialog(shown)):
        ignored = any(item.holds == "ignored_files" for item in chosen)
        pruned = await context.call(Prune(ignored=ignored, task_ids=[item.task_id for item in chosen]))
        kept = f" Kept {len(pruned.kept)} after all: {pruned.kept[0].reason}." if pruned.kept else ""
        context.notify(f"Cleared what {counted(len(pruned.cleared), 'task')} left.{kept}")


async def set_folder(context: Context, task: Task) -> None:
    session, is_here = context.session, host_of(task) is None

    async def submit(typed: str) -> None:
        await context.call(SetTaskFolder(task_id=task.id, directory=session.resolve(typed) if is_here else typed))
        context.notify(f"{task.name} now uses {typed}.")

    old = task.worktree.source_directory if task.worktree else task.directory
    shown = session.shorten(old) if is_here else old
    await context.open_dialog(text_form("Where is its folder now?", "save", submit, shown, multiline=False))
