"""Every kind of client, while the server is suspended, killed or restarted."""

import asyncio
import json
import os
import signal
from contextlib import contextmanager

import pytest

from cockpit_server.protocol import outage
from cockpit_server.protocol.client import Client
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.events import SettingChanged
from cockpit_server.protocol.operations.reading import GetTask, WaitForReport
from cockpit_server.protocol.operations.server import FollowEvents, GetServerInfo
from tests.cli.test_mcp import connect
from tests.support.waiting import until

# Hands the test a task's identity, and then echoes what is typed.
LENDING = "env | grep ^AGI_COCKPIT > variables.new; mv variables.new variables; exec cat"


async def terminal_and_its_sandbox(cli, machine):
    """A terminal task's id, and its CLI with no way to the server but file IPC."""
    task = await cli("task", "create", "--directory", ".", "--command", LENDING)
    await until((file := machine.workspace / "variables").exists)
    variables = dict(line.split("=", 1) for line in file.read_text().splitlines())
    return task["id"], cli.with_environment(**variables, COCKPIT_HOME=str(machine.root / "unreadable"))


async def child_of(cli, task_id):
    async def listed():
        return next((task["id"] for task in await cli("task", "list") if task["id"] != task_id), None)

    return await until(listed)


@contextmanager
def suspended(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


async def test_every_client_gives_up_on_a_suspended_server_and_the_app_recovers(served, cli, home, machine, tmux):
    await served.start()
    pid = home.read_address().pid
    task_id, sandboxed = await terminal_and_its_sandbox(cli, machine)
    running = asyncio.create_task(sandboxed.run("task", "run", "--command", "exec sleep 600"))
    child_id = await child_of(cli, task_id)
    async with Client(home) as client:
        waiting = asyncio.create_task(client.call(WaitForReport(task_id=child_id)))
        with suspended(pid):
            app = tmux.open("cockpit")
            status, *failed = await asyncio.gather(
                cli.run("status"),
                running,
                cli.run("doctor"),
                cli.run("project", "create", "--name", "Late", "--folder", "."),
            )
            with pytest.raises(CockpitError, match=str(pid)):
                await waiting
            await tmux.shows(app, f"The server (process {pid}) does not answer")
            assert "No tasks yet" not in tmux.screen(app)

    assert (status.status, status.stdout) == (0, "")
    assert [(each.status, each.json["code"], each.json["details"]["pid"]) for each in failed] == [
        (7, "server_not_responding", pid)
    ] * 3
    assert failed[0].json["details"].keys() & {"taskId", "createKey"}  # so that its task can be found
    await tmux.shows(app, "running")
    assert await cli("project", "list") == []


async def test_a_slow_call_to_a_healthy_server_is_not_cut(served, cli, home, machine):
    await served.start()
    _, sandboxed = await terminal_and_its_sandbox(cli, machine)
    task_id = (await cli("task", "create", "--command", "exec sleep 600"))["id"]
    async with Client(home) as client:
        waited, *others = await asyncio.gather(
            client.call(WaitForReport(task_id=task_id, timeout=9)),
            *(each("task", "wait", task_id, "--timeout", 9) for each in (cli, sandboxed)),
        )
    assert [waited.timeout, *(each["timeout"] for each in others)] == [True] * 3


async def test_commands_work_although_the_address_was_deleted(served, cli, home):
    await served.start()
    for argv in (["task", "list"], ["doctor"], ["stop"]):
        home.address_file.unlink()
        await cli(*argv)


async def test_every_client_rides_out_a_crash_and_a_restart(served, cli, home, machine, tmux):
    supervised = await cli.start("serve")  # in the foreground, so that the gap lasts until the test ends it
    await supervised.stdout.readline()
    task_id, sandboxed = await terminal_and_its_sandbox(cli, machine)
    gate = machine.workspace / "gate"
    os.mkfifo(gate)
    running = asyncio.create_task(sandboxed("task", "run", "--command", f"cat {gate}"))
    child_id = await child_of(cli, task_id)
    watch = await cli.start("task", "watch", child_id, "--until-rest", "--json")
    await watch.stdout.readline()
    attached = tmux.open(f"cockpit task attach {task_id}")
    await tmux.shows(attached, "detach")

    async with Client(home) as client, connect() as tools:
        events = client.follow(FollowEvents(since=(await client.call(GetServerInfo())).cursor))
        waits = asyncio.gather(
            running,
            cli("task", "wait", child_id),
            tools("task", "wait", taskId=child_id),
            client.call(WaitForReport(task_id=child_id)),
        )
        await cli("settings", "set", "agents.stallSeconds", 1)
        settings = (event.value async for event in events if isinstance(event, SettingChanged))
        assert await anext(settings) == 1

        supervised.kill()
        await supervised.communicate()
        in_gap = asyncio.gather(
            cli("settings", "set", "agents.stallSeconds", 2),
            sandboxed("task", "rename", task_id, "--name", "Renamed"),
            tools("task", "list"),
        )
        await tmux.shows(attached, "waiting for the server")
        tmux.type(attached, "typed in the gap")
        status, doctor = await asyncio.gather(cli.run("status"), cli.refusal("doctor"))
        assert (status.stdout, doctor) == ("", (7, "task_server_unreachable"))
        await served.start()
        await in_gap
        await tmux.shows(attached, "typed in the gap", "Renamed")

        await cli("restart")
        await cli("settings", "set", "agents.stallSeconds", 3)
        assert [await anext(settings), await anext(settings)] == [2, 3]
        await events.aclose()
        os.kill(home.read_address().pid, signal.SIGKILL)  # this one comes back by itself
        await asyncio.to_thread(gate.write_text, "the result\n")
        *waited, typed = await waits

    assert [typed.report.message, *(each["report"]["message"] for each in waited)] == ["the result"] * 4
    watched = map(json.loads, (await watch.communicate())[0].splitlines())
    assert [line["text"] for line in watched if line["type"] == "line"] == ["the result"]
    tmux.type(attached, ", and after")
    await tmux.shows(attached, "typed in the gap, and after")


async def test_the_app_keeps_its_screen_and_sends_what_was_entered_in_the_gap(served, cli, tmux):
    supervised = await cli.start("serve")
    await supervised.stdout.readline()
    create = ("task", "create", "--agent-type", "codex", "--approval-mode", "supervised", "--directory", ".")
    task_id = (await cli(*create, "--instruction", "[[shell: touch approved]]"))["id"]
    await served.task(task_id, phase="approval")
    app = tmux.open("cockpit")
    await tmux.shows(app, "touch approved")
    await cli("task", "goto", task_id)
    await tmux.shows(app, "❯ [[shell")

    supervised.kill()
    await supervised.communicate()
    await tmux.shows(app, "reconnecting…", "❯ [[shell")
    tmux.type(app, "Sent in the gap")
    tmux.press(app, "Enter")
    tmux.type(app, "A draft")
    await tmux.shows(app, "A draft")
    tmux.press(app, "C-g")
    await tmux.decide(app, "y", "y allow")
    await served.start()

    await tmux.shows(app, "ECHO: Sent in the gap", "A draft")
    assert (cli.directory / "approved").exists()
    assert tmux.screen(app).count("❯ Sent in the gap") == 1


async def test_only_a_call_with_time_of_its_own_outlasts_the_usual_wait(desk, working, puppets, monkeypatch):
    monkeypatch.setattr(outage, "RECOVERY_SECONDS", 0)
    task, _ = await working()
    address = desk.home.address_file.read_text()
    await desk.stop()
    desk.home.address_file.write_text(address)
    async with Client(desk.home) as client:
        client.expects_server = lambda: True
        waiting = asyncio.create_task(client.call(WaitForReport(task_id=task.id)))
        with pytest.raises(CockpitError, match="not running"):
            await client.call(GetTask(task_id=task.id))
        await desk.start()
        assert (await waiting).report.error_reason == "server_stopped"
