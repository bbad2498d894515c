"""Which git checkout a folder lies in. Git is not asked: its failure must not make one pass for a plain folder."""

import os
from pathlib import Path


def checkout_holding(folder: Path) -> Path | None:
    return next((above for above in (folder, *folder.parents) if _is_git_entry(above / ".git")), None)


def from_root_to(folder: Path) -> list[Path]:
    """The folders from the root of its checkout down to this one. Outside a checkout, only itself."""
    root = checkout_holding(folder) or folder
    return [each for each in (*folder.parents[::-1], folder) if each.is_relative_to(root)]


def _is_git_entry(path: Path) -> bool:
    """A sandbox can leave an empty `.git` behind, even in /tmp, which must not make all below it one checkout."""
    try:
        return any(path.iterdir())
    except OSError:
        return os.path.lexists(path)
