"""What a prune clears and keeps."""

from rich.console import Group, RenderableType
from rich.text import Text

from cockpit_cli.commands.pretty.tables import table
from cockpit_server.protocol.operations.worktrees import Pruned, PruneItem
from cockpit_server.protocol.text import one_line


def _pruned(pruned: Pruned) -> RenderableType:
    parts: list[RenderableType] = []
    if pruned.kept:
        parts += [_items("Kept", "Holds", pruned.kept)]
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


ALL = (_pruned,)
