"""A Run's graph."""

from cockpit_server.protocol.operations.fleets import RunFleet
from cockpit_server.protocol.operations.lifecycle import SelectTask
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
