"""What Codex and Pi do with their own copies of a conversation, seen through the server."""

import pytest

from cockpit_server.protocol.operations.review import RewindTask, UndoRewind
from cockpit_server.protocol.operations.turns import ApproveRequest, CompactThread, SetModel
from tests.server.agents.subjects import codex, pi
from tests.server.agents.test_pi import configure
from tests.server.tasks.test_observers import services, tasks  # noqa: F401
from tests.support import agent_homes
from tests.support.waiting import until

WORDS = ("ALPHA", "BRAVO", "CHARLIE", "DELTA")


@pytest.mark.parametrize(("agent", "subject"), [("codex", codex.SUBJECT), ("pi", pi.SUBJECT)], ids=["codex", "pi"])
async def test_a_rewound_agent_remembers_only_what_came_before(desk, tasks, machine, agent, subject):  # noqa: F811
    agent_homes.require(agent)
    if agent == "pi":
        configure(machine, "settings.json", lambda own: own | {"compaction": {"keepRecentTokens": 1}})
    task = await desk.create("[[say: ALPHA]]", agent_type=agent)
    await desk.result(task)
    record = tasks.registry.get(task.id)

    async def after(change):
        since = (await desk.get(task)).latest_report_seq
        await change
        return await desk.result(task, since)

    async def remembered():
        prompt = "".join(f"[[recall: {word}]]" for word in WORDS)
        await after(desk.send(task, prompt))
        answers = "".join(text for role, text in await desk.said(task) if role == "assistant").split("RECALL: ")
        return [word for word, answer in zip(WORDS, answers[-len(WORDS) :], strict=True) if answer.startswith("yes")]

    async def rewind_to_before(word):
        prompts = [opening.text for opening in await tasks.transcripts.turn_openings(record)]
        await desk.call(RewindTask(task_id=task.id, before=prompts.index(f"[[say: {word}]]") + 1))

    await after(desk.send(task, "[[say: BRAVO]]"))
    source = record.session_id
    await rewind_to_before("BRAVO")
    await desk.call(UndoRewind(task_id=task.id))
    await after(desk.send(task, "[[say: CHARLIE]]"))
    await desk.call(CompactThread(task_id=task.id))
    await desk.until(task, turn_id=None)
    await desk.call(SetModel(task_id=task.id, model=subject.other_model[0]))
    await after(desk.send(task, "[[say: DELTA]]"))
    assert (record.session_id, record.context.tokens, record.context.limit > 100_000) == (source, 1050, True)

    await rewind_to_before("DELTA")
    await rewind_to_before("CHARLIE")
    await desk.send(task, "[[shell: touch made]][[info]]")
    assert [request.detail for request in await until(lambda: record.requests)] == ["touch made"]
    assert f"model={subject.other_model[1]} " in (await after(desk.call(ApproveRequest(task_id=task.id)))).message
    await after(desk.send(task, "[[say: DELTA]]"))

    await rewind_to_before("DELTA")
    await tasks.runs.start(record)
    await until(lambda: not record.pending_history)
    tasks.runs.stop(record)
    tasks.runs.set_asleep(record)
    assert await remembered() == ["ALPHA", "BRAVO"]
    assert [session.transplant.method for session in record.sessions[1:]] == ["native_fork"] * 2

    await rewind_to_before("BRAVO")
    record.pending_history.fork_before = source  # no turn has this mark
    assert await remembered() == ["ALPHA"]
