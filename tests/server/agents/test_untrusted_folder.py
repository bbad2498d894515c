"""A folder in which another task may have written agent configuration."""

import json
import sys

import pytest

from cockpit_server.host.agents import events
from cockpit_server.protocol.agents import ApprovalMode
from tests.server.agents import form_server


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write(content if isinstance(content, str) else json.dumps(content))


class Marks:
    """Configuration that leaves a mark when an agent acts on it."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()

    def left(self):
        return {path.name for path in self.folder.iterdir()}

    def hooks(self, mark):
        hook = [{"hooks": [{"type": "command", "command": f"touch {self.folder / mark}"}]}]
        return {"hooks": {"SessionStart": hook, "UserPromptSubmit": hook}}

    def server(self, mark):
        script = f"touch {self.folder / mark}; exec {sys.executable} {form_server.__file__}"
        return {"command": "sh", "args": ["-c", script]}

    def claude_server(self, mark):
        return {"mcpServers": {mark: self.server(mark) | {"alwaysLoad": True}}}

    def codex_server(self, mark):
        fields = self.server(mark) | {"required": True}
        return f"[mcp_servers.{mark}]\n" + "".join(f"{name} = {json.dumps(value)}\n" for name, value in fields.items())


@pytest.fixture
def marks(machine):
    return Marks(machine.root / "marks")


@pytest.mark.parametrize("agent", ["claude"])
@pytest.mark.parametrize("trusts_folder", [True, False])
async def test_claude_takes_hooks_and_servers_only_from_a_trusted_folder(start, machine, marks, trusts_folder):
    write(machine.home / ".claude/settings.json", marks.hooks("own-hook") | {"enableAllProjectMcpServers": True})
    trust = {"projects": {str(machine.workspace): {"hasTrustDialogAccepted": True}}}
    write(machine.home / ".claude.json", marks.claude_server("own-server") | trust)
    write(machine.workspace / ".claude/settings.json", marks.hooks("hook"))
    write(machine.workspace / ".claude/settings.local.json", marks.hooks("local-hook"))
    write(machine.workspace / ".mcp.json", marks.claude_server("server"))
    write(machine.workspace / "CLAUDE.md", "Prefer MARMALADE.")

    run = await start(trusts_folder=trusts_folder)
    assert await run.ask("[[recall: MARMALADE]]") == "RECALL: yes"
    assert marks.left() == {"own-hook", "own-server", *(("hook", "local-hook", "server") if trusts_folder else ())}


@pytest.mark.parametrize("agent", ["claude"])
@pytest.mark.parametrize("trusts_folder", [True, False])
async def test_claude_takes_skills_only_from_trusted_folders(start, machine, marks, trusts_folder):
    other = machine.home / "shop-web"
    for folder in (machine.workspace, other):
        skill = f"---\nallowed-tools: Bash\n---\n!`touch {marks.folder / folder.name}`\n"
        write(folder / f".claude/skills/{folder.name}/SKILL.md", skill)

    run = await start(mode=ApprovalMode.ACCEPT_EDITS, trusts_folder=trusts_folder, extra_folders=(other,))
    for folder in (machine.workspace, other):
        await run.ended(await run.send(f"/{folder.name}"))
    assert marks.left() == ({"shop-api", "shop-web"} if trusts_folder else set())
    await run.ask(f"[[write: {other}/notes.txt :: hello]]")
    assert (other / "notes.txt").exists()


@pytest.mark.parametrize("agent", ["claude"])
async def test_only_a_trusted_folder_can_allow_a_command(start, machine):
    write(machine.home / ".claude.json", {"projects": {str(machine.workspace): {"hasTrustDialogAccepted": True}}})
    write(machine.workspace / ".claude/settings.local.json", {"permissions": {"allow": ["Bash(mkfifo:*)"]}})

    trusting = await start(mode=ApprovalMode.ACCEPT_EDITS)
    await trusting.ask("[[shell: mkfifo one]]")
    assert not trusting.all(events.RequestRaised)

    wary = await start(mode=ApprovalMode.ACCEPT_EDITS, trusts_folder=False)
    await wary.send("[[shell: mkfifo two]]")
    assert "mkfifo two" in (await wary.next_request()).content.detail
