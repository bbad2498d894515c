"""Worktrees, their set-up, and what a prune clears and keeps."""

from os.path import commonpath
from pathlib import Path

from rich.console import Group, RenderableType
from rich.text import Text

from cockpit_cli.commands.pretty import tasks
from cockpit_cli.commands.pretty.tables import facts_line, table
from cockpit_server.protocol.operations.lifecycle import KeptWorktree, RemovedTask, RestoredTask
from cockpit_server.protocol.operations.worktrees import Pruned, PruneItem
from cockpit_server.protocol.text import one_line, plain
from cockpit_server.protocol.workspaces import Project, Worktree


def worktrees(listed: list[KeptWorktree]) -> RenderableType:
    """They all lie in one folder, which is named once."""
    rows = [(it.task_id, it.name or "(no task)", it.worktree.state, it.worktree.branch) for it in listed]
    above = Path(commonpath([Path(it.worktree.path).parent for it in listed]))
    folders = [str(Path(it.worktree.path).relative_to(above)) for it in listed]
    shown = table(
        ("Task", "Name", "State", "Branch", "Folder"), ((*row, it) for row, it in zip(rows, folders, strict=True))
    )
    return Group(shown, facts_line(f"The folders are in {above}"))


def _project(project: Project) -> RenderableType:
    values = {
        "Folders": "\n".join(project.folders),
        "Copies": ", ".join(project.copy_files),
        "Set-up": project.setup_command,
        "Check": project.check_command,
        "Teardown": project.teardown_command,
    }
    rows = [(Text(name, "dim"), value) for name, value in values.items() if value]
    return Group(Text.assemble((project.id, "bold"), "  ", plain(project.name)), table((), rows))


def _restored(restored: RestoredTask) -> RenderableType:
    if restored.task:
        return tasks.one_task(restored.task)
    place = f": {restored.worktree.path}" if restored.worktree else "."
    return Group(Text(plain(f"Brought back the worktree of {restored.task_id}{place}")), *_note(restored.worktree))


def _removed(removed: RemovedTask) -> RenderableType:
    is_saved = removed.worktree and removed.worktree.state == "removed"
    saved = f" Its worktree was saved: `cockpit task restore {removed.id}` brings it back." if is_saved else ""
    return Group(Text(f"Removed {removed.id}.{saved}"), *_note(removed.worktree))


def _note(worktree: Worktree | None) -> list[Text]:
    return [Text(plain(worktree.note), "yellow")] if worktree and worktree.note else []


def _pruned(pruned: Pruned) -> RenderableType:
    parts: list[RenderableType] = []
    if pruned.kept:
        parts += [_items("Kept", "Holds", pruned.kept)]
        parts.append(Text("`cockpit task restore TASK` brings one back, to land or delete what it holds.", "dim"))
        if any(item.holds == "ignored_files" for item in pruned.kept):
            parts.append(Text("--ignored also clears those that hold only ignored files.", "dim"))
        parts.append(Text())
    if not pruned.cleared:
        return Group(*parts, Text("Nothing to clear.", "dim"))
    if pruned.dry_run:
        return Group(*parts, _items("To clear", "Why", pruned.cleared))
    branches = sum(item.is_branch_deleted for item in pruned.cleared)
    tasks = f"{len(pruned.cleared)} task{'s' * (len(pruned.cleared) != 1)}"
    return Group(*parts, Text(f"Cleared what {tasks} left, with {branches} branch{'es' * (branches != 1)}.", "green"))


def _items(heading: str, why: str, items: list[PruneItem]) -> RenderableType:
    rows = [(item.task_id, one_line(item.branch, 40), item.reason) for item in items]
    return table((heading, "Branch", why), rows)


ALL = (_project, _restored, _removed, _pruned)
