"""What an agent remembers after a rewind. An ACP agent is given the history again; the built-in one copies its own.

An undo and a rewind to the very start are the server's work alone, so one agent is enough for those.
"""

import pytest
from PIL import Image

from cockpit_server.protocol.operations.review import RewindTask, UndoRewind
from cockpit_server.protocol.operations.turns import CompactThread
from tests.support import agent_homes

WORDS = ("APPLE", "BIRCH", "CEDAR", "DAISY")


@pytest.mark.parametrize("agent", ["cockpit", "grok"])
async def test_it_remembers_what_came_before_the_turn_and_nothing_after(desk, agent, machine):
    agent_homes.require(agent)
    Image.effect_noise((64, 64), 50).save(image := machine.workspace / "noise.png")
    # Only the command's output holds the first word.
    task = await desk.create(
        "[[shell: printf APP%s LE]][[say: ran]]", agent_type=agent, approval_mode="full-access", media=[str(image)]
    )
    report = await desk.result(task)

    async def say(text):
        nonlocal report
        await desk.send(task, text)
        report = await desk.result(task, since=report.seq)
        return report.message

    async def go_back(turn):
        await desk.call(RewindTask(task_id=task.id, before=turn))

    async def remembered():
        await say("".join(f"[[recall: {word}]]" for word in WORDS) + "[[info]]")
        said = "".join(text for role, text in (await desk.said(task)) if role == "assistant").split("RECALL: ")
        known = [word for word, answer in zip(WORDS, said[-len(WORDS) :], strict=True) if answer.startswith("yes")]
        return [*known, *(["image"] if "images=1" in said[-1] else [])]

    for word in WORDS[1:]:
        await say(f"[[say: {word}]]")
    if agent == "cockpit":  # its marks outlast a compaction
        await desk.call(CompactThread(task_id=task.id))
        report = await desk.result(task, since=report.seq)
    else:
        await go_back(2)
        await desk.call(UndoRewind(task_id=task.id))
        assert await remembered() == [*WORDS, "image"]
    await go_back(4)
    await go_back(3)
    assert await remembered() == ["APPLE", "BIRCH", "image"]
    assert await say("[[recall: conversation_history]]") == f"RECALL: {'no' if agent == 'cockpit' else 'yes'}"
    if agent != "cockpit":  # to within the history that it was given
        await go_back(2)
        assert await remembered() == ["APPLE", "image"]
        await go_back(1)
        assert await remembered() == []
