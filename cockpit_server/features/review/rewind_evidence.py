"""What tool calls and files' times say about some turns, where their checkpoints say nothing."""

import os
import re
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from cockpit_server.protocol.review import Omission
from cockpit_server.protocol.rules import READ
from cockpit_server.protocol.transcript import Entry
from cockpit_server.workspaces.checkpoints import Checkpoint

_SHELL_WORD = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s'";|&<>()=]+)""")


@dataclass
class Named:
    edited: set[str]  # paths from the top
    mentioned: set[str]  # those too, and the words of commands
    has_move: bool


def named_by_tools(entries: list[Entry], directory: Path, top: Path) -> Named:
    def from_top(names: set[str]) -> Iterator[str]:
        for name in names:
            folder, base = os.path.split(directory / name.replace("\0", ""))
            if (path := Path(os.path.realpath(folder), base)).is_relative_to(top):
                yield str(path.relative_to(top))

    tools = [entry.tool for entry in entries if entry.tool and entry.tool.name != READ]
    edited = set(from_top({change.path for tool in tools for change in tool.changes}))
    words = {word for tool in tools for word in (tool.subject, *map("".join, _SHELL_WORD.findall(tool.subject)))}
    return Named(edited, edited.union(from_top(words)), any("mv" in word.split() for word in words))


def changed_unseen(top: Path, now: Checkpoint, named: Named, since: datetime) -> dict[str, Omission]:
    """The files that no checkpoint holds, and that have changed. Inside a folder, only those that a tool named."""
    ignored_files = (path for path in now.contents.ignored if not path.endswith("/"))
    return {
        path: why
        for path in (*named.mentioned, *ignored_files)
        if (why := now.lacks(path)) and (path in named.edited or has_changed(top / path, since))
    }


def has_changed(file: Path, since: datetime) -> bool:
    """Of a file that is not there, only its folder can tell."""
    status = _status(file) or _status(file.parent)
    return status is not None and status.st_ctime > since.timestamp()


def changed_since(top: Path, paths: Collection[str], moment: datetime) -> list[str]:
    """A time in the future tells nothing: the clock of a network file system can be ahead."""
    return [p for p in paths if (status := _status(top / p)) and moment.timestamp() < status.st_ctime <= time.time()]


def written_before(top: Path, paths: Collection[str], moment: datetime) -> set[str]:
    """A file that is moved keeps its time."""
    return {path for path in paths if (status := _status(top / path)) and status.st_mtime < moment.timestamp()}


def _status(file: Path) -> os.stat_result | None:
    try:
        return file.lstat()
    except OSError:
        return None
