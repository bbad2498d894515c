import asyncio
import shlex
import sys

import pytest

from cockpit_server.host.agents.events import Exited, TurnEnded, TurnStarted
from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.host.agents.terminal.shell import ShellRuntime
from cockpit_server.protocol.operations.settings import SetSetting
from cockpit_server.protocol.tasks import ErrorReason, Outcome, Source, WaitingReason
from tests.support.waiting import PATIENCE_SECONDS

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells who reads a terminal")


@pytest.fixture(autouse=True)
def timeout(monkeypatch):
    """So that a slow machine does not pass for a deaf program. A test that expects one calls this with less."""

    def timeout(seconds):
        for name in ("_PROMPT_TIMEOUT_SECONDS", "_REACTION_SECONDS"):
            monkeypatch.setattr(f"{ShellRuntime.__module__}.{name}", seconds)

    timeout(PATIENCE_SECONDS)
    return timeout


@pytest.fixture
def shell(start, machine):
    machine.environment["PS1"] = "ready$ "
    return lambda command=None: start(ShellRuntime, ["/bin/bash", "--norc"], command=command)


def python(code):
    return shlex.join(["exec", sys.executable, "-c", code])


def kinds(run):
    return [type(event) for event in run.events]


async def quiet_for(run, seconds):
    await run.until(lambda: run.runtime.pty.quiet_seconds > seconds)


async def test_a_command_is_one_turn_that_its_exit_ends(shell):
    run = await shell("seq 30000; echo $TERM $PWD; exit 3")
    exited = await run.event(Exited)
    assert kinds(run) == [TurnStarted, Exited]
    assert exited.exit_code == 3
    assert exited.output.endswith(f"29999\n30000\nxterm-256color {run.process_group.directory}")


async def test_a_signal_gives_a_negative_exit_code(shell):
    run = await shell("kill -KILL $$")
    assert (await run.event(Exited)).exit_code == -9


async def test_exit_is_noticed_while_a_background_child_floods_the_terminal(shell):
    run = await shell("trap '' HUP; yes & read -r; exit 4")
    await run.shows("y\ny")
    await run.press("\r")
    assert (await run.event(Exited)).exit_code == 4


async def test_a_flood_leaves_room_for_other_terminals_and_for_ctrl_c(shell):
    flood = await shell("yes")
    await flood.until(lambda: flood.runtime.pty.output_bytes > 1_000_000)
    await flood.press("\x03")
    other = await shell("yes | head -1")
    assert (await other.event(Exited)).output == "y"
    assert (await flood.event(Exited)).exit_code == -2
    assert 0 < flood.heartbeats < 50


async def test_typing_at_a_program_that_never_reads_does_not_block(shell):
    run = await shell("stty raw -echo; echo deaf; sleep 100")
    await run.shows("deaf")
    await run.press("x" * 1_000_000)
    assert run.runtime.pty.has_unread_input()


@pytest.mark.parametrize(
    ("program", "command"),
    [("/no/such/shell", None), ("/bin/sh", "echo \0"), ("/bin/sh", "x" * 3_000_000)],
    ids=range(3),
)
async def test_what_cannot_start_fails_with_a_reason(start, program, command):
    with pytest.raises(AgentError) as raised:
        await start(ShellRuntime, [program], command=command)
    assert raised.value.failure.reason is ErrorReason.START_FAILED


async def test_a_folder_that_is_gone_fails_the_start(shell, machine):
    machine.workspace.rmdir()
    with pytest.raises(AgentError, match="No such file"):
        await shell()


async def test_each_line_sent_to_a_shell_is_a_turn(shell):
    run = await shell()
    assert await run.send("echo $((6 * 7))", "first")
    assert await run.event(TurnEnded) == TurnEnded(
        "first",
        Outcome.COMPLETED,
        message="ready$ echo $((6 * 7))\n42\nready$",
        reason=WaitingReason.TERMINAL_PROMPT,
        source=Source.PTY_IDLE,
    )
    assert await run.send("", "second")
    assert (await run.event(TurnEnded, 2)).turn == "second"
    assert kinds(run) == [TurnEnded, TurnEnded]


@linux_only
async def test_quiet_work_stays_running(shell):
    runs = [await shell(command) for command in ("sleep 100", "printf 'Linking: '; sleep 100", None)]
    assert await runs[-1].send("sleep 100")
    for run in runs:
        await quiet_for(run, 1.6)
        assert not run.all(TurnEnded)
    await runs[-1].press("\x03")
    assert (await runs[-1].event(TurnEnded)).message.endswith("ready$")


@pytest.mark.parametrize(
    ("command", "source"),
    [
        pytest.param("read -p 'Name ' name", Source.PTY_IDLE, marks=linux_only),
        pytest.param("sleep 0.5; cat", Source.PTY_IDLE, marks=linux_only),
        (python("import select; print('Go on? [y/N]', end='', flush=True); select.select([0], [], [])"), "pty_pattern"),
    ],
    ids=["prompt", "silent reader", "question"],
)
async def test_a_command_that_waits_for_input_ends_its_turn(shell, command, source):
    run = await shell(command)
    ended = await run.event(TurnEnded)
    assert (ended.turn, ended.source) == (run.events[0].turn, source)


async def test_only_enter_starts_a_turn_not_echo_or_a_redraw(shell):
    run = await shell()
    await run.shows("ready$")
    await quiet_for(run, 0.3)
    await run.press("stty size")
    await run.shows("stty size")
    run.screen.resize(50, 10)
    await quiet_for(run, 0.6)
    assert run.events == []
    await run.press("\r")
    assert "10 50" in (await run.event(TurnEnded)).message
    assert kinds(run) == [TurnStarted, TurnEnded]


async def test_a_program_that_goes_on_by_itself_starts_a_turn(shell, machine):
    run = await shell("printf 'Sure?'; until rm go 2>&-; do sleep .1; done; echo; sleep 100")
    await run.event(TurnEnded)
    (machine.workspace / "go").touch()
    await run.event(TurnStarted, 2)
    assert kinds(run) == [TurnStarted, TurnEnded, TurnStarted]


async def test_a_paste_cannot_close_its_bracket(shell, machine):
    run = await shell(r"stty raw -echo; printf '\033[?2004hgo'; head -c 21 > pasted")
    await run.shows("go")
    await run.runtime.type_keys("a\x1b[201~\nbc", paste=True)
    await run.event(Exited)
    assert (machine.workspace / "pasted").read_bytes() == b"\x1b[200~a[201~\rbc\x1b[201~"


async def test_a_program_gets_answers_to_its_queries(shell):
    run = await shell(r"stty raw -echo; printf 'ab\033[6n'; read -r -d R reply; echo ${reply#*[}")
    assert (await run.event(Exited)).output == "ab1;3"


@pytest.mark.parametrize(
    "discard",
    [
        "time.sleep(2); termios.tcflush(0, termios.TCIFLUSH)",
        "reader = subprocess.Popen('cat', stdout=subprocess.DEVNULL); time.sleep(2); reader.kill(); reader.wait()",
    ],
    ids=["flushes", "reads"],
)
async def test_text_waits_for_a_program_that_discards_input_at_first(shell, discard, monkeypatch):
    monkeypatch.setattr(
        f"{ShellRuntime.__module__}._START_SECONDS", PATIENCE_SECONDS
    )  # however long Python takes to start
    run = await shell(python(f"import subprocess, termios, time; {discard}; print('got', input('> '))"))
    assert await run.steer("hello")
    assert (await run.event(Exited)).output.endswith("got hello")


@pytest.mark.parametrize("mode", ["raw -echo", "sane"])
async def test_text_that_a_program_swallows_is_unconfirmed(shell, mode, timeout):
    timeout(1)
    run = await shell(f"stty {mode}; printf '> '; cat > /dev/null")
    assert not await run.steer("hello")


TAKES_A_QUICK_ENTER_FOR_PASTED = """
import os, time, tty
tty.setraw(0)
os.write(1, b"> ")
typed_at = 0
while (key := os.read(0, 1)) != b"\\r" or time.monotonic() - typed_at < 0.15:
    typed_at = time.monotonic()
    os.write(1, key.replace(b"\\r", b"\\r\\n"))
print(" submitted")
"""


async def test_enter_comes_late_enough_not_to_pass_for_pasted(shell):
    run = await shell(python(TAKES_A_QUICK_ENTER_FOR_PASTED))
    assert await run.steer("hello")
    assert (await run.event(Exited)).output == "> hello submitted"


async def test_text_that_is_echoed_is_unconfirmed_if_enter_does_nothing(shell, timeout):
    timeout(1)
    run = await shell("stty raw -echo; printf '> '; head -c 5; cat > /dev/null")
    assert not await run.steer("hello")


async def test_text_for_a_busy_program_is_typed_ahead_but_unconfirmed(shell, machine, timeout):
    run = await shell()
    await run.send("echo $((2 * 8)); until rm go 2>&-; do sleep .1; done")
    await run.shows("16")
    timeout(0.3)
    assert not await run.steer("echo $((6 * 7))")
    (machine.workspace / "go").touch()
    await run.shows("42")


@pytest.mark.parametrize("reader", ["read -r -p '> ' line", "read -e -r -p '> ' line"], ids=["kernel", "editor"])
async def test_a_long_line_arrives_whole(shell, machine, reader):
    line = "".join(f"{number:04}語" for number in range(715))
    run = await shell(f'{reader}; printf %s "$line" > line')
    assert await run.steer(line)
    await run.event(Exited)
    assert (machine.workspace / "line").read_text() == line


async def test_a_long_line_of_which_only_a_part_is_read_is_unconfirmed(shell, timeout):
    timeout(1)
    run = await shell(python("import os; os.write(1, b'> '); print(len(os.read(0, 9999)))"))
    assert not await run.steer("x" * 5000)


async def test_lines_sent_together_arrive_in_order_within_one_turn(shell, machine):
    run = await shell()
    sent = await asyncio.gather(run.send("echo one >> log", "turn"), run.steer("cat >> log <<E\n\ttwo\nE", "turn"))
    await run.event(TurnEnded)
    assert sent == [True, True]
    assert (machine.workspace / "log").read_text() == "one\n\ttwo\n"
    assert kinds(run) == [TurnEnded]


async def test_nothing_can_be_typed_after_the_exit(shell):
    run = await shell("true")
    await run.event(Exited)
    with pytest.raises(AgentError):
        await run.steer("hello")


async def test_a_program_that_nobody_has_shown_yet_is_told_the_theme(desk):
    await desk.call(SetSetting(key="app.theme", value="light"))
    command = r"stty raw -echo; printf '\033]11;?\007'; head -c 23 | tail -c 18"
    task = await desk.create("", agent_type="terminal", command=command)
    assert "rgb:ffff/ffff/ffff" in (await desk.result(task)).message
