from pathlib import Path

from PIL import Image

from cockpit_server.host.agents import events
from cockpit_server.protocol.operations.messages import SendMessage
from cockpit_server.protocol.transcript import ToolCall, ToolStatus
from tests.support.repositories import every_file, make_repository, needs_git, set_line, sh
from tests.tui.driver import MEDIUM, SMALL

TIDY = "Tidy up, and drop what nobody needs"
FIXED_DATES = "export GIT_AUTHOR_DATE='1700000000 +0000' GIT_COMMITTER_DATE='1700000000 +0000'"  # a hash is on screen


def run(puppet, folder, command):
    puppet.emit(events.ToolStarted(puppet.turn, command, ToolCall(name="Run", subject=command)))
    sh(folder, f"{FIXED_DATES}; {command}")
    puppet.emit(events.ToolFinished(puppet.turn, command, ToolStatus.DONE, ""))


@needs_git
async def test_four_keys_rewind_a_turn_after_showing_what_changes(
    machine, start_task, open_app, cockpit, puppets, looks_like
):
    folder = make_repository(machine, f"{FIXED_DATES}; seq 30 > app.py; seq 12 > test_app.py")
    task, puppet = await start_task()
    set_line(folder, "app.py", 3, "three")
    puppet.finish("Fixed.")
    person = await open_app(MEDIUM)
    await person.open(task)
    await person.sees("○ done")
    await cockpit.call(SendMessage(task_id=task.id, text=TIDY))
    await puppets.prompted(task.id)
    run(puppet, folder, "git rm -q test_app.py; git commit -qm 'Drop the tests'")
    run(puppet, folder, "seq 31 34 >> app.py")
    (folder / "notes.md").write_text("Mine\n")
    puppet.finish("All tidy.")
    await person.sees("All tidy.", "○ done")

    await person.press("down", "escape", "escape", "escape")  # the first leaves Tasks, and the others are slips
    await person.look_for_a_moment()
    await person.press("escape", "x")
    await person.press("escape", "backspace")
    assert person.app.screen is person.main
    await person.type("\x10go back")
    await person.sees("▸ Rewind to before a prompt")
    await person.press("enter")
    await person.sees("▸  2  Tidy up", "3 files +5 −12")
    await looks_like(person, "rewind-prompts")
    await person.press("enter")
    await person.sees("delete    notes.md", "may be yours", "Drop the tests")
    await looks_like(person, "rewind", MEDIUM, SMALL)
    await person.press("d")
    await person.sees("before turn 2 takes back", "file 1 of 3", "34 + 34")
    await person.press("escape")
    await person.sees("▸ Rewind files and conversation")
    await person.press("escape")

    tidied = every_file(folder)
    await person.decide("escape", "escape")
    await person.sees("▸  2  Tidy up")
    await person.press("enter")
    await person.sees("▸ Rewind files and conversation")
    await person.press("enter")
    await person.sees("Rewound 3 files and the conversation.", "ctrl+z undo")
    await person.no_longer_sees("All tidy.")
    assert sorted(path.name for path in folder.glob("*.*")) == [".git", "app.py", "test_app.py"]
    assert person.draft == TIDY
    await person.press("ctrl+z")
    await person.sees("Undid the rewind", "All tidy.")
    assert (every_file(folder), person.draft) == (tidied, "")

    await person.type("/rewind 2\r")
    await person.sees("Only the files")
    await person.press("enter")
    await person.sees("ctrl+z undo")
    await person.press("enter")
    (await puppets.prompted(task.id)).finish("Nothing to do.")
    await person.sees("Nothing to do.", "○ done")
    await person.run("undo the last rewind")
    await person.press("down", "enter")
    await person.sees("has gone on since that rewind")
    await person.press("down", "enter")
    await person.sees("brought back 3 files.")

    set_line(folder, "app.py", 9, "nine")
    await person.press("ctrl+o", "g", "r")
    await person.sees("before turn 1", "1 later one", "edited since", "▸ Choose another prompt")
    await looks_like(person, "rewind-conflict")
    await person.press("down", "enter")
    await person.sees("Rewound 2 files and the conversation.")
    assert (person.draft, (folder / "notes.md").exists()) == ("Fix the flaky login test", False)
    assert "nine" in (folder / "app.py").read_text()


async def test_a_running_turn_is_stopped_first_and_outside_git_the_conversation_goes_back(machine, start_task, person):
    Image.new("RGB", (4, 4)).save(image := machine.home / "wanted.png")
    task, puppet = await start_task(instruction="!Make it like [Image 1], please", media=[str(image)])
    puppet.say("Looking.")
    await person.open(task)
    await person.type("/rewind soon\r")
    await person.sees("/rewind takes the number of a turn")
    await person.press("ctrl+c")
    await person.type("/rewind 1\r")
    await person.sees("▸ Stop the turn")
    assert puppet.calls == []
    await person.decide("enter")
    await person.sees("this folder is not in git", "▸ Rewind the conversation")
    await person.press("enter")
    await person.no_longer_sees("Looking.")
    await person.sees("ctrl+z undo")
    draft = person.main.composer.draft
    assert (draft.text, person.main.composer.has_shell_command) == (" !Make it like [Image 1], please", False)
    assert [Path(path).read_bytes() for path in draft.images] == [image.read_bytes()]
    await person.press("ctrl+c")
    await person.type("/rewind undo\r")
    await person.sees("brought back the conversation", "Looking.")
    await person.press("left")
    await person.sees("esc twice: rewind")
