import pytest

from cockpit_server.host.agents import events
from cockpit_server.protocol.operations.turns import SetModel
from cockpit_server.protocol.transcript import ToolCall, ToolStatus


@pytest.fixture
def talked(working):
    """Creates a task whose first turn had a thought, a command and an answer."""

    async def create(*args, **fields):
        task, puppet = await working(*args, **fields)
        puppet.emit(events.TextFinished(puppet.turn, "thought", "Hmm.", thinking=True))
        puppet.emit(events.ToolStarted(puppet.turn, "call", ToolCall(name="Run", subject="pytest")))
        puppet.emit(events.ToolFinished(puppet.turn, "call", ToolStatus.FAILED, "1 failed", exit_code=1))
        puppet.finish("One test fails.")
        return task, puppet

    return create


@pytest.fixture
def switch(desk, puppets):
    """Moves a task to an agent with a message, and returns that agent's puppet in its turn."""

    async def switch(task, agent_type, text="Go on", model="large"):
        await desk.call(SetModel(task_id=task.id, agent_type=agent_type, model=model))
        await desk.send(task, text)
        return await puppets.prompted(task.id)

    return switch
