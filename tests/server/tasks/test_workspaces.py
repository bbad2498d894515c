import shutil
import subprocess
from pathlib import Path

import pytest

from cockpit_server.protocol.operations.lifecycle import CompleteTask, RemoveTask, RestoreTask


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    return subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def repository(machine):
    git(machine.workspace, "init", "-b", "main")
    (machine.workspace / "app.py").write_text("original\n")
    (machine.workspace / ".gitignore").write_text(".env\n")
    git(machine.workspace, "add", ".")
    git(machine.workspace, "commit", "-m", "Begin")
    return machine.workspace


async def test_all_work_in_a_worktree_can_be_recovered_after_its_task_is_removed(desk, resting, repository, cli):
    task, puppet = await resting(worktree="fix/login")
    folder = Path(task.directory)
    assert puppet.launch.process_group.directory == folder != repository
    git(folder, "commit", "--allow-empty", "-m", "Unpushed")
    work = {"app.py": "modified\n", "new.py": "untracked\n", ".env": "ignored\n"}
    for name, text in work.items():
        (folder / name).write_text(text)

    assert (await cli("task", "complete", task.id))["worktree"]["state"] == "removed"
    assert not folder.exists()
    await cli("task", "remove", task.id)
    await desk.restart()
    restored = await cli("task", "restore", task.id)

    assert (restored["task"], restored["worktree"]["path"]) == (None, str(folder))
    assert {name: (folder / name).read_text() for name in work} == work
    assert git(folder, "log", "-1", "--format=%s") == "Unpushed\n"


async def test_a_worktree_stays_when_told_to_or_while_another_task_works_in_it(desk, resting, repository):
    kept, _ = await resting(name="Fix the Login!", worktree="")
    shared, _ = await resting(worktree="shared")
    guest, _ = await resting(directory=shared.directory)
    await desk.call(CompleteTask(task_id=kept.id, keep_worktree=True))
    completed = await desk.call(CompleteTask(task_id=shared.id))

    assert kept.worktree.branch.startswith("cockpit/fix-the-login-")
    assert guest.id in completed.worktree.note
    assert Path(kept.directory).is_dir()
    assert Path(shared.directory).is_dir()
    assert (await desk.call(RestoreTask(task_id=kept.id))).task.worktree.state == "present"


@pytest.mark.parametrize(("is_replaced", "state"), [(True, "abandoned"), (False, "removed")])
async def test_a_task_whose_worktree_was_replaced_or_deleted_can_be_removed_and_nothing_else_is(
    desk, resting, repository, is_replaced, state
):
    task, _ = await resting(worktree="fix")
    shutil.rmtree(task.directory)
    if is_replaced:
        Path(task.directory).symlink_to(repository)

    assert (await desk.call(RemoveTask(task_id=task.id))).worktree.state == state
    assert (await desk.refusal(RemoveTask(task_id=task.id))).code == "task_not_found"
    assert ((repository / "app.py").read_text(), git(repository, "status", "--short")) == ("original\n", "")


async def test_restoring_what_never_was_is_refused(desk):
    for task_id in ("task_0", "../../etc"):
        assert (await desk.refusal(RestoreTask(task_id=task_id))).code == "task_not_found"


async def test_a_project_places_groups_and_widens_its_tasks(desk, resting, cli, machine, repository):
    web = machine.home / "shop-web"
    (web / "src").mkdir(parents=True)
    shop = await cli("project", "create", "--name", "Shop", "--folder", ".", "--folder", web)
    primary, puppet = await resting(project="shop", directory=None)
    joined, _ = await resting(directory=str(web / "src"))
    branched, in_worktree = await resting(worktree="fix")

    assert (primary.directory, puppet.launch.extra_folders) == (str(repository), (web,))
    assert {task.project_id for task in (primary, joined, branched)} == {shop["id"]}
    assert in_worktree.launch.extra_folders == (web,)
    outside = ["task", "create", "--instruction", "Go", "--project", "Shop", "--directory", machine.bin]
    assert await cli.refusal(*outside) == (1, "folder_not_in_project")

    assert (await cli("project", "set-primary", "Shop", web))["folders"] == [str(web), str(repository)]
    assert (await cli("project", "remove-folder", "Shop", "."))["folders"] == [str(web)]
    assert await cli.refusal("project", "remove-folder", "Shop", web) == (1, "project_needs_folder")
    assert (await cli("project", "add-folder", "Shop", "."))["folders"] == [str(web), str(repository)]
    await cli("project", "delete", "Shop")
    await desk.restart()
    assert (await cli("project", "list"), (await desk.get(primary)).project_id) == ([], None)


async def test_a_task_moves_to_another_project_with_its_children(desk, resting, cli, machine):
    parent, _ = await resting()
    child, _ = await resting(parent_task_id=parent.id)
    twins = [await cli("project", "create", "--name", "Tools", "--folder", machine.bin) for _ in range(2)]
    assert (await cli("task", "project", parent.id))["project"] is None
    assert await cli.refusal("task", "project", parent.id, "Tools") == (1, "ambiguous_project")

    await cli("project", "rename", twins[0]["id"], "--name", "Old tools")
    moved = await cli("task", "project", parent.id, "--project", "Tools")
    assert (moved["projectId"], moved["movedTaskIds"]) == (twins[1]["id"], [parent.id, child.id])
