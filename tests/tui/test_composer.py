import asyncio

import pytest

from cockpit_server.protocol import limits
from cockpit_server.protocol.operations.lifecycle import CompleteTask
from cockpit_server.protocol.operations.messages import ListQueue, SendMessage
from cockpit_server.protocol.operations.reading import ListTasks
from cockpit_server.protocol.operations.settings import SetSetting
from tests.support.waiting import until


async def test_enter_with_no_task_open_starts_one_here(person, puppets, cockpit, machine):
    await person.type("Fix the build\r")
    await person.sees("❯ Fix the build", "Message ")
    [task] = await cockpit.call(ListTasks())
    assert (task.instruction, task.directory) == ("Fix the build", str(machine.workspace))


async def test_keys_that_arrive_together_take_effect_in_order(start_task, person):
    task, puppet = await start_task()
    puppet.finish()
    await person.open(task)
    await person.type("onx\x7fe\ntwo\\\rthree\x1b[13;2ufour\rnext")
    await until(lambda: puppet.prompts[1:] == ["one\ntwo\nthree\nfour"])
    assert person.draft == "next"


async def test_a_draft_stays_unsent_while_a_script_sends_to_the_same_task(start_task, person, cli):
    task, puppet = await start_task()
    puppet.finish()
    await person.open(task)
    await person.type("half a sent")
    await cli("task", "send", task.id, "--text", "from a script")
    await person.sees("❯ from a script")
    await until(lambda: puppet.prompts[1:] == ["from a script"])
    assert person.draft == "half a sent"


async def test_each_task_keeps_its_own_draft(start_task, person):
    await start_task("first")
    await start_task("second")
    await person.sees("second")
    for key, text in (("alt+down", "one"), ("alt+down", "two")):
        await person.press(key)
        await person.type(text)
    await person.press("alt+up")
    await person.sees("Message first")
    assert person.draft == "one"


async def test_ctrl_c_clears_the_draft_and_only_then_stops_the_turn(start_task, person):
    task, puppet = await start_task()
    await person.open(task)
    await person.type("never mind\x03")
    assert (person.draft, puppet.calls) == ("", [])
    await person.decide("ctrl+c")
    await person.sees("■ stopped")
    assert puppet.calls == [("cancel",)]


async def test_an_oversized_prompt_is_refused_and_kept(person, cockpit):
    prompt = ("\N{GRINNING FACE}" * 1023 + "\n") * 257
    assert len(prompt.encode()) > limits.PROMPT_BYTES
    await person.paste(prompt)
    await person.press("enter")
    await person.sees("over the limit of 1 MiB")
    assert person.draft == prompt
    assert await cockpit.call(ListTasks()) == []


async def test_a_task_that_is_completed_elsewhere_stays_open_with_its_draft(start_task, person, cockpit):
    task, _ = await start_task()
    await person.open(task)
    await person.type("one more thing")
    await cockpit.call(CompleteTask(task_id=task.id))
    await person.sees("✓ completed", "No tasks yet")
    await person.press("enter")
    await person.sees("✗", pane=person.main.footer)
    assert person.draft == "one more thing"
    await person.press("ctrl+r")
    await person.sees("fix-login", pane=person.main.tasks)


async def test_queued_messages_are_edited_steered_and_removed(start_task, person, cockpit):
    task, puppet = await start_task()
    queue = person.main.centre.queue
    await person.open(task)
    await person.type("first\rsecond\rthird\r")
    await person.sees("first", "second", "third", "queued", pane=queue)
    await person.press("up", "x")
    await person.no_longer_sees("third", pane=queue)
    await person.decide("s")
    await person.no_longer_sees("second", pane=queue)
    await person.press("e")
    await person.type(", edited\r")
    await person.sees("first, edited", pane=queue)
    await until(lambda: puppet.calls == [("steer", "second")])
    assert [message.text for message in (await cockpit.call(ListQueue(task_id=task.id))).messages] == ["first, edited"]


@pytest.mark.parametrize(("setting", "steered"), [("queue", "with ctrl+s"), ("steer", "with enter")])
async def test_ctrl_s_does_the_other_of_queueing_and_steering(start_task, cockpit, open_app, setting, steered):
    task, puppet = await start_task()
    await cockpit.call(SetSetting(key="shortcuts.followUpBehavior", value=setting))
    person = await open_app()
    await person.open(task)
    await person.type("with ctrl+s\x13with enter\r")
    await person.sees(f"❯ {steered}", "queued")
    await until(lambda: puppet.calls == [("steer", steered)])


async def test_a_message_whose_delivery_is_in_doubt_says_so(start_task, person, puppets, monkeypatch):
    async def send_without_proof(turn, prompt, selection):
        return False

    task, puppet = await start_task()
    puppet.finish()
    monkeypatch.setattr(puppet, "send", send_without_proof)
    await person.open(task)
    await person.type("did this arrive\r")
    await person.sees("did this arrive", "unconfirmed", pane=person.main.centre.queue)


async def test_a_slow_send_to_one_task_holds_up_none_to_another(start_task, person, monkeypatch):
    (slow, _), (quick, _) = await start_task("slow"), await start_task("quick")
    client = person.app.session.client
    call = client.call

    async def call_or_hang(operation):
        if isinstance(operation, SendMessage) and operation.task_id == slow.id:
            await asyncio.Event().wait()
        return await call(operation)

    monkeypatch.setattr(client, "call", call_or_hang)
    for task in (slow, quick):
        await person.open(task)
        await person.type(f"for {task.name}\r")
    await person.sees("for quick", pane=person.main.centre.queue)


async def test_text_from_an_input_method_arrives_whole_however_it_is_read(person):
    text = "こんにちは、世界" * 5
    sequence = f"\x1b[32;;{':'.join(str(ord(character)) for character in text)}u"
    await person.type(sequence + sequence[:50], sequence[50:99], sequence[99:] + "!")
    assert person.draft == f"{text}{text}!"


async def test_down_goes_to_the_open_task_so_that_the_next_key_acts_on_it(start_task, person):
    for task, _ in [await start_task("first"), await start_task("second")]:
        await person.open(task)
        await person.press("down", "home", "end", "escape", "down")
        assert (person.main.active, person.main.tasks.selected.id) == (person.main.tasks, task.id)
