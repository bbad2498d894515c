from cockpit_server.protocol.operations.talk import CreateRoom, Say, SelectRoom
from cockpit_tui.state.history import PAGE_ENTRIES
from tests.support.waiting import until


async def test_a_room_is_made_spoken_in_closed_and_reopened_by_keyboard(start_task, person):
    task, puppet = await start_task("code reviewer")
    await person.sees("code reviewer")
    await person.type("\x14API design\r")
    await person.sees("Say in API design", "Nobody is here")
    await person.type("\x0fcode\r")
    await person.sees("code reviewer mentions")
    await person.type("Hello\r")
    await person.sees("Not woken", "code reviewer not mentioned")
    await person.type("@co\tlook\r")
    await person.sees("@code reviewer look", "unconfirmed: busy")
    puppet.finish()
    await person.sees("✓ code reviewer received")
    await person.press("shift+tab", "m", "enter", "enter")
    await person.sees("code reviewer all")
    await person.press("r", "enter")
    await person.sees("Nobody is here")
    await person.decide("x")
    await person.sees("■ closed", "4 Asks  5 Talk")
    await person.run("put the open")
    await person.type("\x10open a closed\r")
    await person.sees("▸ API design")
    await person.press("enter", "ctrl+r")
    await person.sees("API design", pane=person.main.talk)
    await person.open(task)
    await person.sees("from the room API design", "Owner: @code reviewer look")


async def test_a_long_room_is_paged_marked_read_and_keeps_its_draft(start_task, open_app, cockpit):
    task, _ = await start_task()
    room = await cockpit.call(CreateRoom(topic="Review", task_id=task.id))
    for number in range(200):
        await cockpit.call(Say(room_id=room.id, text=f"Message {number}."))
    person = await open_app()
    await cockpit.call(Say(room_id=room.id, task_id=task.id, text="Noted."))
    await person.sees("1 new")
    await cockpit.call(SelectRoom(room_id=room.id))
    await person.sees("Noted.", "09:30")
    await person.no_longer_sees("1 new")
    assert len(person.main.centre.room.window.entries) <= 2 * PAGE_ENTRIES
    await person.type("Half a thought")
    await person.open(task)
    assert person.draft == ""
    await person.run("review room")
    await until(lambda: person.draft == "Half a thought")
    await person.sees("Noted.")
    await person.press("shift+tab", "home")
    await person.sees("Message 0.", "Mon 2 Mar 2026 09:30:00")


async def test_a_paused_room_says_so_until_the_person_speaks(start_task, open_app, cockpit):
    task, _ = await start_task()
    room = await cockpit.call(CreateRoom(topic="Review", task_id=task.id))
    for _ in range(41):
        await cockpit.call(Say(room_id=room.id, task_id=task.id, text="One more thing."))
    person = await open_app()
    await cockpit.call(SelectRoom(room_id=room.id))
    await person.sees("◔ paused", "Cockpit")
    await person.type("Go on\r")
    await person.no_longer_sees("◔ paused")
