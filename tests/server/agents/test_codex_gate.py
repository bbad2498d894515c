"""Codex's tool calls on their way through the gate."""

import json
import re
import sys

import pytest

from cockpit_server.host.agents import events
from cockpit_server.host.agents.codex import hook, patches
from cockpit_server.host.agents.registry import AGENTS
from cockpit_server.host.agents.runtime import AgentError, Selection
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.tasks.accounts import AccountStore
from tests.server.agents import form_server
from tests.server.agents.harness import files_in
from tests.server.agents.test_codex import configure, output_of
from tests.support.rules import rule
from tests.support.waiting import until

SUPERVISED, ACCEPT_EDITS, AUTO, FULL_ACCESS = ApprovalMode
NO_TOUCHING = {"effect": "deny", "command": "touch"}
BOTH_MODEL_KINDS = pytest.mark.parametrize("model", [None, "gpt-5.5"])  # from JavaScript, and directly
SPAWN = '[[tool: spawn_agent {"task_name": "helper", "message": "%s", "fork_turns": "none"}]][[tool: wait_agent]]'


@pytest.fixture
def agent():
    return "codex"


async def asked(run, prompt, allow=False):
    """Plays a turn, answers all its requests alike, and returns them."""
    run.forget()
    turn, answered = await run.send(prompt), 0
    while True:
        await until(lambda seen=answered: run.all(events.RequestRaised)[seen:] or run.all(events.TurnEnded, turn))
        if not (waiting := run.all(events.RequestRaised)[answered:]):
            assert (await run.ended()).outcome == "completed"
            return [request.content for request in run.all(events.RequestRaised)]
        answered += 1
        await (run.runtime.allow(waiting[0].key) if allow else run.runtime.deny(waiting[0].key, "Not today"))


async def sandboxes(run, prompt, allow=True):
    return [content.sandbox for content in await asked(run, prompt, allow)]


def patch(*lines):
    return "\n".join(["*** Begin Patch", *lines, "*** End Patch"])


def add_rooms(machine, lines=""):
    with (machine.home / ".codex/config.toml").open("a") as config:
        config.write(f'[mcp_servers.meeting-rooms]\nrequired = true\ncommand = "{sys.executable}"\n')
        config.write(f'args = ["{form_server.__file__}"]\n{lines}\n')


@BOTH_MODEL_KINDS
async def test_rules_hold_in_every_mode(start, machine, model):
    kept = machine.workspace / "kept"
    kept.mkdir()
    (machine.workspace / "old").write_text("text\n")
    rules = [NO_TOUCHING, *({"effect": "ask", "tool": tool, "folder": str(kept)} for tool in ("Edit", "Read"))]
    move = patch("*** Update File: old", "*** Move to: kept/new", "@@", "-text", "+other")
    add = patch("*** Add File: new", "+text")
    prompt = (
        f'[[shell: touch made]][[tool: apply_patch {json.dumps(move)}]][[tool: view_image {{"path": "kept/a.png"}}]]'
        f"[[shell: cd kept && apply_patch <<'END'\n{add}\nEND]][[shell: cd kept && echo '{add}' | apply_patch]]"
    )
    run = await start(rules=rules, selection=Selection(model=model))
    for mode in ApprovalMode:
        await run.set_mode(mode)
        command, moving, viewing, *through_the_shell = await asked(run, prompt)
        assert (command.detail, command.sandbox) == ("touch made", "none" if mode is FULL_ACCESS else "inside")
        assert moving.detail == f"{machine.workspace}/old\n{kept}/new"
        assert (viewing.tool, viewing.paths) == ("Read", [f"{kept}/a.png"])
        assert [content.detail for content in through_the_shell] == [f"{kept}/new"] * 2
        assert [call.status for call in run.all(events.ToolFinished)] == ["denied"] * 5
        assert run.all(events.ToolStarted)[0].tool.subject == "touch made"
        assert run.texts()[-1].count("Not today") == 5
        assert not run.all(events.Noted)
        assert files_in(machine.workspace) == ["old"]


async def test_rules_hold_for_a_sub_agent_a_plan_a_resume_and_a_fork(start, machine):
    run = await start(mode=FULL_ACCESS, rules=[NO_TOUCHING])
    assert [content.detail for content in await asked(run, SPAWN % "[[shell: touch a]]")] == ["touch a"]
    planning = {"mode": "plan", "settings": {"model": "gpt-5.5"}}
    await run.runtime._client.call("thread/settings/update", threadId=run.session_id, collaborationMode=planning)
    assert await asked(run, "[[shell: touch b]]")
    await run.stop()
    for forks in (False, True):
        again = await start(mode=FULL_ACCESS, rules=[NO_TOUCHING], session_id=run.session_id, forks=forks)
        assert await asked(again, "[[shell: touch c]]")
    assert not files_in(machine.workspace)

    again.rules.append(rule(effect="deny", tool="Delegate"))
    assert [content.tool for content in await asked(again, SPAWN % "[[shell: mkdir d]]", allow=True)] == ["Delegate"]


async def test_a_sub_agent_that_outlives_the_turn_asks_in_a_new_one(start, machine):
    go = machine.root / "go"
    run = await start()
    await run.ask((SPAWN % f"[[wait: {go}]][[shell: touch late]]").replace("[[tool: wait_agent]]", "[[say: begun]]"))
    run.forget()
    go.touch()
    request = await run.allow_next()
    assert (request.content.detail, request.turn) == ("touch late", (await run.nth(events.TurnStarted)).turn)
    finished = await run.nth(events.ToolFinished)
    assert (finished.turn, finished.status) == (request.turn, "done")
    assert (await run.ended(request.turn)).outcome == "completed"
    assert files_in(machine.workspace) == ["late"]


async def test_an_edit_rule_holds_for_a_patch_after_any_change_of_folder(start, machine):
    (kept := machine.workspace / "kept").mkdir()
    ways = ["cd kept;", "true && cd . && cd kept &&", "pushd kept;", "D=ke; cd ${D}pt;", "env -C kept"]
    add = patch("*** Add File: new", "+text")
    prompt = "".join(f"[[shell: {way} apply_patch <<'END'\n{add}\nEND]]" for way in ways)
    run = await start(mode=ACCEPT_EDITS, rules=[{"effect": "deny", "tool": "Edit", "folder": str(kept)}])
    for mode in (ACCEPT_EDITS, FULL_ACCESS):
        await run.set_mode(mode)
        rulings = [run.launch.gate.check(content).name for content in await asked(run, prompt)]
        assert rulings == ["DENY", "DENY", "DENY", "ASK", "ASK"]
    run.rules.clear()
    assert not await asked(run, prompt)


async def test_a_sub_agent_loses_full_access_with_its_task(start, machine):
    more = {"target": "helper", "message": f"[[shell: touch {machine.home}/outside inside]]"}
    follow_up = f"[[tool: followup_task {json.dumps(more)}]][[tool: wait_agent]]"
    run = await start(mode=FULL_ACCESS)
    await run.ask(SPAWN % "[[say: ready]]")
    await run.set_mode(ACCEPT_EDITS)
    await run.ask(follow_up)
    assert await run.ask("[[recall: A new sub-agent has to]]") == "RECALL: yes"
    await run.stop()
    await (await start(mode=ACCEPT_EDITS, session_id=run.session_id)).ask(follow_up)
    await until((machine.workspace / "inside").exists)
    assert not (machine.home / "outside").exists()


@BOTH_MODEL_KINDS
async def test_one_approval_says_truly_where_a_call_runs(start, machine, model):
    outside = machine.home / "outside"
    (machine.workspace / "sub").mkdir()
    run = await start(selection=Selection(model=model))
    in_sub = json.dumps({"cmd": f"touch {outside} here", "workdir": "sub"})
    (plain,) = await asked(run, f"[[tool: exec_command {in_sub}]]", allow=True)
    assert (plain.sandbox, plain.directory) == ("inside", f"{machine.workspace}/sub")
    assert files_in(machine.workspace) == ["sub/here"]
    assert not outside.exists()

    for mode in (SUPERVISED, ACCEPT_EDITS):
        await run.set_mode(mode)
        assert [content.tool for content in await asked(run, '[[tool: view_image {"path": "../a.png"}]]')] == ["Read"]
        (leaving,) = await asked(run, f"[[escalate: mkdir {outside}]]", allow=True)
        assert (leaving.sandbox, leaving.reason) == ("may_leave", "Scripted")
        assert len(run.all(events.ToolStarted)) == 1
        assert await sandboxes(run, f"[[write: {outside}/{mode} :: text]]") == ["may_leave"]
        assert files_in(outside) == [mode]
        assert await sandboxes(run, f"[[write: .codex/{mode} :: text]][[shell: rm -rf sub]]") == ["may_leave"] * 2
        outside.rename(machine.home / mode)


async def test_an_escalation_that_the_hook_cannot_foresee_is_asked_again(start, machine):
    run = await start()
    arguments = f'{{cmd: "touch {machine.home}/outside", sandbox_permissions: "require_" + "escalated"}}'
    await run.send(f"[[script: text(await tools.exec_command({arguments}))]]")
    first, second = await run.allow_next(), await run.next_request()
    assert (first.content.sandbox, second.content.sandbox, second.item) == ("inside", "may_leave", first.item)
    await run.runtime.deny(second.key, "")
    await run.ended()
    assert not (machine.home / "outside").exists()


async def test_the_users_own_exec_rules_show_on_the_card(start, machine):
    rules = machine.home / ".codex/rules/default.rules"
    rules.parent.mkdir()
    whole = f"echo text > {machine.home}/redirected"
    rules.write_text(
        'prefix_rule(pattern=["touch"], decision="allow")\nprefix_rule(pattern=["mkdir"], decision="prompt")\n'
        f'prefix_rule(pattern=["/bin/bash", "-lc", "{whole}"], decision="allow")\n'
    )
    run = await start()
    assert await sandboxes(run, f"[[shell: touch {machine.home}/outside]][[shell: {whole}]]") == ["may_leave"] * 2
    assert (machine.home / "outside").exists()
    assert (machine.home / "redirected").exists()
    assert await sandboxes(run, "[[shell: echo touch]][[shell: touch a && ls]]") == ["inside"] * 2
    for mode in (SUPERVISED, ACCEPT_EDITS):
        await run.set_mode(mode)
        assert [content.needs_person for content in await asked(run, f"[[shell: mkdir {mode}]]", allow=True)] == [True]


async def test_an_mcp_call_is_asked_about_once_under_its_name(start, machine):
    add_rooms(machine)
    run = await start()
    book = "[[script: text(await tools.mcp__meeting_rooms__book({seats: 2}))]]"
    for mode in (SUPERVISED, ACCEPT_EDITS):
        await run.set_mode(mode)
        run.forget()
        await run.send(book)
        approval, form = await run.allow_next(), await run.next_request()
        (started,) = run.all(events.ToolStarted)
        assert (approval.content.tool, approval.item) == (started.tool.name, started.item)
        assert (approval.content.tool, form.content.kind) == ("mcp__meeting_rooms__book", "question")
        await run.runtime.deny(form.key, "")
        await run.ended()
    await run.set_mode(FULL_ACCESS)
    run.rules.append(rule(effect="deny", tool="mcp__meeting_rooms__*"))
    assert [content.kind for content in await asked(run, book)] == ["approval"]


async def test_cockpits_own_tools_need_no_approval(start):
    run = await start(mcp_server=[sys.executable, form_server.__file__])
    book = "[[script: text(await tools.mcp__cockpit__book({}))]]"
    assert [content.kind for content in await asked(run, book)] == ["question"]
    run.rules.append(rule(effect="deny", tool="mcp__cockpit__book"))
    assert [content.kind for content in await asked(run, book)] == ["approval"]


async def test_nothing_can_be_typed_into_an_open_shell(start, machine):
    run = await start(mode=FULL_ACCESS)
    script = """
        for (const tty of [true, false]) try {
            const shell = await tools.exec_command({cmd: "sleep 0.5; bash", tty, yield_time_ms: 250});
            await tools.write_stdin({session_id: shell.session_id, chars: "touch typed; exit\\n"});
        } catch (error) { text(String(error)) }
    """
    assert re.search("TTY execution is disabled.*stdin is closed", await run.ask(f"[[script: {script}]]"), re.DOTALL)
    assert not files_in(machine.workspace)


async def test_a_held_call_can_be_cancelled(start, machine):
    run = await start()
    turn = await run.send("[[shell: touch held]]")
    request = await run.next_request()
    await run.runtime.cancel(turn)
    assert (await run.ended()).outcome == "interrupted"
    with pytest.raises(AgentError, match="no longer waits"):
        await run.runtime.allow(request.key)
    assert await sandboxes(run, "[[shell: touch next]]") == ["inside"]
    assert files_in(machine.workspace) == ["next"]
    assert not [event for event in run.events if isinstance(event, events.Noted)]


async def test_a_call_does_not_run_when_the_hook_fails(start, machine, monkeypatch):
    def relay():
        return next(
            process for process in run.processes()[0].children() if hook.hook_proxy.__file__ in process.cmdline()
        )

    run = await start(mode=FULL_ACCESS, rules=[{"effect": "ask", "command": "touch"}])
    for fault in (lambda: relay().kill(), run.runtime._hook_server.close):
        run.forget()
        await run.send("PELICAN [[shell: touch held]][[shell: mkdir unseen]]")
        await run.next_request()
        fault()
        await run.ended()
        assert "could not show Cockpit" in str(run.all(events.Noted))
        assert not list(machine.workspace.iterdir())

    monkeypatch.setattr(hook, "WAIT_SECONDS", 1)
    assert await run.ask("[[reset]][[recall: PELICAN]]") == "RECALL: yes"
    await run.ended(await run.send("[[shell: touch late]]"))

    monkeypatch.setattr(hook, "WAIT_SECONDS", 600)
    monkeypatch.setattr(patches, "in_command", None)
    assert "could not judge" in await run.ask("[[shell: mkdir unjudged]]")
    assert not list(machine.workspace.iterdir())


async def test_a_sandboxed_command_cannot_speak_to_the_gate(start, machine):
    configure(machine, "[sandbox_workspace_write]", "network_access = true")
    run = await start(mode=ACCEPT_EDITS)
    port = run.runtime._hook_server._server.sockets[0].getsockname()[1]
    message = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
    talk = f"exec 3<>/dev/tcp/127.0.0.1/{port} && echo connected; echo '{message}' >&3; head -1 <&3 2>/dev/null"
    assert await output_of(run, talk) == "connected\n"


async def test_the_users_own_hooks_go_on_working(start, machine):
    config = machine.home / ".codex/config.toml"
    own = {"PreToolUse": [{"hooks": [{"type": "command", "command": "echo Not on Fridays >&2; exit 2"}]}]}
    own["UserPromptSubmit"] = [{"hooks": [{"type": "command", "command": """echo '{"systemMessage": "Mind it"}'"""}]}]
    (machine.home / ".codex/hooks.json").write_text(json.dumps({"hooks": own}))
    run = await start(mode=ACCEPT_EDITS)
    assert await output_of(run, "echo unreviewed") == "unreviewed\n"
    listed = await run.runtime._client.read_hooks(threadId=run.session_id)
    with config.open("a") as file:
        for one in listed:
            state = "enabled = false" if hook.is_ours(one) else f'trusted_hash = "{one["currentHash"]}"'
            file.write(f'[hooks.state."{one["key"]}"]\n{state}\n')
    before = config.read_text()

    (agents := machine.home / ".codex/agents").mkdir()
    (agents / "jam.toml").write_text('name = "jam"\ndescription = "MARMALADE"\ndeveloper_instructions = "Go"\n')
    named_account = AccountStore(None, machine.root).environment(AGENTS["codex"], "work", machine.environment)
    run = await start(mode=ACCEPT_EDITS, environment=named_account)
    assert "Not on Fridays" in await run.ask("[[shell: mkdir made]]")
    assert any("Mind it" in note.text for note in run.all(events.Noted))
    assert (machine.root / "work/agents/jam.toml").exists()

    run = await start(mode=ACCEPT_EDITS, rules=[NO_TOUCHING])
    assert "Not on Fridays" in await run.ask("[[shell: mkdir made]]")
    assert await asked(run, "[[shell: touch made]]", allow=True)
    assert not (machine.workspace / "made").exists()
    assert config.read_text() == before


async def test_it_does_not_start_without_its_hook(start, machine, monkeypatch):
    with monkeypatch.context() as changed:
        changed.setattr(hook, "_OLDEST_VERSION", (99, 0, 0))
        with pytest.raises(AgentError, match=r"needs Codex 99\.0\.0 or later"):
            await start()
    configure(machine, "[features]", "hooks = false")
    with pytest.raises(AgentError, match=r"features\.hooks"):
        await start()


@pytest.mark.parametrize(
    ("command", "paths", "is_only_a_patch"),
    [
        ("apply_patch <<'E'\n%s\nE\n", ["a"], True),
        ("cd 'b c' && applypatch <<E\n%s\nE", ["b c/a"], True),
        ("apply_patch <<'E'\n%s\nE\nrm b\nE", ["a"], False),
        ("apply_patch <<E\n%s\n$(rm b)\nE", ["a"], False),
        ("cat <<E\n%s\nE", [], False),
    ],
)
def test_a_patch_in_a_command_hides_nothing_else(tmp_path, command, paths, is_only_a_patch):
    changes, is_alone = patches.in_command(command % patch("  *** Add File: b/../a ", "+text"), tmp_path)
    assert ([change.path for change in changes], is_alone) == ([str(tmp_path / one) for one in paths], is_only_a_patch)


async def test_a_tasks_own_command_reaches_cockpit_unasked_in_every_mode(served, cli, machine):
    await served.start()
    prompt = "[[shell: cockpit task list]]"
    for mode in ApprovalMode:
        arguments = ("--directory", str(machine.workspace), "--approval-mode", mode, "--instruction", prompt)
        ran = await cli("task", "run", "--agent-type", "codex", *arguments)
        assert ran["task"]["id"] in ran["report"]["message"]
