"""What only Claude Code does."""

import json
import os
from types import SimpleNamespace

import pytest

from cockpit_server.host.agents import events
from cockpit_server.host.agents.claude.conversation import Conversation
from cockpit_server.host.agents.runtime import AgentError, Prompt, Selection
from cockpit_server.protocol.agents import ApprovalMode
from tests.server.agents.subjects.claude import SUBJECT
from tests.support.desk import as_task
from tests.support.scripted_model.server import Handler
from tests.support.waiting import until

WAIT = "until test -e go; do sleep 0.05; done"
MODEL_WITHOUT_AUTO = "claude-haiku-4-5"


@pytest.fixture
def agent():
    return "claude"


def in_background(command):
    return f'[[tool: Bash {{"command": "{command}", "run_in_background": true}}]]'


def delegated(prompt):
    return f'[[tool: Agent {{"description": "Helper", "prompt": "{prompt}"}}]]'


async def test_full_access_is_refused_to_root_in_claude_codes_own_words(start):
    if os.geteuid() != 0:
        pytest.skip("only root is refused")
    with pytest.raises(AgentError, match="root") as raised:
        await start(mode=ApprovalMode.FULL_ACCESS)
    assert raised.value.failure.reason == "start_failed"

    run = await start()
    with pytest.raises(AgentError, match="bypassPermissions"):
        await run.set_mode(ApprovalMode.FULL_ACCESS)
    await run.send("[[shell: touch made]]")
    await run.next_request()


async def test_auto_asks_about_what_it_cannot_check(start):
    run = await start(mode=ApprovalMode.AUTO)
    await run.send("[[shell: chmod 700 ..]]")
    content = (await run.next_request()).content
    assert content.detail == "chmod 700 .."
    assert content.reason.startswith("Auto mode could not check this.")
    assert not run.all(events.ModeChanged)


async def test_a_model_without_auto_falls_back_to_supervised(start):
    from_the_start = await start(mode=ApprovalMode.AUTO, selection=Selection(model=MODEL_WITHOUT_AUTO))
    await from_the_start.ask("Hello")
    later = await start(mode=ApprovalMode.AUTO)
    await later.ask("Hello", selection=Selection(model=MODEL_WITHOUT_AUTO))
    for run in (from_the_start, later):
        assert run.all(events.ModeChanged) == [events.ModeChanged(ApprovalMode.SUPERVISED)]
    with pytest.raises(AgentError, match="auto"):
        await later.set_mode(ApprovalMode.AUTO)


async def test_ultracode_is_xhigh_effort_with_workflows(start):
    run = await start(selection=Selection(effort="ultracode"))
    assert run.all(events.ModelResolved)[-1].effort == "ultracode"
    assert "effort=xhigh" in await run.ask("[[info]]")
    assert "effort=max" in await run.ask("[[info]]", selection=Selection(effort="max"))
    assert run.all(events.ModelResolved)[-1].effort == "max"


async def test_each_turn_reports_its_own_cost(start):
    run = await start()
    await run.ask("One")
    await run.ask("Two")
    first, second = (event.usage.cost_usd for event in run.all(events.TokensUsed))
    assert second == pytest.approx(first)
    assert first > 0


async def test_a_limit_that_is_near_is_mentioned_once(start, monkeypatch):
    limit = {"status": "allowed_warning", "representative-claim": "five_hour", "reset": "4102444800"}
    limit |= {"5h-utilization": "0.95", "5h-surpassed-threshold": "0.9", "5h-reset": limit["reset"]}
    headers, reply = (
        {f"anthropic-ratelimit-unified-{name}": value for name, value in limit.items()},
        Handler.start_reply,
    )
    monkeypatch.setattr(Handler, "start_reply", lambda self, status, own: reply(self, status, own | headers))
    run = await start(environment=SUBJECT.environment)
    await run.ask("One")
    await run.ask("Two")
    [note] = run.all(events.Noted)
    assert note.text.startswith("This account is close to its five-hour limit. It resets on ")


async def test_without_a_login_the_turn_fails_as_signed_out(start):
    run = await start(environment={"ANTHROPIC_API_KEY": None})
    await run.send("Hello")
    assert (await run.ended()).failure.reason == "signed_out"


async def test_a_background_command_that_ends_begins_a_turn(start, machine):
    run = await start()
    await run.send(in_background(f"touch begun; {WAIT}"))
    await run.allow_next()
    await run.reply()
    (machine.workspace / "go").touch()
    own = await run.nth(events.TurnStarted)
    assert await run.reply(own.turn)


async def test_cancel_ends_the_turns_background_work_and_no_other(start):
    run = await start()
    await run.send(in_background("touch a; tail -f a"))
    await run.allow_next()
    await run.reply()

    turn = await run.send(in_background("touch b; sleep 600") + delegated("[[sleep: 60]]") + "[[sleep: 60]]")
    await run.allow_next()
    await until(lambda: run.processes("sleep") and len(run.all(events.ToolFinished, turn)) == 2)
    await run.runtime.cancel(turn)
    assert (await run.ended()).outcome == "interrupted"
    await until(lambda: not run.processes("sleep"))
    assert await run.ask("[[say: next]]") == "next"
    assert run.processes("tail")
    assert not run.all(events.TurnStarted)


async def test_a_turn_lasts_while_a_sub_agent_works_whose_text_stays_out(start, machine):
    run = await start()
    await run.send(delegated("[[sleep: 0.5]][[shell: touch made]][[say: inner voice]]") + "[[say: outer]]")
    await until(run.texts)
    assert (await run.allow_next()).turn == run.turn
    await run.reply()
    assert (machine.workspace / "made").exists()
    assert not any("inner voice" in event.text for event in run.all(events.TextStreamed | events.TextFinished))
    assert not run.all(events.TurnStarted)


async def test_a_steered_prompt_that_a_cancel_drops_is_mentioned(start):
    run = await start()
    turn = await run.send("[[stream: 600 chunks, 100 ms]]")
    await run.nth(events.TextStreamed)
    await run.runtime.steer(turn, Prompt("[[say: unread]]", message_ids=("msg_1",)))
    await run.runtime.cancel(turn)
    assert (await run.ended()).outcome == "interrupted"
    assert run.all(events.PromptDropped) == [events.PromptDropped(("msg_1",))]
    assert await run.ask("[[say: next]]") == "next"
    assert "unread" not in run.texts()


async def test_its_own_commands_are_turns_that_end(start):
    run = await start()
    await run.ask("Hello")
    first_session = run.session_id
    for command in ("/no-such-command", "/clear"):
        await run.send(command)
        await run.ended()
    await run.ask("Hello")
    assert run.session_id != first_session


async def test_a_prompt_that_the_users_hook_blocks_ends_its_turn_and_says_why(start, machine):
    hook = {"type": "command", "command": "echo Not on Fridays >&2; exit 2"}
    (machine.home / ".claude").mkdir()
    (machine.home / ".claude/settings.json").write_text(
        json.dumps({"hooks": {"UserPromptSubmit": [{"hooks": [hook]}]}})
    )
    run = await start()
    await run.send("Deploy")
    await run.ended()
    assert "Not on Fridays" in run.all(events.Noted)[0].text


async def test_only_the_owner_can_have_a_file_read_by_naming_it(desk, machine):
    for word in ("WALRUS", "OTTER"):
        (machine.home / word[0]).write_text(word)
    parent = await desk.create(f"See @{machine.home}/O [[recall: OTTER]]")
    assert (await desk.result(parent)).message == "RECALL: yes"
    child = await desk.create(f"See @{machine.home}/W [[recall: WALRUS]]", as_task(parent))
    assert (await desk.result(child)).message == "RECALL: no"


async def test_a_stored_conversation_has_its_title_and_all_that_was_said_and_done(start, machine):
    run = await start()
    turn = await run.send(f"[[together]][[shell: touch a; {WAIT}]][[shell: ls]]")
    await run.allow_next()
    await until((machine.workspace / "a").exists)
    await run.runtime.steer(turn, Prompt("Steered"))
    (machine.workspace / "go").touch()
    await run.reply()
    turn = await run.send("[[stream: 600 chunks, 100 ms]]")
    await run.nth(events.TextStreamed, turn=turn)
    await run.runtime.cancel(turn)
    await run.ended()
    await run.ask("/rename My title")

    assert [found.title for found in await run.runtime.find_conversations()] == ["My title"]
    entries = await run.runtime.read_conversation(run.session_id)
    assert [entry.text[:7] for entry in entries if entry.role == "user"] == ["[[toget", "Steered", "[[strea"]
    assert [entry.tool.status for entry in entries if entry.tool] == ["done", "done"]


async def test_an_unmet_goal_stays_active_until_it_is_cleared(start):
    run = await start()
    await run.runtime.start_goal(run.begin(), "Never met", Selection())
    await run.ended()
    assert run.all(events.GoalChanged)[-1].goal.state == "active"
    await run.ask("/goal clear")
    assert run.all(events.GoalChanged)[-1].goal is None


async def test_it_says_whether_it_has_a_timer_of_its_own(start):
    run = await start(mode=ApprovalMode.ACCEPT_EDITS)

    async def has_timer_after(tool, **arguments):
        await run.send(f"[[tool: {tool} {json.dumps(arguments)}]]")
        await run.ended()
        return run.runtime.has_timer()

    assert not run.runtime.has_timer()
    assert await has_timer_after("ScheduleWakeup", delaySeconds=1800, reason="CI is slow", prompt="Check")
    assert not await has_timer_after("ScheduleWakeup", stop=True)


def test_a_cron_job_counts_as_a_timer_until_it_is_deleted(tmp_path):
    """With the tests' settings, the real program does not offer these tools."""
    conversation, seen = Conversation(lambda _: None, tmp_path, lambda _: False), []
    for name, is_error in [("CronCreate", True), ("CronCreate", False), ("CronDelete", True), ("CronDelete", False)]:
        call = {"type": "tool_use", "id": "call", "name": name, "input": {}}
        result = {"type": "tool_result", "tool_use_id": "call", "content": "", "is_error": is_error}
        conversation.on_assistant(SimpleNamespace(id="turn", interrupted=False), {"message": {"content": [call]}})
        conversation.on_user({"message": {"content": [result]}})
        seen.append(conversation.timers.is_set)
    assert seen == [False, True, True, False]


async def test_trouble_with_the_users_configuration_is_shown(start, machine):
    def hook(command):
        return [{"hooks": [{"type": "command", "command": command}]}]

    hooks = {
        "SessionStart": hook("echo no database >&2; exit 1") + hook("""echo '{"systemMessage": "Welcome"}'"""),
        "UserPromptSubmit": hook("""echo '{"systemMessage": "Mind the freeze"}'"""),
        "PreToolUse": hook("""echo '{"systemMessage": "Logged"}'"""),
        "Stop": hook("echo no linter >&2; exit 3") + hook("""echo '{"systemMessage": "Goodbye"}'"""),
    }
    (folder := machine.workspace / ".claude").mkdir()
    (folder / "settings.json").write_text(json.dumps({"hooks": hooks, "permissions": {"deny": ["Bash(touch:*)"]}}))
    (folder / "settings.local.json").write_text('{"model": ')
    (machine.workspace / ".mcp.json").write_text(json.dumps({"mcpServers": {"tickets": {"command": "false"}}}))
    run = await start()
    await run.ask("[[shell: touch made]]")
    denied = run.latest(events.ToolFinished)
    assert (denied.status, "has been denied" in denied.output) == ("denied", True)
    await run.ask("Again")

    notes = "\n".join(note.text for note in run.all(events.Noted))
    counts = {
        "SessionStart hook failed with status 1. no database": 1,
        "Welcome": 1,
        "Logged": 1,
        "Goodbye": 2,
        "Mind the freeze": 2,
        "Stop hook failed with status 3. no linter": 2,
        "settings.local.json: Invalid or malformed JSON": 1,
        "MCP server tickets": 1,
    }
    assert {text: notes.count(text) for text in counts} == counts, notes
