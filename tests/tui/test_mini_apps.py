"""The monitor and the inbox."""

import pytest

from cockpit_server.host.agents import events
from cockpit_server.protocol.operations.asks import CreateAsk
from cockpit_server.protocol.operations.inbox import GetInbox
from cockpit_server.protocol.operations.lifecycle import MarkRead
from cockpit_server.protocol.operations.reading import ListTasks
from cockpit_server.protocol.tasks import ErrorReason
from cockpit_server.protocol.transcript import ToolCall
from cockpit_tui.mini_apps.inbox import Inbox
from cockpit_tui.mini_apps.monitor import Monitor
from tests.support.waiting import until
from tests.tui.driver import MEDIUM, SMALL
from tests.tui.test_snapshots import busy_morning  # noqa: F401

STRIP, POPUP = (100, 7), (120, 32)


async def test_the_monitor_lists_opens_steers_stops_and_dismisses(start_task, open_app, now):
    _, first = await start_task("fix-login")
    _, second = await start_task("migrate-db")
    now.advance(minutes=4)
    second.emit(events.ToolStarted(second.turn, "call", ToolCall(name="Run", subject="alembic [/b] upgrade")))
    person = await open_app(STRIP, kind=Monitor)
    await person.sees("▸ ● fix-login", "claude   running    4m             Run alembic [/b] upgrade")

    await person.press("down", "enter")
    second.say("Adding the column")
    await person.sees("Adding the column")
    await person.type("Make it nullable\r")
    await until(lambda: second.calls == [("steer", "Make it nullable")])
    await person.press("escape", "escape")  # a key that repeats does not also close the monitor
    await person.sees("▸ ● migrate-db")

    await person.press("up")
    await person.decide("x")
    await person.sees("stopped")
    await person.press("x")  # meant for the turn that has just ended
    await person.sees("only just changed", "fix-login")
    await person.decide("x")
    await person.sees("Dismissed fix-login")
    assert first.calls == [("cancel",)]
    await person.decide("escape")
    await until(lambda: person.has_quit)


async def test_the_inbox_is_cleared_by_keyboard_and_no_stray_key_decides(start_task, open_app, cockpit):
    _, writer = await start_task("api-guide")
    writer.finish("Shall I add examples?")
    _, upgrader = await start_task("bump-deps")
    upgrader.finish(failure=events.Failure(ErrorReason.PROVIDER_ERROR, "The provider is overloaded"))
    release, releaser = await start_task("release")
    await cockpit.call(CreateAsk(task_id=release.id, summary="Deploy where?", choices=["Staging", "Production"]))
    _, fixer = await start_task("fix-login")
    one, two = fixer.ask_to_run("make one"), fixer.ask_to_run("make two")
    person = await open_app(MEDIUM, kind=Inbox)
    await person.sees("5 need you", "$ make one")

    await person.press("y")
    await person.sees("only just changed")
    await person.decide("y")
    await person.sees("$ make two")
    await person.paste("y")
    assert person.draft == "y"
    await person.press("ctrl+c", "enter")
    await person.decide("N")
    await person.type("Not now\r")
    await person.sees("3 need you", "Staging")
    assert fixer.calls == [("allow", one), ("deny", two, "Not now")]

    await person.press("tab", "tab")
    await person.sees("Shall I add examples?", "3 need you")
    await person.type("Yes, two\r")
    await person.sees("2 need you", "Staging")
    await person.decide("down", "enter")
    await person.sees("1 needs you", "The provider is overloaded", "Answered release.")
    await person.press("enter")  # the second half of a double press
    await person.sees("only just changed")
    await person.decide("enter")
    await person.sees("Nothing needs you")
    assert (writer.prompts[-1], (await cockpit.call(GetInbox())).items) == ("Yes, two", [])
    releaser.finish()
    await until(lambda: "Production" in releaser.prompts[-1])
    await person.press("escape")
    await until(lambda: person.has_quit)


async def test_neither_an_arrival_nor_a_departure_takes_the_keyboard_from_a_draft(start_task, open_app, cockpit):
    task, writer = await start_task("api-guide")
    _, fixer = await start_task("fix-login")
    person = await open_app(SMALL, kind=Inbox)
    writer.finish("Shall I add examples?")
    await person.sees("Shall I add examples?")
    fixer.ask_to_run("make")
    await person.sees("2 need you")
    await person.type("An")
    await person.sees("│ An")
    await cockpit.call(MarkRead(task_id=task.id, report_seq=1))
    await person.sees("1 needs you")
    await person.decide("y", "enter")
    await person.sees("$ make")
    await until(lambda: writer.prompts[-1] == "Any")
    assert fixer.calls == []


async def test_outside_tmux_a_pane_is_explained_and_a_shell_is_a_task(start_task, person, cockpit):
    task, _ = await start_task()
    await person.sees("fix-login")
    await person.press("down", "o")
    await person.sees("A pane needs tmux or HerdR")
    await person.decide("!")
    await until(lambda: person.main.active is person.main.centre.terminal)
    assert (await cockpit.call(ListTasks(name="shell in fix-login")))[0].directory == task.directory


@pytest.mark.usefixtures("busy_morning")
async def test_their_looks(open_app, looks_like):
    monitor = await open_app((100, 10), kind=Monitor)
    await monitor.sees("review", "9 tools")
    await looks_like(monitor, "monitor")
    await looks_like(monitor, "monitor", (45, 20))
    await monitor.press("enter")
    await monitor.sees("holds in any order")
    await looks_like(monitor, "monitor-task")

    for size in (POPUP, SMALL):
        inbox = await open_app(size, kind=Inbox)
        await inbox.sees("y allow", *(["holds in any order"] if size is POPUP else []))
        await looks_like(inbox, "inbox")
    inbox = await open_app(MEDIUM, kind=Inbox)
    await inbox.sees("y allow")
    await inbox.press("shift+tab")
    await inbox.sees("1.1 MB less")
    await looks_like(inbox, "inbox-unread")
