import asyncio
import os
from pathlib import Path

import pytest

from cockpit_server.host.processes.spawner import Spawner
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
from cockpit_server.workspaces.start_points import StartPoint
from cockpit_server.workspaces.worktrees import Worktrees
from tests.support.repositories import hook, make_repository, needs_git, set_line, sh
from tests.support.waiting import until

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
    assert preview.repositories[1:] == ["lib"]
    assert [file.path for file in preview.files if file.is_uncommitted] == ["app.py", "../lib/core.py", "../lib/draft"]
    committed = await desk.call(CommitTask(task_id=task.id, message="Both", leave_out=["../lib/draft"]))
    assert (committed.files, committed.left_out) == (["app.py", "../lib/core.py"], ["../lib/draft"])
    sh(library, "touch .git/refs/heads/main.lock")
    assert (await desk.refusal(MergeTask(task_id=task.id))).code == "merge_failed"
    assert sh(repository, "git log --format=%s; git status --short; rm ../lib/.git/refs/heads/main.lock") == "Begin"
    merged = await desk.call(MergeTask(task_id=task.id, strategy="squash"))
    assert merged.files == ["app.py", "../lib/core.py", "../lib/draft"]
    assert merged.commits == {str(top): sh(top, "git rev-parse main") for top in (repository, library)}
    assert sh(repository, "head -1 app.py; head -1 ../lib/core.py; cat ../lib/draft") == "ours\nagreed\n1"

    await desk.call(CompleteTask(task_id=task.id))
    assert [item.reason for item in (await desk.call(Prune())).cleared] == [
        f"landed in main ({repository.name}), landed in main (lib)"
    ]
    assert sh(library, "git branch --list work; git for-each-ref refs/cockpit") == ""
    assert len((await desk.call(RestoreTask(task_id=task.id))).worktree.others) == 1


async def test_a_fork_in_any_of_the_repositories_keeps_the_setup_from_running(desk, resting, repository, library):
    await desk.call(SetProjectSetup(project="shop", command="touch ran", copy_files=[".env"]))
    start = StartPoint("HEAD", "main", untrusted_fork="eve/lib")
    worktrees = Worktrees(desk.home.path / "worktrees", desk.home.path / "archives", Spawner(library.parent))
    await worktrees.create("fork", library, "proposed", os.environ, start)
    await worktrees.remove("fork")
    task, _ = await resting(project="shop", directory=None, worktree="proposed")
    assert (task.untrusted_fork, sh(task, "git ls-files -o; git -C ../lib ls-files -o")) == ("eve/lib", "")


async def test_a_kill_of_the_server_between_two_repositories_leaves_both_merged(served, cli, machine):
    first = make_repository(machine, "echo 1 > app.py")
    sh(first.parent, "git init -q -b main lib; cd lib; echo 1 > core.py; git add .; git commit -qm Begin")
    await served.start()
    await cli("project", "create", "--name", "shop", "--folder", first, "--folder", first.parent / "lib")
    work = "echo 2 | tee app.py ../lib/core.py"
    task = await cli("task", "create", "--command", work, "--project", "shop", "--worktree", "work")
    await served.result(task["id"])
    hook(first / ".git/hooks", "reference-transaction", '[ $1 != committed ] || { rm "$0"; touch ~/stuck; sleep 99; }')
    merging = asyncio.create_task(cli.run("task", "merge", task["id"]))
    await until((machine.home / "stuck").exists)
    await served.replaced(await served.kill())
    await merging
    await cli("task", "list")
    for top in (first, first.parent / "lib", task["directory"], task["worktree"]["others"][0]["path"]):
        assert sh(top, "cat *.py; git status --short; ! ls $(git rev-parse --git-dir)/*.lock") == "2"
