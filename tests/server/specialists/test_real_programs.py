"""Specialists on the real agents, and from the real command line."""

import asyncio
import json

import pytest

from cockpit_server.protocol.operations.settings import SetSetting
from cockpit_server.protocol.operations.specialists import WaitForSpecialist
from cockpit_server.protocol.operations.turns import ApproveRequest
from tests.support.agent_homes import require
from tests.support.waiting import until


@pytest.mark.parametrize(
    ("agent", "matter", "tool", "key"),
    [
        ("pi", "", "write", "path"),
        ("cockpit", "model: openai/gpt-5", "write", "path"),
        ("claude", "", "Write", "file_path"),
    ],
)
async def test_a_read_only_specialist_cannot_write_and_knows_its_role(
    desk, profile, request_for, agent, matter, tool, key
):
    async def answer(prompt, **fields):
        await desk.call(request_for("quince", prompt, conversation_id="kept", background=False, **fields))
        return (await desk.call(WaitForSpecialist(specialist="kept", folder=str(desk.workspace)))).report.message

    require(agent)
    profile("quince", f"runtime: {agent}\nreadonly: true\n{matter}")
    note = desk.workspace / "note.txt"
    writing = json.dumps({key: str(note), "content": "Written"})
    assert tool in await answer(f"PLUM [[call: {tool} {writing}]]", task={"approval_mode": "accept-edits"})
    assert not note.exists()
    assert await answer("[[recall: PLUM]]") == "RECALL: yes"
    assert await answer("[[recall: You are quince]]") == "RECALL: yes"


async def test_claude_is_denied_a_tool_by_any_spelling_and_part_of_one_by_a_pattern(desk, profile, request_for):
    require("claude")
    profile("quince", "runtime: claude\ndisallowed_tools: web_fetch, Bash(touch denied:*)")
    fetch = json.dumps({"url": "nowhere", "prompt": "Read"})
    prompt = f"[[shell: touch denied]] [[shell: touch allowed]] [[call: WebFetch {fetch}]]"
    asked = request_for("quince", prompt, {"approval_mode": "accept-edits"}, conversation_id="kept", background=False)
    await desk.call(asked)
    found = await desk.call(WaitForSpecialist(specialist="kept", folder=str(desk.workspace), until_approval=True))
    assert (found.state, "WebFetch" in found.report.message) == ("done", True), found.report.message
    assert [(desk.workspace / name).exists() for name in ("denied", "allowed")] == [False, True]


async def test_an_agent_delegates_through_mcp_and_is_sent_the_result(desk):
    await desk.call(SetSetting(key="agents.mcp", value=True))
    asked = {"agent_type": "explore", "description": "Look", "prompt": "Where is login?", "runtime": "claude"}
    parent = await desk.create(f"[[call: mcp__cockpit__task {json.dumps(asked)}]]")
    await desk.until(parent, phase="approval")
    await desk.call(ApproveRequest(task_id=parent.id))

    async def has_heard():
        return any(role == "assistant" and "ECHO: Where is login?" in text for role, text in await desk.said(parent))

    await until(has_heard)


async def test_the_command_line(desk, puppets, cli, profile):
    async def newest_puppet(count):
        await until(lambda: len(puppets.started) == count)
        return await puppets.prompted(puppets.started[-1].task_id)

    broken = profile("broken", "fast: very")
    assert (await cli("profiles"))["broken"][0]["path"] == str(broken)
    assert (await cli("profiles", "get", "explore"))["readonly"]
    assert await cli.refusal("task", "create", "--compare", "--instruction", "Go") == (1, "option_required")

    review = [
        "--profile",
        "reviewer",
        "--conversation-id",
        "audit",
        "--parent-context",
        "Known",
        "--proposed-change",
        "None",
    ]
    created = await cli("task", "create", *review, "--instruction", "Review", "--workspace-group", "checks")
    assert (created["directory"], created["workspaceGroup"]) == (str(desk.workspace), "checks")
    puppet = await newest_puppet(1)
    assert (await cli("specialists", "cancel", "audit"))["state"] == "cancelled"

    running = asyncio.create_task(cli("task", "run", *review, "--instruction", "Again"))
    await until(lambda: puppet.turn)
    puppet.ask_to_run("git diff")
    assert (await running)["report"]["approvalEvent"] == "approval_waiting"
    await desk.call(ApproveRequest(task_id=created["id"]))
    puppet.finish("Ready.")
    assert (await cli("specialists", "wait", "audit"))["report"]["message"] == "Ready."
    assert [(each["conversationId"], each["state"]) for each in await cli("specialists")] == [("audit", "done")]
