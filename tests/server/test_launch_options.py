"""Each field of `LaunchOptions` gets from the command line to the adapter. A new field is tested without an edit."""

from dataclasses import dataclass
from types import SimpleNamespace

import pytest
from pydantic.alias_generators import to_camel

from cockpit_server.host.agents.registry import AGENTS
from cockpit_server.protocol.launch_options import LAUNCH_OPTIONS, LaunchOptions
from cockpit_server.protocol.operations.fleets import ResumeRun, RunFleet
from cockpit_server.protocol.operations.lifecycle import CreateTask
from tests.support.fleets import Followed, write_fleet
from tests.support.puppet import MODELS


@dataclass
class Option:
    name: str
    value: str
    agent: str

    @property
    def flags(self):
        return ["--agent-type", self.agent, f"--{self.name.replace('_', '-')}", self.value]

    def is_shown_in(self, data):
        return data[to_camel(self.name)] == self.value

    def has_reached(self, puppet):
        """Both at the start of its process and with its turn."""
        return getattr(puppet.launch.selection, self.name) == getattr(puppet.selection, self.name) == self.value


@pytest.fixture(params=LAUNCH_OPTIONS)
def option(request):
    """With an agent that takes it, and a value that the puppets' first model has too."""
    name, model = request.param, MODELS[0]
    of_the_model = {"model": model.id, "effort": model.efforts[0], "service_tier": model.service_tiers[0]}
    takers = [spec for spec in AGENTS.values() if name == "model" or spec.interface.launch_options.get(name)]
    assert takers, f"No agent lists {name} in the `launch_options` of its interface."
    return Option(name, of_the_model.get(name) or takers[0].interface.launch_options[name][0], takers[0].name)


def test_each_option_is_an_optional_word_and_agents_list_no_others():
    assert {(field.annotation, field.default) for field in LaunchOptions.model_fields.values()} == {(str | None, None)}
    listed = {name for spec in AGENTS.values() for it in spec.interfaces.values() for name in it.launch_options}
    assert listed == set(LAUNCH_OPTIONS) - {"model"}


async def test_an_agent_that_does_not_list_it_refuses_it(desk, option):
    create = CreateTask(command="true", **{option.name: option.value})
    assert (await desk.refusal(create)).code == "option_unsupported"


async def test_a_task_carries_it(desk, puppets, cli, option):
    task = SimpleNamespace(id=(await cli("task", "create", "--instruction", "Go", *option.flags))["id"])
    first = await puppets.prompted(task.id)
    assert option.has_reached(first)
    first.finish("Done.")

    await desk.restart()
    assert option.is_shown_in(await cli("task", "get", task.id))
    await desk.send(task, "Again")
    assert option.has_reached(await puppets.prompted(task.id))


async def test_a_task_keeps_it_when_its_model_is_set(desk, puppets, cli, option):
    task = await desk.create(agent_type=option.agent, **{option.name: option.value})
    await puppets.prompted(task.id)
    assert option.is_shown_in(await cli("task", "model", task.id, MODELS[0].id))


@pytest.mark.parametrize("by_update", [False, True], ids=["create", "update"])
async def test_a_crew_carries_it(desk, puppets, cli, option, by_update):
    flags = ["--agent-type", option.agent] if by_update else option.flags
    task_id = (await cli("crew", "create", "--name", "Scout", *flags))["crew"]["taskId"]
    if by_update:
        await cli("crew", "update", "Scout", *option.flags)

    await desk.restart()
    assert option.is_shown_in((await cli("crew", "get", "Scout"))["crew"]["agent"])
    await cli("crew", "send", "Scout", "--text", "Go")
    assert option.has_reached(await puppets.prompted(task_id))


@pytest.mark.parametrize("by_update", [False, True], ids=["create", "update"])
async def test_an_autorun_carries_it(desk, puppets, cli, option, by_update):
    flags = ["--agent-type", option.agent] if by_update else option.flags
    autorun_id = (await cli("autorun", "create", "--instruction", "Go", "--minutes", 60, *flags))["id"]
    if by_update:
        await cli("autorun", "update", autorun_id, *option.flags)

    await desk.restart()
    assert option.is_shown_in(await cli("autorun", "get", autorun_id))
    assert option.has_reached(await puppets.prompted((await cli("autorun", "run", autorun_id))["taskId"]))


@pytest.mark.parametrize("in_defaults", [False, True], ids=["node", "defaults"])
async def test_a_fleet_node_carries_it(desk, puppets, machine, option, in_defaults):
    keys = f"agent: {option.agent}, {option.name}: {option.value}"
    parts = ("work: {prompt: Go}", f"defaults: {{{keys}}}") if in_defaults else (f"work: {{prompt: Go, {keys}}}",)
    start = RunFleet(fleet=str(write_fleet(machine.home, *parts)), directory=str(machine.workspace))
    run = Followed(desk.call, puppets, await desk.call(start))
    assert option.has_reached(await run.puppet("work"))

    await desk.restart()
    await run.until("paused")
    assert option.is_shown_in((await run.node("work")).runtime.model_dump())
    await run.do(ResumeRun)
    assert option.has_reached(await run.puppet("work"))
