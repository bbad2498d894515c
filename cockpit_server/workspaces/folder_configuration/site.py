"""Where a folder lies. Git is not asked: it fails in a repository of another user, which must not pass for none."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cockpit_server.core.checkouts import checkout_holding

_LINK_BYTES = 8192


@dataclass(frozen=True)
class Site:
    folder: Path
    checkout: Path | None  # its top
    root: Path  # what trust is kept for: the repository's main checkout, or outside git the folder

    @classmethod
    def of(cls, folder: Path) -> "Site":
        folder = Path(os.path.realpath(folder))
        checkout = checkout_holding(folder)
        return cls(folder, checkout, _main_checkout(checkout) if checkout else folder)

    @property
    def top(self) -> Path:
        return self.checkout or self.folder

    @property
    def in_main_checkout(self) -> "Site":
        return Site(self.root / self.folder.relative_to(self.top), self.checkout and self.root, self.root)


def _main_checkout(checkout: Path) -> Path:
    """Any folder can claim to be a worktree, so the repository must name it in return."""
    with suppress(OSError, ValueError):
        git_dir = _linked(checkout / ".git")
        if git_dir.parent.name == "worktrees" and _linked(git_dir / "gitdir") == checkout / ".git":
            shared = git_dir.parent.parent
            return shared.parent if shared.name == ".git" else shared
    return checkout


def _linked(file: Path) -> Path:
    if not file.is_file():
        raise FileNotFoundError(file)
    with file.open("rb") as opened:
        target = os.fsdecode(opened.read(_LINK_BYTES)).removeprefix("gitdir: ").rstrip("\r\n")
    return Path(os.path.realpath(file.parent / target))
