"""`cockpit mcp`, from the SDK's client and from real agents."""

import asyncio
import json
import os
import shlex
import sys
from contextlib import asynccontextmanager, suppress
from types import SimpleNamespace

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcp import Client, MCPError, StdioServerParameters

from cockpit_cli.mcp import delegation
from cockpit_cli.mcp.tools import TOOLS
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.home import TASK_ID_VARIABLE, TASK_TOKEN_VARIABLE
from cockpit_server.protocol.operation import Role
from cockpit_server.protocol.operations.specialists import CancelSpecialist
from tests.server.agents import form_server
from tests.support.waiting import until

# Starts its arguments as a child, with nothing of its own environment but HOME and PATH.
STRIPPING = ["sh", "-c", 'env -i HOME="$HOME" PATH="$PATH" "$@"; exit', "sh"]


class Tools:
    def __init__(self, client):
        self.client = client

    async def __call__(self, family, action, **fields):
        result = await self.client.call_tool(f"cockpit_{family}", {"action": action, **fields})
        assert not result.is_error, result
        return json.loads(result.content[0].text)

    async def refusal(self, family, action, **fields):
        result = await self.client.call_tool(f"cockpit_{family}", {"action": action, **fields})
        assert result.is_error, result
        return json.loads(result.content[0].text)["code"]


@asynccontextmanager
async def connect(through=(), **variables):
    command, *args = [*through, "cockpit", "mcp"]
    async with Client(StdioServerParameters(command=command, args=args, env={**os.environ, **variables})) as client:
        yield Tools(client)


def test_every_action_is_one_that_a_task_may_call():
    assert all(Role.TASK in operation.callers for tool in TOOLS.values() for operation in tool.actions.values())


async def test_the_tool_list_is_small_and_help_has_the_rest():
    async with connect() as tools:
        listed = (await tools.client.list_tools()).tools
        schema = await tools("task", "help", about="send")
    assert [tool.name for tool in listed] == ["cockpit_task", "cockpit_ask", "cockpit_talk", "task"]
    assert "send(taskId,text?,media?,steer?)" in listed[0].description
    assert listed[1].input_schema["properties"]["choices"] == {"type": "array", "items": {"type": "string"}}
    assert sum(len(tool.model_dump_json(by_alias=True, exclude_none=True)) for tool in listed[:3]) < 6_000
    assert list(schema["properties"]) == ["taskId", "text", "media", "steer"]
    assert schema["description"].startswith("Queue a prompt")


async def test_refusals_have_their_code_and_the_session_outlives_them(served):
    async with connect() as tools:
        assert await tools.refusal("task", "list") == "task_server_unreachable"
        await served.start()
        assert await tools.refusal("task", "get", taskId="none") == "task_not_found"
        assert await tools.refusal("task", "send", taskId="none", text="x" * 2**21) == "input_too_large"
        for family, action in (("task", "fly"), ("task", ["list"]), ("task", "help")):
            assert await tools.refusal(family, action) == "unknown_operation"
        with pytest.raises(MCPError, match="no such tool"):
            await tools("crew", "list")
        for fields in ({"colour": "red"}, {"media": "a.png"}, {"environment": {}}, {"createKey": "mine"}):
            assert await tools.refusal("task", "create", **fields) == "invalid_request"
        assert await tools("task", "list") == []


async def test_the_owner_runs_a_task_an_ask_and_a_room(served, machine):
    await served.start()
    async with connect(FLAVOUR="quince") as tools:
        created = await tools("task", "create", agentType="terminal", command="echo $FLAVOUR")
        assert None not in created.values()
        assert "quince" in (await tools("task", "wait", taskId=created["id"], since=0))["report"]["message"]

        agent = await tools("task", "create", agentType="codex", directory=str(machine.workspace), instruction="Hi")
        ask = await tools("ask", "create", taskId=agent["id"], summary="Where?", choices=["Here", "There"])
        answered = await tools("ask", "answer", askId=ask["askId"], answers=[{"choices": ["There"]}])
        assert (answered["status"], answered["answeredBy"]) == ("answered", "cli")

        room = await tools("talk", "create", topic="Review")
        for _ in range(2):
            await tools("talk", "say", roomId=room["id"], text="Again")
        logged = await tools("talk", "log", roomId=room["id"])
        assert [message["text"] for message in logged["messages"]].count("Again") == 2


async def test_under_a_client_that_strips_the_environment_it_acts_as_the_task_or_not_at_all(served, cli, machine):
    await served.start()
    saved = machine.workspace / "token"
    command = f"printenv {TASK_TOKEN_VARIABLE} > {saved}; cat"
    task = await cli("task", "create", "--agent-type", "terminal", "--command", command)
    await until(lambda: saved.exists() and saved.read_text())

    async with connect(
        STRIPPING, **{TASK_ID_VARIABLE: task["id"], TASK_TOKEN_VARIABLE: saved.read_text().strip()}
    ) as tools:
        assert (await tools("task", "get"))["id"] == task["id"]
    async with connect(STRIPPING, **{TASK_ID_VARIABLE: task["id"]}) as tools:
        assert await tools.refusal("task", "list") == "instance_mismatch"


async def test_in_a_task_whose_identity_no_ancestor_has_it_refuses_to_start(served, cli, machine):
    await served.start()
    saved = machine.workspace / "output"
    command = f'exec env -i HOME="$HOME" {shlex.quote(str(machine.bin / "cockpit"))} mcp > {saved}'
    await cli("task", "create", "--agent-type", "terminal", "--command", command)
    await until(lambda: saved.exists() and saved.read_text())
    assert json.loads(saved.read_text())["code"] == "instance_mismatch"


async def test_the_task_tool_takes_pi_task_s_parameters(desk, puppets, machine):
    async def delegate(**fields):
        asked = {"agent_type": "explore", "description": "Find auth", "prompt": "Map it.", **fields}
        result = await tools.client.call_tool("task", asked)
        return result.is_error, result.content[0].text

    async def newest_puppet(count):
        await until(lambda: len(puppets.started) == count)
        return await puppets.prompted(puppets.started[-1].task_id)

    hidden = machine.home / ".pi/agent/agents/inner.md"
    hidden.parent.mkdir(parents=True)
    hidden.write_text("---\ndescription: Internal\nhidden: true\n---\n")
    await desk.create()
    own = await newest_puppet(1)
    async with connect(**own.launch.process_group.environment) as tools:
        tool = (await tools.client.list_tools()).tools[-1]
        assert tool.input_schema["required"] == ["agent_type", "description", "prompt"]
        assert "\n- general: Carries out" in tool.description
        assert tool.description.endswith("unasked where they fit: explore, reviewer, scout.")
        assert "inner" not in tool.description
        assert len(tool.model_dump_json(by_alias=True, exclude_none=True)) < 2_400

        is_error, text = await delegate(prompt=None, description=" ", operation="cancel", thinking="hard", cwd="here")
        assert is_error
        assert all(f"{name}: " in text for name in ("prompt", "description", "operation", "thinking", "cwd"))

        waiting = asyncio.create_task(delegate(background=False, conversation_id="auth", runtime="claude"))
        child = await newest_puppet(2)
        child.finish("In auth.py.")
        is_error, text = await waiting
        assert not is_error
        assert f"In auth.py.\n\nTask ID: {child.task_id}" in text

        waiting = asyncio.create_task(delegate(background=False, task_id=child.task_id))
        await until(lambda: child.turn)
        waiting.cancel()
        await until(lambda: child.calls == [("cancel",)])

        assert child.task_id in (await delegate(conversation_id="auth"))[1]
        (await newest_puppet(2)).finish("And in login.py.")
        own.finish()
        await until(lambda: len(own.prompts) == 2 and "And in login.py." in own.prompts[1])


async def test_a_call_that_is_cancelled_before_the_server_has_answered_cancels_its_specialist():
    class SlowServer:
        async def call(self, operation):
            calls.append(operation)
            await answering.wait()
            return SimpleNamespace(task_id="started", compared_with=None)

    calls, answering = [], asyncio.Event()
    asked = {"agent_type": "explore", "description": "Find auth", "prompt": "Map it.", "background": False}
    calling = asyncio.create_task(delegation.call(SlowServer(), asked))
    await until(lambda: calls)
    calling.cancel()
    answering.set()
    await asyncio.wait([calling])
    assert calls[1:] == [CancelSpecialist(specialist="started")]


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(
    st.dictionaries(
        st.sampled_from(list(delegation.Request.model_fields)),
        st.sampled_from([None, True, 0, "", " ", "/", "a\0", "x" * 5_000, "high", [""], [1], {}]) | st.text(max_size=3),
        max_size=2,
    )
)
def test_any_arguments_of_the_task_tool_are_a_delegation_or_a_refusal(fields):
    asked = {"agent_type": "explore", "description": "Find auth", "prompt": "Map it.", **fields}
    with suppress(CockpitError):
        assert delegation._delegation(delegation._checked(asked)).task.instruction == asked["prompt"]


def register(machine, name, command, *args):
    """As a user would, for both agents."""
    server = {"command": command, "args": args}
    (machine.home / ".claude.json").write_text(json.dumps({"mcpServers": {name: server | {"alwaysLoad": True}}}))
    with (machine.home / ".codex/config.toml").open("a") as config:
        config.write(f"[mcp_servers.{name}]\nrequired = true\n")
        config.writelines(f"{key} = {json.dumps(value)}\n" for key, value in server.items())


async def ask_through_mcp(cli, agent):
    """Has a real agent raise an Ask, and returns its task's id."""
    tool, fields = "mcp__cockpit__cockpit_ask", json.dumps({"action": "create", "summary": "Ship it?"})
    script = {"claude": f"[[call: {tool} {fields}]]", "codex": f"[[script: text(await tools.{tool}({fields}))]]"}
    ran = await cli("task", "run", "--agent-type", agent, "--directory", ".", "--instruction", script[agent])
    return ran["taskId"]


@pytest.mark.parametrize("agent", ["claude", "codex"])
async def test_with_the_setting_an_agent_calls_as_its_task_and_keeps_its_own_servers(served, cli, machine, agent):
    register(machine, "rooms", sys.executable, form_server.__file__)
    await served.start()
    await cli("settings", "set", "agents.mcp", "true")

    task_id = await ask_through_mcp(cli, agent)
    assert "scheduled" in (await served.result(task_id))["message"]
    assert [ask["taskId"] for ask in (await cli("ask", "list"))["asks"]] == [task_id]

    family = {}
    for process in psutil.Process(served.home.read_address().pid).children(recursive=True):
        with suppress(psutil.Error):  # agents run short-lived helpers at any time
            family[process] = process.cmdline()
    [ours] = [process for process, words in family.items() if words[-1:] == ["mcp"]]
    command_lines = " ".join(map(" ".join, family.values()))
    assert form_server.__file__ in command_lines
    assert ours.environ()[TASK_TOKEN_VARIABLE] not in command_lines
    for config in (".claude.json", ".codex/config.toml"):
        assert "bin/cockpit" not in (machine.home / config).read_text()


async def test_registered_by_hand_in_codex_it_calls_as_the_task(served, cli, machine):
    register(machine, "cockpit", "cockpit", "mcp")
    await served.start()
    task_id = await ask_through_mcp(cli, "codex")
    await cli("task", "approve", task_id)
    await served.result(task_id)
    assert [ask["taskId"] for ask in (await cli("ask", "list"))["asks"]] == [task_id]
