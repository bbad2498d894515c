"""The context that every action receives: the session, the screen, and ways to talk to the person."""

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
from cockpit_tui.dialogs.dialog import Answer, Dialog
from cockpit_tui.keymap import Action, Keymap
from cockpit_tui.rendering.labels import error_text
from cockpit_tui.screen import MainScreen
from cockpit_tui.state.rewinding import Rewinding
from cockpit_tui.state.session import Session


@dataclass
class Context:
    app: App[None]
    session: Session
    screen: MainScreen
    keymap: Keymap["Context"]
    # The needs that consecutive presses of the "next" key have shown. Any other key clears this.
    visited_needs: set[str] = field(default_factory=set)
    dismissed: list[str] = field(default_factory=list)  # task ids, the latest last
    rewinding: Rewinding = field(default_factory=Rewinding)
    # One lock for each task or room keeps its drafts in the order in which they were typed.
    sending: dict[str | None, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))
    # The last draft that was refused for an unknown command. If it is sent again, it goes through.
    unknown_command_draft: str = ""
    # When the key was pressed. It is set only in the copy given to an action whose key waited for a pause.
    pressed_at: datetime | None = None

    @property
    def task(self) -> Task | None:
        """The task that actions apply to: the one under the cursor in Tasks, and elsewhere the open one."""
        if self.screen.active is self.screen.tasks:
            return self.screen.tasks.selected
        navigation = self.session.navigation
        return None if navigation.is_unlisted else navigation.task

    async def perform(self, action: Action["Context"]) -> None:
        with self.showing_errors():
            if running := action.run(self):
                await running
        self.screen.show_keys()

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
        """Ask the server if the task is not listed, because it is very new or has been completed."""
        return self.session.state.tasks.get(task_id) or await self.call(GetTask(task_id=task_id, turns=0))

    async def open_dialog(self, dialog: Dialog[Answer]) -> Answer | None:
        """Return the dialog's answer.

        It does not open if another dialog opened while the action waited for the server.
        """
        return await dialog.open(self.app) if self.app.screen is self.screen else None

    def notify(self, message: str) -> None:
        self.screen.footer.show_notice(message)

    def allows(self, target: str) -> bool:
        """Whether a key may act on `target`. If the target has only just changed, tell the person and return False."""
        if is_held := self.session.guard.blocks(target, self.pressed_at):
            self.notify("That had only just changed. Look, then press the key again.")
        return not is_held

    def claim(self, target: str) -> bool:
        """Like `allows`, but also block a second press that follows at once, so that nothing is decided twice."""
        if is_allowed := self.allows(target):
            self.session.guard.mark_changed(target)
        return is_allowed
