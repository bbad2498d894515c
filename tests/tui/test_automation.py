"""Fleet Runs, Autoruns and the hotkeys of hooks."""

from cockpit_server.protocol import limits
from cockpit_server.protocol.hooks import HOTKEY
from cockpit_server.protocol.operations.autoruns import CreateAutorun, ListAutoruns
from cockpit_server.protocol.operations.fleets import RunFleet
from cockpit_server.protocol.operations.hooks import AddHook, ListHookRuns
from cockpit_server.protocol.operations.lifecycle import RemoveTask, SelectTask
from cockpit_tui.rendering.fleets import lay_out
from tests.support.fleets import Followed, write_fleet
from tests.support.waiting import until
from tests.tui.driver import MEDIUM, WIDE

NODES = """
    plan: {prompt: Plan it}
    port: {needs: plan, foreach: "api, [b]cli", prompt: "Port {{item}}", agent: codex}
    lint: {type: gate, gate: command, needs: plan, run: "echo E501 too long; exit 1"}
    sign-off: {type: gate, gate: human, needs: plan, ask: Is the plan good?}
    polish:
      type: loop
      needs: port
      max_iterations: 3
      until: {run: "true"}
      nodes: {fix: {prompt: Fix it}}
    release: {needs: [polish, lint, sign-off], prompt: Release it}
"""


def test_lanes_fork_cross_and_join():
    needs = {"a": [], "b": ["a"], "c": ["a"], "d": [], "e": ["b", "d"], "f": ["c", "e"]}
    drawn = [(left + name + right).rstrip() for name, (left, right, _) in lay_out(needs).items()]
    assert drawn == ["a", "├─b", "c │", "│ │ d", "│ e─╯", "f─╯"]


async def test_a_run_is_followed_and_steered_from_its_graph(person, cockpit, puppets, machine, now, looks_like):
    path = write_fleet(machine.home, NODES, "defaults: {agent: claude}")
    launch = RunFleet(fleet=str(path), directory=str(machine.workspace), title="Port to v2", create_key="fixed")
    run = Followed(cockpit.call, puppets, await cockpit.call(launch))
    await cockpit.call(SelectTask(task_id=run.id))
    await person.sees("0 of 6 nodes")
    graph = person.main.centre.fleet
    await run.puppet("plan")
    now.advance(seconds=42)
    await run.answer("plan")
    await run.answer("port.1")
    (await run.puppet("port.2")).ask_to_run("npm test")
    await person.sees("It exited with status 1.", "approval", "[b]cli", pane=graph)
    await run.until(port__1="completed")
    await person.run("Fleet Runs")
    await person.sees("Fleet Runs ─")
    await person.press("enter")
    await until(lambda: graph.is_active)
    await person.press("down", "down", "down", "down")
    await person.sees("r retry")
    await looks_like(person, "fleet", WIDE, MEDIUM)

    await person.press("enter")
    await person.sees("E501 too long")
    await person.press("escape", "r")
    await person.sees("will be done again")
    await person.press("down", "enter")
    await person.sees("attempt 2")
    await person.press("p")
    await person.sees("paused", "u resume")
    await person.press("x")
    await person.sees("Stop the Run")
    await person.press("down", "enter")
    await person.sees("■ stopped", pane=graph)
    await person.press("u")
    await run.until("running", port__2="running")
    await person.press("home", "enter")
    await person.sees("Plan it", "Port to v2 / plan")


async def test_an_autorun_is_made_run_edited_toggled_and_deleted(
    server, open_app, cockpit, start_task, machine, looks_like
):
    person = await open_app(MEDIUM)
    await person.run("autoruns")
    await person.sees("Press n to make one.")
    await person.press("n")
    await person.sees("New Autorun", "Claude Code")
    (machine.workspace / "ISSUES.md").touch()
    await person.type("@ISS")
    await person.sees("@ISSUES.md")
    await person.type("\x15Triage the new issues\t\t\t")
    await looks_like(person, "autorun-form")
    await person.type("0 9 * *\r")
    await person.sees("cron takes five fields")
    await person.type(" 1-5\r")
    await person.sees("cron 0 9 * * 1-5", "next 3 Mar 09:00")

    task, _ = await start_task()
    await cockpit.call(
        CreateAutorun(name="Watch the deploy", instruction="Is it up?", minutes=30, target_task_id=task.id)
    )
    await cockpit.call(RemoveTask(task_id=task.id))
    await person.press("r")
    await person.sees("✓ created", "needs you", "1 Autorun off", "1 running", "Triage the new")
    await looks_like(person, "autoruns")
    await person.press("down", "space")
    await person.sees("Give it another target.")
    await person.press("x")
    await person.sees("Its tasks stay.")
    await person.press("down", "enter")
    await person.no_longer_sees("Watch the deploy")
    await person.no_longer_sees("Autorun off")

    await person.press("enter")
    await person.sees("Edit the Autorun", "Claude Code")
    await person.type(" [b]twice\r")
    await person.sees("issues [b]twice", "history")
    await person.press("space")
    await person.no_longer_sees("next 3 Mar")
    (autorun,) = (await cockpit.call(ListAutoruns())).autoruns
    assert (autorun.enabled, autorun.expression, autorun.approval_mode) == (False, "0 9 * * 1-5", "supervised")

    await person.press("h")
    await person.sees("by hand")
    await person.press("enter")
    await until(lambda: person.app.session.navigation.task_id == autorun.last_task_id)
    await person.sees("from the Autorun Triage the new issues")


async def test_a_hotkey_runs_its_hook_on_the_open_task(person, cockpit, start_task, monkeypatch):
    assert not [key for action in person.app.keymap.actions for key in action.keys if HOTKEY.fullmatch(key)]
    monkeypatch.setattr(limits, "HOOK_FAILURES_IN_A_ROW", 1)
    task, _ = await start_task()
    await person.open(task)
    await cockpit.call(AddHook(event="hotkey", key="alt+d", name="[deploy]", run="echo $COCKPIT_TASK_NAME"))
    await cockpit.call(AddHook(event="hotkey", key="f6", name="broken", run="false"))

    await person.press("alt+d")
    await person.sees("Running [deploy].")
    assert ([run.task_id for run in (await cockpit.call(ListHookRuns())).runs], person.draft) == ([task.id], "")
    await person.press("f6")
    await person.sees("The hook broken was turned off. It failed")
    person.main.footer.show_notice("Running broken.")  # as when the key's answer is the later of the two
    await person.sees("The hook broken was turned off")
