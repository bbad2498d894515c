"""Git as the user would run it: in their environment, with the repository's hooks, and with their signing key.

`git commit` and `git merge` run hooks and move the branch in one go. Here those are separate steps, so that a commit
can be made and checked before anything moves.
"""

import asyncio
import os
import re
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
# ssh asks the same program whether to trust a host, which is not for Cockpit to answer.
_ASKPASS = """#!/bin/sh
case "$1" in *[Pp]assphrase*|*PIN*) printf '%s\\n' "$COCKPIT_PASSPHRASE";; *) exit 1;; esac
"""
# Git does not pass on why gpg failed, so this keeps what it said.
_GPG = """#!/bin/sh
[ -z "$COCKPIT_PASSPHRASE" ] || set -- --batch --pinentry-mode loopback --passphrase-fd 3 "$@"
"$COCKPIT_GPG" "$@" 2>"$0.log" 3<<END
$COCKPIT_PASSPHRASE
END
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
        return (self.folder / name).is_file() and os.access(self.folder / name, os.X_OK)

    def with_variables(self, **variables: str) -> "Hooks":
        return replace(self, git=self.git.with_variables(**variables))


async def find_hooks(git: Git, top: Path, source: Path | None = None) -> Hooks:
    """A worktree that lacks its folder of hooks takes that of its `source`, since tools keep theirs out of git."""
    git = git.in_folder(top)
    folder = Path(await git.with_hooks().run("rev-parse", "--path-format=absolute", "--git-path", "hooks"))
    if source and folder.is_relative_to(top) and not folder.exists():
        folder = source / folder.relative_to(top)
    return Hooks(git, top, folder)


class UserGit:
    def __init__(self, git: Git, spawner: Spawner, folder: Path, passphrase: str | None) -> None:
        self.git = git  # it runs no hooks
        self.folder = folder  # private, and removed at the end
        self._spawner, self._passphrase = spawner, passphrase

    def unlocking(self, git: Git) -> Git:
        """A git whose ssh is given the passphrase, if there is one."""
        if self._passphrase is None:
            return git
        askpass = self._program("askpass", _ASKPASS)
        return git.with_variables(SSH_ASKPASS=askpass, SSH_ASKPASS_REQUIRE="force", COCKPIT_PASSPHRASE=self._passphrase)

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

    async def run_hook(self, hooks: Hooks, name: str, *arguments: str, text: str | None = None) -> None:
        """Raises if the hook fails. Whatever it leaves running is ended."""
        if not hooks.has(name):
            return
        output, stdin = bytearray(), Path(os.devnull)
        argv = ["git", "-c", f"core.hooksPath={hooks.folder}", "hook", "run", name, "--", *arguments]
        if text is not None:  # `git hook run` gives no input before Git 2.40
            (stdin := self.folder / "input").write_text(text)
            argv = [str(hooks.folder / name), *arguments]

        async def listen(stream: asyncio.StreamReader) -> None:
            while chunk := await stream.read(_KEPT_OUTPUT_BYTES):
                output[:] = (output + chunk)[-_KEPT_OUTPUT_BYTES:]
                await asyncio.sleep(0)  # reading from a full buffer would never yield to other tasks

        environment = {**hooks.git.process_group.environment, **hooks.git.variables, "PWD": str(hooks.top)}
        try:
            status = await run_to_end(
                self._spawner.process_group(hooks.top, environment), argv, listen, HOOK_SECONDS, stdin
            )
            if status == 0:
                return
            ending = f"failed with status {status}"
        except TimeoutError:
            ending = f"was stopped after {HOOK_SECONDS // 60} minutes"
        said = plain(output.decode(errors="replace")).strip()
        message = "\n".join([f"The {name} hook {ending}.", *said.split("\n")[-_QUOTED_LINES:]]).strip()
        raise CockpitError(Code.HOOK_REFUSED, message, hook=name, output=said)

    async def announce(self, hooks: Hooks, name: str, *arguments: str, text: str | None = None) -> list[str]:
        """Run a hook that comes too late to refuse. Its failure is returned as a warning."""
        try:
            await self.run_hook(hooks, name, *arguments, text=text)
        except CockpitError as error:
            return [error.message]
        except OSError as error:
            return [printable(f"The {name} hook could not be run: {error}")]
        return []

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
async def open_user_git(spawner: Spawner, scratch: Path, user: User) -> AsyncIterator[UserGit]:
    # With GPG_TTY, gpg would ask for the passphrase on a terminal that the app or a shell is using.
    environment = {name: value for name, value in user.environment.items() if name != "GPG_TTY"}
    with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as folder:
        async with open_git(spawner, scratch, environment) as git:
            yield UserGit(git, spawner, Path(folder), user.passphrase)
