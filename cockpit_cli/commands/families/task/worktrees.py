"""List and clear away worktrees, and follow a folder that has moved."""

from typing import Annotated

from typer import Argument, Option

from cockpit_cli.commands.invocation import invocation
from cockpit_cli.commands.options import TaskId
from cockpit_cli.commands.output import success
from cockpit_cli.commands.parsing import Family
from cockpit_server.protocol.operations.lifecycle import CreateTask, ListWorktrees
from cockpit_server.protocol.operations.worktrees import PreviewPrune, PreviewWorktree, Prune, Pruned, SetTaskFolder
from cockpit_server.protocol.studio import MASTER
from cockpit_server.protocol.text import plain

app = Family()
prune_app = Family()


@app.verb("worktrees")
def worktrees() -> ListWorktrees:
    """List the worktrees that are on disk or saved, also those whose task is gone."""
    return ListWorktrees()


@app.verb("set-folder")
def set_folder(task_id: TaskId, folder: Annotated[str, Argument(metavar="FOLDER")]) -> SetTaskFolder:
    """Point a task at its folder, or at its worktree's repository, after that has moved."""
    return SetTaskFolder(task_id=task_id, directory=invocation().path(folder))


@prune_app.verb("prune")
async def prune(
    dry_run: Annotated[bool, Option("--dry-run", help="Only show what would be cleared.")] = False,
    ignored: Annotated[bool, Option("--ignored", help="Also clear those that hold only ignored files.")] = False,
    yes: Annotated[bool, Option("--yes", help="Do not ask.")] = False,
) -> Pruned:
    """Clear the worktrees, archives and branches of finished tasks, if their work has landed or they hold none."""
    if not dry_run and (yes or invocation().columns is None):
        return await invocation().call(Prune(ignored=ignored))
    shown = await invocation().call(PreviewPrune(ignored=ignored))
    if dry_run or not shown.cleared:
        return shown
    await invocation().require_yes(f"{success(invocation(), shown)['out']}Clear {len(shown.cleared)} for good?")
    return await invocation().call(Prune(ignored=ignored, task_ids=[item.task_id for item in shown.cleared]))


async def offer_to_copy(create: CreateTask) -> None:
    """Before a repository's first worktree, ask a person whether files such as `.env` are to come along."""
    if create.worktree is None or invocation().columns is None or create.directory == MASTER:
        return
    preview = await invocation().call(PreviewWorktree(directory=create.directory, project=create.project))
    question = f"A new worktree lacks {plain(', '.join(preview.lacking))}. Copy that into this one and later ones?"
    if preview.copying and invocation().ask(question):
        await invocation().call(preview.copying)
