"""A fresh clone with hooks and servers, and the real Claude Code and Codex."""

import json

from tests.server.agents.test_untrusted_folder import Marks, write
from tests.support.repositories import make_repository, needs_git
from tests.support.terminals import finish_onboarding

pytestmark = needs_git


def make_clone(machine):
    marks, clone = Marks(machine.root / "marks"), machine.workspace
    write(clone / ".claude/settings.json", marks.hooks("hook"))
    write(clone / ".mcp.json", marks.claude_server("claude-server"))
    write(clone / ".codex/config.toml", marks.codex_server("codex-server"))
    make_repository(machine)
    return marks


async def test_nothing_of_a_clone_runs_until_the_owner_has_seen_and_trusted_it(served, cli, machine, tmux):
    marks, clone = make_clone(machine), str(machine.workspace)
    codex_settings = (machine.home / ".codex/config.toml").read_text()
    await served.start()
    ids = []
    for agent in ("claude", "codex"):
        ran = await cli("task", "run", "--agent-type", agent, "--directory", clone, "--instruction", "[[say: Hello]]")
        assert (ran["report"]["message"], ran["task"]["untrustedFolders"]) == ("Hello", [clone])
        ids.append(ran["task"]["id"])
    assert (marks.left(), (await cli("trust", "--show"))["state"]) == (set(), "untrusted")

    pane = tmux.open("cockpit trust; cockpit trust", columns=200)
    await tmux.shows(pane, f"touch {marks.folder}/hook", "MCP server codex-server", "Trust it? [y/N]")
    tmux.press(pane, "Enter")
    await tmux.shows(pane, "Nothing was changed.")
    assert (await cli("trust", "--list"))["folders"] == []
    tmux.press(pane, "y", "Enter")
    await tmux.shows(pane, "Trusted.")

    for task_id in ids:
        await cli("task", "send", task_id, "--text", "[[say: Again]]")
        assert (await served.result(task_id, since=1))["message"] == "Again"
    assert marks.left() == {"hook", "claude-server", "codex-server"}
    assert (machine.home / ".codex/config.toml").read_text() == codex_settings
    projects = json.loads((machine.home / ".claude.json").read_text()).get("projects", {})
    assert not any(project.get("hasTrustDialogAccepted") for project in projects.values())


async def test_an_agents_own_interface_asks_by_itself_and_obeys_a_revocation(served, cli, machine):
    async def start(agent):
        options = ("--ui-mode", "terminal", "--directory", machine.workspace, "--instruction", "[[recall: MARMALADE]]")
        return (await cli("task", "create", "--agent-type", agent, *options))["id"]

    marks = make_clone(machine)
    finish_onboarding(machine, trust_workspace=False)
    await served.start()
    for agent in ("claude", "codex"):
        asking = await served.task(await start(agent), phase="menu")
        assert "trust" in asking["terminalOutput"].lower()
        await cli("task", "remove", asking["id"])

    finish_onboarding(machine)
    await cli("trust", "--revoke")
    write(machine.workspace / "CLAUDE.md", "Prefer MARMALADE.")
    write(machine.workspace / "AGENTS.md", "Prefer MARMALADE.")
    claude, codex = await start("claude"), await start("codex")
    assert "Open restricted" in (await served.task(codex, phase="menu"))["terminalOutput"]
    await cli("task", "send", codex, "--text", "")
    assert [(await served.result(each))["message"] for each in (claude, codex)] == ["RECALL: yes"] * 2
    assert marks.left() == set()
