"""Lands a worktree's work on a branch, in two steps.

`prepare` makes the commits, with hooks and signing, and merges in memory. It moves no ref, so a refusal has changed
nothing, and its result can be checked. `apply` then moves the target to exactly that result.
"""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.review import MergeOutcome, Strategy
from cockpit_server.workspaces import commits, conflicts, diffs, isolated_git, moves, placement, prefixes, submodules
from cockpit_server.workspaces.commits import Choice, Work
from cockpit_server.workspaces.git import Git, GitError, named, printable
from cockpit_server.workspaces.isolated_git import Checkout
from cockpit_server.workspaces.manifests import Manifest
from cockpit_server.workspaces.moves import Intent, Move, Mover
from cockpit_server.workspaces.user_git import Hooks, UserGit, find_hooks


class TargetMovedError(Exception):
    """Nothing has changed. The landing must be prepared again."""


@dataclass(frozen=True)
class Request:
    message: str
    into: str | None = None
    strategy: Strategy = "merge"
    leave_out: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Landing:
    """What the target will be. Its objects are in the repository, and no ref names them yet."""

    manifest: Manifest
    work: Work
    into: str
    tip: str  # of the target, when this was prepared
    outcome: MergeOutcome
    commit: str
    tree: str
    files: list[str]  # that change in the target
    submodules: list[str] = field(default_factory=list)  # those among them
    rewritten: dict[str, str] = field(default_factory=dict)  # by a rebase: each old commit's new one
    others: list["Landing"] = field(default_factory=list)  # in the task's other repositories

    @property
    def parts(self) -> list["Landing"]:
        return [self, *self.others]

    @property
    def moving(self) -> list["Landing"]:
        """The parts that change their targets."""
        return [part for part in self.parts if part.outcome != "nothing_to_merge"]

    @property
    def branch(self) -> str:
        return self.work.branch or self.manifest.branch

    @property
    def is_rewrite(self) -> bool:
        """The worktree's commits are not among those that land, so its branch starts afresh at the result."""
        return self.outcome in ("squashed", "rebased")

    @property
    def work_commit(self) -> str | None:
        """The commit that lands of what was uncommitted."""
        if not (self.work.commit and self.work.is_new) or self.outcome == "nothing_to_merge":
            return None
        return self.rewritten.get(self.work.commit) if self.is_rewrite else self.work.commit

    @property
    def summary(self) -> str:
        return " ".join(part._own_summary for part in self.moving)

    @property
    def _own_summary(self) -> str:
        where = f" of {printable(self.manifest.path.name)}" if self.manifest.group else ""
        verb = {"squashed": "Squashed into", "rebased": "Rebased onto"}.get(self.outcome, "Merged into")
        former = f" Its branch was at {str(self.work.checkout.head)[:10]}." if self.is_rewrite else ""
        return f"{verb} {self.into}{where} as {self.commit[:10]}.{former}"


async def prepare(own: UserGit, manifest: Manifest, request: Request, work: Work | None = None) -> Landing:
    """`work` is that of an earlier landing, whose target has moved."""
    checkout = await diffs.locate_worktree(own.git, manifest)
    git, hooks = await own.committing_in(checkout.top), await find_hooks(own.git, checkout.top, manifest.source_top)
    branch = await git.current_branch() or manifest.branch
    into, tip = await find_target(git, manifest, request.into, branch)
    if work is None:
        choice = Choice(copied=manifest.copied, leave_out=request.leave_out)
        work = await commits.commit(
            own, checkout, choice, request.message, None if request.strategy == "squash" else hooks
        )
    assert work.commit
    unchanged = Landing(manifest, work, into, tip, "nothing_to_merge", tip, await _tree_of(git, tip), [])
    if (common := await git.find("merge-base", tip, work.commit)) is None:
        raise CockpitError(Code.MERGE_TARGET_INVALID, f"{branch} and {into} have no history in common.")
    if common == work.commit:
        return unchanged
    target = await _checkout_of(git, manifest, into)
    if request.strategy == "rebase" and (common != tip or await _has_merges(git, unchanged)):
        landing = await _rebase(own, git, hooks, unchanged)
    elif await _fast_forwards(git, unchanged, request.strategy, common):
        landing = replace(unchanged, outcome="fast_forward", commit=work.commit)
    else:
        landing = await _merge(own, git, hooks, unchanged, request)
    changes = await conflicts.changed_paths(git, tip, landing.commit)
    if target:  # `apply` looks again, but a check may take long
        await moves.require_free(git.in_folder(target.top), target.top, tip, changes, into)
    moving = await submodules.require_reachable(git, checkout.top, tip, landing.commit, target.top if target else None)
    tree = await _tree_of(git, landing.commit)
    return replace(landing, tree=tree, files=list(map(printable, changes)), submodules=list(map(printable, moving)))


async def untouched(own: UserGit, manifest: Manifest, into: str | None) -> Landing:
    """For one of a task's several worktrees that it has not changed. Its target stays, and need not even exist."""
    checkout, git = await diffs.locate_worktree(own.git, manifest), own.git.in_folder(manifest.path)
    tips = [(name, await git.branch_tip(name)) for name in (into, manifest.target) if name]
    into, tip = next(((name, tip) for name, tip in tips if tip), (manifest.branch, str(checkout.head)))
    work = Work(checkout, await git.current_branch(), checkout.head, [])
    return Landing(manifest, work, into, tip, "nothing_to_merge", tip, await _tree_of(git, tip), [])


async def apply(own: UserGit, mover: Mover, landing: Landing) -> list[str]:
    """No repository's target moves unless all are ready to. Returns warnings."""
    advances, planned, advice = [], [], []
    for part in landing.moving:
        manifest, work = part.manifest, part.work
        assert work.commit
        commits.require_finished(work.checkout.git_dir, "the task's worktree")
        target = await _checkout_of(own.git.in_folder(manifest.path), manifest, part.into)
        reason = f"cockpit: merge {part.branch}"
        advance = Move(
            repository=manifest.repository,
            checkout=target,
            branch=part.into,
            old=part.tip,
            files_at=part.tip,
            new=part.commit,
            reason=reason,
        )
        follow = Move.of_work(work, part.commit if part.is_rewrite else work.commit, reason)
        advances.append(advance)
        planned += [advance, follow] if follow.new != follow.old else [advance]
        if target and (names := prefixes.added(manifest.prefix, part.submodules)):
            advice.append(f"Run `git submodule update` to check out what has landed in {named(names)}.")
    try:
        intent = Intent(task_id=landing.manifest.task_id, summary=landing.summary, moves=planned)
        return await mover.perform(own.git, intent) + advice
    except moves.MovedMeanwhileError as error:
        if error.move in advances:
            raise TargetMovedError from error
        raise CockpitError(Code.DIFF_CHANGED, f"{landing.branch} has changed during the merge. Try again.") from error


async def announce(own: UserGit, landing: Landing) -> list[str]:
    """Run the hooks that follow a landing. Returns warnings, since it has landed whatever becomes of them."""
    manifest, warnings = landing.manifest, []
    try:
        hooks = await find_hooks(own.git, manifest.path, manifest.source_top)
        if landing.work.is_new or landing.outcome == "squashed":
            warnings += await own.announce(hooks, "post-commit")
        if pairs := "".join(f"{old} {new}\n" for old, new in landing.rewritten.items()):
            warnings += await own.announce(hooks, "post-rewrite", "rebase", text=pairs)
        if target := await _checkout_of(hooks.git, manifest, landing.into):
            hooks = await find_hooks(own.git, target.top)
            await hooks.git.find("update-ref", "ORIG_HEAD", landing.tip)
            warnings += await own.announce(hooks, "post-merge", "1" if landing.outcome == "squashed" else "0")
    except (*isolated_git.FAILURES, CockpitError) as error:
        warnings.append(printable(f"The hooks that follow a merge could not be run: {error}"))
    return warnings


async def find_target(git: Git, manifest: Manifest, wanted: str | None, branch: str) -> tuple[str, str]:
    """Return the target branch's name and tip."""
    if (into := wanted or manifest.target) is None:
        raise CockpitError(Code.MERGE_TARGET_INVALID, "The worktree was made from no branch. Name one with --into.")
    if into == branch:
        raise CockpitError(Code.MERGE_TARGET_INVALID, f"{into} is the task's own branch. Name another with --into.")
    if (tip := await git.branch_tip(into)) is None:
        raise CockpitError(Code.MERGE_TARGET_INVALID, f"There is no branch {into!r}. Name one with --into.")
    return into, tip


async def _fast_forwards(git: Git, landing: Landing, strategy: Strategy, common: str) -> bool:
    if strategy != "merge":
        return strategy == "rebase"
    wanted = await git.run("config", "--type=bool-or-str", "--default=true", "merge.ff")
    if wanted == "only" and common != landing.tip:
        message = f"{landing.into} has moved on, and your merge.ff allows no merge commit. Rebase or squash instead."
        raise CockpitError(Code.MERGE_BLOCKED, message)
    return common == landing.tip and wanted != "false"


async def _has_merges(git: Git, landing: Landing) -> bool:
    return bool(await git.run("rev-list", "--merges", f"{landing.tip}..{landing.work.commit}"))


async def _merge(own: UserGit, git: Git, hooks: Hooks, landing: Landing, request: Request) -> Landing:
    tip, work = landing.tip, str(landing.work.commit)
    tree = await _merged_tree(git, landing, tip, work, "merge")
    if request.strategy == "merge":
        first, parents, source = "pre-merge-commit", [tip, work], "merge"
        message = f"Merge branch '{landing.branch}' into {landing.into}"
    elif tree == landing.tree:
        return landing
    else:
        first, parents, source, message = "pre-commit", [tip], "message", await _squash_message(git, landing, request)
    async with _merged_checkout(own, hooks, landing, tree, parents, first) as there:
        commit = await commits.conclude(own, git, there, first, parents, message, source)
    return replace(landing, outcome="merge_commit" if request.strategy == "merge" else "squashed", commit=commit)


async def _squash_message(git: Git, landing: Landing, request: Request) -> str:
    """Unless it has a body, it is given the messages of the commits that it replaces."""
    listing = ("rev-list", "--reverse", "--no-merges", "--no-commit-header", "--format=%B%x00")
    replaced = await git.run(*listing, f"{landing.tip}..{landing.work.checkout.head}", "--")
    messages = (printable(message).strip() for message in replaced.split("\0"))
    body = [f"* {message}" for message in messages if message not in ("", request.message)]
    return request.message if "\n" in request.message else "\n\n".join([request.message, *body])


async def _rebase(own: UserGit, git: Git, hooks: Hooks, landing: Landing) -> Landing:
    """As in `git rebase`, merge commits and changes that the target has already are dropped."""
    await own.run_hook(hooks, "pre-rebase", landing.into)
    commit, tree, rewritten = landing.tip, landing.tree, {}
    wanted = ("--reverse", "--topo-order", "--no-merges", "--right-only", "--cherry-pick")
    for old in (await git.run("rev-list", *wanted, f"{landing.tip}...{landing.work.commit}")).split():
        facts = await git.run(
            "rev-list", "-1", "--no-commit-header", "--date=raw", "--format=%P%n%an%n%ae%n%ad%n%B", old
        )
        parent, name, email, date, message = facts.split("\n", 4)
        # Git 2.39 cannot be told the base of a merge. It finds the parent, if our side is made to descend from that.
        ours = await git.run("commit-tree", *(f"-p{each}" for each in parent.split()), tree, text="Base\n")
        if (picked := await _merged_tree(git, landing, ours, old, "rebase")) != tree:
            author = git.with_variables(GIT_AUTHOR_NAME=name, GIT_AUTHOR_EMAIL=email, GIT_AUTHOR_DATE=f"@{date}")
            commit = rewritten[old] = await own.write_commit(author, picked, [commit], message.rstrip("\n") + "\n")
            tree = picked
    work = str(landing.work.commit)
    if await _has_merges(git, landing) and tree != await _merged_tree(git, landing, landing.tip, work, "rebase"):
        message = f"A rebase would drop changes that only a merge commit of {landing.branch} holds. Merge or squash it."
        raise CockpitError(Code.MERGE_BLOCKED, message)
    return replace(landing, outcome="rebased", commit=commit, rewritten=rewritten) if rewritten else landing


async def _merged_tree(git: Git, landing: Landing, ours: str, theirs: str, strategy: Strategy) -> str:
    [trial] = await conflicts.try_merges(git, [(ours, theirs)])
    if trial.is_clean:
        return trial.tree
    into = landing.into
    remedy = f"rebase its branch onto {into}" if strategy == "rebase" else f"merge {into} into its branch"
    raise CockpitError(
        Code.MERGE_CONFLICT,
        f"{landing.branch} conflicts with {into} in {named(trial.conflicts) or 'a renamed folder'}. "
        f"Nothing was changed. Have the task {remedy}, then try again.",
        files=trial.conflicts,
        into=into,
    )


@asynccontextmanager
async def _merged_checkout(
    own: UserGit, hooks: Hooks, landing: Landing, tree: str, parents: list[str], first: str
) -> AsyncIterator[Hooks]:
    """What a hook sees during `git merge`: the target as HEAD, with the merged files staged.

    It is a worktree that the repository does not list. Its git directory is inside the repository, so that `includeIf`
    applies. The task's ignored files, such as installed tools, are linked into it.
    """
    checkout, top = landing.work.checkout, own.folder / landing.manifest.task_id / landing.manifest.source_top.name
    git_dir = checkout.git_dir / "cockpit-merge"
    placement.delete_tree(git_dir)  # after a crash
    try:
        git_dir.mkdir()
        placement.share_keys(checkout.repository, git_dir)
        top.mkdir(parents=True)
        (top / ".git").write_bytes(b"gitdir: %s\n" % os.fsencode(git_dir))
        (git_dir / "commondir").write_bytes(os.fsencode(checkout.repository) + b"\n")
        (git_dir / "HEAD").write_bytes(os.fsencode(f"ref: refs/heads/{landing.into}\n"))
        if parents[1:]:
            (git_dir / "MERGE_HEAD").write_text(f"{parents[1]}\n")
        git = own.git.in_folder(top)
        merged = await find_hooks(git, top)
        # Hooks that are among the files are known only once those are there.
        if merged.folder.is_relative_to(top) or any(map(merged.has, (first, "prepare-commit-msg", "commit-msg"))):
            await git.run("read-tree", "--reset", "-u", tree)
            borrowed = await _lend_ignored_files(hooks, top)
            merged = replace(await find_hooks(git, top, landing.manifest.source_top), borrowed=borrowed)
        else:
            await git.run("read-tree", "--reset", tree)
        yield merged
    finally:
        placement.delete_tree(git_dir)


async def _lend_ignored_files(lender: Hooks, top: Path) -> tuple[str, ...]:
    links = []
    for path in await lender.git.paths("ls-files", "--others", "--ignored", "--exclude-standard", "--directory"):
        with suppress(OSError):  # the target has something there, or has removed its folder
            (top / path).symlink_to(lender.top / path)
            links.append(path.rstrip("/"))
    return tuple(links)


async def _checkout_of(git: Git, manifest: Manifest, branch: str) -> Checkout | None:
    """Where the branch is checked out. Raises if an operation on it is unfinished."""
    reference = f"refs/heads/{branch}"
    for git_dir in (manifest.repository, *manifest.repository.glob("worktrees/*")):
        # A branch that is being rebased is checked out nowhere.
        if any(os.fsdecode(name.read_bytes()).strip() == reference for name in git_dir.glob("rebase-*/head-name")):
            raise CockpitError(Code.MERGE_BLOCKED, f"{branch} is being rebased. Finish or abort that first.")
    if not (listed := await git.run("for-each-ref", "--format=%(worktreepath)", reference)):
        return None
    folder = Path(listed)
    if folder == manifest.repository:  # git names no more for a submodule, or with a separate git directory
        folder = Path(await git.in_folder(folder).find("rev-parse", "--show-toplevel") or manifest.source_top)
    checkout = await isolated_git.locate(git, folder)
    if (checkout.repository, await git.in_folder(folder).current_branch()) != (manifest.repository, branch):
        raise GitError(f"{branch} is checked out in a folder that git does not name")
    commits.require_finished(checkout.git_dir, printable(str(folder)))
    return checkout


async def _tree_of(git: Git, commit: str) -> str:
    return await git.run("rev-parse", f"{commit}^{{tree}}")
