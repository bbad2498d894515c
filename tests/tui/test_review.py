from contextlib import nullcontext
from pathlib import Path

import pyperclip
import pytest

from cockpit_server.protocol.operations.lifecycle import CreateTask, SelectTask
from cockpit_server.protocol.operations.messages import SendMessage
from cockpit_server.protocol.operations.projects import CreateProject, GetProject
from cockpit_server.protocol.operations.review import ListConflicts
from cockpit_server.protocol.review import ChangedFile, Diff
from cockpit_tui.state.review import Review, Span, as_message
from cockpit_tui.state.saved import SavedState
from tests.support.repositories import make_repository, needs_git, set_line, sh
from tests.support.waiting import until
from tests.tui.driver import MEDIUM, SMALL

pytestmark = needs_git

BEFORE = '''\
"""Fixtures for the tests of signing in."""

import pytest

from shop.auth import Sessions
from tests.clocks import FakeClock


@pytest.fixture(scope="module")
def clock():
    return FakeClock()


@pytest.fixture
def sessions(clock):
    return Sessions(clock, lifetime=3600)
'''
REASON = "# One for each test, so that none sees the time that another has set, whatever their order."
AFTER = (
    BEFORE.replace('(scope="module")', "")
    .replace("import FakeClock", "import NOON, FakeClock")
    .replace("return FakeClock()", f"{REASON}\n    return FakeClock(start=NOON)")
)


@pytest.fixture
async def changed(machine, start_task, person):
    """A task at rest with work in its worktree."""
    (machine.workspace / "tests/auth").mkdir(parents=True)
    (machine.workspace / "tests/auth/conftest.py").write_text(BEFORE)
    make_repository(machine, "seq 200 > app.txt; echo 'How to sign in' > NOTES; echo 'sleep 1' > retry.sh")
    task, puppet = await start_task(worktree="fix/login")
    Path(task.directory, "tests/auth/conftest.py").write_text(AFTER)
    sh(task, "mkdir docs; git mv NOTES docs/login.md; rm retry.sh; printf '\\0' > docs/flow.png")
    sh(task, "printf 'from datetime import datetime\\n\\nNOON = datetime(2026, 1, 1, 12)\\n' > tests/clocks.py")
    puppet.finish("Done.")
    await person.open(task)
    await person.sees("○ done")
    return task, puppet


async def test_comments_outlast_the_app_and_go_back_as_one_message(
    changed, start_task, person, open_app, cockpit, home, looks_like
):
    task, puppet = changed
    other, other_puppet = await start_task("new-session", worktree="sessions")
    set_line(other, "tests/auth/conftest.py", 11, "    return Clock()")
    other_puppet.finish("Done.")
    await cockpit.call(ListConflicts())
    await person.sees("≠ new-session", "≠ conflicts with new-session")

    await person.run("review what")
    await person.sees("file 1 of 5")
    await person.press("f")
    await person.type("conftest\r")
    await person.sees("file 4 of 5")
    await person.type("j" * 14 + "\rWhy noon? Say so here.\r")
    await person.press("[", "c")
    await person.type("Is nothing using this?\r")
    await person.sees("2 comments")
    await person.type("]" + "j" * 14)
    await looks_like(person, "diff")
    for size in (MEDIUM, SMALL):
        await person.resize(size)
        await person.type("[]" + "j" * 14)  # so that no frame in between decides how far it has scrolled
        await looks_like(person, "diff")
    await person.resize(MEDIUM)

    await person.press("escape")
    await person.open(other)
    await person.open(task)
    await person.press("ctrl+d")
    await person.sees("2 comments", "Why noon?")
    await person.type("\rx\x03")
    await person.type("\r Or")
    person.app.exit()
    await person.waits_until(lambda: person.has_quit, "the app's end")
    person = await open_app(MEDIUM)
    await person.open(task)
    sh(task, "sed -i.old 3d tests/auth/conftest.py; rm tests/auth/*.old")
    await person.run("review what")
    await person.sees("2 comments", "of 5")
    await person.type("]]]")
    await person.press("pagedown")
    await person.sees("Why noon?")
    await person.press("s")
    await person.type("Thanks.\r")
    await until(lambda: len(puppet.prompts) == 2)
    assert puppet.prompts[1].split("\n\n")[1:] == [
        "retry.sh\nComment: Is nothing using this?",
        "tests/auth/conftest.py:11\nLine: return FakeClock(start=NOON)\nComment: Why noon? Say so here. Or",
        "Thanks.",
    ]
    await person.sees("Sent 2 comments")
    await person.run("review what")
    await person.sees("of 5")
    assert "2 comments" not in person.screen()
    puppet.finish("Mended.")
    await person.sees("The task has worked since.")
    await until(lambda: not list(home.app_state.glob("*/review.*")))


async def test_turns_are_viewed_reverted_and_edited(
    changed, person, cockpit, puppets, machine, looks_like, monkeypatch
):
    task, puppet = changed
    await person.type("Half a thought\x04")
    await person.sees("file 1 of 5")
    await person.type("  ")
    await person.sees("2 viewed · file 3 of 5", "✓ docs/login.md")
    await person.press("ctrl+d")
    assert (person.main.active, person.draft) == (person.main.composer, "Half a thought")
    await person.press("left", "ctrl+d", "ctrl+c")

    await cockpit.call(SendMessage(task_id=task.id, text="Spell out two of the numbers"))
    await puppets.prompted(task.id)
    set_line(task, "app.txt", 20, "twenty")
    set_line(task, "app.txt", 90, "ninety")
    sh(task, "printf '\\0\\0' > docs/flow.png")
    puppet.finish("Spelled.")
    await person.sees("Spelled.", "○ done")
    await person.type("/diff\r")
    await person.sees("1 viewed · file 1 of 6", "A docs/flow.png", "✓ docs/login.md")
    await person.press("l")
    await person.sees("file 1 of 2", "twenty")
    await person.type("<<")
    await person.sees("Turn 1 of 2", "❯ Fix the flaky login test", "of 5")
    await person.press(">")
    await person.sees("Turn 2 of 2", "file 1 of 2")
    await looks_like(person, "diff-turn")
    await person.press("m")
    await person.sees("A merge lands all of this", "of 6")

    app = Path(task.directory, "app.txt")
    await person.type("nnjjjjj")
    await person.pause()
    monkeypatch.setattr(person.app, "suspend", nullcontext)  # there is no terminal to lend
    person.app.session.environment["EDITOR"] = f"""sh -c 'echo "$0 $1" > {machine.home}/edited; echo 201 >> "$1"'"""
    await person.press("e")
    await person.sees("+3 −2")
    assert (machine.home / "edited").read_text() == f"+90 {app}\n"
    await person.press("X")
    await person.sees("Reverted a hunk of app.txt", "+2 −1")
    assert {"twenty", "90", "201"} <= set(app.read_text().split())
    set_line(task, "app.txt", 1, "one")
    await person.press("R")
    await person.sees("app.txt has changed since that diff", "+3 −2")
    await person.press("R")
    await person.sees("Reverted app.txt", "of 5")
    assert sh(task, "git diff app.txt") == ""
    await person.press("u")
    await person.sees("Undid the revert of app.txt", "of 6")
    assert {"one", "twenty", "201"} <= set(app.read_text().split())
    await person.press("escape", "ctrl+d", "l")
    await person.sees("Nothing has changed since you last looked.")
    await person.press("t")
    await person.type("flaky")
    await person.sees("▸  1  Fix the flaky")
    await person.press("enter")
    await person.sees("Turn 1 of 2")
    await person.press("escape", "ctrl+o", "g", "j", "j", "t")
    await person.sees("Turn 2 of 2")


async def test_a_first_comment_is_kept_though_a_command_shows_another_task_meanwhile(
    changed, start_task, person, cockpit
):
    (task, _), (other, _) = changed, await start_task("other")
    await person.press("ctrl+d")
    await person.sees("file 1 of")
    await person.press("c")
    await cockpit.call(SelectTask(task_id=other.id))
    await person.type("Why this?\r")
    await person.open(task)
    await person.press("ctrl+d")
    await person.sees("1 comment", "Why this?")


async def test_a_merge_is_confirmed_and_lands_only_what_was_seen(changed, person, machine):
    task, puppet = changed
    await person.press("down", "d")
    await person.sees("file 1 of 5")
    await person.click("clocks.py")
    await person.sees("file 5 of 5")
    await person.click("NOON = datetime", times=2)
    await person.sees("Comment on tests/clocks.py:3")
    await person.press("escape", "m")
    await person.sees("fix/login → main · 5 files, 2 new")
    sh(task, "seq 1000 1300 > app.txt")
    await person.press("down", "enter")
    await person.sees("have changed since", "of 6")
    await person.press("g", "pagedown")
    await person.sees("M app.txt", " 50 - 50")
    await person.turn_wheel_up(" 50 - 50")
    await person.press("G")
    await person.sees("NOON = datetime")

    sh(machine.workspace, "echo theirs > app.txt; git commit -qam Theirs")
    await person.press("m")
    await person.sees("enter merge")
    await person.press("enter")
    await person.sees("conflicts with main in app.txt.")
    await person.press("s")
    await until(lambda: len(puppet.prompts) == 2)
    assert "merge main into your branch" in puppet.prompts[1]
    sh(task, "git checkout app.txt")
    puppet.finish("Resolved.")
    await person.run("review what")
    await person.sees("of 5")
    await person.press("m")
    await person.sees("enter merge")
    await person.press("tab", "right", "enter")
    await person.sees("Squashed into main")
    assert (machine.workspace / "tests/auth/conftest.py").read_text() == AFTER


async def test_a_setup_is_written_watched_and_skipped_in_the_app(machine, person, cockpit, puppets):
    make_repository(machine)
    await cockpit.call(CreateProject(name="shop", folders=[str(machine.workspace)]))
    await until(lambda: person.app.session.state.projects)
    await person.run("set up a project")
    await person.type("\r.env\techo No such package; exit 1\r")
    await person.sees("will be set up")
    assert (await cockpit.call(GetProject(project="shop"))).copy_files == [".env"]

    task = await cockpit.call(CreateTask(instruction="Go", agent_type="claude", project="shop", worktree=""))
    await person.open(task)
    await person.sees("✗ Set up echo No such", "set-up failed")
    await person.run("skip the worktree")
    await puppets.prompted(task.id)


async def test_a_comment_whose_line_has_gone_is_kept_and_says_so(home):
    def diff(line):
        file = ChangedFile(path="a", status="added", patch=f"diff\n@@ -0,0 +1 @@\n+{line}\r\n")
        return Diff(task_id="task", base="", digest=line, added=1, removed=0, files=[file])

    review = Review("task", saved := SavedState(home))
    review.load(diff("old"))
    review.cursor = 2
    review.write(review.comment_at_cursor(), "Why?")
    review.load(diff("of a turn"), Span(turn=2))
    assert [comment.row for comment in review.comments] == [None]
    review.cursor = 2
    review.write(review.comment_at_cursor(), "How?")
    saved.close()

    review = Review("task", saved := SavedState(home))
    review.recover()
    saved.close()
    review.load(diff("new"))
    assert review.comments_at(0) == review.comments
    assert as_message(review.comments, "").split("\n\n")[1:] == [
        "a:1 (from an earlier version)\nLine: old\nComment: Why?",
        "a:1 (as of turn 2)\nLine: of a turn\nComment: How?",
    ]


async def test_completing_a_task_asks_before_it_removes_the_worktree(machine, start_task, person):
    make_repository(machine)
    task, puppet = await start_task(worktree="")
    puppet.finish("Done.")
    await person.open(task)
    await person.sees("○ done")
    worktree = Path(person.app.session.navigation.task.directory)
    await person.run("complete the task")
    await person.sees("Its worktree is removed", "▸ Cancel")
    await person.press("enter")
    assert worktree.exists()
    await person.run("complete the task")
    await person.press("down", "enter")
    await person.sees("Completed fix-login")
    await until(lambda: not worktree.exists())


async def test_a_wrapped_line_of_the_diff_is_copied_as_one(changed, person, monkeypatch):
    copied = []
    monkeypatch.setattr(pyperclip, "copy", copied.append)
    await person.resize((100, 60))
    await person.decide("down", "d")
    await person.sees("# One for", "order.")
    (x, y), start = person.find("order."), person.find("# One for")
    assert y > start[1]
    await person.drag(start, (x + 5, y))
    await until(lambda: copied)
    assert copied == [REASON]
