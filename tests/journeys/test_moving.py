"""A conversation of the real Claude Code and Codex changes agent and account, is branched and is imported."""

import asyncio
import json
from asyncio.subprocess import DEVNULL

import pytest

from tests.support.samples import PNG
from tests.support.terminals import finish_onboarding
from tests.support.waiting import until

RECALL = "[[recall: {}]]".format
DUMMY_LOGIN = {
    "claudeAiOauth": {"accessToken": "dummy-work", "expiresAt": 4_102_444_800_000, "scopes": ["user:inference"]}
}


@pytest.fixture
async def say(cli, served):
    await served.start()

    async def say(task_id, text):
        return (await cli("task", "send", task_id, "--text", text, "--wait"))["report"]["message"]

    return say


async def test_a_conversation_goes_from_claude_code_to_codex_and_back(cli, served, say, machine):
    (machine.workspace / "shot.png").write_bytes(PNG)
    (machine.workspace / "fruit.txt").write_text("QUINCE")
    begun = await cli(
        *("task", "run", "--agent-type", "claude", "--directory", ".", "--media", "shot.png"),
        *("--instruction", "[[shell: cat fruit.txt]] [[say: Read.]]"),
    )
    task_id = begun["taskId"]
    await cli("task", "model", task_id, "gpt-5.5", "--agent-type", "codex")
    assert await say(task_id, RECALL("QUINCE")) == "RECALL: yes"
    await say(task_id, "Remember MEDLAR")

    await served.kill_with_hosts()
    await served.start()
    await cli("task", "model", task_id, "default", "--agent-type", "claude")
    assert await say(task_id, RECALL("MEDLAR")) == "RECALL: yes"
    await say(task_id, "Remember DAMSON")
    await cli("task", "model", task_id, "gpt-5.5", "--agent-type", "codex")
    assert await say(task_id, RECALL("DAMSON")) == "RECALL: yes"

    sessions = (await cli("task", "get", task_id))["agentSessions"]
    assert [(session["transplant"] or {}).get("method") for session in sessions] == [
        *(None, "codex_inject", "claude_session_file", "codex_inject")
    ]
    assert sessions[1]["transplant"]["images"] == 1
    assert sessions[1]["sessionId"] == sessions[3]["sessionId"]

    for agent_type in ("claude", "cockpit"):
        asked = f"[[reset]] {RECALL('MEDLAR')}"
        branch = await cli("task", "run", "--branch-from", task_id, "--agent-type", agent_type, "--instruction", asked)
        assert branch["report"]["message"] == "RECALL: yes"


@pytest.mark.parametrize(
    ("agent_type", "argv"), [("claude", ["-p"]), ("codex", ["exec", "--skip-git-repo-check", "-m", "gpt-5.5"])]
)
async def test_a_conversation_from_outside_is_imported_and_changes_account(cli, say, machine, home, agent_type, argv):
    (machine.workspace / "fruit.txt").write_text("QUINCE")
    prompt = "Which fruit? [[shell: cat fruit.txt]] [[say: Read.]]"
    outside = await asyncio.create_subprocess_exec(agent_type, *argv, prompt, cwd=machine.workspace, stdin=DEVNULL)
    assert await outside.wait() == 0
    [found] = await cli("task", "import", "--agent-type", agent_type, "--directory", ".")
    [original] = machine.home.rglob(f"*{found['sessionId']}.jsonl")
    before = original.read_bytes()

    task_id = (await cli("task", "import", found["sessionId"][:8], "--agent-type", agent_type))["taskId"]
    conversation = (await cli("task", "get", task_id))["conversation"]
    assert [conversation[0]["text"], conversation[-2]["text"]] == [prompt, "Read."]
    assert "QUINCE" in next(item["text"] for item in conversation if item["role"] == "tool")
    assert await say(task_id, f"MEDLAR {RECALL('QUINCE')}") == "RECALL: yes"
    assert original.read_bytes() == before

    work = await cli("accounts", "create", "work", "--agent-type", agent_type)
    if agent_type == "claude":  # Codex's scripted provider needs no login
        assert await cli.refusal("task", "account", task_id, "work") == (1, "no_signed_in_account")
        (home.path / "accounts" / work["id"] / ".credentials.json").write_text(json.dumps(DUMMY_LOGIN))
    assert (await cli("task", "account", task_id, "work"))["accountProfileId"] == work["id"]
    assert await say(task_id, f"DAMSON {RECALL('QUINCE')}") == "RECALL: yes"
    assert ("work" in await say(task_id, "[[info]]")) == (agent_type == "claude")
    await cli("task", "account", task_id, "default")
    assert await say(task_id, RECALL("DAMSON")) == "RECALL: yes"


@pytest.mark.parametrize("agent_type", ["claude", "codex"])
async def test_a_conversation_is_taken_over_and_comes_back(cli, say, machine, tmux, agent_type):
    finish_onboarding(machine)
    begun = await cli("task", "run", "--agent-type", agent_type, "--directory", ".", "--instruction", "QUINCE")
    task_id = begun["taskId"]
    pane = tmux.open(f"cockpit task takeover {task_id}")
    await tmux.shows(pane, "ECHO: QUINCE")
    assert await say(task_id, f"MEDLAR {RECALL('QUINCE')}") == "RECALL: yes"

    async def has_quit():
        tmux.press(pane, "C-c", "C-c")  # together, since either agent ends only on two within a second
        return not (await cli("task", "get", task_id))["isTakenOver"]

    await until(has_quit)
    task = await cli("task", "get", task_id, "--turns", 9)
    assert (task["uiMode"], task["approvalMode"], task["needsResume"]) == ("visual", "supervised", False)
    assert {"RECALL: yes", "Back in Cockpit"} <= {item["text"] for item in task["conversation"]}
    assert await say(task_id, RECALL("MEDLAR")) == "RECALL: yes"
