"""Themes, keys of one's own, and the screen that sets them."""

import re

import pytest
from rich.color import Color
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from cockpit_server.protocol.operations.settings import GetSetting, SetSetting
from cockpit_tui.actions.table import TABLE
from cockpit_tui.keymap import Keymap
from cockpit_tui.rendering.terminal import contrast, readable
from cockpit_tui.rendering.theme import THEMES
from tests.support.waiting import until


def rebound(**keys):
    keymap = Keymap(TABLE)
    return keymap, keymap.rebind({f"keys.{name.replace('_', '.')}": typed for name, typed in keys.items()})


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"task_neww": "f6"}, "keys.task.neww: there is no such action; the nearest is task.new."),
        ({"task_new": "ctrl+g"}, "keys.task.new: ctrl+g is taken by attention.next"),
        ({"tasks_pin": "j"}, "j is taken by cursor.down"),
        ({"task_new": "hyper+k"}, "hyper+k is not a key"),
        ({"task_new": "n"}, "n is needed for typing"),
        ({"task_new": "ctrl+m"}, "terminals send ctrl+m as enter"),
        ({"composer_send": "none"}, "it needs a key"),
    ],
)
def test_a_key_that_cannot_work_is_explained_and_ignored(keys, problem):
    keymap, [said] = rebound(**keys)
    assert problem in said
    assert keymap.actions == Keymap(TABLE).actions


def test_keys_can_be_swapped_shared_by_those_who_take_turns_and_written_as_the_help_shows_them():
    keymap, problems = rebound(
        task_new="ctrl+g", attention_next="CTRL+N  Shift+Alt+↑", tasks_stop="X", tasks_dismiss="X", app_quit="None"
    )
    assert problems == []
    assert [keymap.get(name).keys for name in ("task.new", "attention.next", "tasks.stop", "app.quit")] == [
        *(("ctrl+g",), ("ctrl+n", "alt+shift+up"), ("X",), ())
    ]


@pytest.mark.parametrize("name", ["dark", "light"])
def test_text_is_readable_on_each_background_and_in_a_terminal(name):
    colors = THEMES[name]
    for ink in ("muted", "text", "bright", "blue", "cyan", "green", "amber", "red", "violet"):
        for paper in ("background", "surface", "selection", "added", "removed"):
            pair = (Color.parse(getattr(colors, part)).get_truecolor() for part in (ink, paper))
            assert contrast(*pair) >= 4.2, (ink, paper)
    inks = "default", "black", "white", "bright_white", "yellow", "#ffffff", "#000000", "color(236)"
    printed = Strip([Segment("x", Style(color=ink, bgcolor=paper)) for ink in inks for paper in (None, *inks)])
    for _, style, _ in readable(printed, colors.for_terminal()):
        assert contrast(style.color.triplet, style.bgcolor.triplet) >= 3


async def test_the_settings_screen_changes_and_resets_and_the_app_follows_at_once(person, cockpit, home):
    async def value_of(key):
        return (await cockpit.call(GetSetting(key=key))).value

    await person.press("f2")
    await person.type("app.theme")
    await person.sees("Choices: dark, light")
    await person.press("enter", "down", "enter")
    await until(lambda: person.app.theme == "light")
    await person.press("ctrl+r")
    await until(lambda: person.app.theme == "dark")

    await person.type("\x15bell\r")
    await person.sees(" off")
    assert await value_of("notifications.bell") is False
    await person.type("\x15stallSeconds\r\x15soon\r")
    await person.sees("cannot be 'soon'")
    await person.press("escape")
    await person.type("\x15keys.task.new\r\x15ctrl+g\r")
    await person.sees("ctrl+g is taken by")
    await person.type("\x15f6\r")
    await person.no_longer_sees("─ keys.task.new")
    await person.press("escape", "ctrl+n")
    await person.sees("f6 new task", "f6 starts one", "Welcome")
    await person.type("\x10new task")
    await until(lambda: re.search(r"▸ New task +f6", person.screen()))
    await person.press("escape", "f6")
    await person.sees("Worktree")
    await person.press("escape")

    await cockpit.call(SetSetting(key="keys.pane.tasks", value="2"))
    await person.sees("Ignored keys.pane.tasks: 2 is taken by pane.centre")
    home.settings.write_text('\ufeff[Keys]\r\npane.tasks = "w"\r\n')
    await person.press("tab", "f2")
    await person.sees("w Tasks")
    await person.no_longer_sees("Ignored")


async def test_a_faulty_line_of_the_settings_is_named_in_the_header(home, open_app):
    home.path.mkdir(parents=True, exist_ok=True)
    (home.path / "settings.toml").write_text('"agents.approvalMode.claud" = "auto"\n')
    person = await open_app()
    await person.sees("Did you mean agents.approvalMode.claude?", pane=person.main.header)
