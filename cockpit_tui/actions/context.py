"""What an action is given to work with."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime

from textual.app import App

from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operation import Operation, Result, refusing_invalid
from cockpit_server.protocol.operations.reading import GetTask
from cockpit_server.protocol.tasks import Task
from cockpit_tui.actions.keymap import Action, Keymap
from cockpit_tui.dialogs.dialog import Answer, Dialog
from cockpit_tui.rendering.words import error_text
from cockpit_tui.screen import MainScreen
from cockpit_tui.state.session import Session


@dataclass
class Context:
    app: App[None]
    session: Session
    screen: MainScreen
    keymap: Keymap["Context"]
    visited_needs: set[str] = field(default_factory=set)  # the needs shown by presses of one key with no other between
    dismissed: list[str] = field(default_factory=list)  # task ids, the latest last
    # By task or room; these keep its drafts in the order typed.
    sending: dict[str | None, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))
    unknown_command_draft: str = ""  # it began with an unknown command, and goes as it is if it is sent again
    pressed_at: datetime | None = None  # in the copy that is given to an action whose key has waited

    @property
    def task(self) -> Task | None:
        """What an action on a task acts on: the one under the cursor in Tasks, elsewhere the open one."""
        if self.screen.active is self.screen.tasks:
            return self.screen.tasks.selected
        navigation = self.session.navigation
        return None if navigation.is_unlisted else navigation.task

    async def perform(self, action: Action["Context"]) -> None:
        with self.showing_errors():
            if running := action.run(self):
                await running
        self.screen.footer.redraw()

    @contextmanager
    def showing_errors(self) -> Iterator[None]:
        try:
            with refusing_invalid(Code.INVALID_REQUEST):
                yield
        except CockpitError as error:
            self.screen.footer.show_error(error_text(error))

    async def call(self, operation: Operation[Result]) -> Result:
        return await self.session.client.call(operation)

    async def find_task(self, task_id: str) -> Task:
        """Also one that is not on the board: not yet, or no longer."""
        return self.session.board.tasks.get(task_id) or await self.call(GetTask(task_id=task_id, turns=0))

    async def open_dialog(self, dialog: Dialog[Answer]) -> Answer | None:
        """A dialog that had to wait for the server gives way to one that was opened meanwhile."""
        return await dialog.open(self.app) if self.app.screen is self.screen else None

    def notify(self, message: str) -> None:
        self.screen.footer.show_notice(message)

    def allows(self, target: str) -> bool:
        """Whether a key may act on `target`, which it may not if that has only just changed."""
        if is_held := self.session.guard.blocks(target, self.pressed_at):
            self.notify("That had only just changed. Look, then press the key again.")
        return not is_held

    def claim(self, target: str) -> bool:
        """The same, for a key that settles its target: a second press right after it is ignored too."""
        if is_allowed := self.allows(target):
            self.session.guard.mark_changed(target)
        return is_allowed
