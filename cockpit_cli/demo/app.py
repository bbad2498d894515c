"""The demo's tour, and the app with a guide on top that names the next key."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from enum import IntEnum
from pathlib import Path
from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.strip import Strip

from cockpit_cli.demo import model
from cockpit_server.protocol import events
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.operations.lifecycle import CreateTask, SelectTask
from cockpit_server.protocol.operations.messages import SendMessage
from cockpit_server.protocol.operations.server import Snapshot
from cockpit_server.protocol.operations.talk import CallTask, CreateRoom, JoinRoom, SelectRoom
from cockpit_server.protocol.operations.turns import SetApprovalMode
from cockpit_server.protocol.requests import RequestType
from cockpit_server.protocol.talk import Notify
from cockpit_server.protocol.tasks import Task
from cockpit_tui.app import CockpitApp
from cockpit_tui.panes.composer import Composer
from cockpit_tui.panes.diff import DiffView
from cockpit_tui.panes.pane import Pane
from cockpit_tui.rendering.labels import hints
from cockpit_tui.rendering.painter import styled
from cockpit_tui.screen import MainScreen
from cockpit_tui.state.server_state import Change
from cockpit_tui.state.session import Session
from cockpit_tui.state.signal import Signal
from cockpit_tui.widgets.lines import FittedView, set_titles
from cockpit_tui.widgets.workers import start


class Scene(IntEnum):
    COMMAND = 1
    QUESTION = 2
    EDIT = 3
    DIFF = 4
    REWIND = 5
    MERGE = 6
    ASK = 7
    ROOM = 8
    END = 9


_SCENES = {
    RequestType.COMMAND_EXECUTION_APPROVAL: Scene.COMMAND,
    RequestType.TOOL_USER_INPUT: Scene.QUESTION,
    RequestType.FILE_CHANGE_APPROVAL: Scene.EDIT,
}


class Tour:
    """Starts each scene of the demo once the person has finished the one before."""

    def __init__(self, session: Session, diff: DiffView) -> None:
        self.scene = Scene.COMMAND
        self.is_your_turn = False
        self.changed = Signal[[]]()
        self._session = session
        self._diff = diff
        self._changes: asyncio.Queue[Change | None] = asyncio.Queue()  # None when the diff opens or closes
        session.state.changed.subscribe(self._changes.put_nowait)
        diff.toggled.subscribe(lambda: self._changes.put_nowait(None))

    async def run(self) -> None:
        await self._until(lambda change: isinstance(change, Snapshot))
        with suppress(CockpitError):  # the person has gone their own way, and removed what a scene needs
            fixer = await self._requests()
            await self._look(fixer)
            await self._rewind(fixer)
            await self._merge(fixer)
            await self._room(*await self._ask())
        self._show(Scene.END, is_your_turn=True)

    async def _requests(self) -> str:
        fixer = await self._start("fix-discount", model.FIX, ApprovalMode.SUPERVISED, worktree="fix-discount")
        await self._session.client.call(SelectTask(task_id=fixer))
        while not _ends_turn(change := await self._changes.get(), fixer):
            if isinstance(change, events.RequestOpened) and change.task_id == fixer:
                self._show(_SCENES[change.request.request_type], is_your_turn=True)
            elif isinstance(change, events.RequestResolved) and change.task_id == fixer:
                self._show(Scene(self.scene + 1))
        return fixer

    async def _look(self, fixer: str) -> None:
        self._show(Scene.DIFF, is_your_turn=True)
        await self._while(fixer, lambda _: not self._diff.task_id)
        await self._while(fixer, lambda _: self._diff.task_id)

    async def _rewind(self, fixer: str) -> None:
        self._show(Scene.REWIND)
        call = self._session.client.call
        await call(SetApprovalMode(task_id=fixer, approval_mode=ApprovalMode.FULL_ACCESS))  # or it would ask first
        await call(SendMessage(task_id=fixer, text=model.TIDY))
        await self._until(lambda change: _ends_turn(change, fixer))
        self._show(Scene.REWIND, is_your_turn=True)
        await self._while(fixer, lambda task: not Path(task.directory, "test_cart.py").exists())

    async def _merge(self, fixer: str) -> None:
        self._show(Scene.MERGE, is_your_turn=True)
        await self._while(fixer, lambda task: task.changes and task.changes.files and not task.changes.is_landed)

    async def _ask(self) -> tuple[str, str]:
        self._show(Scene.ASK)
        # In full access, so that their `cockpit` commands need no approvals of their own.
        releaser = await self._start("release", model.RELEASE, ApprovalMode.FULL_ACCESS)
        await self._until(lambda change: isinstance(change, events.AskCreated) or _ends_turn(change, releaser))
        self._show(Scene.ASK, is_your_turn=True)
        reviewer = await self._start("reviewer", model.REVIEW, ApprovalMode.FULL_ACCESS)
        if self._session.state.asks:
            await self._until(lambda change: isinstance(change, events.AskResolved))
        return releaser, reviewer

    async def _room(self, releaser: str, reviewer: str) -> None:
        self._show(Scene.ROOM)
        call = self._session.client.call
        room = await call(CreateRoom(topic="Ship the discount fix?"))
        await call(JoinRoom(room_id=room.id, task_id=releaser, notify=Notify.ALL))
        await call(CallTask(room_id=room.id, task_id=reviewer, notify=Notify.ALL, timeout=None))
        await call(SelectRoom(room_id=room.id))
        while True:
            change = await self._changes.get()
            if isinstance(change, events.RoomMessageAdded) and change.message.kind == "message":
                if change.message.author_task_id is None:
                    return
                self._show(Scene.ROOM, is_your_turn=change.message.author_task_id == releaser or self.is_your_turn)

    async def _start(self, name: str, instruction: str, mode: ApprovalMode, worktree: str | None = None) -> str:
        """The built-in agent is the only one here, and the scripted model its only model."""
        folder = str(self._session.directory)
        create = CreateTask(name=name, instruction=instruction, approval_mode=mode, directory=folder, worktree=worktree)
        return (await self._session.client.call(create)).id

    async def _until(self, is_awaited: Callable[[Change | None], bool]) -> None:
        while not is_awaited(await self._changes.get()):
            pass

    async def _while(self, task_id: str, holds: Callable[[Task], object]) -> None:
        while (task := self._session.state.tasks.get(task_id)) and holds(task):
            await self._changes.get()

    def _show(self, scene: Scene, is_your_turn: bool = False) -> None:
        self.scene, self.is_your_turn = scene, is_your_turn
        self.changed.emit()


def _ends_turn(change: Change | None, task_id: str) -> bool:
    is_report = isinstance(change, events.ReportAdded) and not change.report.approval_event
    return (is_report or isinstance(change, events.TaskRemoved)) and getattr(change, "task_id", None) == task_id


_LESSONS = {
    Scene.COMMAND: ("Approve", "An agent runs nothing until you say so."),
    Scene.QUESTION: ("Answer", "When a choice is yours, the agent stops and asks."),
    Scene.EDIT: ("Review", "You see each edit as a diff before it is made."),
    Scene.DIFF: ("Look", "It works in a git worktree, not in your files."),
    Scene.REWIND: ("Undo", "Any turn can be taken back, shell commands too."),
    Scene.MERGE: ("Land", "The test is back. Now merge the fix."),
    Scene.ASK: ("Decide later", "An Ask is a question that holds no agent up."),
    Scene.ROOM: ("Talk", "In a room, agents talk to each other and to you."),
    Scene.END: ("That's Cockpit", "With fifty agents, it is the same few keys."),
}


class Guide(FittedView):
    DEFAULT_CSS = """
    Guide {
        border: round $success;
        border-title-color: $success;
        border-title-style: bold;
        border-subtitle-color: $text-muted;
        padding: 0 1;
    }
    """

    def __init__(self, tour: Tour, next_keys: Callable[[], list[tuple[str, str]]]) -> None:
        super().__init__()
        self._tour = tour
        self._next_keys = next_keys
        tour.changed.subscribe(self.redraw)
        set_titles(self, "Demo", "a scripted model, in a throw-away folder")

    def draw(self, width: int, height: int) -> list[Strip]:
        scene = self._tour.scene
        title, lesson = _LESSONS[scene]
        dots = (
            ("✓", "good") if each < scene else ("●", "strong") if each == scene else ("○", "muted")
            for each in list(Scene)[:-1]
        )
        progress = Text(" ").join(map(styled, dots))
        doing = hints(*self._next_keys(), gap=3) if self._tour.is_your_turn else styled(("One moment…", "muted"))
        heading = styled((f"{title}  ", "strong"), lesson)
        return [
            self.painter.line(heading, width, progress if heading.cell_len + progress.cell_len < width else None),
            self.painter.line(styled(("❯ ", "good")) + doing, width),
        ]


class DemoScreen(MainScreen):
    def __init__(self, session: Session, usable_keys: Callable[[], list[tuple[str, str]]]) -> None:
        super().__init__(session, usable_keys)
        self.tour = Tour(session, self.centre.diff)
        self._guide = Guide(self.tour, self._next_keys)
        session.navigation.switched.subscribe(self._guide.redraw)

    def compose(self) -> ComposeResult:
        yield self._guide
        yield from super().compose()

    def go_to(self, pane: Pane | Composer) -> None:
        super().go_to(pane)
        self._guide.redraw()

    def _next_keys(self) -> list[tuple[str, str]]:
        keys, scene = self._session.keys, self.tour.scene
        if scene is Scene.END:
            return [(keys["app.help"], "see every key"), (keys["app.quit"], "leave the demo")]
        if scene is Scene.ROOM:
            if self._session.navigation.room is None:
                out = [(keys["pane.next"], "leave the message box")] if self.active is self.composer else []
                return [*out, (keys["pane.talk"], "go to Talk"), (keys["talk.open"], "open the room")]
            if self.active is not self.composer:
                return [(keys["pane.back"], "go to the message box")]
            return [("type", "a few words"), (keys["composer.send"], "say them to the room")]
        if scene in (Scene.DIFF, Scene.REWIND, Scene.MERGE):
            return self._review_keys(scene)
        if self.active is not (self.asks if scene is Scene.ASK else self.requests):
            return [(keys["attention.next"], "go to whatever needs you")]
        if scene in (Scene.QUESTION, Scene.ASK):
            return [("↑ ↓", "choose"), ("enter", "answer")]
        return [(keys["request.allow"], "allow it"), (keys["request.deny"], "deny it")]

    def _review_keys(self, scene: Scene) -> list[tuple[str, str]]:
        keys, task = self._session.keys, self._session.navigation.task
        if not (task and task.worktree):
            return [(keys["task.next"], "go on to fix-discount")]
        if scene is Scene.REWIND:
            if self.active is not self.composer:
                return [(keys["pane.back"], "go to the message box")]
            twice = f"{keys['rewind.escape']} {keys['rewind.escape']}"
            return [(twice, "rewind"), ("enter", f"choose “{model.TIDY}”"), ("enter", "take it back")]
        if self.active is not self.centre.diff:
            return [(keys["task.diff"], "see all that it changed")]
        if scene is Scene.MERGE:
            return [(keys["diff.merge"], "merge it into main"), ("enter", "confirm")]
        return [("↑ ↓", "read"), (keys["diff.viewed"], "mark a file as viewed"), (keys["diff.close"], "close the diff")]


class DemoApp(CockpitApp):
    SCREEN = DemoScreen
    CSS_PATH: ClassVar[Any] = "../../cockpit_tui/cockpit.tcss"
    main: DemoScreen

    def on_ready(self) -> None:
        start(self, self.main.tour.run)
