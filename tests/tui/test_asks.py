import json

import pytest
from PIL import Image

from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.operations.asks import Answer, AnswerAsk, CreateAsk, GetAsk, NewQuestion
from cockpit_tui.rendering import images
from cockpit_tui.state.viewer import OPENER, open_in_viewer
from tests.support.waiting import until
from tests.tui.driver import MEDIUM, SMALL, WIDE


@pytest.fixture
def ask(start_task, cockpit):
    async def ask(name="release", summary="Deploy **where**?", **fields):
        task, puppet = await start_task(name)
        scheduled = await cockpit.call(CreateAsk(task_id=task.id, summary=summary, **fields))
        puppet.finish()
        return scheduled.ask_id, puppet

    return ask


async def answers_to(puppet):
    await until(lambda: len(puppet.prompts) == 2)
    return json.loads(puppet.prompts[1])["answers"]


@pytest.mark.parametrize("size", [WIDE, MEDIUM, SMALL])
async def test_a_long_ask_is_answered_only_once_its_choices_are_on_screen(ask, open_app, size):
    _, puppet = await ask(summary="Some findings.\n\n" * 60, choices=["Staging", "Production"])
    person = await open_app(size)
    await person.press("ctrl+g")
    await person.sees("Some findings.", "↓ more")
    await person.decide("enter")
    await person.sees("Production")
    await person.decide("down", "enter")
    assert await answers_to(puppet) == [{"type": "choice", "value": "Production"}]


async def test_a_half_made_answer_survives_a_look_elsewhere_and_a_refusal(ask, person, machine):
    checks = NewQuestion(id="checks", summary="Which checks?", choices=["lint", "tests"], multiple=True)
    _, puppet = await ask(questions=[checks, NewQuestion(id="when", summary="When?")])
    await person.sees("asks you", "1 needs you")
    await person.press("ctrl+g")
    await person.sees("Which checks?")
    await person.decide("space", "down", "space", "enter")
    await person.press("a")
    await person.type("notes.txt\r")
    await person.press("i")
    await person.type("After")
    await person.press("escape", "1", "4")
    await person.decide("i")
    await person.type(" lunch\r")
    await person.sees("✗", "notes.txt", pane=person.main.footer)
    (machine.workspace / "notes.txt").write_text("Notes")
    await person.decide("enter")
    ticked, written = await answers_to(puppet)
    assert (ticked["values"], written["value"]) == (["lint", "tests"], "After lunch")
    await person.sees("answer to its Ask", "checks: lint, tests", "when: After lunch", "+ notes.txt")


async def test_a_key_meant_for_an_ask_that_was_answered_elsewhere_spares_the_next(ask, person, cockpit):
    first, _ = await ask(choices=["Staging"])
    second, _ = await ask("docs", choices=["Publish"])
    await person.sees("Asks (2)")
    await person.decide("ctrl+g")
    await cockpit.call(AnswerAsk(ask_id=first, answers=[Answer(choices=["Staging"])]))
    await person.sees("was answered elsewhere", "Publish")
    await person.press("enter")
    await person.sees("only just changed")
    await person.decide("x")
    await person.sees("Asks  Talk", pane=person.main.header)
    assert (await cockpit.call(GetAsk(ask_id=second))).status == "closed"


async def test_an_ask_comes_after_requests_and_before_unread_turns(ask, start_task, person):
    (await start_task("finished"))[1].finish("Done.")
    await ask()
    (await start_task("blocked"))[1].ask_to_run("ls")
    await person.sees("3 need you")
    for pane in (person.main.requests, person.main.asks, person.main.composer):
        await person.press("ctrl+g")
        assert person.main.active is pane
    await person.press("tab", "4", "v")
    await person.no_longer_sees("Message release")
    await person.press("escape")
    await person.sees("Message release", "Deploy where?")


async def test_words_for_an_ask_that_somebody_else_answered_are_not_sent(ask, person, cockpit):
    ask_id, _ = await ask()
    await person.sees("Asks (1)")
    await person.press("ctrl+g")
    await person.decide("i")
    await cockpit.call(AnswerAsk(ask_id=ask_id, answers=[Answer(input="Staging")]))
    await person.type("Production\r")
    await person.sees("Somebody else has answered")


async def test_brackets_in_an_ask_show_as_they_are(ask, person):
    brackets = '[/red] ["a", [b'
    summary, choice, why = (f"{place} {brackets}" for place in ("summary", "choice", "why"))
    await ask(title=f"title {brackets}", summary=summary, choices=[choice], choice_descriptions={choice: why})
    await person.press("ctrl+g")
    await person.sees(summary, choice, why, "title [/red] [")


async def test_an_image_is_previewed_and_opens_in_the_viewer(ask, person, machine):
    Image.new("RGB", (20, 10), "red").save(image := machine.workspace / "a $(shot).png")
    (opener := machine.bin / OPENER).write_text(f'#!/bin/sh\ncp "$1" "{machine.root}/opened"\n')
    opener.chmod(0o755)
    await ask(media=[str(image)])
    await person.sees("Asks (1)")
    assert not person.main.asks.selected.previews
    await person.press("ctrl+g")
    await person.sees("a $(shot).png", "▀" * 20)
    await person.decide("o")
    await until((machine.root / "opened").exists)


async def test_without_a_viewer_the_refusal_names_the_file(tmp_path):
    with pytest.raises(CockpitError, match=r"The file is /demo\.mp4"):
        await open_in_viewer("/demo.mp4", {"PATH": str(tmp_path)})


def test_an_image_that_is_too_big_or_broken_gets_a_note(tmp_path):
    Image.new("1", (7000, 7000)).save(path := tmp_path / "image.png")
    assert images.read_thumbnail(path) == images.TOO_BIG
    path.write_bytes(path.read_bytes()[:20])
    assert images.read_thumbnail(path) == images.BROKEN
