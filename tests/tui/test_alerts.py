import pyperclip
import pytest

from cockpit_server.protocol.operations.settings import SetSetting
from cockpit_tui.app import CockpitApp
from cockpit_tui.state import alerts
from tests.support.waiting import until


@pytest.fixture
def written(monkeypatch):
    sequences = []
    monkeypatch.setattr(CockpitApp, "write_to_terminal", lambda _, sequence: sequences.append(sequence))
    return sequences


async def test_only_what_is_new_and_out_of_sight_is_told_and_a_burst_once(start_task, open_app, cockpit, written):
    (_, old), (task, watched), (_, other) = [await start_task(name) for name in ("old", "watched", "other")]
    old.ask_to_run("ls")
    person = await open_app()
    await person.open(task)
    await until(lambda: any("(1) cockpit" in sequence for sequence in written))
    watched.finish("Done.")
    other.ask_to_run("make")
    other.ask_to_run("make test")
    await until(lambda: alerts.BELL in written)
    assert [told for told in written if "]9;" in told] == ["\x1b]9;Cockpit: other wants to run (and 1 more)\x1b\\"]
    assert person.main.active is person.main.composer
    await cockpit.call(SetSetting(key="notifications.title", value=False))
    await until(lambda: written[-1] == alerts.RESTORE_TITLE)


@pytest.mark.parametrize(("means", "what_is_left"), [("bell", "\x1b]9;"), ("desktop", alerts.BELL)])
async def test_each_way_of_telling_can_be_turned_off(start_task, open_app, cockpit, written, means, what_is_left):
    for key in (means, "title"):
        await cockpit.call(SetSetting(key=f"notifications.{key}", value=False))
    _, puppet = await start_task()
    await open_app()
    puppet.finish("Done.")
    await until(lambda: written)
    assert [sequence.startswith(what_is_left) for sequence in written] == [True]


def test_a_notification_suits_the_terminal_and_lets_no_control_code_through():
    assert alerts.notification_sequence("a;\a\x9cb", {"TERM": "foot"}) == "\x1b]777;notify;Cockpit;a,b\x1b\\"
    in_kitty = alerts.notification_sequence("a", {"TMUX": "", "KITTY_WINDOW_ID": "1"})
    assert in_kitty == "\x1bPtmux;\x1b\x1b]99;;Cockpit: a\x1b\x1b\\\x1b\\"


async def test_an_answer_and_an_id_are_copied_even_without_a_clipboard_program(start_task, person, monkeypatch):
    copied = []

    def copy_and_fail(text):
        copied.append(text)
        raise pyperclip.PyperclipException("There is no clipboard program.")

    monkeypatch.setattr(pyperclip, "copy", copy_and_fail)
    task, puppet = await start_task()
    puppet.finish("Worth **keeping**")
    await person.open(task)
    await person.sees("Worth keeping")
    await person.press("ctrl+o", "c")
    await until(lambda: copied == ["Worth **keeping**"])
    await person.press("C")
    await until(lambda: copied[-1] == person.app.clipboard == task.id)
