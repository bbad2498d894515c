"""Every real agent at once, on a server that is killed alone, and then together with its host."""

import asyncio

import pytest

from cockpit_server.host.agents.registry import AGENTS
from tests.server.agents.subjects import described_agents, subject
from tests.support import agent_homes

REAL_AGENTS = [name for name in described_agents() if not (subject(name).fake or subject(name).is_slow)]


@pytest.mark.timeout(600)
async def test_each_is_denied_one_command_allowed_another_and_remembers_after_a_kill(served, cli, machine):
    async def decide(waited, command, decision):
        [request] = waited["task"]["turnRequests"]
        assert request["detail"] == command
        await cli("task", decision, waited["taskId"], "--request", request["requestId"])
        return await served.result(waited["taskId"], since=waited["report"]["seq"])

    async def work(agent):
        model = ["--model", subject(agent).model] if subject(agent).model else []
        instruction = f"PELICAN-{agent} {'padding ' * 500}[[shell: touch {agent}-denied]]"
        ran = await cli("task", "run", "--agent-type", agent, *model, "--directory", ".", "--instruction", instruction)
        await all_waiting.wait()
        await restarted.wait()
        denied = await decide(ran, f"touch {agent}-denied", "deny")

        sent = await cli("task", "send", ran["taskId"], "--text", f"[[shell: touch {agent}-allowed]]", "--wait")
        allowed = await decide(sent, f"touch {agent}-allowed", "approve")
        assert (denied["outcome"], allowed["outcome"]) == ("completed", "completed"), agent
        return ran["taskId"]

    async def recall(agent, task_id):
        sent = await cli("task", "send", task_id, "--text", f"[[recall: PELICAN-{agent}]]", "--wait")
        return sent["report"]["message"]

    for agent in REAL_AGENTS:
        agent_homes.require(AGENTS[agent].program)
    await served.start()
    all_waiting, restarted = asyncio.Barrier(len(REAL_AGENTS) + 1), asyncio.Event()
    async with asyncio.TaskGroup() as group:
        jobs = [group.create_task(work(agent)) for agent in REAL_AGENTS]
        await all_waiting.wait()
        await served.kill()  # while each waits for an approval
        restarted.set()
    tasks = [job.result() for job in jobs]
    assert {path.name for path in machine.workspace.glob("*-*ed")} == {f"{agent}-allowed" for agent in REAL_AGENTS}

    await served.kill_with_hosts()
    await served.start()
    answers = await asyncio.gather(*map(recall, REAL_AGENTS, tasks))
    assert dict(zip(REAL_AGENTS, answers, strict=True)) == dict.fromkeys(REAL_AGENTS, "RECALL: yes")
