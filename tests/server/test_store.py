import asyncio
import sqlite3
from contextlib import closing

import pytest

from cockpit_server.core.store import database, events
from cockpit_server.core.store.store import open_store
from cockpit_server.features import backups
from cockpit_server.protocol import limits
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.operations.lifecycle import RemoveTask, RenameTask
from cockpit_server.protocol.operations.server import FollowEvents, GetSnapshot
from tests.support.desk import OWNER

DAMAGE = {
    "emptied": lambda content: b"",
    "cut inside its header": lambda content: content[:50],
    "cut at a page": lambda content: content[:8192],
    "short of one sector": lambda content: content[:-512],
    "a page in the middle zeroed": lambda content: content[:8192] + bytes(4096) + content[12288:],
    "overwritten": lambda content: b"x" * len(content),
}


async def test_a_damaged_store_stops_the_start_with_advice_and_keeps_its_bytes(desk, resting, cli):
    await resting()
    await desk.stop()
    sound = desk.home.database.read_bytes()
    for name, damage in DAMAGE.items():
        desk.home.database.write_bytes(damaged := damage(sound))
        with pytest.raises(CockpitError, match=r"is damaged.*\.recover"):
            await desk.start()
        assert desk.home.database.read_bytes() == damaged, name
    assert await cli.refusal("serve", "--detach") == (1, "store_damaged")


async def test_a_store_from_a_newer_version_is_neither_opened_nor_restored_and_keeps_its_bytes(desk, machine):
    await desk.stop()
    with closing(sqlite3.connect(desk.home.database)) as connection:
        connection.execute("PRAGMA user_version = 999")
    newer = desk.home.database.read_bytes()
    backups.make(desk.home, backup := machine.root / "backup.tar.gz")

    with pytest.raises(CockpitError, match="Upgrade Cockpit") as starting:
        await desk.start()
    with pytest.raises(CockpitError) as restoring, backups.unpacked(desk.home, backup):
        pass
    assert (starting.value.code, restoring.value.code) == ("store_too_new", "store_too_new")
    assert desk.home.database.read_bytes() == newer


def test_a_migration_applies_once_and_wholly_or_not_at_all(tmp_path, monkeypatch):
    path, script = tmp_path / "cockpit.db", tmp_path / "next.sql"
    database.prepare(path)
    monkeypatch.setattr(database, "MIGRATIONS", [*database.MIGRATIONS, script])
    script.write_text("CREATE TABLE later (a); INSERT INTO nowhere VALUES (1)")
    with pytest.raises(sqlite3.OperationalError):
        database.prepare(path)

    script.write_text("CREATE TABLE later (a); INSERT INTO later VALUES (1)")
    for _ in range(2):
        database.prepare(path)
    with closing(sqlite3.connect(path)) as connection:
        assert connection.execute("SELECT a FROM later").fetchall() == [(1,)]


@pytest.mark.parametrize(
    "slip",
    [
        lambda store: store.write("INSERT INTO projects VALUES ('q', NULL)"),
        lambda store: store.before_commit("q", lambda: {}["q"]),
    ],
    ids=["a statement", "a last writer"],
)
async def test_a_failed_write_takes_its_whole_change_with_it_and_stops_the_server(tmp_path, slip):
    stopping, published = asyncio.Event(), []

    async def write_badly():
        async with open_store(tmp_path / "cockpit.db", stopping.set) as store:
            store.write("INSERT INTO projects VALUES ('p', '{}')")
            store.after_commit(lambda: published.append("p"))
            slip(store)
            await store.settled()

    with pytest.raises(CockpitError, match="Cannot use"):
        await write_badly()
    assert (stopping.is_set(), published) == (True, [])
    async with open_store(tmp_path / "cockpit.db", stopping.set) as store:
        assert await store.read("SELECT * FROM projects") == []


async def test_a_follower_gets_each_event_after_a_snapshot_once_however_far_it_falls_behind(desk, resting, monkeypatch):
    monkeypatch.setattr(limits, "BACKLOG_BYTES", 3000)
    monkeypatch.setattr(events, "_PAGE", 4)
    task, _ = await resting()
    await desk.until(task, ready_for_next_prompt=True)
    cursor = (await desk.call(GetSnapshot())).cursor
    stream = await desk.server.dispatcher.follow(FollowEvents(since=cursor), OWNER)
    names = [f"name {number}" for number in range(20)]

    first = asyncio.ensure_future(anext(stream))
    for name in names:
        await desk.call(RenameTask(task_id=task.id, name=name))
    followed = [await first] + [await anext(stream) for _ in names[1:]]
    await stream.aclose()
    assert [(event.seq, event.task.name) for event in followed] == list(enumerate(names, cursor + 1))


async def test_a_cursor_outside_the_kept_events_is_refused(desk, resting, monkeypatch):
    await resting()
    monkeypatch.setattr(limits, "KEPT_EVENTS", 2)
    for since in (0, 10**6):
        with pytest.raises(CockpitError, match="can be followed from"):
            await desk.server.dispatcher.follow(FollowEvents(since=since), OWNER)


async def test_no_row_keeps_the_words_of_a_removed_task(desk, resting):
    task, _ = await resting("confidential words")
    await desk.call(RemoveTask(task_id=task.id))
    await desk.stop()
    with closing(sqlite3.connect(desk.home.database)) as connection:
        assert not [row for row in connection.iterdump() if "confidential" in row]


async def test_a_flood_waits_for_the_disk_and_what_changes_often_is_written_once_a_commit(tmp_path):
    async with open_store(tmp_path / "cockpit.db", lambda: None) as store:
        store.write("CREATE TABLE flood (kind, body)")
        committed = []
        for number in range(30):
            store.write("INSERT INTO flood VALUES ('entry', ?)", "x" * 100_000)
            store.after_commit(lambda: committed.append(True))
            store.before_commit("count", lambda n=number: store.write("INSERT INTO flood VALUES ('count', ?)", n))
            await store.keep_pace()
            assert number - len(committed) < 23  # one full batch on its way, and one that fills
        counts = [count for (count,) in await store.read("SELECT body FROM flood WHERE kind = 'count'")]
        assert counts[-1] == 29
        store.before_commit("count", lambda: committed.append("earlier"))
        store.before_commit("count", lambda: committed.append("later"))
        await store.settled()
        assert committed[30:] == ["later"]
