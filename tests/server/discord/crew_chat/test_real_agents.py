"""A Crew on a real agent replies with no rule, and with nobody there to approve it."""

import pytest

from cockpit_server.host.agents.registry import AGENTS
from cockpit_server.protocol.operations.turns import DenyRequest
from tests.server.agents.subjects import subject
from tests.support import agent_homes
from tests.support.desk import APP
from tests.support.discord_crew import Scene, id_of
from tests.support.waiting import until


@pytest.mark.parametrize("agent", ["claude", "codex", "pi", "cockpit"])
async def test_a_supervised_crew_replies_unasked_and_asks_once_to_start_a_task(desk, discord, agent):
    agent_homes.require(AGENTS[agent].program)
    scene = Scene(desk, discord, None)
    await scene.create(agent_type=agent, model=subject(agent).model or None, approval_mode="supervised")
    await scene.connect()
    task = await desk.get(scene.crew.model_copy(update={"id": scene.crew.task_id}))

    # The scripted model does what a message says, so the message must hold its own id.
    asked = {"channel_id": scene.general.id, "id": discord.new_id()}
    steps = [
        f"shell: echo Piped | cockpit crew reply --message {id_of(asked)} --stdin",
        f"shell: cockpit task create --agent-type {agent} --instruction Help",
        f"shell: cockpit crew reply --message {id_of(asked)} --text Refused",
    ]
    scene.mention(scene.alice, " ".join(f"[[{step}]]" for step in steps), id=asked["id"])
    [request] = (await desk.until(task, phase="approval")).turn_requests
    assert (request.request_type, request.action) == ("cockpit_approval", "start a task"), request.detail
    thread = discord.channels[asked["id"]]
    assert thread.texts == ["Piped"]

    await desk.call(DenyRequest(task_id=task.id), APP)
    await until(lambda: thread.texts == ["Piped", "Refused"])
