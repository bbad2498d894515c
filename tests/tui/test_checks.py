from cockpit_server.protocol.operations.projects import ListProjects
from tests.support.repositories import make_repository, needs_git, sh
from tests.tui.driver import MEDIUM, WIDE

pytestmark = needs_git

CHECK = """\
echo 'collected 2 items'
until [ -e "$HOME/go" ]; do sleep 0.05; done
for name in $(cat calls*); do
    grep -qx "$name" defined || { echo "FAILED [test_discounts] NameError: $name"; exit 1; }
done
"""


async def test_checks_are_set_run_and_answered_by_key(machine, person, cockpit, start_task, puppets, looks_like):
    (machine.workspace / "ci.sh").write_text(CHECK)
    repository, go = make_repository(machine, "echo price > defined; echo price > calls"), machine.home / "go"
    tasks = []
    for name, script in (
        ("Rename price", "echo total > defined; echo total > calls"),
        ("Add discounts", "echo price > calls-too"),
    ):
        task, puppet = await start_task(name, worktree=name.split()[0].lower())
        sh(task, script)
        puppet.finish("Done.")
        tasks.append(task)
    rename, call = tasks
    await person.open(rename)
    await person.sees("○ done", "+2 −2", "+1 −0")
    await person.run("set up a project")
    await person.type("\r\t\tsh ci.sh\r")
    await person.sees("will be set up")
    assert [project.check_command for project in await cockpit.call(ListProjects())] == ["sh ci.sh"]

    go.touch()
    await person.press("down")
    await person.decide("v")
    await person.sees("The check fails with Rename price + Add discounts.", "check failed · with Add discounts")
    await looks_like(person, "check-marks")
    await person.resize(MEDIUM)
    await person.sees("check failed", pane=person.main.tasks)
    await person.resize(WIDE)
    await person.press("ctrl+l")
    await person.sees("FAILED [test_discounts] NameError: price", "send it to both agents")
    await looks_like(person, "check-failed", MEDIUM)
    await person.decide("s")
    await person.sees("Sent the failure to Rename price and Add discounts.")
    for task in tasks:
        (await puppets.prompted(task.id)).finish("It is not on my side.")
        assert "NameError: price" in puppets.prompts(task.id)[-1]
    await person.no_longer_sees("running")

    async def merge(task):
        await person.open(task)
        await person.press("ctrl+d")
        await person.sees("m merge")
        await person.decide("m")
        await person.sees(f"Merge {task.name}", "→ main")
        await person.decide("enter")

    go.unlink()
    sh(rename, "touch NEWS")
    await merge(rename)
    await person.sees("collected 2 items", "It merges if this passes.")
    await person.decide("x")
    await person.sees("Cancelled the check.")
    assert sh(repository, "git log --format=%s") == "Begin"
    await person.press("escape")
    await merge(rename)
    await person.sees("It merges if this passes.")
    await person.press("escape")
    await person.sees("Rename price merges if its check passes.")
    await merge(call)
    await person.sees("It is in the merge queue.")
    go.touch()
    await person.sees("NameError: price", "send it to the agent")
    await person.press("escape")
    await person.sees("The check failed, so nothing was merged.")
    assert sh(repository, "ls").split() == ["NEWS", "calls", "ci.sh", "defined"]
