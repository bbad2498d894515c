"""A Crew's home: the git repository that holds its instructions and memory.

The Crew can write every file there, so no file may be able to make Cockpit run a program or write elsewhere.
"""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator
from datetime import date
from pathlib import Path

from cockpit_server.core.store.files import write_whole
from cockpit_server.features.crews import prompts
from cockpit_server.host.processes.spawner import Spawner
from cockpit_server.protocol import limits
from cockpit_server.protocol.crews import StaleMemory
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.workspaces.git import Git, GitError, open_git

INSTRUCTIONS = "AGENTS.md"
_HEARTBEAT = "HEARTBEAT.md"
_FOLDERS = ("memory", ".agents/skills", "work", "archive")
_AUTHOR = {
    f"GIT_{who}_{part}": value
    for who in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "Cockpit"), ("EMAIL", "cockpit@localhost"))
}
_OPEN_ITEM = re.compile(r"^[ \t]*(?:[-*+]|\d+[.)])[ \t]+(?!\[[xX]\])(?:\[ \][ \t]*)?(\S.*)", re.MULTILINE)
_UNTIL = re.compile(r"^[ \t]*until[ \t]*:[ \t]*[\"']?(\d{4}-\d\d-\d\d)", re.IGNORECASE | re.MULTILINE)


async def create(spawner: Spawner, home: Path, name: str) -> None:
    files = {
        INSTRUCTIONS: prompts.FIRST_INSTRUCTIONS.format(name=name),
        _HEARTBEAT: prompts.FIRST_HEARTBEAT,
        **{f"{folder}/.gitkeep": "" for folder in _FOLDERS},
    }
    try:
        await _commit(spawner, home, files, "Make the home")
    except CockpitError:
        shutil.rmtree(home, ignore_errors=True)
        raise


def instructions(home: Path) -> str:
    return _read(home / INSTRUCTIONS)


async def set_instructions(spawner: Spawner, home: Path, text: str, replaces: str | None) -> None:
    limit = limits.CREW_INSTRUCTIONS_CHARACTERS
    if len(text.replace("\r\n", "\n")) > limit:
        raise CockpitError(
            Code.INSTRUCTIONS_TOO_LONG, f"{INSTRUCTIONS} holds at most {limit:,} characters.", limit=limit
        )
    if replaces not in (None, instructions(home)):
        raise CockpitError(Code.INSTRUCTIONS_CHANGED, f"{INSTRUCTIONS} has changed meanwhile. Load it again.")
    await _commit(spawner, home, {INSTRUCTIONS: text}, f"Update {INSTRUCTIONS}")


def heartbeat_items(home: Path) -> list[str]:
    return [item.strip() for item in _OPEN_ITEM.findall(_read(home / _HEARTBEAT))]


def expired_memories(home: Path, today: date) -> list[StaleMemory]:
    dated = ((path, _UNTIL.search(_read(path))) for path in sorted(_files(home / "memory")))
    return [
        StaleMemory(path=str(path.relative_to(home)), until=until[1])
        for path, until in dated
        if until and until[1] < today.isoformat()
    ]


def fingerprint(home: Path) -> str:
    """A hash that changes whenever a file in the home does."""
    digest = hashlib.sha256()
    for path in sorted(_files(home)):
        try:
            stat = path.lstat()
        except OSError:
            continue  # gone since it was listed
        digest.update(os.fsencode(f"{path} {stat.st_size} {stat.st_mtime_ns}\n"))
    return digest.hexdigest()


def trash(home: Path) -> bool:
    from send2trash import send2trash  # type: ignore[import-untyped]

    try:
        send2trash(home)
    except OSError:
        return False
    return True


def _files(top: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(top):
        folders[:] = [name for name in folders if name != ".git"]
        yield from (Path(folder, name) for name in names)


def _read(path: Path) -> str:
    if not (path.is_file() and os.access(path, os.R_OK)):
        return ""
    with path.open("rb") as file:
        content = file.read(limits.PROMPT_BYTES)
    return content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", errors="replace")


async def _commit(spawner: Spawner, home: Path, files: dict[str, str], message: str) -> None:
    if not shutil.which("git"):
        raise CockpitError(Code.GIT_UNAVAILABLE, "A Crew keeps its home in git, which was not found. Install git.")
    try:
        home.mkdir(parents=True, exist_ok=True)
        async with open_git(spawner, home, os.environ | _AUTHOR) as git:
            await git.run("init", "--quiet")
            await _commit_with_plumbing(git, files, message)
        for name, text in files.items():
            if (home / name).is_symlink():
                (home / name).unlink()
            write_whole(home / name, text, mode=0o644)
    except (GitError, OSError) as error:
        raise CockpitError(Code.CREW_FAILED, f"Cannot commit to {home}: {error}") from None


async def _commit_with_plumbing(git: Git, files: dict[str, str], message: str) -> None:
    """`git add` and `git commit` are avoided, because they run the filters that the repository configures."""
    blobs = {text: await git.run("hash-object", "-w", "--stdin", text=text) for text in set(files.values())}
    entries = [f"100644 {blobs[text]}\t{name}" for name, text in files.items()]
    await git.run("update-index", "-z", "--index-info", paths=entries)
    parent = await git.find("rev-parse", "--verify", "--quiet", "HEAD")
    tree = await git.run("write-tree")
    commit = await git.run("commit-tree", "--no-gpg-sign", "-m", message, *(("-p", parent) if parent else ()), tree)
    await git.run("update-ref", "HEAD", commit)
