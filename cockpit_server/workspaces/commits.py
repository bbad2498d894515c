"""Makes a commit of a checkout's uncommitted files, with the hooks of `git commit`. No branch or index changes."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.workspaces import isolated_git, submodules
from cockpit_server.workspaces.archives import UNFINISHED
from cockpit_server.workspaces.git import Git, named, printable
from cockpit_server.workspaces.isolated_git import Checkout, Untracked
from cockpit_server.workspaces.user_git import Hooks, UserGit

_IDENTITY = re.compile(r"(.*) <(.*)> (.*)")


@dataclass(frozen=True)
class Choice:
    """Which uncommitted files are the work."""

    copied: Collection[str] = ()  # by a set-up
    only: Collection[str] | None = None  # in a checkout that holds other people's edits too
    leave_out: list[str] = field(default_factory=list)

    def is_work(self, name: str) -> bool:
        return self.only is None or name in self.only

    def takes(self, name: str) -> bool:
        return self.is_work(name) and not submodules.is_among(name, self.leave_out)


class Uncommitted(NamedTuple):
    tree: str
    files: list[str]  # that differ from HEAD
    left_out: list[str]


@dataclass(frozen=True)
class Work:
    """All that a checkout holds, as a commit that may be on no branch yet."""

    checkout: Checkout
    branch: str | None
    commit: str | None  # HEAD, if nothing was uncommitted
    left_out: list[str]

    @property
    def is_new(self) -> bool:
        return self.commit != self.checkout.head


async def commit(own: UserGit, checkout: Checkout, choice: Choice, message: str, hooks: Hooks | None) -> Work:
    """Without `hooks` it is a draft, which is also not signed."""
    require_finished(checkout.git_dir, "the task's folder")
    git = await own.committing_in(checkout.top)
    if unmerged := await git.paths("ls-files", "--unmerged", "--deduplicate"):
        files = sorted({printable(entry.partition("\t")[2]) for entry in unmerged})
        raise CockpitError(Code.MERGE_BLOCKED, f"The task's folder has unresolved conflicts in {named(files)}.")
    await submodules.require_committed(git, checkout.top, own.folder, choice.takes)
    index = {"GIT_INDEX_FILE": str(isolated_git.copy_index(checkout, own.folder))}
    staged = await stage(git.with_variables(**index), checkout, choice, await stores_in_lfs(git))
    parents, made = [checkout.head] if checkout.head else [], checkout.head
    if staged.files and hooks:
        made = await conclude(own, git, hooks.with_variables(**index), "pre-commit", parents, message)
    elif staged.files:
        made = await git.run("commit-tree", *(f"-p{parent}" for parent in parents), staged.tree, text=message)
    return Work(checkout, await git.current_branch(), made, staged.left_out)


async def stage(staging: Git, checkout: Checkout, choice: Choice, has_lfs: bool) -> Uncommitted:
    """`staging` must have an index of its own."""
    untracked = await isolated_git.find_untracked(staging, checkout.top, choice.copied)
    if has_lfs:
        untracked.files += await take_lfs_files(staging, untracked)
    head = checkout.head or checkout.empty("tree")
    staged = await staging.paths("diff-index", "--cached", "--name-only", "--no-renames", head)
    changed = dict.fromkeys([*staged, *await staging.paths("ls-files", "--modified"), *untracked.files])
    passed = {path for path in changed if not choice.takes(printable(path))}
    await set_entries(staging, head, passed & {*staged})
    modified = {*await staging.paths("ls-files", "--modified"), *untracked.files} - passed
    if modified:  # `git add` would run git in each submodule
        await staging.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", paths=sorted(modified))
    tree = await staging.run("write-tree", "--missing-ok")
    files = await staging.paths("diff-tree", "-r", "--name-only", "--no-renames", head, tree)
    return Uncommitted(tree, files, sorted(filter(choice.is_work, [*untracked.left_out, *map(printable, passed)])))


async def stores_in_lfs(git: Git) -> bool:
    return bool(await git.find("config", "--get-regexp", r"^filter\.lfs\.(clean|process)$"))


async def take_lfs_files(git: Git, untracked: Untracked) -> list[str]:
    """Take the files out of `left_out` whose size is no reason, since git will hold only a pointer to each."""
    large = [name for name, (why, _) in untracked.left_out.items() if why == "too_large" and not name.endswith("/")]
    fields = (await git.run("check-attr", "-z", "--stdin", "filter", paths=large)).split("\0") if large else [""]
    found = [path for path, value in zip(fields[:-1:3], fields[2::3], strict=True) if value == "lfs"]
    for path in found:
        del untracked.left_out[path]
    return found


async def set_entries(staging: Git, tree: str, paths: Collection[str]) -> None:
    """Make these paths in the index what they are in `tree`."""
    if paths:
        fields = await staging.paths("diff-index", "--cached", "--no-renames", "--ignore-submodules=none", tree)
        differing = zip(map(str.split, fields[::2]), fields[1::2], strict=True)
        entries = (f"{mode[1:]} {blob}\t{path}" for (mode, _, blob, _, _), path in differing if path in paths)
        await staging.run("update-index", "--replace", "-z", "--index-info", paths=entries)


async def conclude(
    own: UserGit, git: Git, hooks: Hooks, first: str, parents: Sequence[str], message: str, source: str = "message"
) -> str:
    """Commit the index of `hooks`, after the hook `first` and the hooks for messages, which may change both."""
    author = _IDENTITY.fullmatch(await git.run("var", "GIT_AUTHOR_IDENT"))
    assert author
    hooks = hooks.with_variables(
        GIT_AUTHOR_NAME=author[1], GIT_AUTHOR_EMAIL=author[2], GIT_AUTHOR_DATE=f"@{author[3]}", GIT_EDITOR=":"
    )
    file = own.folder / ("MERGE_MSG" if source == "merge" else "COMMIT_EDITMSG")  # some hooks go by its name
    file.write_bytes(os.fsencode(await git.run("stripspace", text=message) + "\n"))
    await own.run_hook(hooks, first)
    await own.run_hook(hooks, "prepare-commit-msg", str(file), source)
    await own.run_hook(hooks, "commit-msg", str(file))
    if not (message := await git.run("stripspace", text=os.fsdecode(file.read_bytes()))):
        raise CockpitError(Code.HOOK_REFUSED, "A hook has emptied the commit's message.", hook="commit-msg", output="")
    if hooks.borrowed:  # a hook may have added everything
        await hooks.git.run("update-index", "--force-remove", "-z", "--stdin", paths=hooks.borrowed)
    return await own.write_commit(git, await hooks.git.run("write-tree", "--missing-ok"), parents, f"{message}\n")


def require_finished(git_dir: Path, place: str) -> None:
    for name, state in UNFINISHED.items():
        if (git_dir / name).exists():
            raise CockpitError(Code.MERGE_BLOCKED, f"In {place}, {state}. Finish or abort that first.")
