"""A damaged row is set aside and named, and the rest is served."""

import asyncio
import shutil
import signal
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from cockpit_server.core.store import damage
from cockpit_server.features import backups
from cockpit_server.protocol.operations import (
    asks,
    autoruns,
    browsers,
    crews,
    fleets,
    hooks,
    lifecycle,
    messages,
    projects,
    reading,
    relay,
    remote_access,
    rules,
    server,
    showing,
    specialists,
    talk,
    tracking,
)
from cockpit_server.protocol.rules import Effect
from cockpit_server.tables import TABLES
from tests.server.tasks.test_workspaces import repository  # noqa: F401 - a fixture
from tests.server.test_stored_formats import now  # noqa: F401 - a fixture
from tests.support.desk import OWNER
from tests.support.waiting import until

pytestmark = pytest.mark.usefixtures("puppets")
FORMAT_13 = Path(__file__).with_name("stores") / "format-13.sql"
NOT_JSON, NOT_UTF8 = 0x01, 0x80


def query(desk, sql, *parameters):
    with closing(sqlite3.connect(desk.home.database)) as database, database:
        database.text_factory = bytes
        return database.execute(sql, parameters).fetchall()


def flip(desk, table, at=b"{", bit=NOT_JSON, where="TRUE"):
    """Flip a bit in the first byte of `at`, in each row that has it. Returns the damaged bodies."""
    bodies = []
    for rowid, body in query(desk, f"SELECT rowid, body FROM {table} WHERE {where} AND instr(body, ?)", at.decode()):
        index = body.index(at)
        bodies.append(body[:index] + bytes([body[index] ^ bit]) + body[index + 1 :])
        query(desk, f"UPDATE {table} SET body = CAST(? AS TEXT) WHERE rowid = ?", bodies[-1], rowid)
    return bodies


async def fill(desk):
    """Leave the server stopped, on a store that has something of every feature."""
    await desk.stop()
    desk.home.database.unlink()
    shutil.rmtree(desk.home.path / damage.FOLDER, ignore_errors=True)
    with closing(sqlite3.connect(desk.home.database)) as database:
        database.executescript(FORMAT_13.read_text())


async def read_everything(desk):
    call = desk.call
    for task in await call(reading.ListTasks(all=True)):
        await desk.get(task)
        await call(reading.ExportTask(task_id=task.id))
        await call(messages.ListQueue(task_id=task.id, all=True))
        assert all(await desk.reports(task))
    for room in (await call(talk.ListRooms())).rooms:
        await call(talk.ReadRoom(room_id=room.id))
    for autorun in (await call(autoruns.ListAutoruns())).autoruns:
        await call(autoruns.ListRuns(autorun_id=autorun.id))
    for run in (await call(fleets.ListRuns())).runs:
        await call(fleets.GetRun(run_id=run.run_id))
        await call(fleets.ReadRunLog(run_id=run.run_id))
    for crew in (await call(crews.ListCrews())).crews:
        await call(crews.GetCrew(crew=crew.id))
        await call(crews.CheckCrew(crew=crew.id))
    for operation in (
        *(server.GetSnapshot(), projects.ListProjects(), browsers.ListIdentities(), asks.ListAsks()),
        *(showing.ListPages(), specialists.ListSpecialists(), rules.ListRules(), rules.ReadAudit()),
        *(tracking.Search(text="the"), tracking.GetUsage(), hooks.ListHookRuns(), relay.GetRelay(verbose=True)),
        remote_access.GetAccess(),
    ):
        await call(operation)
    last = (await call(showing.ShowNotice(text="The end"))).id
    stream = await desk.server.dispatcher.follow(server.FollowEvents(since=0), OWNER)
    while getattr(await anext(stream), "notice_id", None) != last:
        pass
    await stream.aclose()


async def test_every_table_is_checked(desk):
    stored = query(desk, "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'")
    assert {name.decode() for (name,) in stored if b"search_words" not in name} == {table.name for table in TABLES}


async def test_damage_in_any_table_is_kept_and_named_and_the_rest_is_served(desk, subtests):
    await fill(desk)
    with_body = [name.decode() for (name,) in query(desk, "SELECT name FROM sqlite_master WHERE sql LIKE '% body %'")]
    filled = [name for name in with_body if query(desk, f"SELECT 1 FROM {name}")]
    await desk.start()
    await read_everything(desk)
    assert damage.recorded(desk.home.database) == []
    for number, table in enumerate(filled):
        with subtests.test(table):
            await fill(desk)
            bodies = flip(desk, table, bit=(NOT_JSON, NOT_UTF8)[number % 2])
            await desk.start()
            await read_everything(desk)
            notices = [notice.text for notice in (await desk.call(showing.ListNotices())).notices]
            await desk.stop()
            for found in damage.recorded(desk.home.database):
                assert f"`{table}`" in found.rows[0]
                assert found.rows[0] in desk.home.log.read_text()
                assert sum(found.rows[0] in text for text in notices) == 1
                with closing(sqlite3.connect(desk.home.database)) as database:
                    database.executescript(found.file.read_text())
            assert damage.recorded(desk.home.database)
            assert set(bodies) <= {body for (body,) in query(desk, f"SELECT body FROM {table}")}


@pytest.mark.usefixtures("repository")
async def test_a_damaged_task_leaves_its_conversation_child_and_worktree(desk, cli, working, machine):
    task, _ = await working("Keep these words", worktree="kept")
    child, _ = await working(parent_task_id=task.id)
    await desk.send(task, "Queued")
    (unsaved := Path(task.directory, "unsaved.txt")).touch()
    await desk.stop()
    flip(desk, "tasks", b'"createdAt', where=f"id = '{task.id}'")

    backups.make(desk.home, backup := machine.root / "backup.tar.gz")
    with backups.unpacked(desk.home, backup) as folder:
        backups.swap_in(desk.home, folder, task.created_at)
    await desk.start()
    assert [(each.id, each.parent_master_id) for each in await desk.call(reading.ListTasks())] == [(child.id, task.id)]
    assert ("user", "Keep these words") in await desk.said(task)
    await desk.call(lifecycle.RemoveTask(task_id=task.id))
    assert unsaved.exists()
    [found] = damage.recorded(desk.home.database)
    assert "Queued" in found.file.read_text()
    [problem] = (await cli("doctor"))["problems"]
    assert (task.id in problem, str(found.file) in problem) == (True, True)


async def test_a_task_whose_parent_is_missing_loses_only_that_link(desk, working):
    task, _ = await working()
    await desk.send(task, "Queued")
    await desk.stop()
    query(desk, "UPDATE tasks SET body = json_set(body, '$.parentId', 'gone')")
    await desk.start()
    [found] = await desk.call(reading.ListTasks())
    assert (found.name, found.directory, found.parent_master_id) == (task.name, task.directory, None)
    assert query(desk, "SELECT count(*) FROM messages WHERE receipt = 'queued'") == [(1,)]


@pytest.mark.parametrize("at", [b"{", b"deny", b"command"])
async def test_a_damaged_rule_allows_nothing(desk, working, at):
    await desk.call(rules.AddRules(rules=[{"effect": "deny", "command": "rm"}, {"effect": "allow", "command": "ls"}]))
    await desk.stop()
    flip(desk, "rules", at)
    await desk.start()
    task, _ = await working(approval_mode="full-access")
    rule, *others = (await desk.call(rules.ListRules())).rules
    assert (rule.effect, rule.scope, [other.command for other in others]) == (
        Effect.ASK,
        "anything",
        ["ls"] * (at == b"deny"),
    )
    assert (await desk.call(rules.CheckRules(command="rm x", task_id=task.id))).effect is Effect.ASK


async def test_damaged_trust_counts_as_revoked(desk, working):
    await working()
    await desk.stop()
    assert flip(desk, "folder_trust", b"wasRevoked")
    await desk.start()
    assert query(desk, "SELECT body ->> 'wasRevoked', body ->> 'isTrusted' FROM folder_trust") == [(1, 0)]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
async def test_an_interrupted_backup_leaves_nothing(desk, machine, ending):
    (folder := machine.root / "backups").mkdir()
    script = (
        "import signal, sys; from pathlib import Path; from cockpit_server.features import backups;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"  # which a shell's background job ignores
        "backups.forget_removed_tasks = lambda _: (print(flush=True), input());"
        "backups.make(backups.Home.from_environment(), Path(sys.argv[1]))"
    )
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
    backup = await asyncio.create_subprocess_exec(sys.executable, "-c", script, folder / "a.tar.gz", **pipes)
    await backup.stdout.readline()
    assert list(folder.glob("*/cockpit.db"))
    backup.send_signal(ending)
    await backup.communicate()
    await until(lambda: not any(folder.iterdir()))
