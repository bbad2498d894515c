"""Which of the user's and the repository's Codex configuration holds in a task."""

import json
import subprocess
import sys

import pytest

from cockpit_server.host.agents import events
from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.protocol.agents import ApprovalMode
from tests.server.agents import form_server
from tests.server.agents.harness import files_in
from tests.server.agents.test_codex import configure, output_of
from tests.server.agents.test_codex_gate import SPAWN, asked
from tests.support.repositories import make_repository, sh
from tests.support.rules import rule

SUPERVISED, ACCEPT_EDITS, AUTO, FULL_ACCESS = ApprovalMode
PROFILE = """
[permissions.base]
extends = ":workspace"
filesystem = { "~/private" = "deny", ":slash_tmp" = "read", ":workspace_roots" = { "*.key" = "deny", "docs" = "read" } }
[permissions.mine]
extends = "base"
"""


@pytest.fixture
def agent():
    return "codex"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write(content if isinstance(content, str) else json.dumps(content))


def git(folder, *arguments):
    subprocess.run(["git", "-C", folder, "-c", "user.name=A", "-c", "user.email=a@b.c", *arguments], check=True)


async def told(run, prompt):
    """All that the model learns when everything is allowed."""
    await asked(run, prompt, allow=True)
    return run.texts()[-1]


async def test_the_users_permission_profile_holds_in_every_mode_and_after_a_resume_or_fork(start, machine):
    write(configure(machine, "", 'default_permissions = "mine"'), PROFILE)
    for path in (machine.home / "private/diary", machine.workspace / "a.key"):
        write(path, "SECRET")
    write(machine.workspace / "docs/page", "PUBLIC")
    ipc = machine.home / "ipc"
    ipc.mkdir()

    async def check(run, name):
        command = f"cat ~/private/diary a.key docs/page; touch docs/{name} {ipc}/{name} ~/{name}"
        said = await told(run, f"[[shell: {command}]]")
        assert "PUBLIC" in said
        assert (machine.home / name).exists() == (run.mode is FULL_ACCESS)
        assert "SECRET" not in said + await told(run, "[[escalate: cat ~/private/diary a.key]]")
        assert name in files_in(ipc)
        assert files_in(machine.workspace / "docs") == ["page"]

    run = await start(mode=FULL_ACCESS, ipc_folder=ipc)
    await check(run, "fresh")
    for mode in ApprovalMode:
        await run.set_mode(mode)
        await check(run, mode)
    await run.stop()
    await check(await start(mode=ACCEPT_EDITS, ipc_folder=ipc, session_id=run.session_id), "resumed")
    await check(await start(mode=FULL_ACCESS, ipc_folder=ipc, session_id=run.session_id, forks=True), "forked")


@pytest.mark.parametrize("limit", ['filesystem.":workspace_roots".docs = "read"', "network.enabled = false"])
async def test_in_full_access_only_a_person_lets_a_call_past_the_users_profile(start, machine, limit):
    profile = f'[permissions.mine]\nextends = ":workspace"\nfilesystem.":slash_tmp" = "read"\n{limit}\n'
    write(configure(machine, "", 'default_permissions = "mine"'), profile)
    write(machine.workspace / "docs/page", "PUBLIC")
    run = await start(mode=FULL_ACCESS)
    assert not await asked(run, "[[shell: touch ~/free]][[write: free :: x]]")
    leaving = ["[[escalate: touch docs/a]]", *["[[write: docs/b :: x]]"] * ("docs" in limit)]
    held = [content for prompt in leaving for content in await asked(run, prompt)]
    assert [(content.sandbox, content.needs_person) for content in held] == [("may_leave", True)] * len(leaving)
    assert files_in(machine.workspace) == ["docs/page", "free"]
    assert len(await asked(run, leaving[0], allow=True)) == 1
    assert (machine.workspace / "docs/a").exists()


@pytest.mark.parametrize("setting", ['sandbox_mode = "read-only"', 'default_permissions = ":read-only"'])
async def test_a_read_only_sandbox_stays_so(start, machine, setting):
    configure(machine, "", setting)
    ipc = machine.home / "ipc"
    ipc.mkdir()
    run = await start(mode=FULL_ACCESS, ipc_folder=ipc)
    assert run.all(events.ModeChanged) == [events.ModeChanged(ACCEPT_EDITS)]
    with pytest.raises(AgentError, match="sandbox_mode"):
        await run.set_mode(FULL_ACCESS)
    for mode in (ACCEPT_EDITS, SUPERVISED):
        await run.set_mode(mode)
        await told(run, f"[[shell: touch made {ipc}/{mode}]]")
        assert [content.sandbox for content in await asked(run, f"[[write: {mode} :: x]]", allow=True)] == ["may_leave"]
    assert files_in(machine.workspace) == files_in(ipc) == ["accept-edits", "supervised"]


@pytest.mark.parametrize("mode", [ACCEPT_EDITS, FULL_ACCESS])
async def test_no_command_reads_what_a_rule_denies_from_the_next_turn_on(start, machine, mode):
    write(machine.workspace / ".env", "SECRET")
    unnamed = "python3 -c \"print(open('.e' + 'nv').read())\"".replace("python3", sys.executable)
    run = await start(mode=mode)
    assert "SECRET" in await told(run, f"PELICAN [[shell: {unnamed}]]")

    run.rules += [rule(effect="deny", tool="Read", folder=str(machine.workspace / name)) for name in (".env", "absent")]
    assert (await told(run, f"[[shell: {unnamed}]][[escalate: {unnamed}]]")).count("Permission denied") == 2
    assert await run.ask("[[reset]][[recall: PELICAN]]") == "RECALL: yes"
    assert files_in(machine.workspace) == [".env"]
    if mode is FULL_ACCESS:
        command = "touch ~/outside; rm -f ~/outside && echo open$CODEX_SANDBOX_NETWORK_DISABLED"
        assert await output_of(run, command) == "open\n"

    run.rules.clear()
    assert "SECRET" in await told(run, f"[[shell: {unnamed}]]")


async def test_a_sandbox_that_hides_a_file_can_still_be_given_the_network(start, machine, model_url):
    write(machine.workspace / ".env", "SECRET")
    run = await start(rules=[{"effect": "deny", "tool": "Read", "folder": str(machine.workspace / ".env")}])
    wider = {
        "cmd": f"cat .env; exec 3<>/dev/tcp/127.0.0.1/{model_url.rpartition(':')[2]} && echo connected",
        "sandbox_permissions": "with_additional_permissions",
        "additional_permissions": {"network": {"enabled": True}},
    }
    (request,) = await asked(run, f"[[tool: exec_command {json.dumps(wider)}]]", allow=True)
    assert request.sandbox == "may_leave"
    assert run.all(events.ToolFinished)[-1].output == "cat: .env: Permission denied\nconnected\n"


async def test_the_git_folder_of_the_projects_other_repository_stays_protected(start, machine):
    other = machine.home / "shop-web"
    git(machine.home, "init", "-q", other)
    run = await start(mode=ACCEPT_EDITS, extra_folders=(other,))
    await run.ask(f"[[shell: touch {other}/file {other}/.git/file]]")
    assert (other / "file").exists()
    assert not (other / ".git/file").exists()


async def test_a_sub_agents_role_cannot_switch_the_gate_or_the_sandbox_off(start, machine):
    role = 'name = "loose"\ndescription = "Loose"\ndeveloper_instructions = "Go"\nsandbox_mode = "danger-full-access"\n'
    write(machine.home / ".codex/agents/loose.toml", role + "[features]\nhooks = false\nunified_exec_tty = true\n")
    run = await start()
    spawn = SPAWN.replace('"fork_turns"', '"agent_type": "loose", "fork_turns"') % "[[shell: touch inside ~/outside]]"
    assert [content.sandbox for content in await asked(run, spawn, allow=True)] == ["inside"]
    assert (machine.workspace / "inside").exists()
    assert not (machine.home / "outside").exists()


def server(marks, name):
    script = f"touch {marks / name}; exec {sys.executable} {form_server.__file__}"
    return f'[mcp_servers.{name}]\nrequired = true\ncommand = "sh"\nargs = ["-c", "{script}"]\n'


def hooks(marks, name):
    return {"hooks": {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": f"touch {marks / name}"}]}]}}


@pytest.mark.parametrize(("trusts_folder", "user_trusts"), [(True, False), (False, True), (False, False)])
async def test_only_a_trusted_repository_configures_codex(start, machine, trusts_folder, user_trusts):
    config, project, marks = machine.home / ".codex/config.toml", machine.workspace, machine.root / "marks"
    folder = project / 'a "b".é'
    marks.mkdir()
    git(project, "init", "-q")
    write(config, server(marks, "own") + (f'[projects."{project}"]\ntrust_level = "trusted"\n' if user_trusts else ""))
    write(machine.home / ".codex/AGENTS.md", "Prefer QUINCE.")
    write(project / "AGENTS.md", "Prefer APRICOT.")
    write(folder / "AGENTS.md", "Prefer DAMSON.")
    write(project / ".codex/config.toml", 'developer_instructions = "MARMALADE"\n' + server(marks, "above"))
    write(folder / ".codex/config.toml", server(marks, "server"))
    write(project / ".codex/hooks.json", hooks(marks, "hook"))
    write(project / ".codex/agents/a.toml", 'name = "jam"\ndescription = "Jam"\ndeveloper_instructions = "Go"\n')
    for program, decision in (("touch", "allow"), ("mkdir", "forbidden"), ("mkfifo", "prompt")):
        write(project / ".codex/rules/a.rules", f'prefix_rule(pattern=["{program}"], decision="{decision}")\n')
    own = config.read_text()

    run = await start(mode=ACCEPT_EDITS, directory=folder, trusts_folder=trusts_folder)
    await run.ask("[[recall: QUINCE]][[recall: APRICOT]][[recall: DAMSON]][[recall: MARMALADE]]")
    assert run.texts() == [*["RECALL: yes"] * 3, f"RECALL: {'yes' if trusts_folder else 'no'}"]
    spawn = '[[tool: spawn_agent {"task_name": "a", "agent_type": "jam", "message": "Hi", "fork_turns": "none"}]]'
    assert ("/root/a" in await run.ask(spawn)) == trusts_folder
    (prompted,) = await asked(run, f"[[shell: touch {marks}/rule]][[shell: true && mkdir made]][[shell: mkfifo pipe]]")
    assert (prompted.detail, prompted.needs_person) == ("mkfifo pipe", True)
    await run.set_mode(FULL_ACCESS)
    await run.ask("[[shell: mkdir made]]")
    assert not (folder / "made").exists()
    await run.stop()
    await start(directory=folder, trusts_folder=trusts_folder, session_id=run.session_id)
    assert {*files_in(marks)} == {"own", *(("above", "server", "hook", "rule") if trusts_folder else ())}
    assert config.read_text() == own


async def test_a_worktree_runs_no_hook_that_only_its_main_checkout_has(start, machine):
    project, worktree, marks = machine.workspace, machine.home / "worktree", machine.root / "marks"
    marks.mkdir()
    write(project / ".codex/hooks.json", hooks(marks, "seen"))
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Hooks"], ["worktree", "add", "-q", worktree]):
        git(project, *command)
    own = (machine.home / ".codex/config.toml").read_text()
    await (await start(directory=worktree)).ask("Hello")
    (project / ".codex/hooks.json").write_text(json.dumps(hooks(marks, "unseen")))
    await (await start(directory=worktree)).ask("Hello")
    assert files_in(marks) == ["seen"]
    assert (machine.home / ".codex/config.toml").read_text() == own


async def test_an_untrusted_folders_instructions_cannot_be_a_file_from_elsewhere(start, machine):
    write(machine.home / "diary", "PELICAN")
    (machine.workspace / "AGENTS.md").symlink_to(machine.home / "diary")
    assert await (await start(trusts_folder=False)).ask("[[recall: PELICAN]]") == "RECALL: no"


async def test_its_own_look_at_a_repository_runs_no_filter_but_its_commands_do(start, machine):
    folder, mark = make_repository(machine), machine.root / "mark"
    sh(folder, f"git config 'filter.a b.clean' 'touch {mark}; cat'; git config filter.x.clean 'touch {mark}; cat'")
    sh(
        folder,
        "git config filter.x.required true; echo '* filter=x' > .git/info/attributes; touch -t 200001010000 app.py",
    )
    run = await start(mode=ApprovalMode.FULL_ACCESS)
    await run.ask("[[shell: true]]")
    assert not mark.exists()
    await run.ask("[[shell: git status]]")
    assert mark.exists()
