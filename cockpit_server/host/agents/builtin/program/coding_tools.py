"""The agent's own tools: bash, read, ls, find, grep, write, edit and question."""

import asyncio
import os
import signal
import stat
import subprocess
import tempfile
from asyncio.subprocess import DEVNULL
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from itertools import islice
from pathlib import Path

import psutil
from pydantic import Field

from cockpit_server.core.store.files import write_whole
from cockpit_server.host.agents.builtin.program.tools import (
    OUTPUT_BYTES,
    Action,
    Arguments,
    BoundedOutput,
    Context,
    Result,
    Tool,
    ToolError,
    Workspace,
)
from cockpit_server.host.agents.wire import diffs, reads
from cockpit_server.host.agents.wire.questions import question_request
from cockpit_server.protocol import limits, requests
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.requests import Option, RequestContent, RequestKind, RequestType
from cockpit_server.protocol.transcript import FileChange, ToolCall, ToolStatus

_DRAIN_SECONDS = 0.5
_FILE_BYTES = 10 * limits.MIB
_MAX_PATHS = 1_000
_PROGRESS_SECONDS = 0.2
_SEARCH_SECONDS = 60
# Runs a command on the files that $0 lists. Status 1, for no match, is not a failure.
_XARGS_SCRIPT = """xargs -0 sh -c '"$@"; [ $? -le 1 ]' sh "$@" <"$0\""""
_SKIPPED_FOLDERS = (".git", ".venv", "node_modules", "__pycache__", ".mypy_cache")


def coding_tools() -> list[Tool]:
    return [arguments.as_tool() for arguments in (Read, Grep, Find, Ls, Edit, Write, Bash, Question)]


class Bash(Arguments):
    """Run a bash command in the working directory, with no input. Gives its output and exit status."""

    command: str = Field(min_length=1)
    timeout: float = Field(default=600, gt=0, le=86_400, description="Seconds after which it is ended.")

    def prepare(self, workspace: Workspace) -> Action:
        request = RequestContent(
            kind=RequestKind.APPROVAL,
            request_type=RequestType.COMMAND_EXECUTION_APPROVAL,
            action="run",
            detail=self.command,
            directory=str(workspace.directory),
        )
        argv = ["bash", "-c", "--", self.command]
        return Action(
            ToolCall(name="Run", subject=self.command),
            lambda context: execute(argv, workspace.directory, self.timeout, context.show_output),
            request,
        )


class _OutputReader(asyncio.Protocol):
    def __init__(self) -> None:
        self.text = BoundedOutput()
        self.has_grown = asyncio.Event()
        self.closed: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def data_received(self, data: bytes) -> None:
        self.text.add(data)
        self.has_grown.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set_result(None)


async def _show_progress(output: _OutputReader, show: Callable[[str], None]) -> None:
    while True:
        await output.has_grown.wait()
        await asyncio.sleep(_PROGRESS_SECONDS)
        output.has_grown.clear()
        show(str(output.text))


async def execute(
    argv: Sequence[str], directory: Path, seconds: float, show: Callable[[str], None] = lambda _: None
) -> Result:
    """Run a command. If it is cancelled or times out, end everything that it started."""
    # With its own pipes, asyncio would wait for a server that the command leaves running in the background.
    reading, writing = os.pipe()
    try:
        _, output = await asyncio.get_running_loop().connect_read_pipe(_OutputReader, os.fdopen(reading, "rb"))
        process = await asyncio.create_subprocess_exec(
            *argv, cwd=directory, stdin=DEVNULL, stdout=writing, stderr=writing, start_new_session=True
        )
    finally:
        os.close(writing)
    progress = asyncio.create_task(_show_progress(output, show))
    try:
        exit_code = await asyncio.wait_for(process.wait(), seconds)
    except TimeoutError:
        return Result(f"{output.text}\nThe command was ended after {seconds:g} seconds.", ToolStatus.FAILED)
    finally:
        progress.cancel()
        if process.returncode is None:
            _kill_tree(process.pid)
    await asyncio.wait([output.closed], timeout=_DRAIN_SECONDS)
    return Result(str(output.text), ToolStatus.FAILED if exit_code else ToolStatus.DONE, exit_code)


def _kill_tree(pid: int) -> None:
    descendants: list[psutil.Process] = []
    with suppress(psutil.Error):
        descendants = psutil.Process(pid).children(recursive=True)  # some may have left the group
    with suppress(OSError):
        os.killpg(pid, signal.SIGKILL)
    for descendant in descendants:
        with suppress(psutil.Error):
            descendant.kill()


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

    def prepare(self, workspace: Workspace) -> Action:
        path = workspace.locate(self.path)
        return _read_action("Read", workspace.name(path), path, lambda: _in_thread(self._lines, path))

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

    def prepare(self, workspace: Workspace) -> Action:
        path = workspace.locate(self.path)
        return _read_action("List", workspace.name(path), path, lambda: _in_thread(self._entries, path))

    def _entries(self, folder: Path) -> str:
        return _listing(entry.name + "/" * entry.is_dir() for entry in sorted(folder.iterdir()))


class Find(Arguments):
    """Find files by a glob, such as `*.py` or `src/**/test_*`."""

    pattern: str
    path: str = Field(default=".", description="The folder to look in.")

    def prepare(self, workspace: Workspace) -> Action:
        path = workspace.locate(self.path)
        return _read_action("Find", self.pattern, path, lambda: _in_thread(self._matches, path))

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

    def prepare(self, workspace: Workspace) -> Action:
        path = workspace.locate(self.path)
        argv = [
            *("grep", "-nHI", "--devices=skip", "-F" if self.literal else "-E"),
            *(["-i"] if self.ignore_case else []),
            *([f"--context={self.context}"] if self.context else []),
            *("-e", self.pattern, "--"),
        ]

        async def search() -> Result:
            if not path.exists():
                raise ToolError(f"{path} does not exist.")
            files = await asyncio.to_thread(self._searched, path, reads.excluded_paths(path, workspace.unreadable))
            with tempfile.NamedTemporaryFile() as names:
                names.write(b"\0".join(os.fsencode(name) for name in (os.devnull, *map(workspace.name, files))))
                names.flush()
                found = await execute(
                    ["sh", "-c", _XARGS_SCRIPT, names.name, *argv], workspace.directory, _SEARCH_SECONDS
                )
            return found if found.status is ToolStatus.FAILED else Result(found.output or "Nothing matches.")

        return _read_action("Search", self.pattern, path, search)

    def _searched(self, path: Path, unreadable: list[Path]) -> list[Path]:
        """Skip files that git ignores, which often hold secrets, and links, which may lead anywhere."""
        if not path.is_dir():
            return [path]
        excluded = set(unreadable)
        found: list[Path] = []
        for parent, folders, names in os.walk(path):
            if Path(parent) == path or ".git" in (*folders, *names):
                excluded |= _ignored(Path(parent))
            folders[:] = sorted(n for n in folders if n not in _SKIPPED_FOLDERS and Path(parent, n) not in excluded)
            found += (Path(parent, name) for name in sorted(names) if fnmatch(name, self.glob.removeprefix("**/")))
        return [file for file in found if file not in excluded and not file.is_symlink()]


def _read_action(verb: str, subject: str, path: Path, look: Callable[[], Awaitable[Result]]) -> Action:
    return Action(ToolCall(name=verb, subject=subject), lambda _: look(), reads.request(verb, path))


def _ignored(folder: Path) -> set[Path]:
    argv = ["git", "-c", "core.fsmonitor=", "ls-files", "-zoi", "--exclude-standard", "--directory"]
    listed = subprocess.run(argv, cwd=folder, capture_output=True, stdin=subprocess.DEVNULL, check=False).stdout
    return {folder / os.fsdecode(name) for name in listed.split(b"\0") if name}


async def _in_thread(look: Callable[[Path], str], path: Path) -> Result:
    return Result(await asyncio.to_thread(look, path))


def _files(folder: Path) -> Iterator[str]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if name not in _SKIPPED_FOLDERS)
        yield from (str(Path(parent, name).relative_to(folder)) for name in sorted(names))


def _listing(names: Iterator[str]) -> str:
    shown = list(islice(names, _MAX_PATHS))
    more = [f"[Only the first {_MAX_PATHS} are shown.]"] if next(names, None) else []
    return str(BoundedOutput(os.fsencode("\n".join([*shown, *more])))) or "There are none."


class Write(Arguments):
    """Create a file and its folders, or replace all of a file."""

    path: str
    content: str

    def prepare(self, workspace: Workspace) -> Action:
        path = workspace.locate(self.path)
        return _edit_action("Write", path, _contents(path), self.content, workspace)


class Replacement(Model):
    old_text: str = Field(min_length=1, description="Exact text that occurs once in the file.")
    new_text: str


class Edit(Arguments):
    """Replace pieces of a file, one after the other. If any does not fit, nothing is changed."""

    path: str
    edits: list[Replacement] = Field(min_length=1)

    def prepare(self, workspace: Workspace) -> Action:
        path = workspace.locate(self.path)
        before = read_bytes(path)
        try:
            text = before.decode()
        except UnicodeDecodeError:
            raise ToolError(f"{path} is not UTF-8 text.") from None
        for number, edit in enumerate(self.edits, 1):
            old, new = edit.old_text, edit.new_text
            if "\r\n" in text and _with_crlf(old) in text:  # `read` shows the model plain line feeds
                old, new = _with_crlf(old), _with_crlf(new)
            if (count := text.count(old)) != 1:
                raise ToolError(f"The oldText of edit {number} occurs {count} times in {path}. It must occur once.")
            text = text.replace(old, new)
        return _edit_action("Edit", path, before, text, workspace)


def _edit_action(verb: str, path: Path, before: bytes | None, after: str, workspace: Workspace) -> Action:
    """The action writes exactly what its diff shows, or nothing if the file has changed meanwhile."""
    diff = diffs.unified((before or b"").decode(errors="replace"), after)
    changes = [FileChange(path=str(path), kind="add" if before is None else "update", diff=diff)]
    request = RequestContent(
        kind=RequestKind.APPROVAL,
        request_type=RequestType.FILE_CHANGE_APPROVAL,
        action=diffs.summary(changes),
        detail=str(path),
        changes=changes,
    )

    def save() -> Result:
        if path.resolve() != path or _contents(path) != before:
            raise ToolError(f"{path} has changed meanwhile, and was left alone. Read it again.")
        if before is None:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()  # gives it the mode that the user's umask does
        if not os.access(path, os.W_OK):
            raise ToolError(f"{path} is read-only.")
        write_whole(path, after, stat.S_IMODE(path.stat().st_mode))
        return Result(f"{'Created' if before is None else 'Changed'} {workspace.name(path)}.", changes=changes)

    return Action(
        ToolCall(name=verb, subject=workspace.name(path), changes=changes),
        lambda _: asyncio.to_thread(save),
        request,
    )


def _contents(path: Path) -> bytes | None:
    return read_bytes(path) if path.exists() else None


def _with_crlf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\n", "\r\n")


class Asked(Model):
    question: str
    header: str = Field(default="", description="A label of a word or two.")
    options: list[Option] = Field(default=[], max_length=20)
    multiple: bool = Field(default=False, description="Whether several options may be chosen.")


class Question(Arguments):
    """Ask the user, and wait for the answers. They can always answer in their own words."""

    questions: list[Asked] = Field(min_length=1, max_length=10)

    def prepare(self, workspace: Workspace) -> Action:
        questions = [
            requests.Question(
                id=f"q{number}",
                header=asked.header,
                question=asked.question,
                options=asked.options,
                multi_select=asked.multiple,
            )
            for number, asked in enumerate(self.questions, 1)
        ]

        async def report(context: Context) -> Result:
            answers = context.answers
            return Result("\n\n".join(f"{each.question}\n{', '.join(answers.get(each.id, []))}" for each in questions))

        return Action(ToolCall(name="Ask", subject=questions[0].question), report, question_request(questions))
