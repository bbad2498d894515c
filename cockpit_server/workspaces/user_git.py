"""Git as the user would run it: in their environment, with the repository's hooks, and with their signing key.

`git commit` and `git merge` run hooks and move the branch in one go. Here those are separate steps, so that a commit
can be made and checked before anything moves.
"""

import asyncio
import os
import re
import secrets
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from cockpit_server.host.processes.commands import run_to_end
from cockpit_server.host.processes.spawner import Spawner
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.text import plain
from cockpit_server.workspaces.git import Git, GitError, open_git, printable

HOOK_SECONDS = 30 * 60
_KEPT_OUTPUT_BYTES = 16 * 1024
_QUOTED_LINES = 20
_FALLBACK_IDENTITY = {
    f"GIT_{role}_{fact}": value
    for role in ("AUTHOR", "COMMITTER")
    for fact, value in (("NAME", "Cockpit"), ("EMAIL", "cockpit@localhost"))
}
# Git's environment also reaches hooks, and daemons that outlive it. So that holds only a random pad, and this program
# only the passphrase under that pad. ssh also asks it whether to trust a host, which is not for Cockpit to answer.
_ASKPASS = r"""#!/bin/sh
case "$1" in *[Pp]assphrase*|*PIN*) set -- $COCKPIT_PAD;; *) exit 1;; esac
for byte in {masked}; do
    byte=$((byte ^ $1)); shift
    printf "\\$((byte / 64))$((byte / 8 % 8))$((byte % 8))"
done
"""
# Git does not pass on why gpg failed, so this keeps what it said.
_GPG = """#!/bin/sh
[ -z "$COCKPIT_PAD" ] || set -- --batch --pinentry-mode loopback --passphrase-fd 3 "$@"
exec 4<&0
{ [ -z "$COCKPIT_PAD" ] || "$SSH_ASKPASS" passphrase; } | "$COCKPIT_GPG" "$@" 3<&0 <&4 2>"$0.log"
status=$?; cat "$0.log" >&2; exit $status
"""
_LOCKED_KEY = re.compile(r"passphrase|pinentry", re.IGNORECASE)


@dataclass(frozen=True)
class User:
    environment: Mapping[str, str] = field(repr=False)
    passphrase: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Hooks:
    """Those of one checkout."""

    git: Git
    top: Path
    folder: Path
    borrowed: tuple[str, ...] = ()  # links in the checkout that are there only for the hooks' sake

    def has(self, name: str) -> bool:
        return _can_run(self.folder / name)

    def with_variables(self, **variables: str) -> "Hooks":
        return replace(self, git=self.git.with_variables(**variables))


async def find_hooks(git: Git, top: Path, source: Path | None = None) -> Hooks:
    """A worktree that lacks any hook of its `source` takes that folder: a tool keeps it out of git, or a task has
    turned the hook off.
    """
    git = git.in_folder(top)
    folder = Path(await git.with_hooks().run("rev-parse", "--path-format=absolute", "--git-path", "hooks"))
    if source and folder.is_relative_to(top):
        original = source / folder.relative_to(top)
        if any(_can_run(it) and not _can_run(folder / it.name) for it in original.glob("*")):
            folder = original
    return Hooks(git, top, folder)


def _can_run(file: Path) -> bool:
    return file.is_file() and os.access(file, os.X_OK)


class UserGit:
    def __init__(self, git: Git, spawner: Spawner, folder: Path, passphrase: str | None) -> None:
        self.git = git  # it runs no hooks
        self.folder = folder  # private, and removed at the end
        self._spawner, self._passphrase = spawner, passphrase
        self._pad = secrets.token_bytes(len(f"{passphrase}\n".encode()))
        self._hook_limit: asyncio.Timeout | None = None

    async def end_when(self, cancelled: asyncio.Event) -> None:
        await cancelled.wait()
        if self._hook_limit and not self._hook_limit.expired():
            self._hook_limit.reschedule(0)
        await self.git.process_group.end()

    def unlocking(self, git: Git) -> Git:
        """A git whose ssh is given the passphrase, if there is one."""
        if self._passphrase is None:
            return git
        masked = (byte ^ pad for byte, pad in zip(f"{self._passphrase}\n".encode(), self._pad, strict=True))
        askpass = self._program("askpass", _ASKPASS.format(masked=" ".join(map(str, masked))))
        pad = " ".join(map(str, self._pad))
        return git.with_variables(SSH_ASKPASS=askpass, SSH_ASKPASS_REQUIRE="force", COCKPIT_PAD=pad)

    async def committing_in(self, top: Path) -> Git:
        git = self.git.in_folder(top)
        return git if await git.find("var", "GIT_COMMITTER_IDENT") else git.with_variables(**_FALLBACK_IDENTITY)

    async def write_commit(self, git: Git, tree: str, parents: Sequence[str], message: str) -> str:
        """Signed if the user signs. No branch moves."""
        arguments = ("commit-tree", *(word for parent in parents for word in ("-p", parent)), tree)
        if not await is_signing(git):
            return await git.run(*arguments, text=message)
        named = await git.find("config", "--get-regexp", r"^gpg\.(openpgp\.)?program$") or "gpg.program gpg"
        signing = self.unlocking(git).with_variables(COCKPIT_GPG=named.rpartition("\n")[2].partition(" ")[2])
        try:
            return await signing.with_settings(f"gpg.program={self._program('gpg', _GPG)}").run(
                *arguments, "-S", text=message
            )
        except GitError as error:
            raise self._unsigned(str(error)) from error

    async def run_hook(self, hooks: Hooks, name: str, *arguments: str, text: str = "") -> None:
        """Raises if the hook fails. Whatever it leaves running is ended.

        `git hook run` would have to be told the folder, by a setting that every git below the hook would inherit.
        """
        if not hooks.has(name):
            return
        output, stdin = bytearray(), self.folder / "input"
        stdin.write_text(text)

        async def listen(stream: asyncio.StreamReader) -> None:
            while chunk := await stream.read(_KEPT_OUTPUT_BYTES):
                output[:] = (output + chunk)[-_KEPT_OUTPUT_BYTES:]
                await asyncio.sleep(0)  # reading from a full buffer would never yield to other tasks

        programs = await hooks.git.run("--exec-path")
        environment = {**hooks.git.process_group.environment, **hooks.git.variables, "PWD": str(hooks.top)}
        environment |= {"GIT_EXEC_PATH": programs, "PATH": f"{programs}:{environment.get('PATH', os.defpath)}"}
        group, argv = self._spawner.process_group(hooks.top, environment), [str(hooks.folder / name), *arguments]
        try:
            async with asyncio.timeout(0 if self._is_cancelled else HOOK_SECONDS) as self._hook_limit:
                # Hooks that put unstaged edits aside bring them back after ctrl+c, but after no other signal.
                if (status := await run_to_end(group, argv, listen, stdin=stdin, interrupts=True)) == 0:
                    return
            ending = f"failed with status {status}"
        except TimeoutError:
            ending = "was cancelled" if self._is_cancelled else f"was stopped after {HOOK_SECONDS // 60} minutes"
        finally:
            self._hook_limit = None
        said = plain(output.decode(errors="replace")).strip()
        message = "\n".join([f"The {name} hook {ending}.", *said.split("\n")[-_QUOTED_LINES:]]).strip()
        raise CockpitError(Code.HOOK_REFUSED, message, hook=name, output=said)

    async def announce(self, hooks: Hooks, name: str, *arguments: str, text: str = "") -> list[str]:
        """Run a hook that comes too late to refuse. Its failure is returned as a warning."""
        try:
            await self.run_hook(hooks, name, *arguments, text=text)
        except CockpitError as error:
            return [error.message]
        except (GitError, OSError) as error:
            return [printable(f"The {name} hook could not be run: {error}")]
        return []

    @property
    def _is_cancelled(self) -> bool:
        return bool(self.git.cancelled and self.git.cancelled.is_set())

    def _unsigned(self, reason: str) -> Exception:
        with suppress(FileNotFoundError):
            reason += "\n" + plain((self.folder / "gpg.log").read_text(errors="replace"))
        if not _LOCKED_KEY.search(reason):
            said = "\n".join(line for line in reason.split("\n") if line and not line.startswith("[GNUPG:]"))
            return GitError(f"the commit could not be signed: {said}")
        if self._passphrase:
            return CockpitError(Code.PASSPHRASE_REQUIRED, "That passphrase does not unlock your signing key.")
        return CockpitError(Code.PASSPHRASE_REQUIRED, "Your signing key needs its passphrase.")

    def _program(self, name: str, script: str) -> str:
        (program := self.folder / name).write_text(script)
        program.chmod(0o700)
        return str(program)


async def is_signing(git: Git) -> bool:
    return await git.run("config", "--type=bool", "--default=false", "commit.gpgSign") == "true"


@asynccontextmanager
async def open_user_git(
    spawner: Spawner, scratch: Path, user: User, cancelled: asyncio.Event | None = None
) -> AsyncIterator[UserGit]:
    """Once `cancelled` is set, a git or a hook that runs is ended, and every later one fails."""
    cancelled = cancelled or asyncio.Event()
    # With GPG_TTY, gpg would ask for the passphrase on a terminal that the app or a shell is using.
    environment = {name: value for name, value in user.environment.items() if name != "GPG_TTY"}
    with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as folder:
        async with open_git(spawner, scratch, environment) as git:
            own = UserGit(replace(git, cancelled=cancelled), spawner, Path(folder), user.passphrase)
            watching = asyncio.create_task(own.end_when(cancelled))
            try:
                yield own
            finally:
                watching.cancel()
