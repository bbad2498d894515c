"""One of each part, wired together. Handlers are given this."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from cockpit_server.core.dispatch.background import Background
from cockpit_server.core.dispatch.dispatcher import Dispatcher
from cockpit_server.features.crews import homes, wording
from cockpit_server.features.crews.heartbeat import Heartbeats
from cockpit_server.features.crews.keeping import Keeper
from cockpit_server.features.crews.notices import Notices
from cockpit_server.features.crews.proposals import Proposals
from cockpit_server.features.crews.service import Crews
from cockpit_server.features.crews.wrapping import defuse
from cockpit_server.permissions import Policy
from cockpit_server.protocol.crews import CREW_ID_VARIABLE
from cockpit_server.tasks import pending_history
from cockpit_server.tasks.observers import Outfit
from cockpit_server.tasks.record import TaskRecord


class Residence:
    def __init__(self, crews: Crews, dispatcher: Dispatcher) -> None:
        self.crews = crews
        self._background = Background()
        self._keeper = Keeper(crews, self._background)
        self._notices = Notices(crews, self._background)
        self._proposals = Proposals(crews, dispatcher, self._background)
        self.heartbeats = Heartbeats(crews, self._background)
        self.policy = Policy(crews, self._proposals, self._notices)
        crews.tasks.on.starting += [self._count_carried, self._outfit]

    async def load(self) -> None:
        await self.crews.roster.load()
        await self._proposals.load()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Enter it once agents may start. What befalls a Crew outside it is found on the next entry."""
        await self._keeper.begin()
        self._notices.begin()
        self.heartbeats.begin()
        await self._proposals.begin()
        try:
            yield
        finally:
            self._keeper.is_on = self._notices.is_on = False
            await self._background.cancel()

    async def _count_carried(self, task: TaskRecord, _: Outfit) -> None:
        """A move is one transaction, and so could not read what it promised to the new session."""
        owed = task.owed if self.crews.roster.of_session(task.id) else None
        if owed and (carried := await pending_history.owed(self.crews.tasks.transcripts, task)):
            owed.transplant = carried.counts

    async def _outfit(self, task: TaskRecord, outfit: Outfit) -> None:
        if (crew := self.crews.roster.of_session(task.id)) is None:
            return
        home = self.crews.home(crew)
        outfit.variables[CREW_ID_VARIABLE] = crew.id
        outfit.instructions.append(wording.standard(crew.id, defuse(task.name), home))
        outfit.instructions.append(wording.own_instructions(homes.instructions(home).replace("\r\n", "\n")))
        if task.directory != str(home):
            outfit.folders.append(home)
