"""Folders that Cockpit keeps for a purpose: the Master's, and each Studio's. The folder decides what a task is."""

import os
import re
import shlex
from pathlib import Path

from cockpit_server.protocol.home import Home
from cockpit_server.protocol.studio import StudioKind
from cockpit_server.settings.file import Settings

MODELLER = "openscad"
_STUDIO_ID = re.compile(rf"({'|'.join(StudioKind)})_[0-9a-f]{{8}}")


def master_folder(home: Home) -> Path:
    return (home.path / "master").resolve()


def studios_folder(home: Home) -> Path:
    return (home.path / "studios").resolve()


def kind_of(studio_id: str) -> StudioKind:
    return StudioKind(studio_id.partition("_")[0])


def workspace(home: Home, studio_id: str) -> Path:
    """Named for its kind, because lists group tasks under their folder's name."""
    return studios_folder(home) / studio_id / kind_of(studio_id)


def is_workspace(home: Home, folder: Path) -> bool:
    return bool(_STUDIO_ID.fullmatch(folder.parent.name)) and folder == workspace(home, folder.parent.name)


def modeller(settings: Settings) -> list[str]:
    name, *arguments = shlex.split(settings.text("studio.openscad") or MODELLER)
    return [os.path.expanduser(name), *arguments]  # noqa: PTH111 - pathlib raises for an unknown user
