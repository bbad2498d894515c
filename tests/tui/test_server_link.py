import asyncio

import pytest

from cockpit_server.protocol.errors import CockpitError, Code, unreachable
from cockpit_server.protocol.events import ServerOutdated
from cockpit_server.protocol.operations.autoruns import CreateAutorun
from cockpit_server.protocol.operations.lifecycle import CreateTask
from cockpit_server.protocol.operations.reading import ListTasks
from cockpit_server.protocol.operations.server import GetServerInfo
from cockpit_tui.state.connection import ConnectionState
from tests.support.waiting import until


async def test_the_app_starts_a_server_and_stops_it_on_quitting_with_nothing_live(open_app, host):
    person = await open_app()
    await person.sees("Claude Code, Codex")
    await person.press("ctrl+q")
    await until(lambda: person.has_quit)
    assert host.starts == 1
    assert host.server.stopping.is_set()


async def test_a_server_that_the_app_only_attached_to_is_left_running(person, server):
    await person.press("ctrl+q")
    await until(lambda: person.has_quit)
    assert not server.stopping.is_set()


async def test_a_server_that_another_app_uses_is_left_running(open_app, host):
    first, _ = await open_app(), await open_app()

    async def both_are_counted():
        return (await first.app.session.client.call(GetServerInfo())).open_apps == 2

    await until(both_are_counted)
    await first.press("ctrl+q")
    await until(lambda: first.has_quit)
    assert not host.server.stopping.is_set()


@pytest.mark.parametrize(("keys", "stops"), [(["enter"], False), (["down", "enter"], True)])
async def test_quitting_with_live_work_asks_and_leaves_it_running_by_default(start_task, person, server, keys, stops):
    await start_task()
    await person.press("ctrl+q")
    await person.sees("1 task is still live", "▸ Leave running")
    await person.press(*keys)
    await until(lambda: person.has_quit)
    assert server.stopping.is_set() is stops


async def test_quitting_asks_before_it_stops_a_server_on_which_an_autorun_is_due(open_app, host):
    person = await open_app()
    await person.sees("Claude Code, Codex")
    await person.app.session.client.call(CreateAutorun(instruction="Triage", minutes=60))
    await person.press("ctrl+q")
    await person.sees("Stopping the server also stops Autoruns.", "▸ Leave running")
    await person.press("enter")
    await until(lambda: person.has_quit)
    assert not host.server.stopping.is_set()


async def test_live_work_in_the_app_s_own_process_offers_to_stay(open_app, host, puppets):
    host.in_process = True
    person = await open_app()
    await puppets.prompted((await person.app.session.client.call(CreateTask(instruction="Work"))).id)
    await person.press("ctrl+q")
    await person.sees("▸ Stay", "Stop everything")
    await person.type("\rstill here")
    assert person.draft == "still here"


async def test_a_crashed_server_is_started_again_and_one_key_resumes_what_was_cut_short(
    start_task, person, host, puppets
):
    tasks = [(await start_task(name))[0] for name in ("first", "second")]
    await person.open(tasks[0])
    await person.type("my draft")
    await host.crash()
    await until(lambda: host.starts == 2)
    await person.no_longer_sees("offline")
    await person.sees("◌ first", "◌ second", "resume all 2")
    await person.press("ctrl+r")
    puppet, _ = [await puppets.prompted(task.id) for task in tasks]
    puppet.say("Carrying on.")
    await person.sees("Carrying on.", "2 running")
    assert person.draft == "my draft"


async def test_a_server_that_was_stopped_on_purpose_stays_down_until_asked_for(person, host, puppets):
    await host.stop()
    await person.sees("The server was stopped", "ctrl+r start it")
    await person.type("Not lost\r")
    await person.sees("cannot be reached")
    assert (person.draft, host.starts) == ("Not lost", 1)
    await person.press("ctrl+r")
    await until(lambda: person.app.session.connection.state is ConnectionState.CONNECTED)
    await person.press("enter")
    await person.sees("❯ Not lost")


async def test_a_server_that_ended_by_itself_is_explained_and_not_started_again(person, host, home, cli):
    home.stop_reason_file.write_text("The disk is full.")
    await host.crash()
    await person.sees("The disk is full.", "ctrl+r start it")
    refusal = await cli.run("task", "list")
    assert (refusal.status, refusal.json["details"], host.starts) == (7, {"reason": "The disk is full."}, 1)
    assert refusal.json["error"].startswith("The disk is full.")


async def test_a_turn_is_asked_about_while_the_server_is_away_and_is_offline_once_it_is_gone(start_task, person):
    task, _ = await start_task()
    await person.open(task)
    connection = person.app.session.connection
    connection._move_to(ConnectionState.LOST)
    await person.press("ctrl+q")
    await person.sees("1 task is still live", "▸ Leave running")
    await person.press("escape")
    connection._move_to(ConnectionState.STOPPED)
    await person.sees("◌ fix-login")
    assert "running" not in person.screen()


async def test_the_app_reconnects_to_a_server_that_somebody_else_starts(person, host):
    await host.stop()
    await person.sees("offline")
    await host.start()
    await person.no_longer_sees("offline")


async def test_an_update_and_the_demo_are_mentioned_where_they_help(machine, server, open_app):
    for name in ("claude", "codex"):
        (machine.bin / name).unlink()
    person = await open_app()
    person.app.session.state.apply(ServerOutdated())
    await person.sees("updated: cockpit restart", "cockpit demo")


async def test_a_server_that_cannot_start_shows_its_advice(open_app, host):
    host.refusal = CockpitError(Code.STORE_DAMAGED, "The store is damaged. Move [cockpit.db] aside.")
    person = await open_app(connects=False)
    await person.sees("Move [cockpit.db] aside.")
    host.refusal = None
    await person.press("ctrl+r")
    await person.sees("✓ found")


async def test_a_prompt_and_a_form_wait_for_a_server_that_is_still_starting(open_app, host, monkeypatch):
    may_start, start = asyncio.Event(), host.start

    async def start_slowly():
        await may_start.wait()
        return await start()

    monkeypatch.setattr(host, "start", start_slowly)
    person = await open_app(connects=False)
    await person.type("Early\r\x0e")
    await person.sees("What should it do?")
    may_start.set()
    await person.sees("Claude Code", "asks before edits", "1 running")
    assert "cannot be reached" not in person.screen()


async def test_a_prompt_whose_answer_was_lost_starts_one_task_when_sent_again(person, puppets, cockpit, monkeypatch):
    client = person.app.session.client
    call = client.call

    async def lose_the_answer(operation):
        await call(operation)
        raise unreachable()

    await person.sees("✓ found")
    with monkeypatch.context() as patch:
        patch.setattr(client, "call", lose_the_answer)
        await person.type("Only once\r")
        await person.sees("cannot be reached")
    await person.press("enter")
    await person.sees("❯ Only once")
    assert len(await cockpit.call(ListTasks())) == 1
