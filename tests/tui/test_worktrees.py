from cockpit_server.protocol.operations.lifecycle import CompleteTask
from cockpit_server.protocol.operations.reading import ListTasks
from tests.support.repositories import make_repository, needs_git, sh

pytestmark = needs_git


async def test_a_worktree_begins_at_a_fresh_origin_with_local_settings_and_is_pruned(person, puppets, cockpit, machine):
    repository = make_repository(machine)
    sh(repository, "git clone -q . ../up; git remote add origin ../up; echo KEY=1 > .env")
    sh(repository, "git -C ../up commit -q --allow-empty -m Newer")
    await person.type("\x0eTry an idea")
    await person.sees("‹ Claude Code ›")
    await person.type("\t\t\t\t\t \t")
    await person.sees("‹ main ›")
    await person.press("right")
    await person.sees("‹ origin ›", "fetched first")
    await person.press("enter")
    await person.sees("does not track: .env")
    await person.press("down", "enter")
    await person.sees("Copied .env")
    [task] = await cockpit.call(ListTasks())
    assert sh(task, "git log -1 --format=%s; cat .env") == "Newer\nKEY=1"

    sh(task, "echo MORE=1 >> .env")
    await cockpit.call(CompleteTask(task_id=task.id))
    await person.press("ctrl+p")
    await person.type("prune\r")
    await person.sees("Kept: 1", "ignored files: .env")
    await person.press("i", "y")
    await person.sees("Cleared what 1 task left.")
    assert sh(repository, "git branch") == "* main"
