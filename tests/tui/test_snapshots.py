"""Whole screens. After a deliberate change, run pytest with --snapshot-update and look at the pictures."""

import pytest
from PIL import Image, ImageOps

from cockpit_server.host.agents import events
from cockpit_server.protocol.agents import AgentCommand
from cockpit_server.protocol.client import Client
from cockpit_server.protocol.operations.asks import CreateAsk
from cockpit_server.protocol.operations.messages import SendMessage
from cockpit_server.protocol.operations.settings import ListSettings, SetSetting
from cockpit_server.protocol.operations.talk import CreateRoom, JoinRoom, Say
from cockpit_server.protocol.requests import Option, Question, RequestContent, RequestKind, RequestType
from cockpit_server.protocol.tasks import ErrorReason, Usage
from cockpit_server.protocol.transcript import FileChange, ToolCall, ToolStatus
from cockpit_tui.rendering.images import Thumbnail
from tests.support.waiting import until
from tests.tui.driver import MEDIUM, SMALL, WIDE

PICTURED_SETTINGS = ("app.theme", "app.newTask", "shortcuts.followUp", "notifications.", "agents.stallSeconds")
DIFF = """\
@@ -12,5 +12,6 @@
-@pytest.fixture(scope="module")
+@pytest.fixture
 def clock():
-    return FakeClock()
+    with FakeClock(start=NOON) as fresh:
+        yield fresh
"""
FINDING = """\
The `clock` fixture is shared by the **whole module**, so the order of tests matters:

1. `test_session_expires` moves the clock an hour ahead.
2. `test_login` then gets a token that has already expired.

```python
assert token.expires_at > clock.now()  # true only if it runs first
```

Each test should get a clock of its own."""


@pytest.fixture(autouse=True)
def same_settings(monkeypatch):
    """Settings are added all the time, and no picture should change for that."""
    call = Client.call

    async def call_with_same_settings(client, operation):
        result = await call(client, operation)
        is_listing = isinstance(operation, ListSettings)
        return [setting for setting in result if setting.key.startswith(PICTURED_SETTINGS)] if is_listing else result

    monkeypatch.setattr(Client, "call", call_with_same_settings)


def use_tool(puppet, name, subject, output="", **more):
    item = f"{name} {subject}"
    puppet.emit(events.ToolStarted(puppet.turn, item, ToolCall(name=name, subject=subject, **more)))
    puppet.emit(events.ToolFinished(puppet.turn, item, ToolStatus.DONE, output))


@pytest.fixture
async def busy_morning(start_task, cockpit, machine, now):
    docs, storefront = machine.home / "docs", machine.home / "storefront"
    docs.mkdir()
    storefront.mkdir()
    login, fixer = await start_task("fix-login", "The login test fails one run in five. Find out why and fix it.")
    migration, migrator = await start_task("migrate-db", agent_type="codex")
    _, releaser = await start_task("release")
    dark_mode, styler = await start_task(
        "dark-mode", "Add a dark theme to the storefront.", directory=str(storefront), agent_type="codex"
    )
    _, writer = await start_task("api-guide", directory=str(docs))
    _, upgrader = await start_task("bump-deps", directory=str(storefront))
    _, optimiser = await start_task("lazy-images", directory=str(storefront), agent_type="codex")
    await start_task("dead-links", directory=str(docs))
    writer.finish("The guide is in `api.md`.")
    optimiser.finish("The front page loads 1.1 MB less.")

    now.advance(minutes=3)
    review, reviewer = await start_task("review", parent_task_id=migration.id)
    for number in range(9):
        use_tool(migrator, "Read", f"migrations/{number:04}.sql")
    use_tool(reviewer, "Read", "db.py")
    fixer.emit(events.CommandsListed([AgentCommand(name=name) for name in ("init", "review")]))
    fixer.emit(events.ModelResolved("opus", "high"))
    fixer.emit(events.TextFinished(fixer.turn, "thought", "One run in five points to shared state.", thinking=True))
    use_tool(fixer, "Search", "FakeClock", "found\n" * 6)
    use_tool(fixer, "Read", f"{machine.workspace}/tests/auth/conftest.py", "line\n" * 48)
    fixer.say(FINDING)
    change = FileChange(path=f"{machine.workspace}/tests/auth/conftest.py", kind="update", diff=DIFF)
    use_tool(fixer, "Edit", change.path, changes=[change])
    fixer.say("Now to see whether it holds in any order.")
    fixer.emit(events.TokensUsed(Usage(input_tokens=398_000, output_tokens=14_400, cost_usd=1.84)))

    now.advance(minutes=1)
    fixer.ask_to_run("pytest tests/auth -x --count 20")
    await cockpit.call(SendMessage(task_id=login.id, text="Then add a line to the changelog"))
    now.advance(seconds=4)
    targets = [Option(label="Staging", description="Safe to break"), Option(label="Production")]
    releaser.ask(Question(id="where", header="Target", question="Where should 2.4.0 go first?", options=targets))
    now.advance(seconds=3)
    upgrader.ask_to_run("npm install vite@latest")
    use_tool(styler, "Read", "theme.css")
    now.advance(seconds=5)

    glow = ImageOps.colorize(Image.radial_gradient("L").resize((96, 32)), "#f2bd68", "#11141b", "#5b4b9e")
    glow.save(storefront / "glow.png", compress_level=0)  # its size is on screen, and must not depend on zlib
    ask = CreateAsk(
        task_id=dark_mode.id,
        summary="Which theme should a **first visit** get?\n\nBoth pass the contrast check in `theme.css`.",
        choices=["Follow the system", "Always dark"],
        choice_descriptions={"Follow the system": "No surprise for anyone", "Always dark": "Matches the new logo"},
        media=[str(storefront / "glow.png")],
    )
    await cockpit.call(ask)
    styler.finish("I have asked which theme comes first.")
    room = await cockpit.call(CreateRoom(topic="Schema review", task_id=migration.id))
    await cockpit.call(JoinRoom(room_id=room.id, task_id=review.id))
    for speaker, text in (
        (None, "Can the orders table be migrated without downtime?"),
        (migration.id, "Yes, in two steps. @review does the **backfill** lock the table?"),
        (review.id, "Not in batches of 1,000. Build the index with `CONCURRENTLY`."),
    ):
        await cockpit.call(Say(room_id=room.id, task_id=speaker, text=text))


async def open_morning(open_app, size):
    person = await open_app(size)
    await until(lambda: len(person.main.requests.pending) == 3)
    await person.press("ctrl+g")
    await person.sees("pytest tests/auth -x --count 20", "y allow")
    return person


async def test_main_screen(busy_morning, open_app, cockpit, looks_like):
    person = await open_morning(open_app, WIDE)
    await person.sees("Now to see", "changelog")
    await person.press("2", "up", "up", "enter", "3")
    await person.sees("yield fresh", "y allow")
    await looks_like(person, "main")
    await cockpit.call(SetSetting(key="app.theme", value="light"))
    await until(lambda: person.app.theme == "light")
    await looks_like(person, "light")


async def test_folded_screen(busy_morning, open_app, looks_like):
    person = await open_morning(open_app, MEDIUM)
    await person.sees("changelog", "waits for you")
    await looks_like(person, "approval")
    await person.press("2", "tab", "tab")
    await person.sees("Message fix-login")
    await looks_like(person, "main")
    await person.type("/")
    await person.sees("/task status", "enter choose")
    await until(lambda: "/init" in str(person.main.menu.completion.suggestions))
    await looks_like(person, "commands")
    await person.type("task status\r")
    await person.sees("last active", "Add a message", "enter send")
    await person.no_longer_sees("/task status")
    await looks_like(person, "status")


async def test_without_colours(busy_morning, open_app, looks_like, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    person = await open_morning(open_app, MEDIUM)
    await person.press("1")
    await person.sees("changelog", "waits for you", "x stop")
    await looks_like(person, "no-color")
    await person.press("ctrl+n")
    await person.sees("supervised")
    colors = {color for line in person.strips() for _, style, _ in line for color in (style.color, style.bgcolor)}
    assert all(color is None or color.is_default for color in colors)


async def test_smallest_screen(busy_morning, open_app, looks_like):
    person = await open_morning(open_app, SMALL)
    await looks_like(person, "approval")
    await person.press("ctrl+g")
    await person.sees("Staging")
    await looks_like(person, "question")
    await person.press("escape")
    await person.type("/ta")
    await person.sees("/task list", "enter choose")
    await looks_like(person, "commands")
    await person.press("ctrl+c", "f2")
    await person.sees("Default: dark")
    await looks_like(person, "settings")


@pytest.mark.parametrize("size", [WIDE, MEDIUM, SMALL])
async def test_an_ask_and_a_room(busy_morning, open_app, looks_like, size):
    person = await open_morning(open_app, size)
    await person.press("4")
    await person.sees("first visit")
    await until(lambda: [type(preview) for preview in person.main.asks.selected.previews.values()] == [Thumbnail])
    await person.sees("enter to the choices" if size == SMALL else "enter answer", pane=person.main.footer)
    await looks_like(person, "ask")
    await person.press("5", "enter", "shift+tab")
    await person.sees("CONCURRENTLY", "Mon 2 Mar 2026")
    await until(lambda: not person.main.talk.unread)
    await looks_like(person, "room")


async def test_full_view_of_a_file_change(start_task, open_app, machine, looks_like):
    _, puppet = await start_task()
    change = FileChange(path=f"{machine.workspace}/tests/auth/conftest.py", kind="update", diff=DIFF)
    content = RequestContent(
        kind=RequestKind.APPROVAL,
        request_type=RequestType.FILE_CHANGE_APPROVAL,
        action="edit conftest.py",
        changes=[change],
        always="every edit in this folder",
    )
    puppet.emit(events.RequestRaised(puppet.turn, "edit", content))
    person = await open_app(MEDIUM)
    await person.sees("1 needs you")
    await person.press("ctrl+g", "enter")
    await person.sees("yield fresh", "esc close")
    await looks_like(person, "full-view")


async def test_failure(start_task, open_app, looks_like):
    task, puppet = await start_task()
    puppet.finish(failure=events.Failure(ErrorReason.SIGNED_OUT, "The login has expired."))
    person = await open_app(MEDIUM)
    await person.open(task)
    await person.sees("claude auth login", "flaky")
    await person.no_longer_sees("needs you", pane=person.main.header)
    await person.press("escape")  # past the digest in the footer
    await person.sees("enter send")
    await looks_like(person, "failure")


async def test_usage_limit(start_task, open_app, looks_like):
    task, puppet = await start_task()
    puppet.finish(failure=events.Failure(ErrorReason.USAGE_LIMIT, "You have reached your usage limit. " * 6))
    person = await open_app(MEDIUM)
    await person.open(task)
    await person.sees("ctrl+l continue with Codex", "flaky")
    await person.no_longer_sees("needs you", pane=person.main.header)
    await person.press("escape")  # past the digest in the footer
    await person.sees("enter send")
    await looks_like(person, "limit")
    await person.type("/model\r")
    await person.sees("Codex…", "Reply, or say", "enter send")
    await looks_like(person, "models")


async def test_first_run_and_dialogs(machine, server, open_app, looks_like):
    (machine.bin / "codex").unlink()
    person = await open_app(MEDIUM)
    await person.sees("Claude Code, ", "✗ Codex", "npm install")
    await looks_like(person, "first-run")
    for name, key, text in (
        ("new-task", "ctrl+n", "supervised"),
        ("palette", "ctrl+p", "New project"),
        ("settings", "f2", "Default: dark"),
        ("help", "f1", "Keys"),
    ):
        await person.press(key)
        await person.sees(text)
        await looks_like(person, name)
        await person.press("escape")
