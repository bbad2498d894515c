"""A start waits for the hooks, extensions and MCP servers that the user has given the agent."""

import asyncio
import json
import sys
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest
import tomlkit

from cockpit_server.host.agents import events
from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.host.agents.wire import process, runtime
from cockpit_server.protocol.operations.accounts import ListAccounts
from tests.server.agents import form_server
from tests.support import agent_homes
from tests.support.waiting import until

SHOWN = {"claude": "its SessionStart hook", "codex": "the MCP server slow"}


def hold_up(agent, machine):
    """Until the file `go` exists. The file `held` shows that the wait has begun."""
    wait = f"touch {machine.root}/held; until test -e {machine.root}/go; do sleep 0.05; done"
    hooks = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": wait}]}]}}
    server = {"command": "sh", "args": ["-c", f"{wait}; exec {sys.executable} {form_server.__file__}"]}
    extension = f"export default (pi) => pi.on('session_start', () => pi.exec('sh', ['-c', '{wait}']))"
    name, addition = {
        "claude": (".claude/settings.json", hooks),
        "codex": (".codex/config.toml", tomlkit.dumps({"mcp_servers": {"slow": server | {"required": True}}})),
        "pi": (".pi/agent/extensions/slow.js", extension),
        "qwen": (".qwen/settings.json", hooks),
        "gemini": (".gemini/settings.json", {"mcpServers": {"slow": server}}),
        "opencode": (
            ".config/opencode/opencode.json",
            {"mcp": {"slow": {"type": "local", "command": ["sh", *server["args"]]}}},
        ),
    }[agent]
    agent_homes.require(agent)
    (file := machine.home / name).parent.mkdir(parents=True, exist_ok=True)
    before = file.read_text() if file.exists() else ""
    is_text = isinstance(addition, str)
    file.write_text(f"{before}\n{addition}" if is_text else json.dumps(json.loads(before or "{}") | addition))


@pytest.mark.parametrize(
    "agent",
    ["claude", "codex", "pi", *(pytest.param(name, marks=pytest.mark.slow) for name in ("qwen", "gemini", "opencode"))],
)
async def test_a_start_outlasts_the_limit_of_a_call_and_shows_what_it_waits_for(start, agent, machine, monkeypatch):
    hold_up(agent, machine)
    with monkeypatch.context() as patch:
        patch.setattr(process, "CALL_SECONDS", 0)
        patch.setattr(runtime, "_NOTE_SECONDS", 0.01)
        patch.setattr("cockpit_server.host.agents.wire.startup.process", SimpleNamespace(CALL_SECONDS=60))
        starting = asyncio.create_task(start())
        await until(lambda: starting.done() or (machine.root / "held").exists())
        [run], shown = start.runs, SHOWN.get(agent, "is still starting")
        await until(lambda: starting.done() or any(shown in note.text for note in run.all(events.Noted)))
        assert not starting.done(), starting.exception()
        (machine.root / "go").touch()
        await starting
    assert await run.ask("[[say: at last]]") == "at last"


@pytest.mark.parametrize("agent", ["claude"])
async def test_a_start_that_takes_too_long_names_the_hook(start, agent, machine, monkeypatch):
    hold_up(agent, machine)
    monkeypatch.setattr(runtime, "_NOTE_SECONDS", 0.01)
    starting = asyncio.create_task(start())
    await until(lambda: start.runs and any(SHOWN[agent] in note.text for note in start.runs[0].all(events.Noted)))
    monkeypatch.setattr(runtime, "START_SECONDS", 0)
    with pytest.raises(AgentError, match=r"did not start .* its SessionStart hook") as raised:
        await starting
    assert raised.value.failure.reason == "start_failed"


@pytest.mark.parametrize("agent", ["claude"])
async def test_another_timeout_is_not_taken_for_a_slow_start(start, agent, monkeypatch):
    monkeypatch.setattr(process.JsonLinesProcess, "start", AsyncMock(side_effect=TimeoutError("of a disk")))
    with pytest.raises(TimeoutError, match="of a disk"):
        await start()


async def test_asking_claude_code_about_its_login_runs_no_hook(desk, machine):
    hold_up("claude", machine)
    [account] = (await desk.call(ListAccounts(agent_type="claude"))).accounts
    assert (account.auth_state, (machine.root / "held").exists()) == ("ok", False)
