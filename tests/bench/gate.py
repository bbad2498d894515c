"""What it costs to show Cockpit every tool call."""

import threading
import time
from contextlib import AsyncExitStack
from datetime import UTC, datetime
from unittest import mock

from cockpit_cli.in_server import command_line
from cockpit_server.host.agents.claude import hooks
from cockpit_server.host.agents.codex import hook
from cockpit_server.host.agents.gate import Ruling
from cockpit_server.host.rules.gate import RuleGate
from cockpit_server.protocol.home import Home
from cockpit_server.protocol.operations.lifecycle import RemoveTask
from cockpit_server.protocol.operations.rules import AddRules
from cockpit_server.protocol.rules import Terms
from tests.bench.measuring import ratio
from tests.support import agent_homes
from tests.support.desk import open_desk
from tests.support.scripted_model import ScriptedModel

CALLS, ROUNDS = 100, 5
# For each agent, the strictest mode in which `echo` runs unasked.
SETTINGS = [("claude", "supervised"), ("codex", "accept-edits"), ("pi", "full-access"), ("cockpit", "full-access")]


def without_gate(agent):
    """Claude Code and Codex then call no hook. The others always ask, and are answered without a look at the call."""
    if agent == "claude":
        return mock.patch.object(hooks, "REGISTRATION", {})
    if agent == "codex":
        return mock.patch.object(hook, "definition", return_value=hook.definition() | {"matcher": "no_tool"})
    return mock.patch.object(RuleGate, "check", return_value=Ruling.PASS)


async def gated_calls(machine):
    async with AsyncExitStack() as stack:
        model = stack.enter_context(ScriptedModel())
        threading.Thread(target=model.serve_forever, daemon=True).start()
        stack.callback(model.shutdown)
        variables = agent_homes.configure(machine.home, machine.workspace, f"http://127.0.0.1:{model.server_port}")
        stack.enter_context(mock.patch.dict("os.environ", variables))
        desk = await stack.enter_async_context(
            open_desk(Home.from_environment(), command_line(), lambda: datetime.now(UTC), machine.workspace)
        )
        held = [{"command": "rm"}, {"command": "git push --force"}, {"tool": "Edit", "folder": f"{desk.workspace}/db"}]
        await desk.call(AddRules(rules=[Terms(effect="deny", **terms) for terms in held]))
        return [await compare(desk, *setting) for setting in SETTINGS]


async def compare(desk, agent, mode):
    gated, plain = [], []
    for _ in range(ROUNDS):
        gated.append(await seconds_of_a_turn(desk, agent, mode))
        with without_gate(agent):
            plain.append(await seconds_of_a_turn(desk, agent, mode))
    return ratio(f"{CALLS} `echo` calls of {agent} with the gate ÷ without", gated, plain, 1.25)


async def seconds_of_a_turn(desk, agent, mode):
    task = await desk.create("[[shell: echo ready]]", agent_type=agent, approval_mode=mode)
    first = await desk.result(task)
    started = time.perf_counter()
    await desk.send(task, "[[shell: echo x]]" * CALLS)
    report = (await desk.wait(task, since=first.seq, timeout=300)).report
    seconds = time.perf_counter() - started
    assert report.message.count("RESULT:") == CALLS, report
    await desk.call(RemoveTask(task_id=task.id))
    return seconds
