"""The conversation's half of a rewind. What each real agent then remembers is tested with its adapter."""

from cockpit_server.host.agents import events
from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.protocol.operations.lifecycle import CreateTask
from cockpit_server.protocol.operations.reading import ReadTranscript
from cockpit_server.protocol.operations.review import RewindTask, UndoRewind
from cockpit_server.protocol.operations.turns import SetModel
from cockpit_server.protocol.tasks import ErrorReason


async def say(desk, puppets, task, word):
    await desk.send(task, word)
    puppet = await puppets.prompted(task.id)
    puppet.emit(events.TurnMarked(puppet.turn, f"before {word}"))
    puppet.finish(word.upper())
    await desk.until(task, phase="resting", queued_messages=0)
    return puppet


def given(puppet):
    return [entry.text for entry in puppet.launch.history if entry.role == "user"]


async def test_a_rewind_forks_the_session_and_outlasts_a_crash_until_it_is_undone(desk, resting, puppets):
    task, first = await resting("one")
    for word in ("two", "three"):
        await say(desk, puppets, task, word)
    whole = await desk.said(task)
    for turn in (3, 2):
        await desk.call(RewindTask(task_id=task.id, before=turn))
    assert [text for role, text in await desk.said(task) if role == "user"] == ["one"]
    page = await desk.call(ReadTranscript(task_id=task.id, start=0, count=50))
    assert [entry.text for entry in page.entries if entry.rewound_at and entry.role == "user"] == ["two", "three"]

    await desk.crash()
    for _ in range(2):
        await desk.call(UndoRewind(task_id=task.id))
    assert [said for said in await desk.said(task) if said[0] != "system"] == whole
    assert (await desk.get(task)).session_id == first.session_id

    await desk.call(RewindTask(task_id=task.id, before=2))
    launch = (await say(desk, puppets, task, "four")).launch
    assert (launch.session_id, launch.forks, launch.fork_before) == (first.session_id, True, "before two")
    branch = await desk.call(CreateTask(instruction="five", branch_from=task.id, agent_type="codex"))
    assert given(await puppets.prompted(branch.id)) == ["one", "four"]


async def test_the_history_is_given_anew_if_the_session_is_lost_or_another_agents(desk, resting, puppets):
    async def lose_session(puppet):
        if puppet.launch.fork_before:
            raise AgentError("No such conversation.", ErrorReason.SESSION_LOST)

    task, _ = await resting("one")
    for word in ("two", "three", "four"):
        await say(desk, puppets, task, word)
    puppets.before_start = lose_session
    await desk.call(RewindTask(task_id=task.id, before=4))
    puppet = await say(desk, puppets, task, "five")
    assert (puppet.launch.session_id, given(puppet)) == (None, ["one", "two", "three"])

    await desk.call(SetModel(task_id=task.id, agent_type="codex", model="large"))
    await say(desk, puppets, task, "six")
    await desk.call(RewindTask(task_id=task.id, before=3))
    assert given(await say(desk, puppets, task, "seven")) == ["one", "two"]
    await desk.call(SetModel(task_id=task.id, agent_type="claude", model="large"))
    puppet = await say(desk, puppets, task, "eight")  # its earlier session knows too much
    assert (puppet.launch.session_id, given(puppet)) == (None, ["one", "two", "seven"])
