"""Quick facts about git checkouts, for those who cannot wait for `workspaces.git`."""

import os
import subprocess
from pathlib import Path

_GIT_SECONDS = 1


def checkout_holding(folder: Path) -> Path | None:
    """Not asked of git, whose failure must not make a checkout pass for a plain folder."""
    return next((above for above in (folder, *folder.parents) if _is_git_entry(above / ".git")), None)


def from_root_to(folder: Path) -> list[Path]:
    """The folders from the root of its checkout down to this one. Outside a checkout, only itself."""
    root = checkout_holding(folder) or folder
    return [each for each in (*folder.parents[::-1], folder) if each.is_relative_to(root)]


def git_may_show(folder: Path, inner: Path, *options: str) -> bool:
    """Whether git tracks anything at that path, or lists it with these options. True if git does not answer."""
    argv = ["git", "-c", "core.fsmonitor=", "--literal-pathspecs", "ls-files", "--cached", *options, "--", str(inner)]
    try:
        return bool(subprocess.run(argv, cwd=folder, capture_output=True, timeout=_GIT_SECONDS, check=False).stdout)
    except (OSError, subprocess.TimeoutExpired):
        return True


def _is_git_entry(path: Path) -> bool:
    """A sandbox can leave an empty `.git` behind, even in /tmp, which must not make all below it one checkout."""
    try:
        return any(path.iterdir())
    except OSError:
        return os.path.lexists(path)
