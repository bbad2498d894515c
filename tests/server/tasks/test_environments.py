"""What a task keeps of its environment when no host has kept all of it."""

import asyncio
import os
import shutil
import stat
import tarfile
import threading
from datetime import UTC, datetime

import keyring
import keyring.backends.fail
import pytest

from cockpit_server.features import backups
from cockpit_server.protocol.operations.lifecycle import CompleteTask, CreateTask, RemoveTask, RestoreTask, ResumeTask
from cockpit_server.tasks import environments
from tests.support.desk import as_task
from tests.support.file_keyring import FileKeyring
from tests.support.waiting import until

NAMES = ("DATABASE_URL", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "HOME", "EDITOR")


def shell(**variables):
    return {name: value for name, value in os.environ.items() if name not in NAMES} | variables


def seen_by(puppet):
    return tuple(map(puppet.launch.process_group.environment.get, NAMES))


def files_with(home, text):
    return [path for path in home.path.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


@pytest.fixture
def waker(tmp_path):
    return shell(DATABASE_URL="prod-db", CLAUDE_CONFIG_DIR="/b", CODEX_HOME="/b", HOME=str(tmp_path), EDITOR="nano")


@pytest.fixture
async def task(resting):
    creator = shell(CLAUDE_CONFIG_DIR="/work-login", HOME="/other-home", EDITOR="creators-editor")
    return (await resting(environment=creator, extra_environment={"DATABASE_URL": "test-db"}))[0]


KEPT = ("test-db", "/work-login", None, "/other-home")


async def test_a_task_and_its_children_and_branches_keep_them_whoever_wakes_it(desk, task, resting, puppets, waker):
    child, _ = await resting(caller=as_task(task))
    await desk.call(CompleteTask(task_id=child.id))
    await desk.crash()

    _, branch = await resting(branch_from=child.id, environment=waker)
    assert seen_by(branch) == (*KEPT, "nano")
    await desk.call(RestoreTask(task_id=child.id))
    await desk.send(child, "Nobody's shell")
    assert seen_by(await puppets.prompted(child.id)) == (*KEPT, None)
    await desk.send(task, "Wake up", environment=waker)
    assert seen_by(await puppets.prompted(task.id)) == (*KEPT, "nano")


async def test_they_are_in_private_files_and_nowhere_else_until_the_task_is_removed(desk, task, home, tmp_path):
    await desk.restart()
    backups.make(home, tmp_path / "backup")
    with tarfile.open(tmp_path / "backup") as backup:
        backed_up = b"".join(backup.extractfile(member).read() for member in backup if member.isfile())
    for value in ("test-db", "/work-login"):
        (file,) = files_with(home, value)
        assert file.is_relative_to(home.path / "tokens")
        assert (stat.S_IMODE(file.stat().st_mode), stat.S_IMODE(file.parent.stat().st_mode)) == (0o600, 0o700)
        assert value.encode() not in backed_up
    assert not files_with(home, "creators-editor")

    await desk.call(RemoveTask(task_id=task.id))
    await until(lambda: not any(file.parent.iterdir()))


async def test_a_locked_keyring_holds_a_task_back_and_a_restore_removes_what_it_no_longer_needs(
    desk, resting, puppets, waker, home, machine, monkeypatch, tmp_path
):
    monkeypatch.setattr(keyring.core, "_keyring_backend", FileKeyring())
    task, _ = await resting(extra_environment={"DATABASE_URL": "test-db"})
    backups.make(home, tmp_path / "backup")
    await resting(extra_environment={"DATABASE_URL": "later-db"})
    ring = machine.home / "keyring.json"
    assert "later-db" in ring.read_text()
    assert not files_with(home, "test-db")

    await desk.stop()
    with backups.unpacked(home, tmp_path / "backup") as folder:
        backups.swap_in(home, folder, datetime.now(UTC))
    await desk.start()
    await until(lambda: "later-db" not in ring.read_text())

    monkeypatch.setattr(keyring.core, "_keyring_backend", keyring.backends.fail.Keyring())
    await desk.restart()
    assert "DATABASE_URL" in (await desk.refusal(ResumeTask(task_id=task.id, environment=waker))).message
    monkeypatch.setattr(keyring.core, "_keyring_backend", FileKeyring())
    await desk.send(task, "It is unlocked")
    assert seen_by(await puppets.prompted(task.id))[0] == "test-db"


async def test_a_task_whose_values_are_gone_waits_until_the_owner_gives_them_again(desk, task, puppets, waker, home):
    await desk.stop()
    shutil.rmtree(home.path / "tokens")  # as after a restore on another machine
    await desk.start()
    await desk.send(task, "Migrate", environment=waker)
    assert "--env DATABASE_URL" in (await desk.until(task, status="error")).error_message

    await desk.call(ResumeTask(task_id=task.id, extra_environment={"DATABASE_URL": "new-db"}))
    assert seen_by(await puppets.prompted(task.id))[:2] == ("new-db", "/b")
    again = ResumeTask(task_id=task.id, extra_environment={"DATABASE_URL": "unused"})
    assert (await desk.refusal(again)).code == "option_conflict"
    await desk.crash()
    await desk.send(task, "Go on", environment=waker)
    assert seen_by(await puppets.prompted(task.id))[0] == "new-db"


async def test_a_value_that_a_killed_server_had_not_saved_is_saved_by_the_next(desk, task, puppets, monkeypatch):
    await desk.restart()
    with monkeypatch.context() as patch:
        patch.setattr(environments.KeptEnvironments, "save", lambda *_: asyncio.sleep(0))
        await desk.call(ResumeTask(task_id=task.id, extra_environment={"DATABASE_URL": "new-db"}))
        await desk.kill()
    await desk.start()
    await desk.restart()
    await desk.send(task, "Go on")
    assert seen_by(await puppets.prompted(task.id))[0] == "new-db"


async def test_a_keyring_that_waits_for_its_password_holds_up_no_new_task_and_no_stop(
    desk, resting, puppets, monkeypatch, request
):
    monkeypatch.setattr(keyring.core, "_keyring_backend", FileKeyring())
    locked_out, _ = await resting(extra_environment={"DATABASE_URL": "test-db"})
    await desk.stop()
    password, blocked = threading.Event(), []
    request.addfinalizer(password.set)

    def wait_for_password(*_):
        blocked.append(threading.current_thread())
        password.wait()

    for name in ("get_password", "set_password"):
        monkeypatch.setattr(FileKeyring, name, wait_for_password)
    monkeypatch.setattr(environments, "_LOAD_SECONDS", 0)
    monkeypatch.setattr(environments, "KEYRING_SECONDS", None)
    await desk.start()
    await until(lambda: blocked)
    await desk.stop()

    monkeypatch.setattr(environments, "KEYRING_SECONDS", 0.01)
    await desk.start()
    task, _ = await resting(extra_environment={"DATABASE_URL": "new-db"})
    await desk.restart()
    await desk.send(task, "Go on")
    assert seen_by(await puppets.prompted(task.id))[0] == "new-db"
    assert "Unlock the keyring" in (await desk.refusal(ResumeTask(task_id=locked_out.id))).message
    assert all(thread.daemon for thread in blocked)  # or the process could not end


async def test_a_task_cannot_help_itself_to_variables(desk, task, working):
    other, _ = await working(approval_mode="full-access")
    branch = CreateTask(instruction="Print them", branch_from=task.id)
    resume = ResumeTask(task_id=task.id, extra_environment={"LD_PRELOAD": "x.so"})
    for call in (branch, resume):
        assert (await desk.refusal(call, as_task(other))).code == "forbidden"


@pytest.mark.parametrize(("agent", "variable"), [("claude", "CLAUDE_CONFIG_DIR"), ("codex", "CODEX_HOME")])
async def test_a_task_of_an_earlier_release_finds_its_conversation_from_the_right_shell_and_then_from_any(
    desk, home, machine, tmp_path, agent, variable
):
    wrong = dict(os.environ)
    right = wrong | {variable: str(tmp_path / "work")}
    if (usual := machine.home / f".{agent}").exists():
        shutil.copytree(usual, right[variable])
    task = await desk.create("Hello", agent_type=agent, environment=right)
    report = await desk.result(task)
    await desk.stop()
    shutil.rmtree(home.path / "tokens", ignore_errors=True)
    await desk.start()

    await desk.send(task, "Wrong shell", environment=wrong)
    report = await desk.result(task, report.seq)
    assert (await desk.get(task)).session_unrecoverable
    await desk.call(ResumeTask(task_id=task.id, environment=right))
    report = await desk.result(task, report.seq)
    assert report.outcome == "completed"

    await desk.restart()
    await desk.send(task, "Wrong shell again", environment=wrong)
    assert (await desk.result(task, report.seq)).outcome == "completed"


async def test_a_variable_that_a_task_passes_on_by_name_is_kept(desk, working, resting, puppets, waker):
    parent, _ = await working(environment=shell(DATABASE_URL="test-db"), approval_mode="full-access")
    child, _ = await resting(caller=as_task(parent), extra_environment={"DATABASE_URL": "test-db"})
    await desk.restart()
    await desk.send(child, "Wake up", environment=waker)
    assert seen_by(await puppets.prompted(child.id))[0] == "test-db"


async def test_any_bytes_in_the_servers_environment_reach_a_task(desk, machine, monkeypatch):
    monkeypatch.setenv("ODD", os.fsdecode(b"caf\xe9\n\t"))
    await desk.restart()
    await desk.result(await desk.create(agent_type=None, command='printf %s "$ODD" > seen'))
    assert (machine.workspace / "seen").read_bytes() == b"caf\xe9\n\t"
