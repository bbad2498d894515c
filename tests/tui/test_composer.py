import asyncio
import io
import re
from pathlib import Path
from unittest import mock

import pytest
from PIL import Image

from cockpit_server.host.agents import events
from cockpit_server.protocol import limits
from cockpit_server.protocol.client import Client
from cockpit_server.protocol.operation import Role
from cockpit_server.protocol.operations.lifecycle import CompleteTask, CreateTask, RemoveTask
from cockpit_server.protocol.operations.messages import ListQueue, SendMessage
from cockpit_server.protocol.operations.reading import ListTasks
from cockpit_server.protocol.operations.settings import SetSetting
from cockpit_server.protocol.operations.turns import SetApprovalMode
from cockpit_server.protocol.tasks import Outcome
from cockpit_tui.actions import modes
from cockpit_tui.rendering import painter
from cockpit_tui.state import images
from tests.support.waiting import until
from tests.tui.driver import MEDIUM

BACK_TAB = "\x1b[Z"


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


async def test_esc_stops_the_turn_and_takes_back_its_follow_ups_but_never_by_a_slip(start_task, person, cockpit):
    task, puppet = await start_task()
    await person.open(task)
    await person.type("first\rsecond\rthird")
    await person.sees("second", pane=person.main.centre.queue)
    for way_out in ("ctrl+o", "ctrl+p"):  # a pane and a dialog
        await person.decide(way_out)
        await person.decide("escape", "escape", "escape")
        await person.sees("may have been a slip")
    assert puppet.calls == []

    await person.decide("escape")
    await person.sees("■ stopped")
    await person.decide("escape")
    assert (person.draft, puppet.calls, len(puppet.prompts)) == ("first\nsecond\nthird", [("cancel",)], 1)
    assert (await cockpit.call(ListQueue(task_id=task.id))).messages == []


async def test_a_steered_message_that_a_stop_drops_returns_to_the_draft(start_task, person, monkeypatch):
    task, puppet = await start_task()
    steered = []

    async def steer(turn, prompt):
        steered.append(prompt)
        return True

    async def cancel(turn):
        puppet.emit(events.PromptDropped(steered[1].message_ids))
        puppet.finish(outcome=Outcome.INTERRUPTED)

    monkeypatch.setattr(puppet, "steer", steer)
    monkeypatch.setattr(puppet, "cancel", cancel)
    await person.open(task)
    await person.type("read\x13unread\x13queued\rtyped")
    await person.sees("queued", pane=person.main.centre.queue)
    await person.decide("escape")
    await person.sees("2 messages went back into the draft.", "dropped a message before the model")
    assert person.draft == "unread\nqueued\ntyped"


async def test_one_key_cycles_the_modes_and_only_the_last_of_quick_presses_takes_effect(
    person, puppets, cockpit, monkeypatch
):
    composer = person.main.composer
    monkeypatch.setattr(modes, "SETTLING_SECONDS", 3_600)
    await person.sees("supervised · shift+tab", pane=composer)
    await person.type(f"{BACK_TAB * 3}Think first\r")
    await person.sees("PLAN", "Message Think first", pane=composer)
    task_id = person.app.session.navigation.task_id
    puppet = await puppets.prompted(task_id)
    assert puppet.launch.is_planning

    puppet.finish()
    await person.type(f"{BACK_TAB * 6}Now do it\r")
    await until(lambda: puppet.prompts[1:] == ["Now do it"])
    assert puppet.calls == [("mode", "accept-edits"), ("planning", False)]

    await cockpit.call(SetApprovalMode(task_id=task_id, approval_mode="full-access"))
    puppet.finish()
    await person.type("/plan the rest\r")
    await until(lambda: puppet.prompts[2:] == ["the rest"])
    await person.type("/plan\r")
    await person.sees("supervised · shift+tab", pane=composer)
    monkeypatch.setattr(modes, "SETTLING_SECONDS", 0)
    await person.press("shift+tab")
    after = [("planning", True), ("mode", "supervised"), ("planning", False), ("mode", "accept-edits")]
    await until(lambda: puppet.calls[3:] == after)
    await person.press("shift+tab")
    await until(lambda: puppet.calls[-1] == ("mode", "auto"))
    await person.press("shift+tab")  # it was only on the way, so the plan must not be carried out in it
    await until(lambda: puppet.calls[-2:] == [("mode", "supervised"), ("planning", True)])


async def test_images_come_by_path_clipboard_and_mention_and_long_pastes_fold(start_task, person, cockpit, machine):
    task, puppet = await start_task()
    shot, environment = machine.workspace / "a shot.png", person.app.session.environment
    Image.new("RGB", (2, 2)).save(shot)
    puppet.finish()
    await person.open(task)
    await person.press("ctrl+v")
    await person.sees("No clipboard can be read here")
    (xclip := machine.home / "xclip").write_text(f"#!/bin/sh\nexec cat '{shot}'\n")
    xclip.chmod(0o700)
    environment |= {"DISPLAY": "none", "PATH": f"{machine.home}:{environment['PATH']}"}
    for dropped in (str(shot), f"'{shot}' ", str(shot).replace(" ", "\\ "), f"{shot.as_uri()}\r\n"):
        await person.press("ctrl+c")
        await person.paste(dropped)
        assert re.fullmatch(r"\[Image \d: a shot.png] ", person.draft)

    log = "\tat \x1b[31m[Image 1]\x1b[0m @x.png \r" * 11
    await person.paste(log)
    await person.press("left", "right", "backspace", "ctrl+z")
    assert person.draft.endswith("[Pasted 1: 11 lines]")
    await person.type(' @"a shot.png", \x16\r')
    await until(lambda: len(puppet.prompts) == 2)
    exact = log.replace("\r", "\n")
    assert puppet.prompts[1] == f"[Image 1: {shot}] {exact} [Image 2: a shot.png], [Image 3] "
    assert [image.read_bytes() for image in puppet.images] == [shot.read_bytes()] * 3
    await person.sees("❯ [Image 1: a shot.png]")
    assert "  + /" not in person.screen()

    await person.paste("line\r" * 11)
    await person.press("ctrl+o", "backspace")
    assert person.draft == "line\n" * 10 + "line"
    person.main.composer.restore_prompt(task.id, "x" * 200_000)
    assert person.draft.startswith("[Pasted 1: 200000 characters]")

    blind = await cockpit.call(CreateTask(agent_type="terminal"))
    await person.open(blind)
    await person.press("ctrl+]")
    await person.paste(str(shot))
    await person.sees("takes no images")
    assert person.draft == str(shot)


def test_an_image_that_is_too_large_for_a_prompt_is_scaled_down():
    Image.new("RGBA", (4000, 400)).save(large := io.BytesIO(), "PNG", compress_level=0)
    content, suffix = images.within_limit(large.getvalue(), ".png")
    assert (Image.open(io.BytesIO(content)).size, suffix) == ((2000, 200), ".jpg")


async def test_a_command_runs_in_the_tasks_folder_and_its_output_may_go_with_the_prompt(start_task, person, machine):
    task, puppet = await start_task(extra_environment={"STAGE": "blue"})
    output = person.main.composer.shell
    puppet.finish()
    await person.open(task)
    await person.type("!echo secret\r")
    await person.sees("✓ exit 0", "goes with your prompt", pane=output)
    await person.press("ctrl+y")
    await person.type("!pwd; echo '```' $STAGE >&2; exec tail -f /dev/null\r")
    await person.sees("``` blue", "● running", pane=output)
    await person.decide("escape")
    await person.sees("■ stopped", pane=output)

    await person.type("Why?\r")
    await person.no_longer_sees("■ stopped")
    session = f"$ pwd; echo '```' $STAGE >&2; exec tail -f /dev/null\n{machine.workspace}\n``` blue"
    await until(lambda: len(puppet.prompts) == 2)
    told = puppet.prompts[1].replace("\nTerminated", "")  # which a shell may still say as it is stopped
    assert told == f"Why?\n\nI ran this command (stopped):\n````\n{session}\n````"

    with mock.patch.object(painter, "_strip", side_effect=painter._strip) as lay_out:
        await person.type("!seq 5000; printf '%0200d end' 0\r")
        await person.sees("│ 5000", "00 end", "-5002 of 5002", "✓ exit 0", pane=output)
    assert lay_out.call_count < 2_000
    await person.press("pageup")
    await person.sees("│ 4990", "-4990 of", pane=output)


async def test_drafts_and_the_open_task_outlast_two_apps_and_go_with_their_task(
    start_task, open_app, host, home, machine
):
    (task, _), shot = await start_task(), machine.home / "shot.png"
    Image.new("RGB", (2, 2)).save(shot)
    first, second = await open_app(MEDIUM), await open_app(MEDIUM)
    await first.type("for a new task")
    await first.open(task)
    await first.paste(str(shot))
    await first.paste("log\r" * 20)
    first.app.session.saved.flush()
    await second.open(task)
    await second.type("from the second")
    assert second.draft == "from the second"
    shot.unlink()
    first.app.exit()
    await host.stop()
    await second.type(", offline\x11")

    later = await open_app(MEDIUM)
    await later.sees("Message fix-login", "[Image 1: shot.png] [Pasted 1: 20 lines]", "from the second, offline")
    assert [Path(path).parent.name for path in later.main.composer.draft.images if Path(path).exists()] == [task.id]
    assert {path.stat().st_mode & 0o077 for path in home.app_state.rglob("*")} == {0}
    await later.run("put the open task")
    assert later.draft == "for a new task"
    later.app.exit()
    async with Client(home, Role.CLI) as owner:
        await owner.call(RemoveTask(task_id=task.id))
    assert not (home.app_state / task.id).exists()


async def test_an_oversized_prompt_is_refused_and_kept(person, cockpit):
    prompt = ("\N{GRINNING FACE}" * 1023 + "\n") * 257
    assert len(prompt.encode()) > limits.PROMPT_BYTES
    await person.paste(prompt)
    await person.press("enter")
    await person.sees("over the limit of 1 MiB")
    assert person.main.composer.draft.text == prompt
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
