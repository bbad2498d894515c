"""Folders that a tool can build again, such as `node_modules`, and whether somebody has edited one by hand."""

import os
from pathlib import Path

NAMES = {"node_modules", "__pycache__", ".next", ".nuxt", ".turbo", ".gradle", ".tox"}
SIGNS = ("CACHEDIR.TAG", "pyvenv.cfg")
# What npm, pnpm, Yarn and Python's installers write when they are done.
_INSTALL_RECORDS = (".package-lock.json", ".modules.yaml", ".yarn-*", "lib/*/site-packages/*.dist-info/RECORD")
_SECONDS_OF_INSTALL = 2  # allowed to an installer that leaves no record


def is_rebuildable(folder: Path) -> bool:
    return folder.name in NAMES or any((folder / sign).is_file() for sign in SIGNS)


def edits_in(folder: Path) -> list[str]:
    """The files of installed packages that are newer than the last install. Nobody edits a cache."""
    if folder.name != "node_modules" and not (folder / "pyvenv.cfg").is_file():
        return []
    records = (file.lstat().st_mtime for pattern in _INSTALL_RECORDS for file in folder.glob(pattern))
    installed_at = max(records, default=folder.lstat().st_mtime + _SECONDS_OF_INSTALL)
    edited = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name == ".pnpm" or not name.startswith((".", "__pycache__"))]
        files = (Path(parent, name) for name in names if not name.startswith("."))
        edited += [str(file.relative_to(folder)) for file in files if file.lstat().st_mtime > installed_at]
    return edited
