"""No secret travels in a backup, and a restore takes no work away."""

import io
import os
import shutil
import tarfile
from pathlib import Path

import pytest

from cockpit_server.protocol.operations.crews import CreateCrew
from cockpit_server.protocol.operations.lifecycle import CompleteTask, RemoveTask, RestoreTask
from cockpit_server.protocol.operations.projects import CreateProject, SetProjectSetup
from cockpit_server.store import backups
from tests.server.tasks.test_workspaces import git, repository  # noqa: F401 - a fixture

pytestmark = pytest.mark.usefixtures("repository")


def write(folder, files):
    for name, text in files.items():
        (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def contents(file):
    """Each file by name, also those of the archives inside."""
    found = {}
    with tarfile.open(fileobj=io.BytesIO(file)) as tar:
        for member in filter(tarfile.TarInfo.isfile, tar):
            content = tar.extractfile(member).read()
            inner = contents(content) if member.name.endswith(".tar.gz") else {}
            found |= {member.name: content} | {f"{member.name}:{name}": each for name, each in inner.items()}
    return found


@pytest.fixture
def backup(machine):
    return machine.root / "backup.tar.gz"


@pytest.fixture
def restore(desk, cli, backup):
    async def restore(elsewhere=False):
        await desk.stop()
        if elsewhere:
            shutil.rmtree(desk.home.path)
            git(desk.workspace, "worktree", "prune")
        result = await cli("restore", str(backup), "--confirm")
        await desk.start()
        return result

    return restore


async def test_a_backup_holds_no_ignored_file_and_nothing_of_a_removed_task(desk, resting, working, backup, cli):
    home = desk.home.path
    write(desk.workspace, {".env": "SECRET", "local.json": "SECRET"})
    await resting()  # it has a baseline
    await desk.call(CreateProject(name="Shop", folders=[str(desk.workspace)]))
    await desk.call(SetProjectSetup(project="Shop", copy_files=["local.json"]))
    kept, _ = await resting(worktree="kept")
    write(kept.directory, {".env": "SECRET", "app.py": "changed", "new/a.py": "new", "new/.env": "SECRET"})
    write(kept.directory, {"inner/.gitignore": "key", "inner/key": "SECRET", "new/.env.local": "SECRET"})
    git(Path(kept.directory, "inner"), "init")
    await desk.call(CompleteTask(task_id=kept.id))

    gone, puppet = await working(worktree="gone", name="SECRET")
    write(gone.directory, {"untracked.py": "SECRET"})
    puppet.ask_to_run("echo SECRET")
    await desk.until(gone, phase="approval")
    await cli("task", "approve", gone.id)
    puppet.finish("SECRET")
    await desk.until(gone, ready_for_next_prompt=True)
    assert gone.id in str(await cli("search", "SECRET"))
    await desk.call(RemoveTask(task_id=gone.id))

    crew = (await desk.call(CreateCrew(name="Scout", agent_type="claude"))).crew
    ignoring = {".gitignore": "*.key\ncache/\n", "a.key": "SECRET", "deep/b.key": "SECRET", "cache/c": "SECRET"}
    clone = Path(crew.home, "work/clone")
    for folder in (crew.home, clone, home / "master", home / "studios/one/model", home / "profiles"):
        write(folder, {**ignoring, ".env": "SECRET", "deep/notes.md": "notes"})
    git(clone, "init")
    git(clone, "remote", "add", "origin", "https://me:SECRET@example.invalid/shop")
    write(clone, {".git/info/exclude": "mine", "mine": "SECRET"})
    elsewhere = ("accounts/a/login", "tokens/t", "browsers/b/Cookies", "devices.json", "remote-access.pem")
    left_behind = (f"workspaces/{gone.id}/x", f"media/{gone.id}/x", "crews/crew_removed/x")
    write(home, dict.fromkeys([*elsewhere, *left_behind, f"conversations/{kept.id}/cursor/cli-config.json"], "SECRET"))
    await cli("backup", str(backup))

    held = contents(backup.read_bytes())
    assert [name for name, content in held.items() if b"secret" in content.lower()] == []
    assert [name for name in held if gone.id in name or name.startswith("baselines")] == []
    assert sorted(name.partition(":")[2] for name in held if ":" in name) == ["app.py", "new/a.py"]
    assert sum(name.endswith("deep/notes.md") for name in held) == 5
    assert b"https://example.invalid/shop" in held[f"crews/{crew.id}/work/clone/.git/config"]


async def test_a_restore_takes_no_work_away(desk, resting, puppets, backup, restore, cli):
    completed, reopened, open_then = [(await resting(worktree=name))[0] for name in "abc"]
    for task in (completed, reopened):
        write(task.directory, {".env": "old"})
        await desk.call(CompleteTask(task_id=task.id))
    crew = (await desk.call(CreateCrew(name="Scout", agent_type="claude"))).crew
    write(crew.home, {".env": "key", "memory/a.md": "old"})
    await cli("backup", str(backup))

    for task in (completed, reopened):
        await desk.call(RestoreTask(task_id=task.id))
    saved_since, made_since = [(await resting(worktree=name))[0] for name in "de"]
    everyone = (completed, reopened, open_then, saved_since, made_since)
    for task in everyone:
        write(task.directory, {".env": "newer", "new.py": "newer"})
    for task in (completed, open_then, saved_since):
        await desk.call(CompleteTask(task_id=task.id))
    write(crew.home, {"memory/a.md": "newer", "work/b.md": "newer"})
    git(crew.home, "commit", "--allow-empty", "-m", "Newer")
    write(desk.home.path, {"workspaces/task_since/c.md": "newer"})
    result = await restore()

    assert result["worktreesWithoutTask"] == sorted([saved_since.id, made_since.id])
    listed = {
        each["taskId"]: (bool(each["name"]), each["worktree"]["state"]) for each in await cli("task", "worktrees")
    }
    expected = [(True, "removed"), (True, "present"), (True, "present"), (False, "removed"), (False, "present")]
    assert [listed[task.id] for task in everyone] == expected
    assert (await desk.get(reopened)).worktree.state == "present"
    await desk.send(open_then, "Go on")
    await puppets.prompted(open_then.id)
    for task in (completed, reopened, saved_since, made_since):
        assert (await desk.call(RestoreTask(task_id=task.id))).worktree.note is None
    assert {Path(task.directory, name).read_text() for task in everyone for name in (".env", "new.py")} == {"newer"}

    found = [Path(crew.home, name).read_text() for name in (".env", "memory/a.md", "work/b.md")]
    assert (found, git(crew.home, "log", "-1", "--format=%s")) == (["key", "old", "newer"], "Newer\n")
    assert Path(result["previous"], "crews", crew.id, "memory/a.md").read_text() == "newer"
    assert (desk.home.path / "workspaces/task_since/c.md").exists()


async def test_in_an_empty_home_a_task_comes_back_and_says_what_is_missing(desk, resting, backup, restore):
    saved, unlisted, live = [(await resting(worktree=name))[0] for name in "abc"]
    for task in (saved, unlisted, live):
        write(task.directory, {".env": "key", "app.py": "changed", "new.py": "new"})
        os.link(Path(task.directory, "new.py"), Path(task.directory, "linked.py"))
    for task in (saved, unlisted):
        await desk.call(CompleteTask(task_id=task.id))
    (desk.home.path / "archives" / unlisted.id / "untracked-paths").unlink(
        missing_ok=True
    )  # as the first release saved
    for _ in range(2):  # a backup of what a backup brought says the same
        backup.unlink(missing_ok=True)
        backups.make(desk.home, backup)
        await restore(elsewhere=True)

    def files(task):
        return {path.name: path.read_text() for path in Path(task.directory).glob("*.py")}

    assert (await desk.call(RestoreTask(task_id=saved.id))).worktree.note.endswith("may be secret: .env.")
    assert files(saved) == {"app.py": "changed", "new.py": "new", "linked.py": "new"}
    assert (await desk.call(RestoreTask(task_id=unlisted.id))).worktree.note.endswith(": .env, linked.py, new.py.")
    assert files(unlisted) == {"app.py": "changed"}
    assert "does not hold its uncommitted files" in (await desk.get(live)).worktree.note
    assert files(live) == {"app.py": "original\n"}
    assert (await desk.call(CompleteTask(task_id=saved.id))).worktree.note is None


async def test_an_open_task_waits_for_its_repository(desk, resting, backup, restore):
    task, _ = await resting(worktree="a")
    await desk.stop()
    backups.make(desk.home, backup)
    shutil.rmtree(desk.home.path)
    git(desk.workspace, "worktree", "prune")
    (desk.workspace / ".git").rename(away := desk.workspace / "away")
    await desk.start()
    await restore()
    assert f"`cockpit task restore {task.id}` tries again" in (await desk.get(task)).worktree.note

    away.rename(desk.workspace / ".git")
    assert (await desk.call(RestoreTask(task_id=task.id))).task.worktree.state == "present"
    assert Path(task.directory, "app.py").exists()


async def test_a_backup_of_the_first_release_restores_with_all_that_it_holds(desk, resting, backup, restore):
    task, _ = await resting(worktree="a")
    write(task.directory, {".env": "key"})
    await desk.call(RemoveTask(task_id=task.id))
    await desk.stop()
    with tarfile.open(backup, "w:gz") as tar:  # it took the store and whole folders
        tar.add(desk.home.database, "cockpit.db")
        tar.add(desk.home.path / "archives", "archives", filter=lambda it: None if "untracked" in it.name else it)
    await desk.start()
    await restore(elsewhere=True)

    assert (await desk.call(RestoreTask(task_id=task.id))).worktree.note is None
    assert Path(task.directory, ".env").read_text() == "key"
