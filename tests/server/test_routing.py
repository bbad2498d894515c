import asyncio
import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cockpit_server.features.routing import read_choice
from cockpit_server.host.agents import events
from cockpit_server.host.agents.builtin.runtime import BuiltinRuntime
from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.host.agents.spec import Interface
from cockpit_server.protocol.agents import ModelChoice
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.operations.lifecycle import CreateTask
from cockpit_server.protocol.operations.projects import CreateProject
from cockpit_server.protocol.operations.reading import ListTasks
from cockpit_server.protocol.operations.settings import ResetSetting, SetSetting
from cockpit_server.protocol.operations.turns import DenyRequest
from cockpit_server.protocol.routing import RoutedWorkspace, SmartRouting
from cockpit_server.protocol.tasks import ErrorReason
from cockpit_server.workspaces.managed_folders import master_folder
from tests.support.desk import OWNER, as_task
from tests.support.puppet import Puppet
from tests.support.waiting import until

CHOICE = {"agentType": "codex", "model": "medium", "effort": "low", "workspace": "temporary"}


class Routing:
    """The routing model is a puppet too: the one that belongs to no task, and has a turn."""

    def __init__(self, desk, puppets):
        self.desk, self.puppets = desk, puppets

    def begin(self, caller=OWNER, **fields):
        create = CreateTask(**{"instruction": "Fix the login test", "smart_routing": True, **fields})
        return asyncio.create_task(self.desk.call(create, caller))

    def asked(self):
        return [puppet for puppet in self.puppets.started if puppet.task_id is None and puppet.prompts]

    async def model(self):
        return await until(lambda: next((puppet for puppet in self.asked() if puppet.turn and not puppet.closed), None))

    async def route(self, answer, **fields):
        creating = self.begin(**fields)
        (await self.model()).finish(answer if isinstance(answer, str) else json.dumps(CHOICE | answer))
        return await creating


@pytest.fixture
async def routing(desk, puppets):
    await desk.call(SetSetting(key="smartRouting.model", value="openai/small"))
    return Routing(desk, puppets)


async def code_of(creating):
    with pytest.raises(CockpitError) as refused:
        await creating
    return refused.value.code


async def test_the_model_sees_the_policy_and_the_candidates_and_its_choice_is_made(desk, routing, machine, resting):
    docs, gone, of_child = (machine.home / name for name in ("docs", "gone", "of-child"))
    for folder in (docs, gone, of_child):
        folder.mkdir()
    await desk.call(CreateProject(name="Manual", folders=[str(docs), str(gone)]))
    parent, _ = await resting()
    await resting(directory=str(of_child), parent_task_id=parent.id)
    shutil.rmtree(gone)
    await desk.call(SetSetting(key="smartRouting.policy", value="Codex for tests."))

    task = await routing.route(f"Gladly:\n```json\n{json.dumps(CHOICE | {'workspace': str(docs)})}\n```")
    workspace = RoutedWorkspace(kind="project", name="Manual", directory=str(docs))
    assert task.smart_routing == SmartRouting(agent_type="codex", model="medium", effort="low", workspace=workspace)
    assert (task.agent_type, task.model, task.effort, task.directory) == ("codex", "medium", "low", str(docs))

    (model,) = routing.asked()
    assert (model.launch.equipment.tools, model.selection.model, model.closed) == ([], "openai/small", True)
    assert "Codex for tests." in model.launch.system_prompt
    offered = json.loads(model.launch.system_prompt.rpartition("\n")[2])
    places = [each["workspace"] for each in offered["workspaces"]]
    assert places == [str(docs), str(machine.workspace), str(master_folder(desk.home)), "temporary", "persistent"]
    assert "terminal" not in [each["agentType"] for each in offered["agents"]]


async def test_new_workspaces_and_a_given_one(desk, routing, machine):
    kept = await routing.route({"workspace": "persistent", "model": "small"})
    assert (kept.smart_routing.workspace.directory, kept.smart_routing.effort) == (kept.directory, None)
    assert Path(kept.directory).parent == desk.home.path / "workspaces"
    temporary = await routing.route({})
    assert temporary.smart_routing.workspace.directory == temporary.directory != kept.directory
    given = await routing.route({"workspace": "/etc"}, directory=str(machine.workspace))
    assert (given.smart_routing.workspace, given.directory) == (None, str(machine.workspace))


async def test_whatever_goes_wrong_creates_nothing(desk, routing, puppets, monkeypatch):
    for option in (
        {"agent_type": "codex"},
        {"effort": "low"},
        {"account": "work"},
        {"command": "ls"},
        {"worktree": ""},
    ):
        assert await code_of(routing.begin(**option)) == "option_conflict"
    assert await code_of(routing.begin(directory="/no/such/folder")) == "directory_not_found"

    async def signed_out(puppet):
        raise AgentError("Sign in.", ErrorReason.SIGNED_OUT)

    puppets.before_start = signed_out
    assert await code_of(routing.begin()) == "smart_routing_no_candidates"
    puppets.before_start = None
    assert not routing.asked()

    for answer in ({"agentType": "terminal"}, {"model": "huge"}, {"effort": "high"}, {"workspace": "/etc"}, "No idea"):
        assert await code_of(routing.route(answer, create_key="same")) == "smart_routing_invalid_choice"
    creating = routing.begin()
    (await routing.model()).finish(failure=events.Failure(ErrorReason.USAGE_LIMIT, "No credit."))
    assert await code_of(creating) == "smart_routing_failed"
    monkeypatch.setattr("cockpit_server.features.routing.ANSWER_SECONDS", 0.01)
    assert await code_of(routing.begin()) == "smart_routing_timeout"
    await desk.call(ResetSetting(key="smartRouting.model"))
    assert await code_of(routing.begin()) == "smart_routing_not_configured"

    assert all(puppet.closed for puppet in puppets.started)
    assert not await desk.call(ListTasks())


VALUES = st.sampled_from([*CHOICE.values(), "own", "high", "", None, 1, []])


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(st.text(max_size=3), st.dictionaries(st.sampled_from(list(CHOICE)), VALUES, max_size=2), st.text(max_size=3))
def test_any_reply_is_a_choice_that_was_on_offer_or_is_refused(before, changes, after):
    agents = {"codex": [ModelChoice(id="medium", label="", efforts=["low"])], "own": []}
    place = RoutedWorkspace(kind="temporary", name="")
    try:
        choice = read_choice(before + json.dumps(CHOICE | changes) + after, agents, [place])
    except CockpitError as refusal:
        code = refusal.code
        assert code == "smart_routing_invalid_choice"
        return
    offered = [("codex", "medium", "low"), ("codex", "medium", None), ("own", None, None)]
    assert (choice.agent_type, choice.model, choice.effort) in offered
    assert choice.workspace == place


async def test_repeats_with_one_key_share_one_choice_and_one_task(desk, routing):
    leaving = routing.begin(create_key="once")
    model = await routing.model()
    leaving.cancel()
    repeats = [routing.begin(create_key="once") for _ in range(2)]
    model.finish(json.dumps(CHOICE))
    tasks = await asyncio.gather(*repeats)
    await desk.restart()
    tasks.append(await routing.begin(create_key="once"))

    assert sorted(task.replayed for task in tasks) == [False, True, True]
    assert len({(task.id, task.smart_routing.model_dump_json()) for task in tasks}) == len(routing.asked()) == 1


async def test_the_owner_is_asked_about_the_task_that_routing_chose(desk, routing, working):
    await desk.call(SetSetting(key="agents.approvalMode.codex", value="full-access"))
    asker, _ = await working()
    assert (await routing.route({"agentType": "claude"}, caller=as_task(asker))).approval_mode == "supervised"

    creating = routing.begin(caller=as_task(asker))
    (await routing.model()).finish(json.dumps(CHOICE))
    (request,) = (await desk.until(asker, waiting_reason="permission")).turn_requests
    assert (request.action, "codex" in request.detail) == ("start a task in full-access", True)
    await desk.call(DenyRequest(task_id=asker.id))
    assert await code_of(creating) == "owner_denied"

    creating = routing.begin(caller=as_task(asker), extra_environment={"PRELOADED": "x"})
    assert "PRELOADED" not in (await routing.model()).launch.process_group.environment
    creating.cancel()


async def test_task_run_with_a_real_routing_model(routing, cli, monkeypatch):
    def runtime(launch, emit):
        return (BuiltinRuntime if launch.equipment.tools == [] else Puppet)(launch, emit)

    monkeypatch.setattr(Interface, "load", lambda _: runtime)
    monkeypatch.setattr("cockpit_server.features.routing.ANSWER_SECONDS", 100)  # the machine may be very busy
    instruction = f"[[say: {json.dumps(CHOICE)}]]"
    ran = await cli("task", "run", "--smart-routing", "--directory", ".", "--timeout", 0, "--instruction", instruction)
    assert (ran["smartRouting"], ran["task"]["model"]) == (CHOICE | {"workspace": None}, "medium")
