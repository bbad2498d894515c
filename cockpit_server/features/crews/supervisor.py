"""Holds and runs the parts that keep Crews alive. The handlers are given this."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from cockpit_server.core.background import Background
from cockpit_server.core.dispatch import Caller, Dispatcher
from cockpit_server.features.crews import choices, homes, prompts
from cockpit_server.features.crews.heartbeat import Heartbeats
from cockpit_server.features.crews.keeping import Keeper
from cockpit_server.features.crews.notices import Notices
from cockpit_server.features.crews.proposals import Proposals
from cockpit_server.features.crews.service import Crews
from cockpit_server.features.crews.wrapping import defuse
from cockpit_server.protocol.crews import CREW_ID_VARIABLE
from cockpit_server.protocol.mailbox import Message
from cockpit_server.protocol.operation import Call
from cockpit_server.protocol.operations.lifecycle import CompleteTask, RemoveTask, RenameTask
from cockpit_server.protocol.operations.turns import SetApprovalMode
from cockpit_server.tasks import option_checks
from cockpit_server.tasks.interface import LaunchExtras
from cockpit_server.tasks.record import TaskRecord


class CrewSupervisor:
    def __init__(self, crews: Crews, dispatcher: Dispatcher) -> None:
        self.crews = crews
        self._background = Background()
        self._keeper = Keeper(crews)
        self._notices = Notices(crews, self._background)
        self.proposals = Proposals(crews, dispatcher, self._background)
        self.heartbeats = Heartbeats(crews)
        crews.tasks.on.supervisor = self

    async def load(self) -> None:
        await self.crews.roster.load()
        await self.proposals.load()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Enter it once agents may start. What happens to a Crew outside it is caught up with on the next entry."""
        await self._keeper.begin()
        self._notices.begin()
        self.heartbeats.begin()
        await self.proposals.begin()
        try:
            yield
        finally:
            self._keeper.is_on = self._notices.is_on = False
            await self._keeper.timers.close()
            await self.heartbeats.timers.close()
            await self._background.cancel()

    async def note_ending_of_child(self, call: Call[Any], caller: Caller) -> None:
        if isinstance(call, CompleteTask | RemoveTask) and self.crews.roster.of_session(caller.task_id):
            self._notices.expect_end(call.task_id)

    async def keep_session_in_step(self, call: Call[Any], caller: Caller) -> None:
        """A session's name and mode are those of its Crew."""
        roster = self.crews.roster
        if not (isinstance(call, RenameTask | SetApprovalMode) and (crew := roster.of_session(call.task_id))):
            return
        task = roster.task(crew)
        if isinstance(call, SetApprovalMode):
            await choices.set_mode(self.crews, crew, option_checks.approval_mode(task, call.approval_mode))
        elif caller.task_id == task.id:  # agents give their tasks titles without being asked
            call.name = task.name

    def reword(self, message: Message) -> None:
        self._notices.mark_foreign(message)

    def prepare(self, task: TaskRecord, extras: LaunchExtras) -> None:
        if (crew := self.crews.roster.of_session(task.id)) is None:
            return
        home = self.crews.home(crew)
        extras.variables[CREW_ID_VARIABLE] = crew.id
        extras.instructions.append(prompts.standard(crew.id, defuse(task.name), home))
        extras.instructions.append(prompts.own_instructions(homes.instructions(home).replace("\r\n", "\n")))
        if task.directory != str(home):
            extras.folders.append(home)
