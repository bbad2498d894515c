"""Where a worktree's new branch begins: at a ref that the user names, or at a remote's branch of the same name."""

import asyncio
import re
from dataclasses import dataclass

from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.workspaces.git import Git, GitError, named, printable

FETCH_SECONDS = 120
_LISTED_BRANCHES = 30
_LOGIN = re.compile(r"(?<=://)[^/\s]*@")


@dataclass(frozen=True)
class StartPoint:
    """Where a new branch begins, if not at the source's HEAD."""

    revision: str
    target: str | None  # the branch on which its work is to land
    untrusted_fork: str | None = None
    proposed_on: str | None = None  # what a pull request builds on, so that the diff shows its changes


async def resolve(git: Git, base: str) -> StartPoint | None:
    """A remote stands for its default branch. A remote's branch is fetched, unless it is spelled `refs/remotes/…`."""
    if await git.branch_tip(local := base.removeprefix("refs/heads/")):
        return StartPoint(f"refs/heads/{local}", local)
    short = base.removeprefix("refs/remotes/")
    remotes = sorted(await _remotes(git), key=len, reverse=True)  # a remote's name may hold a slash
    if remote := next((name for name in remotes if f"{short}/".startswith(f"{name}/")), None):
        branch = short[len(remote) + 1 :] or "HEAD"
        if branch != "HEAD" and await git.find("check-ref-format", f"refs/heads/{branch}") is None:
            return await _at_commit(git, base)
        if short == base and not (branch := await _fetch(git, remote, branch) or ""):
            return None
        return StartPoint(f"refs/remotes/{remote}/{branch}", await _local_branch(git, remote, branch))
    if start := await _at_commit(git, base):
        return start
    on_remote = await remote_branch(git, base)
    return await resolve(git, on_remote.removeprefix("refs/remotes/")) if on_remote else None


async def remote_branch(git: Git, branch: str) -> str | None:
    """The ref from which `git switch` would make this branch."""
    refs = {remote: f"refs/remotes/{remote}/{branch}" for remote in await _remotes(git) if branch != "HEAD"}
    found = {remote: ref for remote, ref in refs.items() if await git.find("show-ref", "--verify", ref)}
    if len(found) < 2:
        return next(iter(found.values()), None)
    if preferred := found.get(await git.find("config", "checkout.defaultRemote") or ""):
        return preferred
    raise GitError(f"the remotes {named(list(found))} each have a branch {branch}. Name one with --base REMOTE/BRANCH")


async def offered(git: Git) -> tuple[list[str], list[str]]:
    """The remotes, and the branches that have moved most recently."""
    listing = ("for-each-ref", "--sort=-committerdate", f"--count={_LISTED_BRANCHES}", "--format=%(refname:lstrip=2)")
    return await _remotes(git), printable(await git.run(*listing, "refs/heads")).split()


async def _at_commit(git: Git, revision: str) -> StartPoint | None:
    commit = await git.find("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    return StartPoint(commit, await git.current_branch()) if commit else None


async def _remotes(git: Git) -> list[str]:
    return (await git.run("remote")).split()


async def _fetch(git: Git, remote: str, branch: str) -> str | None:
    """Returns the branch's name, which for `HEAD` only the remote knows, or None if the remote has no such branch."""
    try:
        async with asyncio.timeout(FETCH_SECONDS):
            wanted = branch if branch == "HEAD" else f"refs/heads/{branch}"
            if not (listed := (await git.run("ls-remote", "--symref", "--", remote, wanted)).split()):
                return None
            branch = listed[1].removeprefix("refs/heads/") if listed[0] == "ref:" else branch
            options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
            await git.run("fetch", *options, "--", remote, f"+refs/heads/{branch}:refs/remotes/{remote}/{branch}")
    except (GitError, TimeoutError) as error:
        reason = _LOGIN.sub("", printable(str(error))).partition("\n")[0] or "it took too long"
        advice = f"To begin at what was last fetched, give the base as refs/remotes/{remote}/{branch}."
        raise CockpitError(Code.FETCH_FAILED, f"Could not fetch from {remote}: {reason}\n{advice}") from None
    return branch


async def _local_branch(git: Git, remote: str, branch: str) -> str | None:
    """The one that follows the remote's branch, or else the one of its name, which may not exist yet."""
    ref = await git.find("rev-parse", "--symbolic-full-name", f"refs/remotes/{remote}/{branch}") or ""
    name = ref.removeprefix(f"refs/remotes/{remote}/")
    if not name or await git.branch_tip(name):
        return name or None
    lines = (await git.run("for-each-ref", "--format=%(upstream) %(refname:lstrip=2)", "refs/heads")).split("\n")
    return next((line.partition(" ")[2] for line in lines if line.startswith(f"{ref} ")), name)
