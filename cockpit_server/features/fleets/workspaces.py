"""The folder that a node works in. In a repository it is always a worktree; if none can be made, the node fails."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from cockpit_server.features.fleets import values
from cockpit_server.features.fleets.record import NodeState, OpenRun
from cockpit_server.features.fleets.service import Fleets
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.workspaces import Worktree
from cockpit_server.tasks.interface import Tasks
from cockpit_server.workspaces.git import Git, GitError, open_git, printable
from cockpit_server.workspaces.projects import existing_folder


@dataclass(frozen=True)
class Workspace:
    directory: Path
    unowned: Worktree | None = None  # a worktree whose task has not been created yet


async def base_commit(tasks: Tasks, directory: Path, environment: Mapping[str, str]) -> str:
    async with _git(tasks, directory, environment, f"{directory} has no commit to make a worktree from") as git:
        return await git.run("rev-parse", "--verify", "HEAD")


async def enter(fleets: Fleets, run: OpenRun, state: NodeState) -> Workspace:
    """Make the node's workspace, or check that it is still there. The caller saves the node."""
    top, unowned = Path(run.record.directory), None
    if state.branch is None and (branch := run.record.branch):
        state.branch = f"{branch}-{state.id}" if run.step(state).is_isolated else branch
    if state.branch and state.branch != run.record.branch:
        state.worktree_id = state.worktree_id or fleets.tasks.new_id()
        fleets.store.save_node(run, state)
        await fleets.tasks.store.settled()  # otherwise a crash could leave an unrecorded worktree
    if state.branch:
        top, unowned = await _worktree(fleets, run, state.worktree_id or run.record.task_id, state.branch)
    inner = values.render(run, state, "directory")
    directory = existing_folder(str(top / inner))
    if not directory.is_relative_to(top.resolve()):
        raise CockpitError(Code.DIRECTORY_NOT_FOUND, f"`directory` must stay inside the workspace: {inner!r}.")
    state.directory = str(directory)
    return Workspace(directory, unowned)


async def changed_files(fleets: Fleets, run: OpenRun, state: NodeState) -> list[str]:
    """The files changed in the node's workspace since the Run began, whether committed or not."""
    if not (run.config.base_commit and state.directory):
        return []
    async with _git(fleets.tasks, Path(state.directory), await fleets.environment(run), "Could not list files") as git:
        names = await git.paths("diff", "--name-only", "--relative", run.config.base_commit, "--")
        names += await git.paths("ls-files", "--others", "--exclude-standard")
    return sorted(set(map(printable, names)))


async def _worktree(fleets: Fleets, run: OpenRun, owner_id: str, branch: str) -> tuple[Path, Worktree | None]:
    tasks, source, environment = fleets.tasks, Path(run.record.directory), await fleets.environment(run)
    async with tasks.lock(f"workspace {owner_id}"):
        if (worktree := await tasks.worktrees.restore(owner_id)) is None:
            async with _git(tasks, source, environment, f"Could not make the branch {branch}") as git:
                if await git.branch_tip(branch) is None:
                    await git.run("branch", "--no-track", "--", branch, str(run.config.base_commit))
            worktree, _ = await tasks.worktrees.create(owner_id, source, branch, environment)
        if worktree.state != "present" or (manifest := tasks.worktrees.manifest(owner_id)) is None:
            raise CockpitError(Code.WORKTREE_FAILED, f"{worktree.path}: {worktree.note}")
        top = manifest.path / manifest.subfolder
        if (owner := tasks.by_id.get(owner_id)) is None:
            return top, worktree
        if owner.worktree is None or owner.worktree.state != "present":
            tasks.give_worktree(owner, worktree, str(top))
        if manifest.needs_setup:
            await fleets.review.prepare(owner)
        return top, None


@asynccontextmanager
async def _git(tasks: Tasks, folder: Path, environment: Mapping[str, str], failure: str) -> AsyncIterator[Git]:
    try:
        async with open_git(tasks.spawner, tasks.home.scratch, environment) as git:
            yield git.in_folder(folder)
    except GitError as error:
        raise CockpitError(Code.WORKTREE_FAILED, f"{failure}: {error}") from error
