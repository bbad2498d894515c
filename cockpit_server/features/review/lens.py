"""Look at a checkout through a git directory of Cockpit's own.

An agent that can write to a repository can name programs in its configuration: filters, diff and merge drivers, a file
system monitor. So git is not shown that configuration, nor the user's. It gets a copy of the index, reads the
repository's objects as alternates and writes its own elsewhere, so a look also leaves nothing behind.
"""

import asyncio
import hashlib
import os
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from cockpit_server.features.review.working_tree import LARGEST_FILE_BYTES
from cockpit_server.workspaces.git import Git, GitError

FAILURES = (GitError, OSError, ValueError)  # TimeoutError is one too
# Those that say what counts as a change, and name no program. Of filters, only the names are used.
_READ_SETTINGS = (
    r"^(core\.(autocrlf|eol|filemode|symlinks|ignorecase|precomposeunicode|excludesfile|attributesfile)"
    r"|filter\.[a-zA-Z0-9_-]+\.(clean|process))$"
)
_OWN_SETTINGS = {
    "core.compression": "0",
    "core.bigFileThreshold": str(LARGEST_FILE_BYTES),
    "core.safecrlf": "false",
    "user.name": "Cockpit",
    "user.email": "cockpit@localhost",
}
_ALWAYS = "2000-01-01T00:00:00Z"  # so that the same work gives the same commit


@dataclass(frozen=True)
class Checkout:
    top: Path
    git_dir: Path
    repository: Path  # the git directory that all its worktrees share
    hash_name: str
    head: str | None  # None before the first commit

    def empty(self, kind: str) -> str:
        """The id of the empty blob or tree."""
        return hashlib.new(self.hash_name, f"{kind} 0\0".encode()).hexdigest()


def offline(git: Git) -> Git:
    """For reading refs and settings. A partial clone would fetch what it lacks, by a program of its choice."""
    return git.with_variables(GIT_ALLOW_PROTOCOL="none")


async def locate(git: Git, folder: Path) -> Checkout:
    facts = ("--show-toplevel", "--git-dir", "--git-common-dir", "--show-object-format", "--verify", "--quiet", "HEAD")
    answer = await offline(git).in_folder(folder).run("rev-parse", "--path-format=absolute", *facts, fine=(0, 1))
    top, git_dir, repository, hash_name, *head = answer.split("\n")
    if not (folder.is_relative_to(top) and os.path.lexists(Path(top, ".git"))):
        raise GitError(f"the repository of {folder} has its files somewhere else")
    return Checkout(Path(top), Path(git_dir), Path(repository), hash_name, head[0] if head else None)


@asynccontextmanager
async def open_lens(git: Git, checkout: Checkout, scratch: Path, objects: Path | None = None) -> AsyncIterator[Git]:
    """It knows no refs. What it writes goes to `objects`, and without that ends with the block."""
    listed = await git.in_folder(checkout.top).run("config", "-z", "--get-regexp", _READ_SETTINGS, fine=(0, 1))
    items = (item.partition("\n") for item in listed.split("\0")[:-1])
    found = {key: value if has_value else "true" for key, has_value, value in items}
    settings = {key: value for key, value in found.items() if key.startswith("core.")} | _OWN_SETTINGS
    with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as name:
        own = Path(name)
        await asyncio.to_thread(_furnish, own, objects or own / "objects", checkout)
        lens = git.in_folder(checkout.top).with_variables(
            GIT_DIR=name,
            GIT_WORK_TREE=str(checkout.top),
            GIT_OBJECT_DIRECTORY=str(objects or own / "objects"),
            GIT_CONFIG_GLOBAL=os.devnull,
            GIT_CONFIG_SYSTEM=os.devnull,
            GIT_CONFIG_PARAMETERS="",
            GIT_CONFIG_COUNT=str(len(settings)),
            **{f"GIT_CONFIG_KEY_{number}": key for number, key in enumerate(settings)},
            **{f"GIT_CONFIG_VALUE_{number}": value for number, value in enumerate(settings.values())},
            GIT_AUTHOR_DATE=_ALWAYS,
            GIT_COMMITTER_DATE=_ALWAYS,
        )
        if filters := {key.split(".")[1] for key in found if key.startswith("filter.")}:
            await _judge_by_times(lens, own / "index", [f":(attr:filter={name})" for name in filters])
        yield lens


def copy_index(checkout: Checkout, folder: Path) -> Path:
    """With its time, by which git knows the files that may have changed in the instant after it was written."""
    with suppress(FileNotFoundError):
        shutil.copy2(checkout.git_dir / "index", folder / "index")
    return folder / "index"


def _furnish(own: Path, objects: Path, checkout: Checkout) -> None:
    for folder in (own / "refs", own / "info", objects / "info"):
        folder.mkdir(parents=True, exist_ok=True)
    (own / "alternates").write_bytes(os.fsencode(checkout.repository / "objects") + b"\n")
    (own / "alternates").replace(objects / "info/alternates")  # at once, since another look may be reading it
    (own / "HEAD").write_text("ref: refs/heads/none\n")
    (own / "config").write_text(
        f"[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = {checkout.hash_name}\n"
    )
    for name in ("shallow", "info/exclude", "info/attributes"):
        with suppress(FileNotFoundError):
            shutil.copyfile(checkout.repository / name, own / name)
    with (own / "info/attributes").open("a") as attributes:
        attributes.write("\n* !diff\n")  # or a line in .gitattributes could hide a file's changes from the review
    for shared in checkout.git_dir.glob("sharedindex.*"):
        shutil.copyfile(shared, own / shared.name)
    copy_index(checkout, own)


async def _judge_by_times(lens: Git, index: Path, pathspecs: list[str]) -> None:
    """Without its filter, such as Git LFS, a file differs from what git stores even if nobody has touched it."""
    if filtered := await lens.paths("ls-files", "--", *pathspecs):
        written = index.stat().st_mtime_ns
        os.utime(index, ns=(written, written + 10**10))
        touched = await lens.paths("diff-files", "--name-only", "--ignore-submodules", "--", *pathspecs)
        os.utime(index, ns=(written, written))
        await lens.run("update-index", "--assume-unchanged", "-z", "--stdin", paths={*filtered} - {*touched})
