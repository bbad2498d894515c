"""Backing up, going back and restarting, beside agents at work."""

import asyncio
import json
import tarfile
from pathlib import Path

from cockpit_server.features import overview
from cockpit_server.host.agents import events
from cockpit_server.protocol.operations.server import AwaitIdle, GetServerInfo, StopServer
from cockpit_server.protocol.transcript import ToolCall, ToolStatus


async def test_a_backup_made_in_mid_turn_is_restored_under_a_running_server(cli, served, home, machine):
    await served.start()
    await cli("settings", "set", "app.theme", "light")
    (home.path / "accounts").mkdir()
    (home.path / "accounts/login").write_text("secret")
    kept = await cli("task", "run", "--agent-type", "claude", "--instruction", "[[shell: touch x]]")
    await cli("task", "send", kept["taskId"], "--text", "Queued")
    await cli("backup", "saved.tar.gz")
    with tarfile.open(machine.workspace / "saved.tar.gz") as archive:
        assert sorted(archive.getnames()) == ["cockpit.db", "settings.toml"]
    assert (await cli("task", "get", kept["taskId"]))["stopReason"] == "approval"

    await cli("settings", "reset", "app.theme")
    await cli("task", "create", "--command", "cat")
    (machine.workspace / "torn.tar.gz").write_bytes((machine.workspace / "saved.tar.gz").read_bytes()[:500])
    assert await cli.refusal("restore", "torn.tar.gz", "--confirm") == (1, "backup_invalid")
    assert await cli.refusal("restore", "saved.tar.gz") == (1, "confirmation_required")
    assert len(await cli("task", "list")) == 2

    restored = await cli("restore", "saved.tar.gz", "--confirm")
    [task] = await cli("task", "list")
    assert (task["id"], task["errorReason"], task["queuedMessages"]) == (kept["taskId"], "server_stopped", 1)
    assert (await cli("settings", "get", "app.theme"))["value"] == "light"
    assert sorted(path.name for path in Path(restored["previous"]).iterdir()) == ["cockpit.db", "settings.toml"]

    await cli("task", "send", task["id"], "--text", "[[sleep: 1]] [[say: Whole]]")
    restarted = await cli("restart", "--when-idle")
    assert (restarted["pid"], restarted["tasksCutShort"]) == (home.read_address().pid, 0)
    assert (await cli("task", "wait", task["id"]))["report"]["message"] == "Whole"
    assert not (await cli("task", "get", task["id"]))["needsResume"]


async def test_a_stop_when_idle_waits_for_the_queue_too(desk, working):
    task, puppet = await working()
    await desk.send(task, "Next")
    idle = asyncio.create_task(desk.call(AwaitIdle()))
    puppet.finish()
    assert (await desk.refusal(StopServer(only_if_idle=True))).code == "task_turn_in_flight"
    await desk.until(task, queued_messages=0)
    await desk.get(task)
    assert not idle.done()
    puppet.finish()
    assert (await idle).live_tasks == 0


async def test_a_new_install_is_noticed(desk, machine, monkeypatch):
    assert not (await desk.call(GetServerInfo())).is_outdated
    (installed_file := machine.root / "newer").touch()
    monkeypatch.setattr(overview, "INSTALLED_FILE", installed_file)
    assert (await desk.call(GetServerInfo())).is_outdated


async def test_an_export_keeps_an_output_inside_its_fence(desk, working, cli):
    task, puppet = await working()
    puppet.emit(events.ToolStarted(puppet.turn, "call", ToolCall(name="Run", subject="cat notes.md")))
    puppet.emit(events.ToolFinished(puppet.turn, "call", ToolStatus.DONE, "``\x1b[1m`\n# Not a heading", exit_code=0))
    puppet.finish("Read it.")
    markdown = (await cli.run("task", "export", task.id)).stdout
    assert markdown.startswith("# Fix the login test\n")
    assert "**Run** (done, exit code 0)\n\n```\ncat notes.md\n```\n\n````\n```\n# Not a heading\n````" in markdown
    exported = json.loads((await cli.run("task", "export", task.id, "--format", "json")).stdout)["data"]
    assert [entry["role"] for entry in exported["entries"]] == ["user", "tool", "assistant"]
