"""One app, with a second machine behind a real sshd."""

import pytest

from cockpit_server.protocol.operations.asks import CreateAsk, GetAsk
from cockpit_server.protocol.operations.devices import RemoveAlias, SetAlias
from cockpit_server.protocol.operations.fleets import RunFleet
from cockpit_server.protocol.operations.reading import ListTasks
from tests.support.fleets import Followed, write_fleet
from tests.support.ssh import far_desk
from tests.support.waiting import until


@pytest.fixture
async def far(machine, model_url, commands, now, puppets):
    async with far_desk(machine, model_url, commands, now) as far:
        yield far


async def test_a_second_host_shares_the_board_and_its_loss_holds_nothing_up(far, person, cockpit, start_task, puppets):
    near, near_puppet = await start_task()
    task = await far.create("Ship the release", name="release")
    puppet = await puppets.prompted(task.id)
    await cockpit.call(SetAlias(alias="build", host="build"))
    await person.sees("build: shop-api", "release", "2 running")

    key = puppet.ask_to_run("make deploy")
    await person.sees("release on build wants to run", "1 needs you")
    await person.press("ctrl+g")
    await person.sees("Ship the release", "y allow")
    await person.decide("y")
    await until(lambda: ("allow", key) in puppet.calls)

    await person.open(task)
    puppet.finish("Deployed to staging.")
    await person.sees("Deployed to staging.")
    await person.type("Now production\r")
    await until(lambda: puppet.prompts[-1] == "Now production")
    ask = await far.call(CreateAsk(summary="Which region?", choices=["east", "west"], task_id=task.id))
    await person.sees("Which region?")

    await far.sshd.stop()
    await person.sees("offline  Cannot reach build", "◌ build offline", "1 running")
    await person.no_longer_sees("needs you")
    await person.type("Are you there?\r")
    await until(lambda: person.draft == "Are you there?")
    await person.open(near)
    near_puppet.finish("Fixed.")
    await person.type("Carry on\r")
    await until(lambda: near_puppet.prompts[-1] == "Carry on")

    await person.open(task)
    puppet.say("Said while the link was down.")
    await far.sshd.start()
    await cockpit.call(SetAlias(alias="build", host="build"))  # which tries again at once
    await person.sees("Said while the link was down.", "2 running", "1 needs you")
    await person.press("ctrl+g")
    await person.sees("▸ ○ east", "enter answer")
    await person.decide("enter")
    await person.no_longer_sees("needs you")
    assert (await far.call(GetAsk(ask_id=ask.ask_id))).answered_by == "user"

    await cockpit.call(SetAlias(alias="again", host="same-machine"))
    await cockpit.call(RemoveAlias(alias="build"))
    await person.sees("again: shop-api", "2 running")
    await cockpit.call(RemoveAlias(alias="again"))
    await person.no_longer_sees(": shop-api")


async def test_several_hosts_on_screen_and_a_run_on_one(far, person, cockpit, start_task, puppets, machine, looks_like):
    await start_task()
    task = await far.create("Ship the release", name="release", directory=str(machine.workspace))
    (await puppets.prompted(task.id)).ask_to_run("make deploy")
    fleet = write_fleet(
        machine.home, "plan: {agent: claude, prompt: Plan}\nport: {agent: codex, needs: plan, prompt: Go}"
    )
    launch = RunFleet(fleet=str(fleet), directory=str(machine.workspace), title="Port to v2", create_key="fixed")
    run = Followed(far.call, puppets, await far.call(launch))
    await run.puppet("plan")
    for alias, host in {"build": "build", "laptop": "gone"}.items():
        await cockpit.call(SetAlias(alias=alias, host=host))
    await person.sees("◌ laptop offline", "release on build wants to run")

    await person.open(run)
    graph = person.main.centre.fleet
    await person.sees("0 of 2 nodes", pane=graph)
    await run.answer("plan")
    await run.puppet("port")
    await person.sees("1 of 2 nodes", pane=graph)
    await person.sees("○ plan", "└ ● port", "2 running")  # the Run itself is no agent
    await looks_like(person, "hosts")

    await person.type("\x0eTag it")
    await person.press("tab", "tab", "tab", "right", "tab")
    await person.sees("‹ build ›", "a full path on build")
    await person.type(f"{far.workspace}\r")
    await person.sees("❯ Tag it", "Tag it on build")
    assert (await far.call(ListTasks(name="Tag it")))[0].directory == str(far.workspace)
