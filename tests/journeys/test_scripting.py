"""Scripts and agents drive real Claude Code and Codex through the CLI."""

import asyncio

import pytest

from tests.support.terminals import finish_onboarding
from tests.support.waiting import until

both_agents = pytest.mark.parametrize("agent", ["claude", "codex"])


@pytest.fixture(autouse=True)
async def running_server(served):
    await served.start()


async def run(cli, agent, instruction, *options):
    return await cli("task", "run", "--agent-type", agent, "--directory", ".", "--instruction", instruction, *options)


async def ask(cli, task_id, text):
    return (await cli("task", "send", task_id, "--text", text, "--wait"))["report"]


@both_agents
async def test_a_script_approves_answers_steers_and_cancels(served, cli, machine, agent):
    ran = await run(cli, agent, "[[write: notes.txt :: hello]] [[question: Which colour? | Red | Blue]]")
    task_id, [request] = ran["taskId"], ran["task"]["turnRequests"]
    assert (ran["report"]["approvalEvent"], request["requestType"]) == ("approval_waiting", "file_change_approval")
    assert "+hello" in request["changes"][0]["diff"]
    await cli("task", "approve", task_id)
    await served.task(task_id, stopReason="question")
    await cli("task", "answer", task_id, "--text", "Blue")
    assert "Blue" in (await served.result(task_id))["message"]
    assert (machine.workspace / "notes.txt").read_text() == "hello\n"

    await cli("task", "send", task_id, "--text", "[[shell: touch one]]")
    await served.task(task_id, stopReason="approval")
    steering = await cli.start("task", "send", task_id, "--steer", "--text", "[[say: Steered]]")
    await served.task(task_id, queuedMessages=0, stopReason="approval")
    await until(lambda: has_said(served, task_id, "[[say: Steered]]"))
    await cli("task", "deny", task_id)
    await steering.communicate()
    assert "Steered" in (await served.result(task_id, since=3))["message"]

    await cli("task", "send", task_id, "--text", "[[shell: touch two]]")
    await served.task(task_id, stopReason="approval")
    await cli("task", "send", task_id, "--steer", "--text", "Never read")
    assert [message["text"] for message in (await cli("task", "cancel", task_id))["dropped"]] == ["Never read"]
    assert (await cli("task", "wait", task_id))["report"]["outcome"] == "interrupted"
    assert (await cli("task", "get", task_id))["usage"]["inputTokens"] > 0


async def has_said(served, task_id, text):
    return any(text in item["text"] for item in (await served.task(task_id))["conversation"])


@both_agents
async def test_a_conversation_survives_a_killed_server_and_ends_with_a_clear(served, cli, agent):
    task_id = (await run(cli, agent, "The word is WALRUS", "--effort", "low"))["taskId"]
    await served.kill_with_hosts()
    await served.start()
    assert (await cli("task", "get", task_id))["needsResume"]
    assert (await ask(cli, task_id, "[[recall: WALRUS]]"))["message"] == "RECALL: yes"
    assert "effort=low" in (await ask(cli, task_id, "[[info]]"))["message"]

    await cli("task", "resume", task_id, "--fresh-session")
    assert (await ask(cli, task_id, "[[recall: WALRUS]]"))["message"] == "RECALL: yes"
    await cli("task", "compact", task_id)
    assert (await cli("task", "wait", task_id))["report"]["outcome"] == "completed"
    assert await has_said(served, task_id, "Conversation compacted")
    await cli("task", "clear", task_id, "--confirm")
    assert (await ask(cli, task_id, "[[recall: WALRUS]]"))["message"] == "RECALL: no"
    assert len((await cli("task", "get", task_id))["agentSessions"]) == 3


@pytest.mark.parametrize(("agent", "model"), [("claude", "sonnet"), ("codex", "gpt-5.5")])
async def test_a_script_changes_model_and_mode_and_starts_a_goal(served, cli, machine, agent, model):
    task_id = (await run(cli, agent, "Hello"))["taskId"]
    assert await cli.refusal("task", "model", task_id, "abacus") == (1, "invalid_model")
    await cli("task", "model", task_id, model, "--effort", "high")
    info = (await ask(cli, task_id, "[[info]]"))["message"]
    assert model in info
    assert "effort=high" in info

    await cli("task", "approval-mode", task_id, "accept-edits")
    await cli("task", "goal", "start", task_id, "--objective", "[[write: goal.txt :: met]] [[goal: complete]]")
    await until(lambda: goal_is_complete(served, task_id))
    assert (machine.workspace / "goal.txt").read_text() == "met\n"


async def goal_is_complete(served, task_id):
    return ((await served.task(task_id))["goal"] or {}).get("state") == "complete"


@both_agents
async def test_errors_are_states_with_a_next_step_and_talk_of_a_limit_is_not_one(served, cli, agent):
    subscriber = cli.with_environment(ANTHROPIC_API_KEY="", CLAUDE_CODE_OAUTH_TOKEN="dummy")
    talker = await run(subscriber, agent, "[[say: You've hit your usage limit. It resets at 5pm.]]")
    assert talker["task"]["stopReason"] == "turn_ended"

    task_id = talker["taskId"]
    assert (await ask(cli, task_id, "[[error: 401]]"))["errorReason"] == "signed_out"
    assert "login" in (await cli("task", "get", task_id))["nextStep"]
    assert (await cli("task", "reconnect", task_id))["readyForNextPrompt"]
    await ask(cli, task_id, "[[reset]] [[error: usage-limit]]")
    limited = await cli("task", "get", task_id)
    assert (limited["status"], limited["stopReason"]) == ("waiting_confirmation", "usage_limit")
    assert limited["usageLimitResetAt"].endswith("Z")


async def test_agents_started_together_in_a_new_home_each_get_their_own_prompt_whole(cli):
    agents = ["codex"] * 8 + ["claude"] * 2
    answers = [f"answer {number} " * (200 + 50 * number) + "end" for number in range(len(agents))]
    runs = [run(cli, agent, f"[[say: {answer}]]") for agent, answer in zip(agents, answers, strict=True)]
    assert [ran["report"]["message"] for ran in await asyncio.gather(*runs)] == answers


async def test_codex_in_its_sandbox_delegates_to_claude_code_and_gets_the_report(served, cli):
    delegate = "cockpit task run --agent-type claude --directory . --instruction '[[say: The child speaks]]'"
    script = f"[[shell: cockpit doctor]] [[shell: {delegate} | grep -o '.message.:.The child speaks.']]"
    parent = await run(cli, "codex", script, "--approval-mode", "accept-edits")

    answer = parent["report"]["message"].replace("\\", "")
    assert '"effectiveTransport":"fileIpc"' in answer
    assert '"message":"The child speaks"' in answer
    _, child = await cli("task", "list", "--parent", parent["taskId"])
    assert child["agentType"] == "claude"


async def test_codex_cannot_leave_its_sandbox_through_cockpit_unless_the_owner_agrees(served, cli, machine, home):
    outside = machine.home / "outside"
    attempts = [f"touch {outside}", f"touch {home.settings}", f"cockpit task run --command 'touch {outside}'"]
    ran = await run(cli, "codex", f"[[shell: {'; '.join(attempts)}]]", "--approval-mode", "accept-edits")
    [request] = ran["task"]["turnRequests"]
    assert (request["requestType"], request["action"]) == ("cockpit_approval", "start a task in a terminal")

    await cli("task", "deny", ran["taskId"])
    assert "owner_denied" in (await served.result(ran["taskId"]))["message"]
    assert not outside.exists()
    assert not home.settings.exists()
    await ask(cli, ran["taskId"], f"[[shell: {attempts[2]}]]")
    await cli("task", "approve", ran["taskId"])
    await until(outside.exists)


@both_agents
async def test_an_agents_own_interface_is_driven_by_send(served, cli, machine, agent):
    await asyncio.to_thread(finish_onboarding, machine)
    ran = await run(cli, agent, "[[say: From my own screen]]", "--ui-mode", "terminal")
    assert ran["report"]["message"] == "From my own screen"
    assert ran["task"]["waitingReasonSource"] == {"claude": "hook", "codex": "status_file"}[agent]
    assert (await ask(cli, ran["taskId"], "[[say: Once more]]"))["message"] == "Once more"
    assert await cli.refusal("task", "cancel", ran["taskId"]) == (1, "turn_lifecycle_unsupported")
