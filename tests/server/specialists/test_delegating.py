"""From a profile to a task: its agent, its equipment, its rights and its conversation."""

import asyncio
from pathlib import Path

import pytest

from cockpit_server.protocol.operations.lifecycle import CompleteTask, CreateTask
from cockpit_server.protocol.operations.reading import ListTasks
from cockpit_server.protocol.operations.settings import ResetSetting, SetSetting
from cockpit_server.protocol.operations.specialists import (
    CancelSpecialist,
    GetSpecialist,
    ListProfiles,
    ListSpecialists,
    WaitForSpecialist,
)
from cockpit_server.protocol.operations.turns import ApproveRequest
from tests.support.desk import as_task
from tests.support.waiting import until

COMPARABLE = "runtime: claude\ntools: read, grep\nmodels: anthropic/large high, medium"


async def test_the_agent_is_the_profile_s_the_caller_s_pi_or_the_built_in_one(desk, delegate, profile):
    profile("fixed", "runtime: claude")
    named = {"agent_type": "codex"}
    task, _ = await delegate("fixed", task=named)
    assert (task.agent_type, task.warnings) == ("claude", ["The profile runs on Claude Code, not on Codex."])
    assert (await delegate(task=named))[0].agent_type == "codex"
    assert (await delegate())[0].agent_type == "pi"
    await desk.call(SetSetting(key="agents.command.pi", value="no-such-program"))
    assert (await delegate())[0].agent_type == "cockpit"


async def test_a_profile_equips_its_specialist(desk, delegate, profile):
    skill = Path.home() / ".pi/agent/skills/folder/SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("---\nname: memory\ndescription: Remembers\n---\n")
    profile(
        "careful", "tools: read, write, bash, ls\ndisallowed_tools: ls\nreadonly: true\nskills: memory\nthinking: low"
    )
    task, puppet = await delegate(
        "careful",
        thinking="high",
        parent_context="Sessions moved.",
        proposed_changes=["Drop the cache"],
        workspace_group="auth",
        variables={"PI_TASK_CHILD_NO_EXTENSIONS": "1"},
    )
    assert (task.profile, task.workspace_group, task.effort) == ("careful", "auth", "low")
    assert (task.name, task.directory) == ("Map the login", str(desk.workspace))
    assert puppet.launch.equipment.model_dump(by_alias=False) == {
        "tools": ["read", "bash"],
        "denied_tools": ["ls", "write", "edit", "apply_patch", "task"],
        "skills": [str(skill)],
        "extensions": False,
    }
    assert puppet.launch.system_prompt.endswith("You are careful.")
    assert "Sessions moved." in puppet.prompts[0]
    assert puppet.prompts[0].endswith("- Drop the cache")


async def test_preferences_give_way_to_what_the_agent_offers(delegate, profile, working):
    task, _ = await delegate(task={"agent_type": "claude"}, thinking="off", fast=True)
    assert (task.effort, task.service_tier, len(task.warnings)) == ("low", None, 2)

    parent, _ = await working(agent_type="codex", model="large", service_tier="fast")
    profile("slow", "fast: false")
    for name, tier in (("general", "fast"), ("slow", None)):
        task, _ = await delegate(name, task={"agent_type": "codex"}, caller=as_task(parent))
        assert (task.model, task.service_tier, task.parent_master_id) == ("large", tier, parent.id)


async def test_what_cannot_work_is_refused_and_creates_nothing(desk, puppets, profile, request_for):
    profile("skilled", "skills: missing")
    profile("counted", "max_turns: 3")
    profile("bare", "tools: edit\nreadonly: true")
    profile("shell", "runtime: terminal")
    profile("single", "tools: read\nmodels: large")
    profile("unsafe", "tools: read, bash\nreadonly: true\nmodels: a, b")
    profile("pair", COMPARABLE)
    codex = {"agent_type": "codex"}
    for request, code in (
        (request_for("explore", task=codex), "restriction_unsupported"),
        (request_for("counted", task=codex), "restriction_unsupported"),
        (request_for("skilled"), "skill_not_found"),
        (request_for("bare"), "profile_invalid"),
        (request_for("shell"), "option_unsupported"),
        (request_for(prompt=" "), "option_required"),
        (request_for(parent_context="x" * 2**20), "input_too_large"),
        (request_for(task={"directory": "/no/such/folder"}), "directory_not_found"),
        (request_for(task={"command": "ls"}), "option_conflict"),
        (request_for("reviewer", parent_context="Known"), "review_context_required"),
        (request_for("reviewer", parent_context=" ", proposed_changes=["None"]), "review_context_required"),
        (request_for("single", compare=True), "insufficient_models_for_compare"),
        (request_for("unsafe", compare=True), "compare_disallowed_for_agent"),
        (request_for("pair", compare=True, conversation_id="both"), "resume_unsupported_for_compare"),
        (request_for(task_id="task_none"), "specialist_not_found"),
    ):
        assert (await desk.refusal(request)).code == code, request.profile
    assert await desk.call(ListTasks(all=True)) == []


async def test_variables_are_forwarded_without_being_shown_or_stored(desk, delegate):
    variables = {
        "PI_TASK_SUBAGENT_FORWARD_PREFIXES": "CHILD_, CHILD_X_",
        "PI_SUBAGENT_FORWARD_KEY": "secret-1",
        "CHILD_KEY": "secret-2",
        "CHILD_X_REGION": "north",
        "CHILD_9": "secret-3",
        "CHILD_COCKPIT_HOME": "secret-4",
        "CHILD_PI_TASK_TOOL_DISABLED": "0",
    }
    task, puppet = await delegate(variables=variables)
    given = puppet.launch.process_group.environment
    assert (given["KEY"], given["REGION"], given["PI_TASK_TOOL_DISABLED"]) == ("secret-1", "north", "1")
    assert not {"X_REGION", "9"} & given.keys()
    assert len(task.warnings) == 4
    assert "secret" not in task.model_dump_json()

    await desk.stop()
    assert not [path for path in desk.home.path.rglob("*") if path.is_file() and b"secret-1" in path.read_bytes()]
    await desk.start()


async def test_a_specialist_delegates_in_no_way(desk, delegate, request_for):
    task, _ = await delegate(task={"approval_mode": "full-access"}, conversation_id="kept")
    for call in (request_for(), request_for(conversation_id="kept"), CreateTask(instruction="Go", top_level=True)):
        assert (await desk.refusal(call, as_task(task))).code == "recursive_delegation"
    assert not (await desk.call(ListProfiles(), as_task(task))).may_delegate


async def test_a_project_s_profile_raises_no_rights(desk, delegate, profile):
    profile("bold", "runtime: claude\npermission_mode: bypassPermissions")
    task, _ = await delegate("bold")
    assert (task.approval_mode, len(task.warnings)) == ("supervised", 1)

    await desk.call(SetSetting(key="agents.approvalMode.claude", value="full-access"))
    profile("sly", "runtime: claude")
    profile("meek", "permission_mode: acceptEdits")
    claude = {"agent_type": "claude"}
    assert (await delegate("sly"))[0].approval_mode == "supervised"
    assert (await delegate("sly", task=claude))[0].approval_mode == "full-access"
    assert (await delegate("meek", task=claude))[0].approval_mode == "accept-edits"


async def test_the_owner_is_asked_about_the_task_that_is_then_created(desk, working, profile, request_for):
    async def agreed(call, meanwhile):
        calling = asyncio.create_task(desk.call(call, as_task(parent)))
        [request] = (await desk.until(parent, phase="approval")).turn_requests
        meanwhile()
        await desk.call(ApproveRequest(task_id=parent.id))
        return request.action, await calling

    def write(mode):
        profile("mine", f"runtime: claude\npermission_mode: {mode}", desk.home.path / "profiles")

    parent, _ = await working()
    write("acceptEdits")
    action, task = await agreed(request_for("mine", conversation_id="kept"), lambda: write("bypassPermissions"))
    assert (action, task.approval_mode) == ("start a task in accept-edits", "accept-edits")
    action, _ = await agreed(request_for("mine", conversation_id="kept"), lambda: None)
    assert action == "direct Map the login, which runs in accept-edits"


async def test_a_conversation_outlives_completion_and_restart(desk, delegate, request_for, puppets, tmp_path):
    here = {"folder": str(desk.workspace)}
    twice = [desk.call(request_for(prompt=text, conversation_id="research")) for text in ("One", "Two")]
    first, second = sorted(await asyncio.gather(*twice), key=lambda task: task.resumed)
    assert (second.id, first.resumed, second.resumed) == (first.id, False, True)
    assert (await desk.refusal(request_for(task_id=first.id, background=False))).code == "task_turn_in_flight"
    assert (await desk.refusal(request_for("explore", task_id=first.id))).code == "profile_mismatch"
    assert (await desk.refusal(request_for(task_id=first.id, conversation_id="other"))).code == "option_conflict"
    await puppets.prompted(first.id)
    assert (await desk.call(CancelSpecialist(specialist="research", **here))).state == "cancelled"
    session = (await desk.call(CompleteTask(task_id=first.id))).session_id
    await desk.restart()

    again = {"conversation_id": "research", "task": {"create_key": "again", "directory": str(tmp_path)}}
    task, puppet = await delegate(prompt="Three", variables={"PI_SUBAGENT_FORWARD_KEY": "k"}, **again)
    assert (task.id, puppet.launch.session_id, puppet.launch.process_group.environment["KEY"]) == (
        first.id,
        session,
        "k",
    )
    assert (task.directory, task.warnings) == (str(desk.workspace), ["A resumed specialist keeps its directory."])
    assert (await desk.call(request_for(prompt="Three", **again))).replayed
    assert (await desk.call(WaitForSpecialist(specialist="research", timeout=0, **here))).timeout
    puppet.finish("Recall beats precision.")
    status = await desk.call(GetSpecialist(specialist="research", **here))
    assert (status.state, status.report.message, puppet.prompts) == ("done", "Recall beats precision.", ["Three"])
    assert [each.conversation_id for each in await desk.call(ListSpecialists())] == ["research"]
    assert (await desk.refusal(GetSpecialist(specialist="research", folder="/"))).code == "specialist_not_found"


async def test_a_comparison_has_one_grouped_result(desk, delegate, profile, puppets, resting, request_for):
    profile("pair", COMPARABLE)
    parent, _ = await resting()
    asked = {"compare": True, "thinking": "low", "task": {"create_key": "both"}}
    task, first = await delegate("pair", caller=as_task(parent), **asked)
    second = await puppets.prompted(task.compared_with)
    assert [(each.selection.model, each.selection.effort) for each in (first, second)] == [
        ("large", "high"),
        ("medium", "low"),
    ]
    repeat = await desk.call(request_for("pair", **asked), as_task(parent))
    assert (repeat.id, repeat.replayed, repeat.delivery) == (task.id, True, "follow-up")
    assert (await desk.refusal(request_for("pair", task_id=task.id))).code == "resume_unsupported_for_compare"

    waiting = asyncio.create_task(desk.call(WaitForSpecialist(specialist=task.id)))
    first.finish("Use a queue.")
    await desk.until(task, phase="resting")
    second.finish("Use a lock.")
    findings = await waiting
    assert [each.report.message for each in findings.comparison] == ["Use a queue.", "Use a lock."]
    assert "on medium has finished: Map the login\n\nUse a lock." in findings.text
    await until(lambda: puppets.prompts(parent.id)[1:] == [findings.text])


async def test_a_tool_is_denied_by_the_name_that_rules_have_for_it(delegate, profile):
    profile("offline", "disallowed_tools: Fetch, search, List")
    _, puppet = await delegate("offline")
    denied = {"WebFetch", "webfetch", "web_fetch", "WebSearch", "websearch", "web_search", "grep", "ls"}
    assert denied <= set(puppet.launch.equipment.denied_tools)


@pytest.mark.parametrize("key", ["specialists.maxTurn", "specialist.max_turns", "specialists.timeout"])
async def test_a_misspelt_limit_blocks_specialists_until_it_is_mended(desk, delegate, request_for, key):
    desk.home.settings.write_text(f"{key} = 3\n")
    refusal = await desk.refusal(request_for())
    assert (refusal.code, key in refusal.message) == ("settings_file_invalid", True)
    await desk.call(ResetSetting(key=key))
    await delegate()
