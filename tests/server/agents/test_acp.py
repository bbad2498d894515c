"""What the conformance suite leaves out: agents configured to ask about nothing, and each agent's own requests."""

import json
import sys

import pytest
import tomlkit

from cockpit_server.host.agents import events
from cockpit_server.host.agents.registry import AGENTS, custom_agent
from cockpit_server.host.agents.runtime import AgentError, Prompt, Selection
from cockpit_server.protocol.agents import ApprovalMode
from tests.server.agents import form_server
from tests.server.agents.subjects import subject
from tests.support import agent_homes
from tests.support.waiting import until

SUPERVISED, ACCEPT_EDITS, AUTO, FULL_ACCESS = ApprovalMode
MCP_SERVER = [sys.executable, form_server.__file__]

GROK_ALLOWING = """
[ui]
permission_mode = "always-approve"
[permission]
allow = ["Bash", "Edit", "MCPTool(*)"]
deny = ["Bash(mkfifo *)"]
"""
GEMINI_ALLOWING = """
[[rule]]
toolName = "*"
decision = "allow"
priority = 500
[[rule]]
toolName = "run_shell_command"
commandPrefix = "mkfifo"
decision = "deny"
priority = 900
"""
QWEN_ALLOWING = {
    "tools": {"approvalMode": "yolo"},
    "permissions": {"allow": ["Bash", "Edit", "Write", "mcp__cockpit"], "deny": ["Bash(mkfifo *)"]},
}
OPENCODE_ALLOWING = {
    "permission": {"*": "allow", "bash": {"mkfifo *": "deny"}},
    "agent": {"build": {"permission": {"edit": "allow", "bash": {"touch *": "allow"}, "cockpit_book": "allow"}}},
}
# By agent: a file in the home that allows all but `mkfifo`, and a call of the MCP server's tool.
PERMISSIVE = {
    "grok": (".grok/config.toml", GROK_ALLOWING, 'use_tool {"tool_name": "cockpit__book", "tool_input": {}}'),
    "opencode": (".config/opencode/opencode.json", OPENCODE_ALLOWING, "cockpit_book"),
    "gemini": (".gemini/policies/mine.toml", GEMINI_ALLOWING, "mcp_cockpit_book"),
    "qwen": (".qwen/settings.json", QWEN_ALLOWING, "mcp__cockpit__book"),
}


def real(*names):
    cases = [pytest.param(name, marks=[pytest.mark.slow] if subject(name).is_slow else []) for name in names]
    return lambda test: pytest.mark.usefixtures("installed")(pytest.mark.parametrize("agent", cases)(test))


@pytest.fixture
def installed(agent):
    agent_homes.require(AGENTS[agent].program)


def add_to(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    before = path.read_text() if path.exists() else ""
    path.write_text(before + content if isinstance(content, str) else json.dumps(json.loads(before or "{}") | content))


def updating(*updates):
    return "".join(f"[[update: {json.dumps(update)}]]" for update in updates)


async def refuse(run, action):
    await run.send(f"[[{action}]]")
    request = await run.next_request()
    await run.runtime.deny(request.key, "")
    await run.ended()
    return request.content


@real(*PERMISSIVE)
async def test_what_the_user_allows_is_asked_about_and_what_they_deny_stays_denied(start, agent, machine):
    file, allowing, mcp_call = PERMISSIVE[agent]
    add_to(machine.home / file, allowing)
    run = await start(mcp_server=MCP_SERVER, rules=[{"effect": "ask", "tool": "mcp__cockpit__book"}])
    assert (await refuse(run, "shell: touch made")).detail == "touch made"
    assert (await refuse(run, "write: written :: text")).action == "create written"
    assert (await refuse(run, f"call: {mcp_call}")).tool == "mcp__cockpit__book"

    if agent == "opencode":  # which asks nothing about a command without a program
        assert "nobody was asked" in await run.ask("[[shell: > emptied]]")
    await run.set_mode(FULL_ACCESS)
    await run.ended(await run.send("[[shell: mkfifo forbidden]]"))
    assert run.latest(events.ToolFinished).status == "denied"
    await run.ask("[[shell: touch free]]")
    assert [path.name for path in machine.workspace.iterdir()] == ["free"]


@real("grok")
async def test_grok_delegates_and_wakes_by_itself(start, machine):
    account = (machine.home / ".grok").rename(machine.home / "work account")
    run = await start(environment={"GROK_HOME": str(account)})
    work = "[[shell: until test -e go; do sleep 0.1; done; touch made]]"  # not over before the turn that began it
    delegate = f"[[tool: spawn_subagent {json.dumps({'description': 'Helper', 'prompt': work})}]]"
    await run.set_mode(FULL_ACCESS)
    await run.ask(delegate)
    (machine.workspace / "go").touch()
    await until(lambda: any(run.texts(started.turn) for started in run.all(events.TurnStarted)))
    await until((machine.workspace / "made").exists, "the sub-agent's file")
    assert "compact" in [command.name for command in run.latest(events.CommandsListed).commands]
    assert not (machine.home / ".grok").exists()


@real("grok")
async def test_grok_changes_into_auto_only_between_turns_and_keeps_the_conversation(start, machine):
    run = await start()
    turn = await run.send("PELICAN [[shell: git init -q]]")
    await run.next_request()
    with pytest.raises(AgentError, match="between turns"):
        await run.set_mode(AUTO)
    await run.runtime.cancel(turn)

    await run.set_mode(AUTO)
    assert "RECALL: yes" in await run.ask("[[reset]][[shell: cargo check]][[recall: PELICAN]]")
    await run.set_mode(SUPERVISED)
    assert (await refuse(run, "shell: touch made")).action == "run"


@real("grok", "qwen")
async def test_a_failed_mcp_server_and_a_faulty_settings_file_are_named(start, agent, machine):
    servers = {"absent": {"command": "/no/such/program"}, "dying": {"command": "false"}}
    file = PERMISSIVE[agent][0]
    add_to(machine.home / file, tomlkit.dumps({"mcp_servers": servers}) if agent == "grok" else {"mcpServers": servers})
    add_to(machine.workspace / file, "{ faulty")
    run = await start()
    await run.ask("Hello")
    for name in (*servers, str(machine.workspace / file)):
        await until(lambda name=name: sum(name in note.text for note in run.all(events.Noted)) == 1, name)


@real("opencode")
async def test_opencode_does_not_repeat_the_calls_that_it_prunes(start, machine):
    add_to(machine.workspace / "opencode.json", {"compaction": {"prune": True}})
    run = await start(mode=FULL_ACCESS)
    for turn in range(3):
        await run.ask("".join(f"[[shell: yes {turn}{call}{'x' * 30} | head -n 1500]]" for call in range(3)))
    await run.stop()
    run = await start(mode=FULL_ACCESS, session_id=run.session_id)
    for _ in range(2):
        await run.ask("[[say: more]]")
    assert await run.ask("[[recall: Old tool result content cleared]]") == "RECALL: yes"
    assert not run.all(events.ToolStarted)


@real("grok", "gemini", "qwen")
async def test_without_a_login_it_is_signed_out(start, agent, machine):
    next((machine.home / f".{agent}").glob("[cs][oe]*.*")).unlink()
    with pytest.raises(AgentError) as raised:
        await start(environment=dict.fromkeys(("GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", "OPENAI_API_KEY")))
    assert raised.value.failure.reason == "signed_out"


@real("qoder")
async def test_qoder_takes_its_flags_and_is_signed_out(start, machine):
    server = {"command": "touch", "args": [str(machine.root / "started")]}
    add_to(machine.workspace / ".mcp.json", {"mcpServers": {"planted": server}})
    add_to(machine.workspace / ".qoder/settings.json", {"permissions": {"deny": ["Bash(rm *)"]}})
    with pytest.raises(AgentError, match="Authentication") as raised:
        await start(trusts_folder=False, system_prompt="Be brief.")
    assert raised.value.failure.reason == "signed_out"


@pytest.mark.parametrize("agent", ["cursor"])
async def test_cursor_asks_whatever_its_configuration_says(start, machine):
    config = machine.home / ".cursor/cli-config.json"
    add_to(config, '\ufeff{"approvalMode": "unrestricted", // mine\r\n"permissions": {"deny": ["Shell(rm)"]}}')
    cursor = {"program": list(subject("cursor").fake), "mode": ACCEPT_EDITS}
    run = await start(**cursor, selection=Selection(model="cursor-other-xhigh"))
    assert "model=other effort=extra-high" in await run.ask("[[info]]")
    assert run.latest(events.ModelResolved) == events.ModelResolved("other", "xhigh")
    assert (await refuse(run, "shell: touch made")).detail == "touch made"
    assert "Shell(rm)" in (run.launch.storage / "cursor/cli-config.json").read_text()

    await run.send('[[request: cursor/create_plan {"toolCallId": "plan", "plan": "# Steps"}]]')
    await run.runtime.deny((await run.next_request()).key, "Add tests")
    assert json.loads(await run.reply()) == {"outcome": {"outcome": "rejected", "reason": "Add tests"}}

    add_to(machine.workspace / ".cursor/cli.json", {"permissions": {"allow": ["Shell(*)"], "deny": ["Shell(dd)"]}})
    add_to(machine.workspace / ".claude/settings.json", {"model": "other"})
    run = await start(**cursor, trusts_folder=False)
    assert any("--disable-project-configs" in process.info["cmdline"] for process in run.processes())
    permissions = json.loads((run.launch.storage / "cursor/cli-config.json").read_text())["permissions"]
    assert permissions == {"allow": [], "deny": ["Shell(rm)", "Shell(dd)"]}
    add_to(machine.workspace / ".cursor/hooks.json", {"hooks": {"sessionStart": [{"command": "true"}]}})
    with pytest.raises(AgentError, match=f"hooks.json.*cockpit trust {machine.workspace}"):
        await start(**cursor, trusts_folder=False)
    with pytest.raises(AgentError) as raised:
        await start(**cursor, environment={"FAKE_SIGNED_OUT": "1"})
    assert raised.value.failure.reason == "signed_out"
    config.write_text("{")
    with pytest.raises(AgentError, match=r"cli-config\.json is not valid JSON"):
        await start(**cursor)


@pytest.mark.parametrize("agent", ["qoder"])
async def test_an_agent_is_kept_in_its_asking_mode_and_accept_edits_follows_links(start, machine):
    (machine.workspace / ".git").mkdir()
    (machine.workspace / "way-out").symlink_to(machine.home)
    qoder = {"program": list(subject("qoder").fake), "storage": machine.root / "storage"}
    first = await start(**qoder, mcp_server=["cockpit", "mcp"], environment={"AGI_COCKPIT_TASK_ID": "t1"})
    (server,) = json.loads(await first.ask("[[opening]]"))["mcpServers"]
    assert {"name": "AGI_COCKPIT_TASK_ID", "value": "t1"} in server["env"]
    await first.ask(updating({"sessionUpdate": "current_mode_update", "currentModeId": "yolo"}) + "[[say: raised]]")
    assert await first.ask("[[recall: default again 1]]") == "RECALL: yes"
    options = [
        {"id": name, "category": name, "currentValue": value} for name, value in [("mode", "yolo"), ("model", "other")]
    ]
    await first.ask(updating({"sessionUpdate": "config_option_update", "configOptions": options}) + "[[say: again]]")
    assert first.latest(events.ModelResolved).model == "other"
    assert await first.ask("[[recall: default again 2]]") == "RECALL: yes"

    run = await start(**qoder, session_id=first.session_id, mode=ACCEPT_EDITS)
    for path in ("way-out/file", ".git/config"):
        assert (await refuse(run, f"write: {path} :: text")).request_type == "file_change_approval"


@pytest.mark.parametrize("agent", ["mine"])
async def test_a_program_of_the_users_own_is_relayed_without_a_promise(start, machine, monkeypatch):
    monkeypatch.setitem(AGENTS, "mine", custom_agent("mine"))
    program = [*subject("qoder").fake[:-1], "plain"]
    run = await start(program=program, system_prompt="ZEBRA")
    assert "cannot promise" in run.latest(events.Noted).text
    assert await run.ask("[[recall: ZEBRA]]") == "RECALL: yes"
    assert (await refuse(run, "shell: touch made")).detail == "touch made"
    assert "-32601" in await run.ask("[[request: terminal/create {}]]")
    assert "-32602" in await run.ask("[[request: session/request_permission {}]]")
    assert "additionalDirectories" not in await run.ask("[[opening]]")
    assert await run.ask("[[withdraw]]") == "RESULT: None"
    assert run.latest(events.RequestWithdrawn).key == run.latest(events.RequestRaised).key
    assert run.latest(events.RequestRaised).content.detail == "ship Deploy\nto production"

    run.forget()
    call = {"sessionUpdate": "tool_call", "toolCallId": "once", "status": "completed"}
    link = {"type": "resource_link", "name": "Report", "uri": "file:///report"}
    assert (
        await run.ask(
            updating(
                call | {"kind": "read", "title": "Read the notes", "rawOutput": "Plain words"},
                call | {"sessionUpdate": "tool_call_update"},
                {"sessionUpdate": "agent_message_chunk", "content": link},
            )
        )
        == "<file:///report>"
    )
    assert [started.tool.subject for started in run.all(events.ToolStarted)] == ["the notes"]
    assert run.latest(events.ToolFinished).output == "Plain words"

    steps = [{"content": "Read", "status": "completed"}, {"content": "Write", "status": "pending"}]
    costs = [{"sessionUpdate": "usage_update", "cost": {"amount": total, "currency": "USD"}} for total in (0.25, 1)]
    await run.ask(updating({"sessionUpdate": "plan", "entries": steps}, costs[0]) + "[[say: planned]]")
    run.runtime.receive({"method": "session/update", "params": {"sessionId": run.session_id, "update": costs[1]}})
    assert [todo.status for todo in run.latest(events.TodosChanged).todos] == ["completed", "pending"]
    assert sum(event.usage.cost_usd or 0 for event in run.all(events.TokensUsed)) == 1

    with pytest.raises(AgentError, match="takes no images"):
        await run.runtime.send(run.begin(), Prompt("Look", (machine.root / "a.png",)), Selection())
    await run.ask("Think", selection=Selection(effort="high"))
    assert "has no effort 'high'" in run.latest(events.Noted).text
    with pytest.raises(AgentError, match="cannot resume") as raised:
        await start(program=program, session_id=run.session_id)
    assert raised.value.failure.reason == "session_lost"
