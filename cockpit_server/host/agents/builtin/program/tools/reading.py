"""The tools that only look."""

import asyncio
import os
import subprocess
import tempfile
from collections.abc import Awaitable, Callable, Iterator
from fnmatch import fnmatch
from itertools import islice
from pathlib import Path

from pydantic import Field

from cockpit_server.host.agents.builtin.program.tools.base import (
    OUTPUT_BYTES,
    Action,
    Arguments,
    Bounded,
    Place,
    Result,
    ToolError,
)
from cockpit_server.host.agents.builtin.program.tools.shell import execute
from cockpit_server.host.agents.wire import looking
from cockpit_server.protocol import limits
from cockpit_server.protocol.transcript import ToolCall, ToolStatus

_FILE_BYTES = 10 * limits.MIB
_PATHS = 1_000
_SEARCH_SECONDS = 60
# Runs a command on the files that $0 lists. To find nothing is no failure.
_EACH = """xargs -0 sh -c '"$@"; [ $? -le 1 ]' sh "$@" <"$0\""""
_SKIPPED = (".git", ".venv", "node_modules", "__pycache__", ".mypy_cache")


def read_bytes(path: Path) -> bytes:
    if not path.is_file():  # a pipe or a device could block for ever
        raise ToolError(f"{path} is not a file." if path.exists() else f"{path} does not exist.")
    if path.stat().st_size > _FILE_BYTES:
        raise ToolError(f"{path} is over {_FILE_BYTES // limits.MIB} MiB.")
    return path.read_bytes()


def read_text(path: Path) -> str:
    data = read_bytes(path)
    if b"\0" in data:
        raise ToolError(f"{path} is not UTF-8 text.")
    return data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


class Read(Arguments):
    """Read a text file, or a range of its lines."""

    path: str
    offset: int = Field(default=1, ge=1, description="The first line, from 1.")
    limit: int = Field(default=2_000, ge=1, description="How many lines.")

    def prepare(self, place: Place) -> Action:
        path = place.locate(self.path)
        return _looking("Read", place.name(path), path, lambda: _in_thread(self._lines, path))

    def _lines(self, path: Path) -> str:
        lines = read_text(path).removesuffix("\n").split("\n")
        if self.offset > len(lines):
            raise ToolError(f"{path} has only {len(lines)} lines.")
        shown = "\n".join(lines[self.offset - 1 :][: self.limit])
        if len(shown) > OUTPUT_BYTES:
            shown = shown[:OUTPUT_BYTES].rpartition("\n")[0] or f"{shown[:OUTPUT_BYTES]}[… the line goes on]"
        last = self.offset + shown.count("\n")
        return shown if last == len(lines) else f"{shown}\n[Lines {self.offset} to {last} of {len(lines)}.]"


class Ls(Arguments):
    """List a folder. The names of folders end with a slash."""

    path: str = "."

    def prepare(self, place: Place) -> Action:
        path = place.locate(self.path)
        return _looking("List", place.name(path), path, lambda: _in_thread(self._entries, path))

    def _entries(self, folder: Path) -> str:
        return _listing(entry.name + "/" * entry.is_dir() for entry in sorted(folder.iterdir()))


class Find(Arguments):
    """Find files by a glob, such as `*.py` or `src/**/test_*`."""

    pattern: str
    path: str = Field(default=".", description="The folder to look in.")

    def prepare(self, place: Place) -> Action:
        path = place.locate(self.path)
        return _looking("Find", self.pattern, path, lambda: _in_thread(self._matches, path))

    def _matches(self, folder: Path) -> str:
        if not folder.is_dir():
            raise ToolError(f"{folder} is not a folder.")
        pattern = self.pattern.removeprefix("./").replace("**/", "*")  # fnmatch's star crosses folders
        return _listing(name for name in _files(folder) if fnmatch(name, pattern) or fnmatch(name, f"*/{pattern}"))


class Grep(Arguments):
    """Search the files that git does not ignore. Gives each matching line with its file and number."""

    pattern: str = Field(description="A POSIX extended regular expression.")
    path: str = Field(default=".", description="A file or a folder.")
    glob: str = Field(default="*", description="Only files with such a name, as in `*.py`.")
    ignore_case: bool = False
    literal: bool = Field(default=False, description="Take the pattern as plain text.")
    context: int = Field(default=0, ge=0, le=100, description="Lines to show around each match.")

    def prepare(self, place: Place) -> Action:
        path = place.locate(self.path)
        argv = [
            *("grep", "-nHI", "--devices=skip", "-F" if self.literal else "-E"),
            *(["-i"] if self.ignore_case else []),
            *([f"--context={self.context}"] if self.context else []),
            *("-e", self.pattern, "--"),
        ]

        async def search() -> Result:
            if not path.exists():
                raise ToolError(f"{path} does not exist.")
            files = await asyncio.to_thread(self._searched, path, looking.excluded_paths(path, place.unreadable))
            with tempfile.NamedTemporaryFile() as names:
                names.write(b"\0".join(os.fsencode(name) for name in (os.devnull, *map(place.name, files))))
                names.flush()
                found = await execute(["sh", "-c", _EACH, names.name, *argv], place.directory, _SEARCH_SECONDS)
            return found if found.status is ToolStatus.FAILED else Result(found.output or "Nothing matches.")

        return _looking("Search", self.pattern, path, search)

    def _searched(self, path: Path, left_out: list[Path]) -> list[Path]:
        """Not what git ignores, where secrets are kept, and no link, which may lead anywhere."""
        if not path.is_dir():
            return [path]
        passed_over = set(left_out)
        found: list[Path] = []
        for parent, folders, names in os.walk(path):
            if Path(parent) == path or ".git" in (*folders, *names):
                passed_over |= _ignored(Path(parent))
            folders[:] = sorted(n for n in folders if n not in _SKIPPED and Path(parent, n) not in passed_over)
            found += (Path(parent, name) for name in sorted(names) if fnmatch(name, self.glob.removeprefix("**/")))
        return [file for file in found if file not in passed_over and not file.is_symlink()]


def _looking(verb: str, subject: str, path: Path, look: Callable[[], Awaitable[Result]]) -> Action:
    return Action(ToolCall(name=verb, subject=subject), lambda _: look(), looking.request(verb, path))


def _ignored(folder: Path) -> set[Path]:
    argv = ["git", "-c", "core.fsmonitor=", "ls-files", "-zoi", "--exclude-standard", "--directory"]
    listed = subprocess.run(argv, cwd=folder, capture_output=True, stdin=subprocess.DEVNULL, check=False).stdout
    return {folder / os.fsdecode(name) for name in listed.split(b"\0") if name}


async def _in_thread(look: Callable[[Path], str], path: Path) -> Result:
    return Result(await asyncio.to_thread(look, path))


def _files(folder: Path) -> Iterator[str]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if name not in _SKIPPED)
        yield from (str(Path(parent, name).relative_to(folder)) for name in sorted(names))


def _listing(names: Iterator[str]) -> str:
    shown = list(islice(names, _PATHS))
    more = [f"[Only the first {_PATHS} are shown.]"] if next(names, None) else []
    return str(Bounded(os.fsencode("\n".join([*shown, *more])))) or "There are none."
