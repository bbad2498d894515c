"""`task watch`, `task attach`, `inbox` and `status`, run as programs."""

import asyncio
import json
import os
import re
import signal
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import psutil
from rich.text import Text

from cockpit_cli.follow.attach import KeyReader
from cockpit_cli.follow.canvas import Canvas
from cockpit_cli.follow.log import TextLog
from cockpit_cli.follow.watch import ScreenLog
from cockpit_server.host.agents import events
from cockpit_server.host.agents.terminal.screen import Screen
from cockpit_server.protocol.operations.asks import CreateAsk
from cockpit_server.protocol.operations.lifecycle import CompleteTask
from cockpit_server.protocol.requests import TurnRequest
from cockpit_server.protocol.tasks import ErrorReason, Phase
from cockpit_server.protocol.terminal import Frame, Span
from cockpit_server.protocol.transcript import Entry, EntryKind, ToolCall, ToolStatus
from tests.support.tmux import Tmux
from tests.support.waiting import PATIENCE_SECONDS, until

DOCS = Path(__file__).parents[2] / "docs"


class Output:
    def __init__(self, process):
        self.process, self.text = process, ""

    async def reaches(self, wanted):
        async with asyncio.timeout(PATIENCE_SECONDS):
            while wanted not in self.text:
                piece = await self.process.stdout.read(1 << 16)
                assert piece, (self.text, await self.process.stderr.read())
                self.text += piece.decode()


async def test_watch_tells_each_thing_once_without_escapes_and_outlives_the_server(desk, working, puppets, cli):
    task, puppet = await working(name="fix-login")
    output = Output(watcher := await cli.start("task", "watch", task.id))
    await output.reaches("[fix-login  ● running]")
    for piece, shown in ("First \x1b[3", "First"), ("1mline\x1b]0;ti", "First line"), ("tle\a\nsecond", "line\nsecond"):
        puppet.emit(events.TextStreamed(puppet.turn, "answer", piece))
        await output.reaches(shown)
    puppet.emit(events.TextFinished(puppet.turn, "answer", "First \x1b[31mline\x1b]0;title\a\nsecond [/b] line"))
    puppet.emit(events.ToolStarted(puppet.turn, "read", ToolCall(name="Read", subject="\x1b[2Japp.py")))
    puppet.emit(events.ToolFinished(puppet.turn, "read", ToolStatus.DONE, "one\ntwo"))
    puppet.ask_to_run("rm -r \x1b[8mbuild")
    await output.reaches("! wants to run: rm -r ⟨ESC⟩[8mbuild\n")
    await output.reaches(f"  in {task.directory} · no sandbox\n")
    await output.reaches("  always: this exact command in ~/shop-api, for this task\n[fix-login  ! approval]")

    await desk.stop()
    await output.reaches("offline")
    await desk.start()
    await desk.send(task, "Carry on")
    (await puppets.prompted(task.id)).finish("All green.")
    await output.reaches("[fix-login  ○ done]")
    assert "All green." in output.text
    await desk.call(CompleteTask(task_id=task.id))
    output.text += (await watcher.stdout.read()).decode()
    assert (await watcher.wait(), "\x1b" in output.text) == (0, False)
    said = ["❯ Fix the login test", "First line", "second [/b] line", "✓ Read app.py  2 lines", "❯ Carry on"]
    assert [line for line in output.text.splitlines() if line in said] == said


async def test_watch_gives_a_terminals_lines_to_a_pipe_even_in_a_burst(desk, cli, machine):
    command = r"printf '\033[31mred\033[0m\n'; until test -e go; do sleep 0.05; done; seq 900; printf end"
    task = await desk.create("", agent_type="terminal", command=command)
    output = Output(watcher := await cli.start("task", "watch", task.id, "--until-rest", "--json"))
    await output.reaches('"text":"red"')
    (machine.workspace / "go").touch()
    told = list(map(json.loads, (output.text + (await watcher.stdout.read()).decode()).splitlines()))
    assert [item["text"] for item in told if item["type"] == "line"] == ["red", *map(str, range(1, 901)), "end"]
    assert (await watcher.wait(), told[-1]["task"]["exitCode"]) == (0, 0)


async def test_half_a_line_is_held_back_while_the_latest_frame_is_from_before_it():
    told, outputs = [], ["one\ntw", "one\ntwo"]

    async def frames(_):
        for shown in (["one"], ["one", "two"]):
            lines = [[Span(text=text)] for text in shown]
            yield Frame(columns=9, lines=lines, cursor=(0, len(lines)), scrollback=0, application_cursor=False)
            await until(lambda shown=shown: len(told) >= len(shown))

    async def read(_):
        return SimpleNamespace(phase=Phase.WORKING, terminal_output=outputs.pop(0))

    client, task = SimpleNamespace(follow=frames, call=read), SimpleNamespace(id="task_1")
    await ScreenLog(client, task, SimpleNamespace(line=told.append)).follow()
    assert told == ["one", "two"]


def test_a_request_is_drawn_with_its_terms_over_the_end_of_a_terminal(monkeypatch, capsys):
    monkeypatch.setattr(os, "get_terminal_size", lambda *_: os.terminal_size((60, 13)))
    request = TurnRequest(
        request_id="req_1",
        opened_at=datetime.now(UTC),
        kind="approval",
        request_type="command_execution_approval",
        action="run",
        detail="echo step\n" * 40,
        directory="/srv/shop",
        sandbox="may_leave",
        always="this exact command",
    )
    Canvas().draw([], [request], Text("status"), Text("hint"))
    drawn = capsys.readouterr().out
    for text in ("! wants to run: echo", "shows all", "May leave the sandbox", "in /srv/shop", "always: this", "hint"):
        assert text in drawn


async def test_attach_passes_keys_and_sizes_and_restores_the_terminal_however_it_ends(desk, tmux):
    task = await desk.create("", agent_type="terminal", command="PS1='inner> ' bash --norc", name="a shell")
    pane = tmux.open(
        f'at() {{ a=$(stty -g); cockpit task attach {task.id}; echo "status $? $(stty -g | grep -c $a)"; }}'
    )

    async def attach():
        tmux.type(pane, "clear; at\n")
        await tmux.shows(pane, "inner>", "ctrl+] detach")

    async def is_restored(status):
        await tmux.shows(pane, f"status {status} 1")
        assert tmux.fact(pane, "#{alternate_on} #{cursor_flag} #{wrap_flag} #{keypad_cursor_flag}") == "0 1 1 0"
        assert tmux.fact(pane, "#{mouse_any_flag}") == "0"

    tmux.run("set-option", "-p", "-t", pane, "window-style", "fg=#111111,bg=#ffeedd")
    await attach()
    tmux.type(pane, "trap 'stty size' WINCH; stty size; echo 日本$((6*7))\n")
    await tmux.shows(pane, "41 150", "日本42")
    tmux.run("resize-window", "-t", pane, "-x", "90", "-y", "20")

    def is_resized():
        tmux.press(pane, "Enter")
        return "19 90" in tmux.screen(pane)

    await until(is_resized, lambda: tmux.screen(pane))
    tmux.type(pane, r"printf '\e[?1000h\e]11;?\a'; read -r said; echo ${said//$'\e'/E}" + "\n")
    await until(lambda: tmux.fact(pane, "#{mouse_any_flag}") == "1")
    tmux.type(pane, "\x1b[<0;1;1M\x1b[<64;1;2M\n")
    await tmux.shows(pane, "E]11;rgb:ffff/eeee/dddd", 'E[M`!"')
    tmux.press(pane, "C-]")
    await is_restored(0)
    assert "detached" in tmux.screen(pane)

    await attach()
    psutil.Process(int(tmux.fact(pane, "#{pane_pid}"))).children()[0].terminate()
    await is_restored(128 + signal.SIGTERM)

    await attach()
    tmux.type(pane, "exit\n")
    await is_restored(0)
    assert "exited" in tmux.screen(pane)


async def test_watch_mirrors_a_terminal_in_a_narrow_pane_without_resizing_it(desk, tmux):
    command = r"printf '\033]2;taken over\a'; echo $(seq 20); read; stty size; exit 3"
    task = await desk.create("", agent_type="terminal", command=command, name="count")
    pane = tmux.open(f"cockpit task watch {task.id}", columns=40, rows=10)
    await tmux.shows(pane, "14 15 16 1\n7 18 19 20", "ctrl+c close")
    await desk.send(task, "")
    await tmux.shows(pane, "32 120", "✗ failed  count")
    tmux.press(pane, "C-c")
    await tmux.shows(pane, "bash-")
    assert tmux.fact(pane, "#{alternate_on} #{cursor_flag} #{m:taken*,#{pane_title}}") == "0 1 0"


def test_a_paste_is_passed_whole_and_the_detach_key_in_it_is_only_text():
    reader, accented = KeyReader("task_1"), "é".encode()
    reads = [b"a" + accented[:1], accented[1:] + b"\x1b[200~one\x1d", b"two\x1b[20", b"1~b\x1dlost"]
    told = [keys and (keys.text, keys.paste) for read in reads for keys in reader.feed(read)]
    assert told == [("a", False), ("é", False), ("one\x1dtwo", True), ("b", False), None]


async def test_without_a_server_status_says_nothing_and_starts_none(cli, home):
    finished = await cli.run("status")
    assert (finished.status, finished.stdout, finished.stderr, home.path.exists()) == (0, "", "", False)


async def test_the_inbox_in_a_pipe_has_the_most_pressing_first_and_status_counts_it(desk, working, resting, cli):
    assert (await cli.run("status")).stdout == "○ idle\n"
    unread, _ = await resting()
    failed, puppet = await working()
    puppet.finish(failure=events.Failure(ErrorReason.PROVIDER_ERROR, "Overloaded"))
    asker, _ = await working()
    await desk.call(CreateAsk(task_id=asker.id, summary="Deploy where?"))
    blocked, puppet = await working()
    puppet.ask_to_run("make")
    await desk.until(blocked, phase="approval")

    items = (await cli("inbox"))["items"]
    expected = [("request", blocked.id), ("ask", asker.id), ("failure", failed.id), ("unread", unread.id)]
    assert [(item["kind"], item["task"]["id"]) for item in items] == expected
    assert (items[0]["request"]["detail"], items[1]["ask"]["summary"]) == ("make", "Deploy where?")
    assert (await cli.run("status")).stdout == "● 1 running  ! 4 need you\n"
    assert (await cli("status", "--json"))["needsByKind"] == {"request": 1, "ask": 1, "failure": 1, "unread": 1}


async def test_the_documented_snippet_gives_a_status_bar_a_popup_and_a_monitor(desk, working, tmux, machine):
    manual = "".join(page.read_text() for page in DOCS.glob("*.md"))
    [snippet] = re.findall(r"```tmux\n(.*?)```", manual, re.DOTALL)
    (configuration := machine.home / ".tmux.conf").write_text(snippet)
    _, puppet = await working(name="fix-login")
    key = puppet.ask_to_run("pytest -x")
    # A popup and a status bar exist only for an attached client, so this tmux shows a second one.
    inner = Tmux(machine.workspace)
    try:
        inner.open("")
        inner.run("source-file", str(configuration))
        pane = tmux.open(inner.attach_command, columns=120, rows=36)
        await tmux.shows(pane, "! 1 needs you")
        tmux.press(pane, "C-b", "i")
        await tmux.shows(pane, "fix-login wants to run", "$ pytest -x")
        await tmux.decide(pane, "y", "y allow")
        await until(lambda: puppet.calls == [("allow", key)])
        await tmux.shows(pane, "Nothing needs you", "┌")
        tmux.press(pane, "Escape")
        await until(lambda: "┌" not in tmux.screen(pane), "the popup has closed")
        tmux.press(pane, "C-b", "m")
        await tmux.shows(pane, "▸ ● fix-login", "Run pytest -x", "● 1 running")
    finally:
        inner.close()


def test_on_a_terminal_watch_shows_a_paragraph_as_it_grows(monkeypatch):
    screen = Screen(lambda: None, columns=20, rows=9)
    terminal = SimpleNamespace(
        write=lambda text: screen.feed(text.replace("\n", "\r\n").encode()), flush=lambda: None, isatty=lambda: True
    )
    monkeypatch.setattr("sys.stdout", terminal)
    monkeypatch.setenv("COLUMNS", "20")
    monkeypatch.setenv("TERM", "xterm")
    log, text = TextLog(), "exactly twenty cells and then some more words\n\nlast"
    entry = Entry.model_construct(position=0, kind=EntryKind.MESSAGE, role="assistant", text="")
    with log.opened():
        for character in text:
            entry.text += character
            log.streamed(entry)
            assert screen.text(9).split() == entry.text.split()
        log.entry(entry, "/")
    assert screen.text(9) == "exactly twenty cells\nand then some more\nwords\n\nlast"
