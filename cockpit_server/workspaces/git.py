"""Run git on Cockpit's own behalf: no hooks, no prompts, no background work."""

import asyncio
import os
from asyncio.subprocess import Process
from collections.abc import AsyncIterator, Container, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from cockpit_server.host.processes.spawner import ProcessGroup, Spawner
from cockpit_server.protocol.limits import OLDEST_GIT
from cockpit_server.protocol.text import plain

_NO_HOOKS = "core.hooksPath=/dev/null"
_SETTINGS = (
    _NO_HOOKS,
    "core.fsmonitor=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
)
# Set inside a git hook, for one, these would point every command at another repository or change its paths.
_REDIRECTIONS = {
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_LITERAL_PATHSPECS",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_WORK_TREE",
}
_NAMES_IN_A_MESSAGE = 10
_USAGE_ERROR = 129


class GitError(Exception):
    """Git has failed. The message is git's own."""


class GitKilledError(GitError):
    """A signal has ended git, so it may have left its locks behind."""


@dataclass(frozen=True)
class Git:
    process_group: ProcessGroup
    place: tuple[str, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    settings: tuple[str, ...] = _SETTINGS
    cancelled: asyncio.Event | None = None  # once it is set, no more is started

    def in_folder(self, folder: Path) -> "Git":
        return replace(self, place=("-C", str(folder)))

    def in_repository(self, git_dir: Path) -> "Git":
        return replace(self, place=(f"--git-dir={git_dir}",))

    def with_variables(self, **variables: str) -> "Git":
        return replace(self, variables={**self.variables, **variables})

    def with_settings(self, *settings: str) -> "Git":
        return replace(self, settings=(*self.settings, *settings))

    def with_hooks(self) -> "Git":
        return replace(self, settings=tuple(setting for setting in self.settings if setting != _NO_HOOKS))

    async def run(
        self, *arguments: str | Path, paths: Iterable[str] = (), text: str = "", fine: Container[int] = (0,)
    ) -> str:
        """Its output, without the last line feed. Its input is `text`, then `paths`, each ended by a NUL."""
        process = await self._start(arguments)
        output, errors = await process.communicate(os.fsencode(text + "".join(f"{path}\0" for path in paths)))
        if process.returncode not in fine:
            raise _failure(arguments, process, errors)
        return os.fsdecode(output).removesuffix("\n")

    async def read(self, limit: int, *arguments: str) -> bytes:
        """Its output as it is. Having given `limit` bytes, git is stopped."""
        process = await self._start(arguments)
        assert process.stdout
        assert process.stderr
        errors = asyncio.ensure_future(process.stderr.read())
        try:
            output = await process.stdout.readexactly(limit)
        except asyncio.IncompleteReadError as ended:
            if await process.wait():
                raise _failure(arguments, process, await errors) from None
            return ended.partial
        finally:
            errors.cancel()
        with suppress(ProcessLookupError):
            process.kill()
        await process.stdout.read()
        await process.wait()
        return output

    async def find(self, *arguments: str | Path) -> str | None:
        """Like `run`, but return None if git fails, which is how it answers no to many questions."""
        try:
            return await self.run(*arguments)
        except GitError:
            return None

    async def paths(self, command: str, *arguments: str) -> list[str]:
        return (await self.run(command, "-z", *arguments)).split("\0")[:-1]

    async def branch_tip(self, branch: str) -> str | None:
        return await self.find("show-ref", "--verify", "--hash", f"refs/heads/{branch}")

    async def current_branch(self) -> str | None:
        """None for a detached HEAD."""
        reference = await self.find("symbolic-ref", "--quiet", "HEAD")
        return reference and reference.removeprefix("refs/heads/")

    @asynccontextmanager
    async def changing_ref(self, update: str, reason: str) -> AsyncIterator[None]:
        """The ref is locked during the block, and changes after it unless the block raises."""
        arguments = ("update-ref", "-m", reason, "--stdin")
        process = await self._start(arguments)
        requests, answers, errors = process.stdin, process.stdout, process.stderr
        assert requests
        assert answers
        assert errors
        complaints = asyncio.ensure_future(errors.read())

        async def ask(request: str, answer: bytes) -> None:
            requests.write(os.fsencode(request))
            while (line := await answers.readline()) != answer:
                if not line:
                    await self.process_group.end()  # a hook may outlive it, and hold its pipes
                    await process.wait()
                    raise _failure(arguments, process, await complaints)

        try:
            await ask(f"start\n{update}\nprepare\n", b"prepare: ok\n")
            yield
            await ask("commit\n", b"commit: ok\n")
        finally:
            requests.close()  # git gives up a change that was not committed
            await answers.read()
            complaints.cancel()

    async def _start(self, arguments: Sequence[str | Path]) -> Process:
        if self.cancelled and self.cancelled.is_set():
            raise GitError("it was cancelled")
        settings = (word for setting in self.settings for word in ("-c", setting))
        try:
            return await self.process_group.spawn(["git", *settings, *self.place, *map(str, arguments)], self.variables)
        except (OSError, ValueError) as error:
            raise GitError(f"git could not be started: {error}") from error


def printable(text: str) -> str:
    """JSON cannot carry a name that is not UTF-8, so its stray bytes are spelled out."""
    return os.fsencode(text).decode(errors="backslashreplace")


def named(names: Sequence[str]) -> str:
    """The first few, for a message."""
    more = len(names) - _NAMES_IN_A_MESSAGE
    return ", ".join(names[:_NAMES_IN_A_MESSAGE]) + (f" and {more} more" if more > 0 else "")


def _failure(arguments: Sequence[str | Path], process: Process, errors: bytes) -> GitError:
    reason = plain(errors.decode(errors="replace")).strip().removeprefix("fatal: ")
    if process.returncode == _USAGE_ERROR:
        reason = f"this `git {arguments[0]}` lacks an option. Cockpit needs Git {OLDEST_GIT} or later."
    kind = GitKilledError if (process.returncode or 0) < 0 else GitError
    return kind(reason or f"git {arguments[0]} ended with status {process.returncode}")


@asynccontextmanager
async def open_git(spawner: Spawner, directory: Path, environment: Mapping[str, str]) -> AsyncIterator[Git]:
    """Whatever git started, such as a filter, ends with the block."""
    kept = {name: value for name, value in environment.items() if name not in _REDIRECTIONS}
    process_group = spawner.process_group(directory, {**kept, "GIT_TERMINAL_PROMPT": "0"})
    try:
        yield Git(process_group)
    finally:
        await process_group.end()
