"""What only Codex does."""

import json
from pathlib import Path

import pytest

from cockpit_server.host.agents import events
from cockpit_server.host.agents.codex import tools
from cockpit_server.host.agents.runtime import AgentError, Prompt, Selection
from cockpit_server.protocol.agents import ApprovalMode
from tests.support.scripted_model.server import Handler
from tests.support.waiting import until

ASYNC_QUESTION = '[[tool: request_user_input_async {"questions": [{"title": "Which?", "options": ["A", "B"]}]}]]'


@pytest.fixture
def agent():
    return "codex"


def configure(machine, after, lines):
    """Add lines to the user's configuration, after a table's heading or, with "", at the top."""
    path = machine.home / ".codex/config.toml"
    path.write_text(path.read_text().replace(after, f"{after}\n{lines}\n", 1))
    return path


async def output_of(run, command):
    await run.ask(f"[[shell: {command}]]")
    return run.all(events.ToolFinished)[-1].output


async def test_the_sandbox_adds_the_ipc_folder_to_the_users_own_roots(start, machine):
    ipc, own, other = (machine.home / name for name in ("ipc", "own", "other"))
    for folder in (ipc, own, other):
        folder.mkdir()
    config = configure(machine, "[sandbox_workspace_write]", f'writable_roots = ["{own}"]')
    before = config.read_text()

    async def check(run, name):
        fifo = ipc / name
        command = f"mkfifo {fifo}; echo through > {fifo} & cat {fifo}; touch {own / name} {other / name} 2> /dev/null"
        assert await output_of(run, f"{command}; echo $CODEX_SANDBOX_NETWORK_DISABLED") == "through\n1\n"
        assert (own / name).exists()
        assert not (other / name).exists()

    await check(await start(mode=ApprovalMode.ACCEPT_EDITS, ipc_folder=ipc), "fresh")
    lowered = await start(mode=ApprovalMode.FULL_ACCESS, ipc_folder=ipc)
    await lowered.set_mode(ApprovalMode.ACCEPT_EDITS)
    await check(lowered, "lowered")
    await lowered.stop()
    await check(await start(mode=ApprovalMode.ACCEPT_EDITS, ipc_folder=ipc, session_id=lowered.session_id), "resumed")
    assert config.read_text().startswith(before)


async def test_a_fifo_carries_data_into_and_out_of_the_sandbox(start, machine):
    ipc = machine.home / "ipc"
    ipc.mkdir()
    run = await start(mode=ApprovalMode.ACCEPT_EDITS, ipc_folder=ipc)
    await run.send(f"[[shell: cd {ipc}; mkfifo request reply; echo ping > request; cat reply]]")
    await until((ipc / "reply").exists)
    outside = await run.process_group.spawn(["sh", "-c", f"cd {ipc}; echo $(cat request) pong > reply"])
    await outside.communicate()
    await run.reply()
    assert run.all(events.ToolFinished)[-1].output == "ping pong\n"


async def test_the_users_own_instructions_and_environment_policy_are_kept(start, machine):
    with configure(machine, "", 'developer_instructions = "OSTRICH"').open("a") as config:
        config.write('[shell_environment_policy]\ninherit = "core"\ninclude_only = ["HOME", "OWN"]\n')
        config.write('set = { OWN = "mine" }\n')
    identity = {"AGI_COCKPIT_SECRET_TASK_TOKEN": "dummy"}
    run = await start(mode=ApprovalMode.ACCEPT_EDITS, system_prompt="ZEBRA", environment=identity)
    await run.ask("[[recall: OSTRICH]][[recall: ZEBRA]]")
    assert run.texts() == ["RECALL: yes", "RECALL: yes"]
    assert await output_of(run, "echo $OWN $AGI_COCKPIT_SECRET_TASK_TOKEN $SCRIPTED_KEY") == "mine dummy\n"


async def test_moved_and_deleted_files_are_named_in_the_request(start, machine):
    for name in ("old", "gone"):
        (machine.workspace / name).write_text("text\n")
    hunks = "*** Update File: old\n*** Move to: new\n@@\n-text\n+other\n*** Delete File: gone\n"
    patch = f"*** Begin Patch\n{hunks}*** End Patch"
    run = await start()
    await run.send(f"[[tool: apply_patch {json.dumps(patch)}]]")
    changes = (await run.next_request()).content.changes
    assert {Path(change.path).name: (change.kind, change.diff) for change in changes} == {
        "gone": ("delete", "@@ -1 +0,0 @@\n-text\n"),
        "old": ("delete", ""),
        "new": ("add", "@@ -1 +1 @@\n-text\n+other\n"),
    }


async def test_in_auto_the_reviewer_decides(start, machine):
    run = await start(mode=ApprovalMode.AUTO)
    await run.ask(f"[[escalate: touch {machine.home}/fine]][[escalate: touch {machine.home}/RISKY]]")
    assert (machine.home / "fine").exists()
    assert not (machine.home / "RISKY").exists()
    assert "reviewer refused" in str(run.all(events.Noted))
    assert not run.all(events.RequestRaised | events.ModeChanged)


async def test_the_service_tier_can_be_set_and_taken_back(start):
    run = await start(selection=Selection(service_tier="fast"))
    assert run.all(events.ModelsListed)[0].models[0].service_tiers == ["standard", "fast"]
    assert "tier=priority" in await run.ask("[[info]]")
    await run.stop()

    resumed = await start(selection=Selection(service_tier="standard"), session_id=run.session_id)
    assert "tier=None" in await resumed.ask("[[info]]")
    assert "tier=priority" in await resumed.ask("[[info]]", selection=Selection(service_tier="fast"))
    assert "tier=None" in await resumed.ask("[[info]]", selection=Selection(service_tier="standard"))
    assert [event.service_tier for event in run.all(events.ModelResolved)] == ["fast"]
    assert [event.service_tier for event in resumed.all(events.ModelResolved)] == ["standard", "fast", "standard"]


async def test_its_warnings_limits_and_denials_and_a_broken_mcp_server_are_shown(start, machine, monkeypatch):
    limit = {"x-codex-primary-used-percent": "91", "x-codex-primary-window-minutes": "300"}
    start_reply = Handler.start_reply
    monkeypatch.setattr(Handler, "start_reply", lambda self, status, own: start_reply(self, status, own | limit))
    (rules := machine.home / ".codex/rules").mkdir()
    (rules / "a.rules").write_text('prefix_rule(pattern=["mkdir"], decision="forbidden", justification="Ask Ann.")')
    with configure(machine, "", 'model = "unheard-of"').open("a") as config:
        config.write('[mcp_servers.broken]\ncommand = "false"\n')
    run = await start()
    await run.ask("[[shell: mkdir made]]")
    (denied,) = run.all(events.ToolFinished)
    assert (denied.status, denied.output) == ("denied", "One of Codex's own rules forbids this command. Ask Ann.")
    assert run.events.count(events.Noted("You have used 91% of your 5h limit for Codex.")) == 1
    await until(lambda: events.Noted("Codex could not start the MCP server broken.") in run.events)
    notes = str(run.all(events.Noted))
    assert "unheard-of" in notes
    assert "default_mode_request_user_input" not in notes  # which Cockpit itself turns on


async def test_without_a_login_it_does_not_start_but_lists_its_models(start, machine):
    config = machine.home / ".codex/config.toml"
    config.write_text(config.read_text().replace('env_key = "SCRIPTED_KEY"', "requires_openai_auth = true"))
    with pytest.raises(AgentError) as raised:
        await start()
    assert raised.value.failure.reason == "signed_out"
    assert start.runs[0].all(events.ModelsListed)


async def test_a_broken_configuration_fails_the_start_in_codexs_words(start, machine):
    configure(machine, "", "model = [")
    with pytest.raises(AgentError, match=r"config\.toml") as raised:
        await start()
    assert raised.value.failure.reason == "start_failed"


async def test_a_thread_that_is_in_use_is_not_called_lost(start):
    holder = await start()
    await holder.ask("Hello")
    with pytest.raises(AgentError) as raised:
        await start(session_id=holder.session_id)
    assert raised.value.failure.reason == "start_failed"


@pytest.mark.parametrize("way", ["answer", "steer", "deny", "cancel"])
async def test_a_question_that_does_not_block_keeps_the_turn_open(start, way):
    run = await start()
    turn = await run.send(ASYNC_QUESTION)
    request = await run.next_request()
    (question,) = request.content.questions
    await until(lambda: not run.runtime.is_working())
    assert not run.all(events.TurnEnded)

    match way:
        case "answer":
            await run.runtime.answer(request.key, {question.id: ["B"]})
            assert await run.reply() == "ECHO: Which?\nB"
        case "steer":
            await run.runtime.steer(turn, Prompt("Neither"))
            assert await run.reply() == "ECHO: Neither"
        case "deny":
            await run.runtime.deny(request.key, "")
            assert (await run.ended()).outcome == "completed"
        case "cancel":
            await run.runtime.cancel(turn)
            assert (await run.ended()).outcome == "interrupted"
    assert not run.all(events.TurnStarted)


async def held_in_a_goals_own_turn(start):
    """Each turn of the goal waits for an approval."""
    run = await start()
    await run.runtime.start_goal(run.begin(), "[[shell: touch made]]", Selection())
    await run.allow_next()
    return run, await run.next_request()


async def test_a_goal_begins_turns_until_a_cancel_pauses_it(start):
    run, request = await held_in_a_goals_own_turn(start)
    await run.runtime.cancel(request.turn)
    assert (await run.ended(request.turn)).outcome == "interrupted"
    await until(lambda: run.latest(events.GoalChanged).goal.state == "paused")
    assert await run.ask("[[say: next]]") == "next"
    assert run.all(events.TurnStarted) == [events.TurnStarted(request.turn)]


async def test_a_goal_that_is_paused_without_a_cancel_begins_no_further_turn(start):
    run, request = await held_in_a_goals_own_turn(start)
    await run.runtime.pause_goal()
    await until(lambda: run.latest(events.GoalChanged).goal.state == "paused")
    await run.runtime.allow(request.key)
    await run.ended(request.turn)
    assert await run.ask("[[say: next]]") == "next"
    assert run.all(events.TurnStarted) == [events.TurnStarted(request.turn)]


async def test_a_prompt_takes_over_a_turn_that_the_goal_has_just_begun(start):
    run, request = await held_in_a_goals_own_turn(start)
    await run.send("[[goal: complete]][[say: taken over]]")
    assert await run.ended(request.turn)
    assert (await run.allow_next()).turn == run.turn
    assert await run.reply() == "taken over"


async def test_a_goal_outlives_a_lowered_mode(start):
    run = await start(mode=ApprovalMode.FULL_ACCESS)
    gate = run.machine.root / "lowered"
    await run.runtime.start_goal(run.begin(), f"[[wait: {gate}]][[say: working]][[sleep: 0.2]]", Selection())
    await run.set_mode(ApprovalMode.SUPERVISED)
    gate.touch()
    assert (await run.ended()).outcome == "completed"
    await run.nth(events.TurnStarted)
    assert run.all(events.GoalChanged)[-1].goal.state == "active"


async def test_a_sub_agent_asks_for_approval_but_its_text_stays_out(start, machine):
    run = await start()
    spawn = '{"task_name": "helper", "message": "[[shell: touch made]][[say: inner voice]]", "fork_turns": "none"}'
    await run.send(f"[[tool: spawn_agent {spawn}]][[tool: wait_agent]][[say: outer]]")
    assert (await run.allow_next()).content.detail == "touch made"
    assert await run.reply() == "outer"
    assert (machine.workspace / "made").exists()
    assert "inner voice" not in run.texts()


async def test_cancel_ends_a_sub_agents_command_too(start):
    run = await start(mode=ApprovalMode.ACCEPT_EDITS)
    spawn = '{"task_name": "helper", "message": "[[shell: sleep 600]]", "fork_turns": "none"}'
    turn = await run.send(f"[[tool: spawn_agent {spawn}]][[tool: wait_agent]]")
    await until(lambda: run.processes("sleep"))
    await run.runtime.cancel(turn)
    assert (await run.ended()).outcome == "interrupted"
    await until(lambda: not run.processes("sleep"))


def test_a_generated_image_is_named_by_its_file():
    item = {"type": "imageGeneration", "id": "1", "status": "completed", "savedPath": "/a.png"}
    assert (tools.status(item), tools.output(item)) == ("done", "/a.png")
    assert tools.status(item | {"failure": {"type": "usageLimitExceeded"}}) == "failed"


@pytest.mark.parametrize("command", ["./bash -lc ls", "/tmp/bash -c ls", "/bin/bash -lc ls extra", "/bin/sh -c 'open"])
def test_only_a_system_shell_is_left_out_of_a_command(command):
    assert tools.script(command) == command
