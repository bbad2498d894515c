"""Letters outside the composer: which are keys, and which begin a sentence."""

import pytest

from cockpit_server.protocol.operations.asks import CreateAsk
from cockpit_server.protocol.operations.reading import GetTask
from cockpit_server.protocol.operations.turns import DenyRequest
from cockpit_tui.mini_apps.inbox import Inbox
from cockpit_tui.mini_apps.monitor import Monitor
from tests.support.repositories import make_repository
from tests.support.waiting import until
from tests.tui.driver import MEDIUM

SENTENCES = [
    *("also run the tests", "yes please", "no, use make", "any news?", "y not", "day one", "No", "ok", "go", "nay"),
    *("just stop", "x is wrong", "i think so", "2 more", "42"),
]
WAYS = {"requests": ["ctrl+g"], "asks": "4", "tasks": "1", "conversation": "2", "diff": "1d"}


async def types_whole(person, sentence):
    await person.look_for_a_moment()
    await person.type(sentence)
    await person.pause()
    assert (person.draft, person.main.active) == (sentence, person.main.composer)
    assert person.app.screen is person.main
    await person.press("ctrl+c")


@pytest.fixture
async def waiting(start_task, cockpit, machine):
    """Two tasks with a request each, and an Ask. Afterwards, nothing may have happened to them."""
    make_repository(machine)
    (task, first), (other, second) = await start_task(), await start_task("docs")
    first.ask_to_run("make deploy")
    second.ask_to_run("make html")
    await cockpit.call(CreateAsk(task_id=task.id, summary="Where?", choices=["Staging"]))
    (machine.workspace / "notes.txt").write_text("Changed\n")
    yield task
    assert first.calls == second.calls == []
    after = [await cockpit.call(GetTask(task_id=it.id)) for it in (task, other)]
    assert [(len(it.turn_requests), it.has_pending_ask) for it in after] == [(1, True), (1, False)]


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
async def test_a_sentence_decides_nothing_and_reaches_the_composer_whole(waiting, open_app, way):
    person = await open_app(MEDIUM)
    await person.open(waiting)
    for sentence in SENTENCES:
        await person.press("ctrl+o", *way)
        assert person.main.active is not person.main.composer
        await types_whole(person, sentence)
        assert person.app.session.navigation.task_id == waiting.id
    await person.press("ctrl+o", *way)
    await person.paste("y")
    assert person.draft == "y"


async def test_the_same_holds_in_the_companions(waiting, open_app):
    inbox, monitor = await open_app(MEDIUM, kind=Inbox), await open_app(MEDIUM, kind=Monitor)
    for sentence in ("also run the tests", "y not", "x is wrong", "just stop"):
        await inbox.sees("$ make deploy", "y allow")
        await types_whole(inbox, sentence)
        await inbox.press("enter")
        await types_whole(monitor, sentence)
        await monitor.press("escape")


async def test_a_sentence_and_its_enter_confirm_nothing(waiting, person):
    await person.open(waiting)
    await person.run("remove the task")
    await person.sees("deleted for good")
    await person.type("just a momemt\x7f\x7fnt")
    await person.sees("What you type goes to the composer")
    await person.press("enter")
    await person.sees("deleted for good")
    await person.press("escape")
    assert person.draft == "just a moment"


async def test_a_key_shows_what_it_is_about_to_do_and_can_be_taken_back(waiting, person):
    await person.sees("Requests (2)")
    await person.type("\x07y")
    await person.sees("y  allow…", "esc cancel", pane=person.main.requests)
    await person.press("escape")
    await person.no_longer_sees("allow…")
    await person.type("j")  # moving does not wait
    await person.sees("$ make html")
    await person.pause()
    await person.type("a\r")  # an answer to "a or b?"
    await person.pause()
    assert person.draft == "a"


@pytest.mark.parametrize("keys", ["yny", "y\rn\ry\r", "ynyy"])
async def test_quick_keys_decide_in_turn_each_request_while_it_is_shown(start_task, open_app, keys):
    _, puppet = await start_task()
    one, two, three = (puppet.ask_to_run(f"make {target}") for target in ("one", "two", "three"))
    person = await open_app(MEDIUM)
    await person.type(f"\x07{keys}")
    for decided, command in enumerate(("$ make one", "$ make two", "$ make three")):
        await person.sees(command)
        assert len(puppet.calls) == decided
        await person.let_one_pause_pass()
    await until(lambda: puppet.calls == [("allow", one), ("deny", two, ""), ("allow", three)])
    assert (person.main.active, person.draft) == (person.main.composer, "")


async def test_a_waiting_key_reaches_no_request_that_came_or_moved_up_after_it(start_task, person, cockpit):
    task, puppet = await start_task()
    first, second, third = (puppet.ask_to_run(command) for command in ("ls", "pwd", "date"))
    await person.sees("Requests (3)")
    await person.type("\x07y")
    await cockpit.call(DenyRequest(task_id=task.id))
    await person.pause()
    await person.sees("nothing was done")

    await person.look_for_a_moment()
    await person.type("yyy")
    puppet.ask_to_run("rm -r data")
    await person.sees("Requests (3)")
    await person.pause()
    await person.sees("only just changed", "$ rm -r data")
    assert puppet.calls == [("deny", first, ""), ("allow", second), ("allow", third)]


async def test_correcting_a_first_letter_decides_nothing(waiting, person):
    await person.open(waiting)
    editing = ["ctrl+w", "ctrl+u", "ctrl+k", "ctrl+a", "ctrl+j", "delete", "left", "ctrl+left", "home", "end"]
    for letter, key in [*(("a", key) for key in (*editing, "up", "down", "pageup")), ("y", "home"), ("n", "end")]:
        await person.press("ctrl+o", "ctrl+g")
        await person.look_for_a_moment()
        await person.type(letter)
        await person.press(key)
        await person.sees("Requests (2)")
        assert person.main.active is not person.main.requests, key
        person.main.composer.set_text("")

    await person.run("remove the task")
    await person.sees("deleted for good")
    await person.look_for_a_moment()
    await person.type("y")
    await person.press("ctrl+w")
    await person.sees("deleted for good", "What you type goes to the composer")


@pytest.mark.parametrize("key", ["tab", "ctrl+g"])
async def test_a_key_that_goes_on_to_something_else_decides_at_once(start_task, open_app, key):
    _, puppet = await start_task()
    request = puppet.ask_to_run("make")
    person = await open_app(MEDIUM)
    await person.type("\x07y")
    await person.press(key)
    await until(lambda: puppet.calls == [("allow", request)])
