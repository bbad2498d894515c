"""`python -m tests.tui.test_action_table` rewrites the generated part of docs/reference/keys.md."""

import re
import subprocess
import sys
from pathlib import Path

from cockpit_tui.actions.table import TABLE
from cockpit_tui.keymap import Keymap
from cockpit_tui.scope import Scope

REFERENCE = Path(__file__).parents[2] / "docs/reference/keys.md"
GENERATED = re.compile(r"(?<=<!-- generated -->\n).*(?=<!-- end -->)", re.DOTALL)


def key_reference():
    keymap, sections = Keymap(TABLE), [""]
    for scope in Scope:
        actions = keymap.bound_in(scope)
        rows = [f"| {' '.join(f'`{key}`' for key in a.key_labels)} | {a.title} | `{a.id}` |\n" for a in actions]
        sections.append(f"## {scope.value}\n\n| Keys | Action | Id |\n|---|---|---|\n{''.join(rows)}")
    rows = [f"| {action.title} | `{action.id}` |\n" for action in keymap.actions if not action.keys]
    return "\n".join([*sections, f"## Only in the palette\n\n| Action | Id |\n|---|---|\n{''.join(rows)}", ""])


def test_the_key_reference_matches_the_table():
    assert GENERATED.search(REFERENCE.read_text())[0] == key_reference(), __doc__


def test_each_action_has_its_own_id_and_a_way_to_reach_it():
    actions = Keymap(TABLE).actions
    assert len({action.id for action in actions}) == len(actions)
    assert all(action.keys or action.in_palette for action in actions)


def test_dialogs_load_on_first_use():
    script = "import sys, cockpit_tui.app; print(*(name for name in sys.modules if 'cockpit_tui.dialogs.' in name))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["cockpit_tui.dialogs.dialog"]


async def test_the_palette_finds_what_applies_by_everyday_words_and_leads_to_other_panes(start_task, person):
    task, puppet = await start_task()
    await person.type("\x10rename")
    await person.sees("Nothing matches")
    await person.press("escape")
    await person.run(f"{task.name} {task.agent_type}")
    await person.sees("Message fix-login")
    await person.type("\x10rename")
    await person.sees("▸ Rename the task")
    await person.type("\x15review what")
    await person.waits_until(lambda: re.search(r"▸ Review what .* ctrl\+d", person.screen()), "the composer's key")
    puppet.ask_to_run("make")
    for words, title in (
        ("diff", "Review what"),
        ("kill", "Stop the"),
        ("new chat", "New task"),
        ("resume", "Import a"),
        ("yes", "Allow once"),
    ):
        await person.press("escape")
        await person.type(f"\x10{words}")
        await person.sees(f"▸ {title}")
    await person.decide("enter")
    await person.sees("accept a plan: press y here")
    assert (person.main.active, puppet.calls) == (person.main.requests, [])


async def test_digits_open_every_pane_and_are_shown_only_where_they_work(person):
    main = person.main
    await person.sees("─ Tasks", "Requests  Asks  Talk")
    await person.press("tab")  # past the empty panes
    await person.sees("─ 1 Tasks", "3 Requests  4 Asks  5 Talk")
    for key, pane in (("5", main.talk), ("4", main.asks), ("3", main.requests), ("1", main.tasks)):
        await person.press(key)
        assert main.active is pane
        assert pane.region
    await person.press("?")
    await person.sees("── Start, stop and organise tasks", "Undo the dismissal")


if __name__ == "__main__":
    before, after = GENERATED.split(REFERENCE.read_text())
    REFERENCE.write_text(before + key_reference() + after)
