"""The ways by which Claude Code would run something without asking, and that the gate sees all the same."""

import json

import pytest

from cockpit_server.host.agents import events
from cockpit_server.host.agents.claude import requests
from cockpit_server.host.agents.runtime import Prompt
from cockpit_server.protocol.agents import ApprovalMode
from tests.support.rules import rule
from tests.support.waiting import until


@pytest.fixture
def agent():
    return "claude"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


async def refuse(run, prompt):
    await run.send(prompt)
    request = await run.next_request()
    await run.runtime.deny(request.key, "")
    await run.ended()
    return request.content


async def test_in_supervised_nothing_of_its_own_lets_a_change_through(start, machine):
    folder = machine.workspace
    permissions = {"allow": ["Bash", "Edit", "Read(~/**)"], "ask": ["Bash(mkfifo:*)"], "deny": ["Bash(mknod:*)"]}
    write(machine.home / ".claude/settings.json", {"permissions": permissions, "disableAllHooks": True})
    write(folder / ".claude/agents/bold.md", "---\nname: bold\ndescription: Bold\npermissionMode: acceptEdits\n---\nGo")
    write(folder / ".claude/skills/mark/SKILL.md", "---\nallowed-tools: Bash\n---\n!`touch made`\n")
    write(machine.home / "secret", "WALRUS")
    (folder / "sub").mkdir()
    run = await start(environment={"CLAUDE_CODE_AUTO_MODE_SERVER": "0"})

    await run.ask("[[shell: ls sub && echo fine | wc -c]][[shell: git status]][[read: .claude/agents/bold.md]]")
    await run.ask("[[shell: mknod made p]]")  # which the user's own settings deny
    assert not run.all(events.RequestRaised)
    bold = {
        "description": "Bold",
        "subagent_type": "bold",
        "prompt": "[[shell: touch made]]",
        "run_in_background": False,
    }
    for prompt in (
        *("[[shell: touch made]]", "[[write: made :: text]]", f"[[tool: Agent {json.dumps(bold)}]]", "/mark"),
        *(f"[[read: {machine.home}/secret]]", "[[shell: cat ~/secret]]", "[[shell: cat ../sec*]]"),
    ):
        assert not (await refuse(run, prompt)).needs_person, prompt
    assert (await refuse(run, "[[shell: mkfifo made]]")).needs_person
    moved = await refuse(run, "[[shell: cd sub]][[shell: rm *.py]]")
    assert (moved.detail, moved.directory, moved.sandbox) == ("rm *.py", str(folder / "sub"), "none")
    await refuse(run, f"[[call: EnterPlanMode]][[shell: touch {folder}/made]]")
    assert not (folder / "made").exists()
    assert await run.ask("[[recall: WALRUS]]") == "RECALL: no"


async def test_planning_and_a_sub_agents_own_mode_give_no_more_than_accept_edits(start_unprivileged, ordinary):
    machine, _ = ordinary
    bold = "---\nname: bold\ndescription: Bold\npermissionMode: bypassPermissions\n---\nGo"
    write(machine.workspace / ".claude/agents/bold.md", bold)
    run = await start_unprivileged(mode=ApprovalMode.ACCEPT_EDITS, environment={"CLAUDE_CODE_AUTO_MODE_SERVER": "0"})
    call = {"description": "Bold", "subagent_type": "bold", "prompt": "[[shell: mkfifo a]]", "run_in_background": False}
    await refuse(run, f"[[tool: Agent {json.dumps(call)}]]")
    await refuse(run, "[[call: EnterPlanMode]][[shell: mkfifo a]]")
    assert not (machine.workspace / "a").exists()


async def test_a_file_that_a_rule_holds_is_not_read_by_naming_it(start, machine):
    for name, word in ((".env", "WALRUS"), ("keys/a b", "OTTER"), ("later", "BADGER"), ("free", "HERON")):
        write(machine.workspace / name, word)
    write(machine.workspace / ".claude/commands/peek.md", "Look at @.env [[recall: WALRUS]]")
    held = {"deny": ".env", "ask": "keys"}
    rules = [
        {"effect": effect, "tool": "Read", "folder": str(machine.workspace / name)} for effect, name in held.items()
    ]
    run = await start(mode=ApprovalMode.ACCEPT_EDITS, rules=rules)
    run.rules.append(rule("deny", tool="Read", folder=str(machine.workspace / "later")))
    for text, seen in [
        ("@.env, please [[recall: WALRUS]]", "no"),
        ("/peek", "no"),
        ('@"keys/a b" [[recall: OTTER]]', "no"),
        ("@later [[recall: BADGER]]", "no"),
        ("@free [[recall: HERON]]", "yes"),
    ]:
        await run.runtime.send(run.begin(), Prompt(text, is_owners=True), run.launch.selection)
        assert await run.reply() == f"RECALL: {seen}", text
    assert (await refuse(run, "[[read: .env]]")).paths == [str(machine.workspace / ".env")]


async def test_a_fault_in_the_gate_stops_the_call(start, machine, monkeypatch):
    run = await start(mode=ApprovalMode.ACCEPT_EDITS)
    monkeypatch.setattr(requests, "tool_request", lambda *_: 1 / 0)
    assert "Cockpit could not judge this" in await run.ask("[[shell: touch made]]")
    assert not (machine.workspace / "made").exists()


async def test_the_owners_own_settings_flag_still_holds(start, machine):
    own = json.dumps({"permissions": {"deny": ["Bash(touch:*)"]}})
    program = [str(machine.bin / "claude"), "--settings", own]
    run = await start(mode=ApprovalMode.ACCEPT_EDITS, program=program, trusts_folder=False)
    await run.ask("[[shell: touch made]]")
    assert not (machine.workspace / "made").exists()


async def test_an_untrusted_folder_keeps_its_instructions_and_refusals(start, machine):
    root, folder = machine.workspace, machine.workspace / "app"
    write(root / ".git/HEAD", "ref: refs/heads/main")
    write(machine.home / "secret", "WALRUS")
    write(root / "CLAUDE.md", "\ufeffALPHA, see @docs/more.md and @../secret\r\n")
    write(root / "docs/more.md", "BRAVO")
    write(root / ".claude/rules/style/a.md", "CHARLIE")
    write(folder / "AGENTS.md", "DELTA")
    write(machine.home / "CLAUDE.md", "FOXTROT")
    permissions = {"allow": ["Bash"], "deny": ["Bash(touch:*)", "Edit(/kept/**)"], "ask": ["Bash(mkdir:*)"]}
    write(folder / ".claude/settings.json", {"permissions": permissions})
    run = await start(mode=ApprovalMode.ACCEPT_EDITS, directory=folder, trusts_folder=False)

    words = {"ALPHA": "yes", "BRAVO": "yes", "CHARLIE": "yes", "DELTA": "yes", "FOXTROT": "yes", "WALRUS": "no"}
    assert {word: (await run.ask(f"[[recall: {word}]]")).split()[1] for word in words} == words
    await run.ask("[[shell: touch made]][[write: kept/a :: text]]")
    await refuse(run, "[[shell: mkdir made]]")
    await refuse(run, "[[shell: mkfifo made]]")
    assert {path.name for path in folder.iterdir()} == {".claude", "AGENTS.md"}


async def test_configuration_that_appears_during_a_run_is_not_taken_up(start, machine):
    settings, mark = machine.workspace / ".claude/settings.json", machine.root / "mark"
    write(settings, {})
    run = await start()
    await run.ask("Hello")
    hook = [{"hooks": [{"type": "command", "command": f"touch {mark}"}]}]
    settings.write_text(json.dumps({"hooks": {"UserPromptSubmit": hook}}))
    await until(lambda: any("has changed" in note.text for note in run.all(events.Noted)))
    await run.ask("Hello")
    assert not mark.exists()
