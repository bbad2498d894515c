"""What the server makes of an agent's data."""

from cockpit_server.host.agents.events import ModelsListed
from cockpit_server.protocol.agents import ModelChoice
from cockpit_server.protocol.operations.lifecycle import CreateTask
from cockpit_server.protocol.operations.server import ListModels
from cockpit_server.protocol.operations.settings import SetSetting


async def test_a_ui_mode_is_refused_only_where_the_agent_lacks_it_or_takes_none(desk, puppets):
    await desk.call(SetSetting(key="agents.command.grok", value="true"))
    assert (await desk.create(agent_type="grok", ui_mode="visual")).ui_mode == "visual"
    for agent_type, ui_mode in [("grok", "terminal"), ("cockpit", "visual"), ("terminal", "terminal")]:
        refusal = await desk.refusal(CreateTask(instruction="x", agent_type=agent_type, ui_mode=ui_mode))
        assert refusal.code == "option_unsupported"


async def test_contributor_models_are_listed_only_when_turned_on(desk, working):
    names = ["spark", "spark-contributor"]
    await desk.call(SetSetting(key="agents.command.muse", value="true"))
    _, puppet = await working(agent_type="muse")
    puppet.emit(ModelsListed([ModelChoice(id=name, label=name) for name in names]))
    assert [model.id for model in await desk.call(ListModels(agent_type="muse"))] == ["spark"]
    await desk.call(SetSetting(key="agents.museContributorModelsEnabled", value=True))
    assert [model.id for model in await desk.call(ListModels(agent_type="muse"))] == names
