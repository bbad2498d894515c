from pathlib import Path

import pytest

from cockpit_server.protocol.operations.landing import CommitTask, PreviewLanding
from cockpit_server.protocol.operations.lifecycle import CompleteTask, CreateTask, RestoreTask
from cockpit_server.protocol.operations.projects import CreateProject, SetProjectSetup
from cockpit_server.protocol.operations.review import (
    GetDiff,
    ListConflicts,
    MarkSeen,
    MergeTask,
    RevertChange,
    RewindTask,
    UndoRewind,
)
from cockpit_server.protocol.operations.worktrees import Prune
from tests.support.repositories import needs_git, set_line, sh

pytestmark = needs_git


@pytest.fixture
async def library(desk, repository):
    """The project's second repository. Its third folder is none."""
    sh(repository.parent, "mkdir notes; git init -q -b main lib; cd lib; seq 30 > core.py; echo .env > .gitignore")
    sh(repository.parent / "lib", "git add .; git commit -qm Begin; echo KEY=1 > .env")
    folders = [str(repository), str(repository.parent / "lib"), str(repository.parent / "notes")]
    await desk.call(CreateProject(name="shop", folders=folders))
    return repository.parent / "lib"


async def test_work_in_both_has_one_diff_and_is_rewound_and_saved_together(desk, working, library, cli):
    await cli("rules", "add", "deny", "--tool", "Read", "--folder", library / "keys")
    await desk.call(SetProjectSetup(project="shop", copy_files=[".env"]))
    task, puppet = await working(project="shop", directory=None, worktree="work")
    other = Path(task.worktree.others[0].path)
    assert (other, sh(other, "cat .env")) == (Path(task.directory).parent / "lib", "KEY=1")
    assert puppet.launch.extra_folders == (other, library.parent / "notes")
    assert puppet.launch.gate.unreadable() == [library / "keys", other / "keys"]
    child, helper = await working(directory=task.directory, worktree="child", parent_task_id=task.id)
    assert [(each.target_branch, Path(each.path)) for each in child.worktree.others] == [
        ("work", helper.launch.extra_folders[0])
    ]
    set_line(task, "app.py", 1, "ours")
    set_line(other, "core.py", 1, "ours")
    sh(other, "echo 1 > new")
    puppet.finish("Done.")

    async def changed(**fields):
        return [file.path for file in (await desk.call(GetDiff(task_id=task.id, **fields))).files]

    everything = ["app.py", "../lib/core.py", "../lib/new"]
    assert await changed() == await changed(turn=1) == await changed(rewind=1) == everything
    assert await changed(paths=["../lib/new"]) == await changed(turn=1, paths=["../lib/new"]) == ["../lib/new"]
    assert (await desk.refusal(GetDiff(task_id=task.id, paths=["../notes"]))).code == "invalid_option"
    seen = (await desk.call(GetDiff(task_id=task.id))).checkpoint
    await desk.call(RewindTask(task_id=task.id, before=1, only="files"))
    assert await changed() == []
    await desk.call(UndoRewind(task_id=task.id))
    await desk.call(RevertChange(task_id=task.id, path="../lib/core.py", hunk=1))
    await desk.call(RevertChange(task_id=task.id, path="../lib/new", turn=1))
    await desk.call(MarkSeen(task_id=task.id, checkpoint=seen))
    assert (await changed(), await changed(unseen=True)) == (["app.py"], everything[1:])

    sh(other, "echo 1 > new")
    sh(task, "git checkout -q app.py; git worktree lock .")
    kept = (await desk.call(CompleteTask(task_id=task.id))).worktree
    assert (kept.state, "locked" in kept.note, await changed()) == ("present", True, ["../lib/new"])
    sh(task, "git worktree unlock .")
    await desk.call(CompleteTask(task_id=task.id))
    assert not other.parent.exists()
    assert [item.reason for item in (await desk.call(Prune())).kept] == ["uncommitted changes in new (lib)"]
    await desk.call(RestoreTask(task_id=task.id))
    assert (await changed(), sh(library, "git status --short")) == (["../lib/new"], "")


async def test_work_lands_in_both_or_in_neither_and_is_checked_together(desk, resting, repository, library):
    sh(library, "git branch busy; git worktree add -q ../busy busy")
    failing = CreateTask(instruction="Go", project="shop", worktree="busy", agent_type="claude")
    assert (await desk.refusal(failing)).code == "worktree_failed"
    assert (sh(repository, "git branch --list busy"), [*desk.home.path.glob("worktrees/*")]) == ("", [])

    await desk.call(SetProjectSetup(project="shop", check="grep -q agreed ../lib/core.py"))
    task, _ = await resting(project="shop", directory=None, worktree="work")
    other = Path(task.worktree.others[0].path)
    set_line(other, "core.py", 1, "ours")
    assert (await desk.refusal(MergeTask(task_id=task.id))).code == "check_failed"
    set_line(task, "app.py", 1, "ours")
    set_line(other, "core.py", 1, "agreed")
    set_line(library, "core.py", 1, "theirs")
    sh(library, "git commit -qam Theirs")
    assert [each.files for each in (await desk.call(ListConflicts())).target_conflicts] == [["../lib/core.py"]]
    refusal = await desk.refusal(MergeTask(task_id=task.id))
    assert (refusal.code, refusal.details["files"]) == ("merge_conflict", ["../lib/core.py"])
    assert sh(repository, "git log --format=%s") == "Begin"

    sh(library, "git reset -q --hard HEAD~")
    sh(other, "echo 1 > draft")
    preview = await desk.call(PreviewLanding(task_id=task.id))
    assert [file.path for file in preview.files if file.is_uncommitted] == ["app.py", "../lib/core.py", "../lib/draft"]
    committed = await desk.call(CommitTask(task_id=task.id, message="Both", leave_out=["../lib/draft"]))
    assert (committed.files, committed.left_out) == (["app.py", "../lib/core.py"], ["../lib/draft"])
    merged = await desk.call(MergeTask(task_id=task.id, strategy="squash"))
    assert merged.files == ["app.py", "../lib/core.py", "../lib/draft"]
    assert merged.commits == {str(top): sh(top, "git rev-parse main") for top in (repository, library)}
    assert sh(repository, "head -1 app.py; head -1 ../lib/core.py; cat ../lib/draft") == "ours\nagreed\n1"

    await desk.call(CompleteTask(task_id=task.id))
    assert [item.holds for item in (await desk.call(Prune())).cleared] == ["landed"]
    assert sh(library, "git branch --list work; git for-each-ref refs/cockpit") == ""
    assert len((await desk.call(RestoreTask(task_id=task.id))).worktree.others) == 1
