"""A home on a small disk of its own, which fills up or turns read-only."""

import asyncio
import itertools
import json
import os
import sqlite3
import subprocess
from contextlib import closing

import pytest

from cockpit_server.features import backups
from cockpit_server.protocol.client import Client
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.home import Home
from cockpit_server.protocol.operations.lifecycle import CreateTask, RenameTask
from cockpit_server.protocol.operations.messages import SendMessage
from cockpit_server.protocol.operations.reading import GetTask
from cockpit_server.protocol.operations.settings import GetSetting, SetSetting
from tests.server.test_transports import identity_of
from tests.support import feed_agent
from tests.support.desk import Desk
from tests.support.samples import PNG
from tests.support.served import is_running
from tests.support.waiting import until

KIB = 1024


class Disk:
    def __init__(self, path):
        self.path, self._filler = path, path / "filler"

    def fill(self, leaving=0):
        self._filler.unlink(missing_ok=True)
        room = os.statvfs(self.path)
        self._filler.write_bytes(bytes(room.f_bavail * room.f_frsize - leaving))

    def free(self):
        self._filler.unlink()

    def remount(self, access):
        subprocess.run(["mount", "-o", f"remount,{access}", self.path], check=True)


@pytest.fixture
def disk(machine):
    (path := machine.root / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", path], capture_output=True).returncode:
        pytest.skip("a small disk is a tmpfs, which only root on Linux may mount")
    yield Disk(path)
    subprocess.run(["umount", "--lazy", path], check=True)


@pytest.fixture
def home(disk):
    os.environ["COCKPIT_HOME"] = str(disk.path / "home")
    return Home.from_environment()


def is_sound(home):
    with closing(sqlite3.connect(home.database)) as database:
        return database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


async def start_with_ever_more_room(desk, disk, step):
    """Each start gets further than the last, and so fails at another write."""
    for room in range(0, 1024 * KIB, step):
        disk.fill(leaving=room)
        try:
            await desk.start()
            await desk.stop()
        except CockpitError as error:
            refusal = error
        else:
            return disk.free()
        assert refusal.code == "store_unavailable"
        assert "disk is full" in refusal.message or "No space left" in refusal.message
    raise refusal


async def test_a_start_on_a_full_disk_names_the_cause_however_far_it_gets(home, commands, now, machine, disk, puppets):
    desk = Desk(home, commands, now, machine.workspace)
    await start_with_ever_more_room(desk, disk, step=28 * KIB)
    await desk.start()
    task = await desk.create()
    await puppets.prompted(task.id)
    await desk.stop()

    disk.fill()
    with pytest.raises(CockpitError, match="disk is full"):
        backups.make(home, machine.root / "backup.tar.gz")
    await start_with_ever_more_room(desk, disk, step=8 * KIB)
    await desk.start()
    assert (await desk.get(task)).instruction == task.instruction
    await desk.stop()
    assert is_sound(home)
    assert "Traceback" not in home.log.read_text()


async def test_a_file_that_does_not_fit_fails_only_its_own_call_and_leaves_nothing(desk, resting, disk, machine):
    task, puppet = await resting()
    await desk.until(task, ready_for_next_prompt=True)
    await desk.call(SetSetting(key="smartRouting.policy", value="short"))
    (picture := machine.workspace / "large.png").write_bytes(PNG + bytes(1024 * KIB))
    backups.make(desk.home, elsewhere := machine.root / "backup.tar.gz")
    setting = SetSetting(key="smartRouting.policy", value="long " * 2000)
    upload = SendMessage(task_id=task.id, text="Look", media=[str(picture)])

    def files():
        return {*disk.path.iterdir(), *desk.home.path.glob("tmp*"), *desk.home.path.glob("media/*/*")}

    with desk.home.database.with_suffix(".db-wal").open("ab") as log:
        log.write(bytes(1024 * KIB))  # SQLite reuses this file, so the store has room after the disk has none
    disk.fill(leaving=4 * KIB)
    before = files()
    for change in (setting, upload):
        refusal = await desk.refusal(change)
        assert (refusal.code, "No space left" in refusal.message) == ("disk_error", True)
    with pytest.raises(CockpitError, match="disk is full"):
        backups.make(desk.home, disk.path / "backup.tar.gz")
    with pytest.raises(CockpitError, match="No space left") as refused, backups.unpacked(desk.home, elsewhere):
        pass
    assert refused.value.code == "disk_error"  # and not that the backup is faulty
    assert files() == before
    assert (await desk.call(GetSetting(key=setting.key))).value == "short"

    disk.free()
    for change in (setting, upload):
        await desk.call(change)
    await until(lambda: puppet.prompts[1:] == ["Look"] and puppet.images)


async def test_a_store_that_fills_its_disk_stops_the_server_and_keeps_what_was_acknowledged(cli, served, home, disk):
    server = await cli.start("serve")
    assert json.loads(await server.stdout.readline())["ok"]
    noted = cli.directory / "pid"
    async with Client(home) as client:
        task = await client.call(CreateTask(command=f"echo $$ > {noted}; exec sleep 600", directory=str(cli.directory)))
        pid = int(await until(lambda: noted.exists() and noted.read_text()))
        disk.fill(leaving=512 * KIB)
        for number in itertools.count():
            try:
                acknowledged = await client.call(RenameTask(task_id=task.id, name=f"name {number}"))
            except CockpitError as error:
                code = error.code
                break
        assert code in ("store_unavailable", "task_server_unreachable")  # the latter if the task's own write came first

        output, errors = await server.communicate()
        assert (server.returncode, json.loads(output)["code"], errors) == (1, "store_unavailable", b"")
        assert b"disk is full" in output

        disk.free()
        await served.start()
        assert is_running(pid)
        unanswered = [f"name {number}"] if code == "task_server_unreachable" else []
        assert (await client.call(GetTask(task_id=task.id))).name in [acknowledged.name, *unanswered]
    assert is_sound(home)


async def test_an_agent_floods_on_while_the_disk_is_full_and_the_server_returns_when_there_is_room(cli, served, disk):
    await served.start()
    await cli("settings", "set", "agents.command.feed", f"sh -c 'read _ < gate; exec {feed_agent.COMMAND}'")
    os.mkfifo(gate := cli.directory / "gate")
    task = await cli("task", "create", "--agent-type", "feed", "--directory", ".", "--instruction", "flood 600")
    server = served.home.read_address().pid
    disk.fill(leaving=256 * KIB)
    await asyncio.to_thread(gate.write_text, "\n")
    await until(lambda: not is_running(server))
    assert "disk is full" in (await cli.run("task", "list")).json["error"]

    disk.free()
    await served.replaced(server)
    assert (await served.result(task["id"]))["outcome"] == "completed"
    said = [
        item["text"] for item in (await cli("task", "get", task["id"]))["conversation"] if item["role"] == "assistant"
    ]
    assert [text.partition(":")[0] for text in said] == [f"Message {number}" for number in range(300)]


async def test_a_sandboxed_task_is_told_that_the_disk_is_full(desk, working, cli, machine, disk):
    _, puppet = await working()
    sandboxed = cli.with_environment(**identity_of(puppet), COCKPIT_HOME=str(machine.root / "unreadable"))
    await desk.leave()  # as a server does on a full disk. One that still wrote would race with the filling.
    disk.fill()
    refusal = await sandboxed.run("task", "list")
    disk.free()
    assert refusal.status == 7
    assert refusal.json["error"].startswith("The disk that holds Cockpit's files is full.")


async def test_a_read_only_home_is_named_and_left_as_it_is(desk, resting, cli, disk):
    task, _ = await resting()
    await desk.stop()
    disk.remount("ro")
    for argv, code in [
        (("serve", "--detach"), "store_unavailable"),
        (("devices", "alias-set", "a", "b"), "disk_error"),
    ]:
        refusal = (await cli.run(*argv)).json
        assert (refusal["code"], "Read-only file system" in refusal["error"]) == (code, True)

    disk.remount("rw")
    await desk.start()
    assert (await desk.get(task)).name == task.name


async def test_a_store_whose_mode_forbids_writing_stops_the_start_and_not_the_first_change(desk):
    await desk.stop()
    desk.home.database.chmod(0o444)
    obeying_modes = ["setpriv", "--bounding-set=-dac_override"]  # only root gets this far
    started = await asyncio.to_thread(
        subprocess.run, [*obeying_modes, "cockpit", "serve"], capture_output=True, timeout=60
    )
    assert json.loads(started.stdout)["error"] == f"Cannot use {desk.home.database}: Permission denied."
