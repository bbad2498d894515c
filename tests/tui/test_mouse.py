import pyperclip

from cockpit_server.protocol.operations.asks import CreateAsk
from cockpit_server.protocol.operations.lifecycle import CreateTask
from cockpit_server.protocol.operations.talk import CreateRoom, Say
from tests.support.waiting import until


async def test_a_drag_copies_text_and_leaves_the_keyboard_where_it_was(start_task, person, cockpit, monkeypatch):
    copied = []
    monkeypatch.setattr(pyperclip, "copy", copied.append)

    async def copy(first, last):
        await person.sees(first, last)
        count, (x, y) = len(copied), person.find(last)
        await person.drag((x + len(last) - 1, y), person.find(first))
        await until(lambda: len(copied) > count)
        assert person.main.active is person.main.composer
        return copied[-1]

    task, puppet = await start_task()
    puppet.say("".join(f"Filler {number}.\n\n" for number in range(40)) + "Run 日本語 first\nand then deploy it")
    await person.open(task)
    assert await copy("日本語", "deploy") == "日本語 first\nand then deploy"
    await person.turn_wheel_up("Filler 39")
    await person.sees("↓ more")

    room = await cockpit.call(CreateRoom(topic="Plans"))
    await cockpit.call(Say(room_id=room.id, text="ship on friday please"))
    await person.click("Plans")
    assert await copy("on friday", "friday") == "on friday"

    await cockpit.call(CreateTask(name="shell", agent_type="terminal", command="echo a$((6 * 7))b z; cat"))
    await person.click("shell")
    assert await copy("42b", "b z") == "42b z"


async def test_a_request_and_an_ask_are_answered_by_clicks_alone(start_task, person, cockpit, now):
    _, first = await start_task("first")
    task, second = await start_task("second")
    first.ask_to_run("make one")
    now.advance(seconds=1)
    key = second.ask_to_run("make two")
    await cockpit.call(CreateAsk(task_id=task.id, summary="Which colour?", choices=["Red", "Teal"]))
    await person.click("second wants")
    await person.click("Add a message")
    await person.look_for_a_moment()
    await person.sees("ctrl+g other answers", pane=person.main.requests)
    await person.click("ctrl+g other answers", times=2)  # the second lands on an answer
    await person.sees("y allow", pane=person.main.footer)
    assert second.calls == []
    await person.look_for_a_moment()
    await person.drag(*[(2, person.app.size.height - 1)] * 2)
    await until(lambda: second.calls == [("allow", key)])
    assert first.calls == []

    await person.click("Which colour?")
    await person.click("Teal")
    await person.sees("● Teal")
    await person.look_for_a_moment()
    await person.click("enter answer")
    await person.sees("Answered second", "Teal")


async def test_a_drag_copies_wrapped_lines_as_they_were_written(start_task, person, cockpit, monkeypatch):
    copied = []
    monkeypatch.setattr(pyperclip, "copy", copied.append)

    async def copy(first, last):
        await person.sees(first, last)
        count, (x, y) = len(copied), person.find(last)
        await person.drag(person.find(first), (x + len(last) - 1, y))
        await until(lambda: len(copied) > count)
        return copied[-1]

    command = f"--delete {'a-folder  ' * 12}/{'日本語x' * 30} --dry-run"
    task, puppet = await start_task(instruction=f"ask {command} A.")
    puppet.say(f"```sh\nsync {command} B.\nnext C.\n```\n\n- > list {command} D.")
    await person.open(task)
    assert await copy("ask --", "A.") == f"ask {command} A."
    assert await copy("sync --", "B.") == f"sync {command} B."
    assert [line.strip() for line in (await copy("sync --", "C.")).split("\n")] == [f"sync {command} B.", "next C."]
    assert await copy("list --", "D.") == f"list {command} D."

    puppet.say("```\n" + "word " * 785 + f"cut {command} F.\n```")  # laid out in two pieces
    assert await copy("cut --", "F.") == f"cut {command} F."

    shown = f"printf '%s\\n' 'run {command}' E$((1))"
    await cockpit.call(CreateTask(name="shell", agent_type="terminal", command=f"{shown}; cat"))
    await person.click("shell")
    assert await copy("run --", "E1") == f"run {command}\nE1"
