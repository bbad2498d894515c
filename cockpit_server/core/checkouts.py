"""Quick facts about git checkouts, for synchronous code, which cannot await `workspaces.git`."""

import os
import subprocess
from pathlib import Path

_GIT_SECONDS = 2
_NAMES_A_PROGRAM = r"^(filter\.|core\.fsmonitor|gpg\..*program|diff\.(external|.*\.(textconv|command)))"


def checkout_holding(folder: Path) -> Path | None:
    """Return the top of the folder's checkout. Git is not asked, since its failure must not hide a checkout."""
    return next((above for above in (folder, *folder.parents) if _is_git_entry(above / ".git")), None)


def from_root_to(folder: Path) -> list[Path]:
    """The folders from the root of its checkout down to this one. Outside a checkout, only itself."""
    root = checkout_holding(folder) or folder
    return [each for each in (*folder.parents[::-1], folder) if each.is_relative_to(root)]


def git_may_show(folder: Path, inner: Path, *options: str) -> bool:
    """Whether git tracks anything at that path, or lists it with these options. True if git does not answer."""
    return _ask_git(folder, "--literal-pathspecs", "ls-files", "--cached", *options, "--", str(inner)) != b""


def runs_own_programs(folder: Path) -> bool:
    """Whether even `git status` or `git diff` may run a program that the repository's own configuration names."""
    configured = _ask_git(folder, "config", "--show-scope", "--name-only", "--get-regexp", _NAMES_A_PROGRAM)
    hook = _ask_git(folder, "rev-parse", "--git-path", "hooks/post-index-change")
    if configured is None or hook is None:
        return True
    has_hook = bool(hook) and os.path.lexists(folder / os.fsdecode(hook.rstrip(b"\n")))
    return has_hook or any(line.startswith((b"local", b"worktree")) for line in configured.splitlines())


def _ask_git(folder: Path, *arguments: str) -> bytes | None:
    argv = ["git", "-C", str(folder), "-c", "core.fsmonitor=", *arguments]
    try:
        return subprocess.run(argv, capture_output=True, timeout=_GIT_SECONDS, check=False).stdout
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return None


def _is_git_entry(path: Path) -> bool:
    """A sandbox can leave a hollow `.git` behind, even in /tmp, which must not make all below it one checkout."""
    try:
        if path.is_file():
            return path.stat().st_size > 0
        return any(inner.name in ("HEAD", "objects") for inner in path.iterdir())
    except OSError:
        return os.path.lexists(path)
