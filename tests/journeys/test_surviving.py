"""Real servers and hosts that are killed, suspended and upgraded under running programs."""

import asyncio
import os
import signal
import sqlite3
from contextlib import closing

import psutil
from filelock import FileLock

from cockpit_server.host import supervisor
from tests.journeys.test_processes import DETACHING, recorded_pids
from tests.support import feed_agent
from tests.support.installs import Install, copy_of_source
from tests.support.served import is_running
from tests.support.waiting import until


async def detaching(cli):
    """A task, and the pids of its two processes."""
    task = await cli("task", "create", "--directory", ".", "--command", DETACHING)
    return task["id"], await recorded_pids(cli.directory)


async def in_foreground(cli):
    server = await cli.start("serve")
    await server.stdout.readline()
    return server


async def test_after_repeated_crashes_the_host_ends_the_agents_and_says_why(served, cli, home):
    await served.start()
    task_id, pids = await detaching(cli)
    [host] = map(psutil.Process, served.host_pids())
    killed = {await served.kill()}

    def kill_each_new_server():
        for child in host.children() if is_running(host.pid) else ():
            if child.pid not in killed | set(pids) and is_running(child.pid):
                killed.add(child.pid)
                child.kill()
        return not is_running(host.pid)

    await until(kill_each_new_server)
    assert (len(killed), any(map(is_running, pids))) == (supervisor.CRASHES_IN_A_ROW, False)
    assert "crashed 10 times in a row" in (await cli.run("task", "list")).json["error"]
    await served.start()
    assert "crashed 10 times in a row" in (await served.task(task_id, errorReason="server_stopped"))["errorMessage"]


async def test_a_server_in_the_foreground_is_left_to_its_supervisor_for_a_stated_time(served, cli):
    server = await in_foreground(cli)
    task_id, pids = await detaching(cli)
    server.kill()
    await server.communicate()

    server = await in_foreground(cli)  # which would be refused if the host had started one
    assert (await cli("restart"))["pid"] == server.pid
    assert all(map(is_running, pids))
    await served.task(task_id, status="running")
    await cli("settings", "set", "agents.unclaimedSeconds", 1)
    server.kill()
    await server.communicate()
    await until(lambda: not (served.host_pids() or any(map(is_running, pids))))
    assert "No server came back within 1 s" in (await cli.run("task", "list")).json["error"]


async def test_stop_ends_the_agents_that_have_no_server(served, cli):
    server = await in_foreground(cli)
    _, pids = await detaching(cli)
    server.kill()
    await server.communicate()

    assert (await cli("stop"))["stopped"]
    assert not any(map(is_running, [*served.host_pids(), *pids]))
    assert await cli.refusal("stop") == (7, "task_server_unreachable")


async def test_stop_kills_a_server_that_does_not_answer(served, cli, home):
    await served.start()
    _, pids = await detaching(cli)
    os.kill(server := home.read_address().pid, signal.SIGSTOP)

    assert (await cli("stop"))["pid"] == server
    assert not any(map(is_running, [server, *served.host_pids(), *pids]))
    assert not home.address_file.exists()


async def test_a_server_whose_host_is_killed_ends_its_processes_and_starts_another(served, cli):
    await served.start()
    task_id, pids = await detaching(cli)
    os.kill(*served.host_pids(), signal.SIGKILL)

    await served.task(task_id, errorReason="server_stopped")
    await until(lambda: not any(map(is_running, pids)))
    assert (await cli("task", "run", "--command", "echo again"))["report"]["message"] == "again"
    await served.replaced(await served.kill())


async def test_a_host_waits_for_a_slow_server_and_spares_one_that_replaces_it(served, cli, home):
    await served.start()
    task_id, pids = await detaching(cli)
    [host] = served.host_pids()
    os.kill(host, signal.SIGSTOP)
    server = await served.kill()
    with FileLock(home.lock):  # like a server that is still loading
        with closing(sqlite3.connect(home.database)) as store, store:
            store.execute("DELETE FROM hosts")  # so that the next server has no use for this host
        os.kill(host, signal.SIGCONT)
        await until(lambda: psutil.Process(host).status() == psutil.STATUS_SLEEPING)
        assert [child.pid for child in psutil.Process(host).children()] == pids[:1]

    await served.replaced(server)
    await served.task(task_id, errorReason="server_stopped")
    assert not any(map(is_running, [host, *pids]))


async def test_a_killed_app_takes_its_in_process_server_and_its_agents_along(served, cli, tmux, home):
    await tmux.shows(tmux.open("cockpit --in-process"), "Tasks")
    await until(home.read_address, "its server")
    _, pids = await detaching(cli)
    await served.kill()
    await until(lambda: not (served.host_pids() or any(map(is_running, pids))))


async def test_after_an_upgrade_work_in_flight_finishes_and_new_runs_use_the_new_code(served, cli, machine):
    install, source = Install(machine.root / "venv"), copy_of_source(machine.root / "source")
    await asyncio.to_thread(install.install, source)
    cli = cli.with_environment(PATH=f"{install.bin}:{os.environ['PATH']}")
    await cli("serve", "--detach")
    await cli("settings", "set", "agents.command.feed", f"sh -c 'read _ < gate; exec {feed_agent.COMMAND}'")
    os.mkfifo(gate := cli.directory / "gate")
    agent = await cli("task", "create", "--agent-type", "feed", "--directory", ".", "--instruction", "chunks 50")
    shell = await cli("task", "run", "--command", "read -p 'Go? ' _; echo $COLORTERM")
    [old_host] = served.host_pids()

    for path, old, new in (("__init__.py", '"0.', '"9.'), ("host/agents/terminal/pty.py", "truecolor", "newer")):
        file = source / "cockpit_server" / path
        file.write_text(file.read_text().replace(old, new))
    await asyncio.to_thread(install.install, source)
    restarted = await cli("restart")
    assert (restarted["version"][0], restarted["tasksCutShort"]) == ("9", 0)
    assert (await cli("task", "run", "--command", "echo $COLORTERM"))["report"]["message"] == "newer"

    await asyncio.to_thread(gate.write_text, "\n")
    assert (await served.result(agent["id"]))["message"].endswith("word49 \n\nFEED-DONE")
    sent = await cli("task", "send", shell["taskId"], "--text", "yes", "--wait")
    assert sent["report"]["message"].endswith("truecolor")
    await until(lambda: not is_running(old_host))
    assert len(served.host_pids()) == 1
