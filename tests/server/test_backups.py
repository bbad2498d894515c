"""No secret travels in a backup, and a restore takes no work away."""

import io
import os
import shutil
import tarfile
import tempfile
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import pytest

from cockpit_server.core.store import database
from cockpit_server.features import backups
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.home import Home
from cockpit_server.protocol.operations.crews import CreateCrew
from cockpit_server.protocol.operations.lifecycle import CompleteTask, RemoveTask, RestoreTask
from cockpit_server.protocol.operations.projects import CreateProject, SetProjectSetup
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


async def test_a_global_ignore_file_keeps_out_secrets_but_not_cockpits_own_files(desk, backup, cli, machine):
    home, crew = desk.home.path, (await desk.call(CreateCrew(name="Scout", agent_type="claude"))).crew
    write(machine.home, {".config/git/ignore": "AGENTS.md\nCLAUDE.md\n*.local.*\n*.pem\n.agents/\nmemory\n"})
    of_crew = f"crews/{crew.id}"
    own = ["master/AGENTS.md", "studios/one/model/CLAUDE.md", "profiles/rev.local.md", "fleets/a.local.yaml"]
    own += ["system-prompts/a.local.MD", f"{of_crew}/memory/a.md", f"{of_crew}/.agents/skills/a/SKILL.md"]
    secret = ["master/a.pem", "master/keys.local.md", "master/.env", "profiles/private.md", "fleets/a.local.json"]
    secret += [f"{of_crew}/memory/a.pem", f"{of_crew}/memory/.env"]
    write(home, dict.fromkeys(own, "own") | dict.fromkeys(secret, "SECRET") | {"profiles/.gitignore": "private.md"})
    result = await cli("backup", str(backup))

    held = contents(backup.read_bytes())
    assert [name for name in (*own, *secret) if name in held] == own
    assert result["ignored"] == sorted(secret)


async def test_a_restore_leaves_a_repository_whole_and_a_link_a_link(desk, backup, restore, cli, machine):
    home, crew = desk.home.path, (await desk.call(CreateCrew(name="Scout", agent_type="claude"))).crew
    write(clone := Path(crew.home, "work/clone"), {"a.py": "old", "gone.py": "old"})
    git(clone, "init")
    git(clone, "add", ".")
    git(clone, "commit", "-m", "Old")
    write(elsewhere := machine.home / "elsewhere", {"master/a.md": "old", "master/big/b.md": "old"})
    write(elsewhere, {"settings.toml": "# old", f"media/{crew.id}/stray": "old"})
    linked = ("master", "settings.toml", "media")
    for name in linked:
        (home / name).symlink_to(elsewhere / name)
    await cli("backup", str(backup))

    git(clone, "rm", "gone.py")
    git(clone, "commit", "-m", "Newer")
    write(clone, {"a.py": "newer"})
    (home / "master/big").rename(elsewhere / "big")
    (home / "master/big").symlink_to(elsewhere / "big")
    write(home, dict.fromkeys(["master/a.md", "master/.env", "master/big/b.md", "settings.toml"], "# newer"))
    result = await restore()

    assert (git(clone, "status", "--short"), (clone / "a.py").read_text()) == (" M a.py\n", "newer")
    assert [name for name in (*linked, "master/big") if not (home / name).resolve().is_relative_to(elsewhere)] == []
    found = [(home / name).read_text() for name in ("master/a.md", "master/.env", "master/big/b.md", "settings.toml")]
    assert found == ["old", "# newer", "# newer", "# old"]
    assert {Path(path).name for path in result["notRestored"]} == {"clone", "big"}


@contextmanager
def bound_by_permissions(folder):
    """Root is not."""
    if os.geteuid():
        yield
        return
    for path in (folder, *folder.rglob("*")):
        os.lchown(path, 65534, 65534)
    os.seteuid(65534)
    try:
        yield
    finally:
        os.seteuid(0)


@pytest.fixture
def bare_home(backup):
    """One that any user can reach. It has changed since its backup."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        home = Home(Path(folder))
        database.prepare(home.database)
        files = ["settings.toml", "master/a.md", *(f"master/{name}/a.go" for name in ("same", "changed", "lost"))]
        write(home.path, dict.fromkeys(files, "# old"))
        for name in ("same", "changed", "lost"):
            (home.path / "master" / name).chmod(0o555)
        backups.make(home, backup)
        (home.path / "master/lost").chmod(0o755)
        shutil.rmtree(home.path / "master/lost")
        write(home.path, dict.fromkeys(["settings.toml", "master/a.md", "master/changed/a.go"], "# newer"))
        yield home


def test_a_read_only_folder_does_not_stop_a_restore(bare_home, backup):
    master = bare_home.path / "master"
    with backups.unpacked(bare_home, backup) as folder, bound_by_permissions(bare_home.path):
        restored = backups.swap_in(bare_home, folder, datetime.now(UTC))

    assert bare_home.database.exists()
    found = [(master / name).read_text() for name in ("a.md", "same/a.go", "lost/a.go", "changed/a.go")]
    assert found == ["# old", "# old", "# old", "# newer"]
    assert restored.not_restored == {str(master / "changed/a.go"): "Permission denied."}


def test_a_restore_that_cannot_replace_the_store_and_its_folders_changes_nothing(bare_home, backup):
    (bare_home.path / "fleet-runs").mkdir(0o555)

    def files():
        return {path: path.stat().st_ino for path in bare_home.path.rglob("*")}

    before = files()
    with (
        backups.unpacked(bare_home, backup) as folder,
        bound_by_permissions(bare_home.path),
        pytest.raises(CockpitError, match=r"fleet-runs.*Nothing was changed") as refused,
    ):
        backups.swap_in(bare_home, folder, datetime.now(UTC))
    assert (refused.value.code, files()) == ("disk_error", before)
