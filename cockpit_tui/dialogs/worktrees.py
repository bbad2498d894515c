"""What a new worktree begins at and is given, and the list of what a prune would clear."""

from rich.text import Text
from textual.strip import Strip

from cockpit_server.protocol.operations.worktrees import Pruned, PruneItem, WorktreePreview
from cockpit_server.protocol.text import one_line, visible
from cockpit_tui.dialogs.chooser import Choice, Chooser
from cockpit_tui.dialogs.form import Option
from cockpit_tui.dialogs.text_dialog import TextDialog
from cockpit_tui.rendering.blocks import Rule
from cockpit_tui.rendering.labels import counted
from cockpit_tui.rendering.painter import EMPTY_LINE, Painter, styled

CURRENT_BASE = Option(None, "the folder's branch")
TYPED_BASE = Option("", "another", "a tag, a commit or a remote's branch")
_NAME_WIDTH = 30


def base_options(preview: WorktreePreview) -> list[Option]:
    return [
        Option(None, visible(preview.branch), "the folder's branch") if preview.branch else CURRENT_BASE,
        *(Option(remote, visible(remote), "its default branch, fetched first") for remote in preview.remotes),
        *(Option(branch, visible(branch)) for branch in preview.branches if branch != preview.branch),
        TYPED_BASE,
    ]


def copy_question(preview: WorktreePreview) -> Chooser[bool]:
    choices = [Choice(False, "Start without"), Choice(True, "Copy and start", "into later worktrees too")]
    message = f"A new worktree lacks what git does not track: {visible(', '.join(preview.lacking))}."
    return Chooser("Bring your local settings?", choices, message=message)


class PruneDialog(TextDialog[list[PruneItem]]):
    """Its answer is what to clear."""

    def __init__(self, pruned: Pruned) -> None:
        super().__init__("Prune finished tasks")
        self._pruned = pruned
        self._optional = [item for item in pruned.kept if item.holds == "ignored_files"]
        self._takes_ignored = False

    @property
    def _cleared(self) -> list[PruneItem]:
        return [*self._pruned.cleared, *(self._optional if self._takes_ignored else [])]

    def lines(self, painter: Painter, width: int) -> list[Strip]:
        cleared = self._cleared
        kept = [item for item in self._pruned.kept if item not in cleared]
        opening = "This deletes worktrees, archives and branches. Conversations stay."
        lines = painter.wrap(styled((opening if cleared else "There is nothing to clear.", "muted")), width)
        column = min(max(len(_name(item)) for item in (*cleared, *kept)), width // 2) + 2
        for heading, items, style in (("To clear", cleared, "good"), ("Kept", kept, "waiting")):
            if items:
                lines += [EMPTY_LINE, *Rule(f"{heading}: {len(items)}", "strong").paint(painter, width)]
            for item in items:
                lead = styled(_name(item))
                lead.truncate(column - 2, overflow="ellipsis", pad=True)
                reason = styled((visible(item.reason), style))
                lines += painter.wrap_indented(lead + "  ", Text(" " * column), reason, width)
        return lines

    def usable_keys(self) -> list[tuple[str, str]]:
        clearing = [("y", f"clear {counted(len(self._cleared), 'task')}")] if self._cleared else []
        ignored = "keep ignored files" if self._takes_ignored else "clear ignored files too"
        return [*clearing, *([("i", ignored)] if self._optional else []), ("esc", "close")]

    def press(self, key: str) -> bool:
        if key == "y" and self._cleared:
            self.finish(self._cleared)
        elif key == "i" and self._optional:
            self._takes_ignored = not self._takes_ignored
            self.redraw()
            self.redraw_captions()
        else:
            return super().press(key)
        return True


def _name(item: PruneItem) -> str:
    return visible(one_line(item.name or item.branch, _NAME_WIDTH))
