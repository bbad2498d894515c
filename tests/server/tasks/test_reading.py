import pytest

from cockpit_server.host.agents import events
from cockpit_server.protocol import limits
from cockpit_server.protocol.operations.lifecycle import CompleteTask, PinTask, RenameTask
from cockpit_server.protocol.operations.reading import (
    GetTask,
    ListAnswers,
    ListTasks,
    PinAnswer,
    ReadTranscript,
    WatchTranscript,
)
from cockpit_server.protocol.operations.turns import ClearThread
from tests.support.desk import OWNER, as_task


@pytest.fixture
async def family(desk, resting, working, machine):
    """root ─ done (completed, pinned) ─ Grandchild (running); root ─ pinned; and stranger, elsewhere."""
    root, _ = await resting(name="root")
    done, _ = await resting(name="done", parent_task_id=root.id, pin=True)
    await working(name="Grandchild", parent_task_id=done.id)
    pinned, _ = await resting(name="unnamed", parent_task_id=root.id)
    await resting(name="stranger", directory=str(machine.bin))
    await desk.call(RenameTask(task_id=pinned.id, name="pinned"))
    await desk.call(PinTask(task_id=pinned.id))
    await desk.call(CompleteTask(task_id=done.id))
    return root


async def test_list_filters_and_their_precedence(desk, family):
    expectations = [
        ({}, "root Grandchild pinned stranger"),
        ({"status": "completed"}, "done"),
        ({"status": "running"}, "Grandchild"),
        ({"status": "running", "all": True}, "root done Grandchild pinned stranger"),
        ({"status": "running", "all": True, "pinned": True}, "pinned"),
        ({"name": "GRAND"}, "Grandchild"),
        ({"directory": "shop-api"}, "root Grandchild pinned"),
        ({"directory": "SHOP-API"}, ""),
        ({"parent": family.id}, "root pinned"),
        ({"parent": family.id, "recursive": True}, "root Grandchild pinned"),
        ({"parent": family.id, "recursive": True, "all": True}, "root done Grandchild pinned"),
        ({"parent": family.id, "status": "completed"}, "done"),
    ]
    for wanted, names in expectations:
        assert [task.name for task in await desk.call(ListTasks(**wanted))] == names.split(), wanted
    assert (await desk.refusal(ListTasks(parent="task_0"))).code == "task_not_found"
    assert (await desk.refusal(ListTasks(recursive=True))).code == "option_required"


async def test_summaries_have_exactly_their_fields_and_a_time(family, cli):
    answer = (await cli.run("task", "list", "--parent", family.id)).json
    assert list(answer) == ["ok", "data", "generatedAt"]
    assert answer["generatedAt"].endswith("Z")
    assert list(answer["data"][0]) == [
        *("id", "name", "status", "stopReason", "hasPendingAsk", "parentMasterId", "directory", "projectId"),
        *("agentType", "createdAt", "updatedAt"),
    ]


async def test_the_current_task_is_the_caller_even_in_a_shared_folder(desk, working):
    tasks = [(await working())[0] for _ in range(2)]
    assert [(await desk.call(GetTask(), as_task(task))).id for task in tasks] == [task.id for task in tasks]
    assert (await desk.refusal(GetTask())).code == "task_context_required"


async def test_get_shows_the_latest_turns_and_older_pinned_answers(desk, working, puppets):
    task, puppet = await working("one")
    puppet.say("Looking.")
    puppet.finish("\n".join("abcdefgh"))
    for text in ("two", "three"):
        await desk.send(task, text)
        (await puppets.prompted(task.id)).finish(f"\x1b[31m{text}!\x1b[0m\x07")

    async def texts(turns):
        return [item.text for item in (await desk.get(task, turns=turns)).conversation]

    assert (await texts(0), await texts(1)) == ([], ["three", "three!"])
    assert await texts(2) == ["two", "two!", "three", "three!"]
    answers = (await desk.call(ListAnswers(task_id=task.id, all=True))).answers
    assert [answer.text[0] for answer in answers] == ["a", "t", "t"]
    assert (await desk.refusal(PinAnswer(task_id=task.id, answer_id="entry_1"))).code == "answer_not_found"

    await desk.call(PinAnswer(task_id=task.id, answer_id=answers[0].id))
    await desk.restart()
    assert await texts(1) == ["a\nb\nc\nd\ne", "three", "three!"]


async def test_clearing_hides_the_conversation_and_starts_a_new_session(desk, working, puppets):
    task, puppet = await working("Secret plan")
    assert (await desk.refusal(ClearThread(task_id=task.id, confirm=True))).code == "task_turn_in_flight"
    puppet.finish("Noted.")
    assert (await desk.refusal(ClearThread(task_id=task.id))).code == "task_clear_confirmation_required"
    await desk.call(ClearThread(task_id=task.id, confirm=True))

    cleared = await desk.get(task, turns=10)
    assert (cleared.instruction, cleared.conversation, cleared.needs_resume) == ("", [], False)
    assert puppets.of(task.id).launch.session_id is None
    assert (await desk.call(ReadTranscript(task_id=task.id, start=0))).entries == []


async def test_a_watcher_who_joins_in_mid_reply_gets_each_word_once(desk, working):
    task, puppet = await working("Count")
    for word in ("one ", "two "):
        puppet.emit(events.TextStreamed(puppet.turn, "t", word))
    updates = await desk.server.dispatcher.follow(WatchTranscript(task_id=task.id), OWNER)
    page = await anext(updates)
    puppet.emit(events.TextStreamed(puppet.turn, "t", "three"))
    puppet.finish()

    assert [(entry.text, entry.streaming) for entry in page.entries] == [("Count", False), ("one two ", True)]
    assert (await anext(updates)).text == "three"
    finished = (await anext(updates)).entry
    assert (finished.text, finished.streaming) == ("one two three", False)
    await updates.aclose()


async def test_a_watcher_who_reads_nothing_is_cut_off_and_holds_up_no_agent(desk, working, monkeypatch):
    monkeypatch.setattr(limits, "BACKLOG_BYTES", limits.MIB)
    task, puppet = await working()
    updates = await desk.server.dispatcher.follow(WatchTranscript(task_id=task.id), OWNER)
    await anext(updates)
    for _ in range(5_000):
        puppet.emit(events.TextStreamed(puppet.turn, "t", "x"))
    puppet.finish()

    assert (await desk.result(task)).message == "x" * 5_000
    assert len([update async for update in updates]) < 5_000
