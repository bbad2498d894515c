"""The job that Cockpit is for, with the real program in tmux and real agents."""

import asyncio

import psutil
import pytest

from tests.support.served import is_running
from tests.support.waiting import until

SLOWLY = ("run-shell", "-d", "0.25", ";")  # a slow typist's time between keys


async def open_app(tmux, home, command="cockpit"):
    pane = tmux.open(command)
    await tmux.shows(pane, "Claude Code", "Codex")
    await until(home.read_address)
    return pane


async def create(cli, agent, name, instruction):
    options = ["--agent-type", agent, "--name", name, "--directory", ".", "--instruction", instruction]
    return (await cli("task", "create", *options))["id"]


async def decide(tmux, pane, command, key):
    await tmux.shows(pane, "wants to run", command)
    tmux.press(pane, "C-g")
    await tmux.decide(pane, key, f"$ {command}", "y allow")


async def test_approve_deny_and_lose_the_terminal_in_mid_turn(tmux, served, cli, home, machine):
    pane = await open_app(tmux, home)
    for agent, key in [("claude", "y"), ("codex", "n"), ("codex", "y"), ("claude", "n")]:
        command = f"touch {agent}-{key}"
        task_id = await create(cli, agent, f"{agent}-{key}", f"[[shell: {command}]]")
        await decide(tmux, pane, command, key)
        assert (await served.result(task_id))["outcome"] == "completed"
        assert (await cli("task", "wait", task_id))["report"]["message"].startswith("RESULT:")
    assert sorted(path.name for path in machine.workspace.glob("c*-?")) == ["claude-y", "codex-y"]

    slow = "touch begun; until test -e go; do sleep 0.1; done"
    task_id = await create(cli, "claude", "long-job", f"[[shell: {slow}]] [[say: The turn has gone on]]")
    await decide(tmux, pane, "touch begun", "y")
    await until((machine.workspace / "begun").exists)
    app = psutil.Process(home.read_address().pid).ppid()
    tmux.close()
    await until(lambda: not is_running(app))

    pane = tmux.open("cockpit")
    await tmux.shows(pane, "long-job", "1 running")
    await cli("task", "goto", task_id)
    (machine.workspace / "go").touch()
    assert (await served.result(task_id))["outcome"] == "completed"
    await until(lambda: tmux.screen(pane).count("The turn has gone on") == 2, lambda: tmux.screen(pane))


async def test_a_slow_sentence_decides_nothing_and_four_quick_keys_allow_three(tmux, served, cli, home, machine):
    pane = await open_app(tmux, home)
    task_ids = [await create(cli, "cockpit", name, f"[[shell: touch made-{name}]]") for name in ("a", "b", "c")]
    await tmux.shows(pane, "Requests (3)")
    tmux.press(pane, "C-g")
    await tmux.shows(pane, "y allow", "no sandbox")
    # tmux keeps the time, which starting a process for each key would stretch on a busy machine.
    keys = [part for key in "any news?" for part in ("send-keys", "-t", pane, "-l", key, ";", *SLOWLY)]
    await asyncio.to_thread(tmux.run, *keys)
    await tmux.shows(pane, "│ any news?", "Requests (3)")

    tmux.press(pane, "C-g", "y", "y", "y")
    for task_id in task_ids:
        assert (await served.result(task_id))["outcome"] == "completed"
    assert len(list(machine.workspace.glob("made-?"))) == 3
    tmux.type(pane, " also run")
    await tmux.shows(pane, "│ any news? also run")


@pytest.mark.parametrize("command", ["cockpit", "cockpit --in-process"])
async def test_app_and_cli_share_one_state_and_an_idle_server_leaves_with_its_app(tmux, served, cli, home, command):
    pane = await open_app(tmux, home, f"NOT_UTF8=$'\\xff' {command}")
    server = psutil.Process(home.read_address().pid)
    assert ("--in-process" in server.cmdline()) == ("--in-process" in command)

    tmux.type(pane, "Hello from the app")
    tmux.press(pane, "Enter")
    await tmux.shows(pane, "ECHO: Hello from the app")
    [task] = await cli("task", "list")
    assert task["instruction"] == "Hello from the app"
    await cli("task", "send", task["id"], "--text", "Hello from a script", "--wait")
    await tmux.shows(pane, "ECHO: Hello from a script")

    tmux.press(pane, "C-q")
    await until(lambda: not is_running(server.pid))
    assert await cli.refusal("task", "list") == (7, "task_server_unreachable")
