"""Clears away what finished tasks have left: worktrees, archives, saved refs and branches. Never any work."""

from pathlib import Path

from cockpit_server.protocol.operations.worktrees import Prune, Pruned, PruneItem
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.workspaces import pruning
from cockpit_server.workspaces.git import printable
from cockpit_server.workspaces.manifests import Manifest
from cockpit_server.workspaces.pruning import Verdict
from cockpit_server.workspaces.worktrees import FAILURES

_BY_WORTH = ("nothing", "landed", "ignored_files", "work")


async def prune(tasks: Tasks, wanted: Prune, dry_run: bool = False) -> Pruned:
    result = Pruned(dry_run=dry_run, cleared=[], kept=[])
    clearable = _BY_WORTH[: 3 if wanted.ignored else 2]
    for listed in tasks.worktrees.every_manifest():
        task_id = listed.task_id
        if listed.first or (wanted.task_ids is not None and task_id not in wanted.task_ids):
            continue
        async with tasks.finishing(task_id):
            record, manifests = tasks.by_id.get(task_id), tasks.worktrees.manifests(task_id)
            if not manifests or (_is_in_use(tasks, record) if record else tasks.worktrees.is_new(task_id)):
                continue
            verdict = await _judge(tasks, manifests)
            is_branch_deleted = False
            if verdict.holds in clearable and not dry_run:
                verdict, is_branch_deleted = await _clear(tasks, manifests, verdict, clearable)
            (result.cleared if verdict.holds in clearable else result.kept).append(
                PruneItem(
                    task_id=task_id,
                    name=record.name if record else None,
                    branch=manifests[0].branch,
                    source_directory=str(manifests[0].source_directory),
                    holds=verdict.holds,
                    reason=printable(verdict.reason),
                    is_branch_deleted=is_branch_deleted,
                )
            )
    return result


def _is_in_use(tasks: Tasks, record: TaskRecord) -> bool:
    """A Fleet's later nodes may need the worktree of one that has finished."""
    return not record.completed_at or any(it.stands_for_run and not it.completed_at for it in tasks.ancestors(record))


async def _judge(tasks: Tasks, manifests: list[Manifest]) -> Verdict:
    """A task's worktrees go together or not at all."""
    top = manifests[0].group or manifests[0].path
    for record in tasks.by_id.values():
        if not record.completed_at and Path(record.directory).is_relative_to(top):
            return Verdict("work", f"{record.name} works in it")
    verdicts = []
    for each in manifests:
        try:
            async with tasks.worktrees.opened(each.task_id) as (git, manifest):
                verdict = await pruning.judge(git, manifest or each, tasks.worktrees.archive(each), tasks.home.scratch)
        except FAILURES as error:
            verdict = Verdict("work", f"it could not be read: {error}")
        verdicts.append(verdict)
    most = max((verdict.holds for verdict in verdicts), key=_BY_WORTH.index)
    if most == "nothing" or not manifests[1:]:
        return verdicts[0]
    pairs = zip(verdicts, manifests, strict=True)
    reasons = (f"{verdict.reason} ({each.source_top.name})" for verdict, each in pairs if verdict.holds == most)
    return Verdict(most, ", ".join(reasons))


async def _clear(
    tasks: Tasks, manifests: list[Manifest], verdict: Verdict, clearable: tuple[str, ...]
) -> tuple[Verdict, bool]:
    task_id, is_branch_deleted = manifests[0].task_id, False
    record = tasks.by_id.get(task_id)
    if record:
        await tasks.remove_worktree(record)
    if any(not manifest.saved or manifest.path.exists() for manifest in manifests):
        if (removed := await tasks.worktrees.remove(task_id)) and removed.state != "removed":
            return Verdict("work", removed.note or "it could not be removed"), False
        # Only what has been saved can no longer change.
        if (verdict := await _judge(tasks, manifests)).holds not in clearable:
            return verdict, False
    in_use = {
        branch
        for other in tasks.by_id.values()
        if other.worktree and not other.completed_at
        for each in (other.worktree, *other.worktree.others)
        for branch in (each.branch, each.target_branch)
    }
    try:
        for each in reversed(manifests):
            async with tasks.worktrees.opened(each.task_id) as (git, _):
                is_branch_deleted = await pruning.clear(git, each, tasks.worktrees.archive(each), each.branch in in_use)
    except FAILURES as error:
        return Verdict("work", f"it could not be deleted: {error}"), is_branch_deleted
    if record and record.worktree:
        pruned = record.worktree.model_copy(update={"state": "removed", "note": f"Pruned: {verdict.reason}."})
        tasks.give_worktree(record, pruned, record.directory)
    return verdict, is_branch_deleted
