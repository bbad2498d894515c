import asyncio
import os
import shutil
import signal
import sys
from contextlib import suppress
from types import SimpleNamespace
from unittest.mock import MagicMock

import psutil
import pytest

from cockpit_server.host.messages import PROTOCOL, Attach, Packet
from cockpit_server.host.processes import sweep
from cockpit_server.host.processes.spawner import Spawner
from tests.support.waiting import until

SLEEPER = "import os, signal, time; {}; print(os.getpid(), flush=True); time.sleep(300)"


def sleeper(setup="pass"):
    return f'{sys.executable} -c "{SLEEPER.format(setup)}"'


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture
def records(machine):
    (folder := machine.root / "processes").mkdir()
    yield folder
    sweep.sweep(list(folder.iterdir()))


@pytest.fixture
def new_process_group(records, machine, monkeypatch):
    monkeypatch.setattr(sweep, "GRACE_SECONDS", 15)  # a busy machine must not turn a request into a kill
    spawner = Spawner(records)
    return lambda: spawner.process_group(machine.workspace, machine.environment)


async def started(process_group, script):
    """The shell, and the process whose id the script prints."""
    shell = await process_group.spawn(["/bin/sh", "-c", script])
    return shell, psutil.Process(int(await shell.stdout.readline()))


@pytest.mark.parametrize(
    "script",
    [
        f"{sleeper('os.setsid()')} &",
        f"env -i {sleeper()} & wait",
        f"env -i {sleeper('os.setsid()')} & wait",
        f"(env -i {sleeper()} &); sleep 300",
        sleeper("signal.signal(signal.SIGTERM, signal.SIG_IGN)"),
    ],
    ids=["orphan in a new session", "no environment", "both", "orphan with no environment", "ignores SIGTERM"],
)
async def test_a_family_ends_however_its_members_have_detached(new_process_group, records, monkeypatch, script):
    monkeypatch.setattr(sweep, "GRACE_SECONDS", 0.3)
    process_group = new_process_group()
    shell, member = await started(process_group, script)
    await process_group.end()
    await until(lambda: not is_alive(member))
    await shell.communicate()
    assert list(records.iterdir()) == []


async def test_a_member_is_asked_first_even_if_it_is_stopped(new_process_group):
    process_group = new_process_group()
    shell, member = await started(process_group, "trap 'exit 7' TERM; echo $$; sleep 300 & wait")
    member.suspend()
    await process_group.end()
    await shell.communicate()
    assert shell.returncode == 7


async def test_an_interactive_shell_is_hung_up_on_rather_than_killed(new_process_group, machine):
    process_group = new_process_group()
    terminal = process_group.spawn_in_terminal(["/bin/sh", "-i"], 80, 24)
    terminal.write(b"touch ready\n")
    await until((machine.workspace / "ready").exists)
    await process_group.end()
    terminal.close()
    assert terminal.signalstatus != signal.SIGKILL


async def test_other_families_and_a_process_that_reuses_an_id_survive(new_process_group, records):
    ending, other = new_process_group(), new_process_group()
    ending_shell, _ = await started(ending, f"exec {sleeper()}")
    (record,) = records.iterdir()
    other_shell, bystander = await started(other, f"exec {sleeper()}")
    record.write_text(f"{record.read_text()}{bystander.pid} {bystander.create_time() - 60} piped\n")
    await ending.end()
    await ending_shell.communicate()
    assert is_alive(bystander)
    await other.end()
    await other_shell.communicate()


@pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")
async def test_a_tmux_server_that_a_task_started_survives_with_its_panes(new_process_group):
    tmux, process_group = f"tmux -L cockpit-test-{os.getpid()} -f /dev/null", new_process_group()
    shell, pane = await started(process_group, f"{tmux} new-session -d -P -F '#{{pane_pid}}' 'sleep 300'; sleep 300")
    server = pane.parent()
    try:
        await process_group.end()
        await shell.communicate()
        assert is_alive(server)
        assert is_alive(pane)
    finally:
        server.terminate()


async def test_a_tmux_server_is_spared_where_it_keeps_its_plain_name_and_a_client_is_not(new_process_group, tmp_path):
    (tmux := tmp_path / "tmux").symlink_to(sys.executable)
    process_group = new_process_group()
    daemonise = "os.fork() and os._exit(0); os.setsid()"
    first, server = await started(process_group, sleeper(daemonise).replace(sys.executable, str(tmux)))
    second, client = await started(process_group, "exec " + sleeper().replace(sys.executable, str(tmux)))
    try:
        await process_group.end()
        assert (server.name(), is_alive(server), is_alive(client)) == ("tmux", True, False)
    finally:
        with suppress(psutil.NoSuchProcess):
            server.kill()
    await asyncio.gather(first.communicate(), second.communicate())


async def test_an_orphan_whose_environment_is_hidden_is_ended_on_macos(new_process_group, records, monkeypatch):
    """With stand-ins for the kernel of macOS: it shows no environment, and tells of forks when the test does."""
    monkeypatch.setattr(psutil.Process, "environ", lambda _: {})
    monkeypatch.setattr(sweep, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(sweep, "_select", kernel := MagicMock())
    tracker = sweep.Tracker()
    monkeypatch.setattr(sweep, "_tracker", lambda: tracker)
    bystander, process_group = await asyncio.create_subprocess_exec("sleep", "300"), new_process_group()
    command = "echo $$; read go; sleep 300 >/dev/null 2>&1 & echo $!"
    agent = await process_group.spawn(["/bin/sh", "-c", f"read go; setsid sh -c '{command}'; true"])

    async def next_process():
        agent.stdin.write(b"go\n")
        return psutil.Process(int(await agent.stdout.readline()))

    def tell_of_a_fork():
        kernel.kqueue().control.side_effect = lambda changes, _: changes is None and next(events)
        events = iter([["fork"], []])
        tracker.run()

    shell = await next_process()
    tell_of_a_fork()
    orphan = await next_process()
    await agent.communicate()
    tell_of_a_fork()  # by which time its parent and its root are gone
    assert [call.args[0] for call in kernel.kevent.call_args_list] == [agent.pid, shell.pid, orphan.pid]
    await process_group.end()
    assert (is_alive(orphan), is_alive(psutil.Process(bystander.pid))) == (False, True)
    bystander.kill()
    await bystander.wait()


async def test_a_server_first_ends_what_an_earlier_one_left(new_process_group, records):
    shell, leftover = await started(new_process_group(), f"{sleeper('os.setsid()')} &")
    await Spawner(records).end_all_but({"a-host"})
    assert not is_alive(leftover)
    await shell.communicate()


async def test_a_host_ends_the_own_processes_of_a_server_that_is_gone_and_takes_no_stranger(home, local_hosts):
    home.processes.mkdir(parents=True)
    spawner, address = Spawner(home.processes), local_hosts(home).start(PROTOCOL, "build")
    shell, member = await started(spawner.process_group(home.path, os.environ), f"{sleeper('os.setsid()')} &")
    for token, is_welcome in (("guess", False), (address.token, True)):
        link = await local_hosts.connect(address)
        link.send(Packet(Attach(token, spawner.id, os.getpid(), 0)).encode())
        assert (bool(await link.receive()), is_alive(member)) == (is_welcome, True)
        link.close()
    await until(lambda: not is_alive(member) and not list(home.processes.iterdir()))
    await shell.communicate()


async def test_a_start_that_is_cancelled_half_way_neither_hangs_nor_escapes(tmp_path):
    process_group = Spawner(tmp_path).process_group(tmp_path, os.environ)
    earlier = set(psutil.Process().children())
    starting = asyncio.create_task(
        process_group.spawn(["/bin/sh", "-c", "sleep 300 & echo $! > draft; mv draft pid; wait"])
    )
    while set(psutil.Process().children()) <= earlier:  # noqa: ASYNC110 - one step of the loop at a time
        await asyncio.sleep(0)
    while not (tmp_path / "pid").exists():
        os.sched_yield()  # without letting the loop connect its pipes
    starting.cancel()
    await until(starting.done)
    grandchild = psutil.Process(int((tmp_path / "pid").read_text()))
    await process_group.end()
    assert not is_alive(grandchild)
