"""One of each part, wired together. Handlers are given this."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, TypeVar

from cockpit_server.core.dispatch.callers import Tokens
from cockpit_server.core.store.events import Clock, EventLog
from cockpit_server.core.store.store import Store
from cockpit_server.host.agents.events import Failure
from cockpit_server.host.agents.runtime import Runtime
from cockpit_server.host.processes.spawner import Spawner
from cockpit_server.protocol.agents import UiMode
from cockpit_server.protocol.home import Home
from cockpit_server.protocol.mailbox import Receipt
from cockpit_server.protocol.tasks import ErrorReason, FullTask, LaunchRecord
from cockpit_server.protocol.transcript import EntryKind
from cockpit_server.settings.file import Settings
from cockpit_server.tasks import phases, views
from cockpit_server.tasks.accounts.book import AccountBook
from cockpit_server.tasks.browser_identities import BrowserIdentities
from cockpit_server.tasks.catalogues import Catalogues
from cockpit_server.tasks.delivery import Courier
from cockpit_server.tasks.launching import Launcher
from cockpit_server.tasks.listener import Listener
from cockpit_server.tasks.logins import Logins
from cockpit_server.tasks.mailbox import Mailbox
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.tasks.registry import Registry
from cockpit_server.tasks.reports import Reports
from cockpit_server.tasks.runs import IpcFolders, Runs
from cockpit_server.tasks.screens import Screens
from cockpit_server.tasks.sleep import SleepWatch
from cockpit_server.tasks.stalls import StallWatch
from cockpit_server.tasks.system_prompts import SystemPrompts
from cockpit_server.tasks.transcripts import Transcripts
from cockpit_server.tasks.turns import Turns
from cockpit_server.tasks.usage import UsageLedger
from cockpit_server.workspaces.folder_configuration.book import TrustBook
from cockpit_server.workspaces.projects import Projects
from cockpit_server.workspaces.worktrees import Worktrees

Full = TypeVar("Full", bound=FullTask)


class Tasks:
    def __init__(
        self, home: Home, store: Store, events: EventLog, tokens: Tokens, ipc_folders: IpcFolders, now: Clock
    ) -> None:
        self.home, self.store, self.events, self.now = home, store, events, now
        self.settings = Settings(home.settings, events)
        self.prompts = SystemPrompts(home.path / "system-prompts")
        self.projects = Projects(store, events, now)
        self.spawner = Spawner(home.path / "processes")
        self.worktrees = Worktrees(home.path / "worktrees", home.path / "archives", self.spawner)
        self.catalogues = Catalogues(self.spawner, self.settings, home.scratch)
        self.accounts = AccountBook(store, home.path / "accounts")
        self.browser_identities = BrowserIdentities(store)
        self.trusted = TrustBook(store, now)
        self.logins = Logins(self.accounts, self.catalogues, now)

        self.registry = Registry(store, events, now)
        self.on = self.registry.on
        self.mailbox = Mailbox(store, events, self.registry, now)
        self.on.saving.append(self._end_takeover)
        self.transcripts = Transcripts(store, now)
        self.reports = Reports(store, events, now)
        self.screens = Screens(store)
        self.usage = UsageLedger(store, events, now)
        self.turns = Turns(self.registry, self.mailbox, self.transcripts, self.reports, events, now)

        launcher = Launcher(
            self.on,
            store,
            home,
            tokens,
            self.spawner,
            self.settings,
            self.prompts,
            self.projects,
            self.transcripts,
            self.screens,
            self.accounts,
        )
        self.runs = Runs(launcher, self.mailbox, ipc_folders, self._new_listener, now)
        self.courier = Courier(store, self.registry, self.mailbox, self.transcripts, self.turns, self.runs)
        StallWatch(self.registry, self.runs, self.turns, self.settings)
        self.sleep = SleepWatch(self.registry, self.runs, self.settings)

    async def load(self) -> None:
        await self.browser_identities.load()
        await self.trusted.load()
        for part in (self.projects, self.accounts, self.registry, self.mailbox, self.transcripts, self.usage):
            await part.load()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self.spawner.guarding():
            self._cut_short()  # by a crash
            try:
                yield
            finally:
                await self.halt()
                await self.sleep.close()
                await self.runs.close()

    async def halt(self) -> None:
        """End every turn, with a report that says why."""
        await self.courier.close()
        self._cut_short()

    def deliver_waiting_mail(self) -> None:
        for record in self.registry.records.values():
            self.courier.deliver(record)

    def media_folder(self, record: TaskRecord) -> Path:
        return self.home.path / "media" / record.id

    async def full_views(self, shape: type[Full], records: list[TaskRecord], **more: Any) -> list[Full]:
        """The tasks as they are at the call, however long their instructions take to read."""
        shown = [views.view(shape, record, self.now(), instruction="", launch=None, **more) for record in records]
        instructions = await self.registry.instructions(records)
        for record, task in zip(records, shown, strict=True):
            task.instruction = instructions.get(task.id, "")
            if task.start_failed:
                program = self.settings.read_last_good()[f"agents.command.{record.agent_type}"] or record.spec.program
                task.launch = LaunchRecord(command=record.command or str(program or "$SHELL"), prompt=task.instruction)
        return shown

    async def full_view(self, shape: type[Full], record: TaskRecord, **more: Any) -> Full:
        return (await self.full_views(shape, [record], **more))[0]

    def _new_listener(self, record: TaskRecord, runtime: Runtime) -> Listener:
        return Listener(
            record, runtime, self.store, self.registry, self.turns, self.transcripts, self.usage, self.catalogues.known
        )

    def _end_takeover(self, record: TaskRecord) -> None:
        """However the agent's own interface ends, the conversation comes back."""
        if record.mode_before_takeover and not (record.has_process or phases.is_busy(record)):
            record.approval_mode, record.mode_before_takeover = record.mode_before_takeover, None
            record.ui_mode, record.asleep, record.exit_code = UiMode.VISUAL, True, None
            self.transcripts.note(record, "Back in Cockpit", EntryKind.DIVIDER)

    def _cut_short(self) -> None:
        """Settle whatever needed the server to go on. The same after a crash as at an orderly stop."""
        for record in self.registry.records.values():
            if not (record.has_process or phases.is_busy(record)):
                continue
            self.mailbox.mark_all(record, Receipt.SENDING, Receipt.UNCONFIRMED, ErrorReason.SERVER_STOPPED)
            self.runs.stop(record)
            record.has_process = False
            manifest = self.worktrees.manifest(record.id) if record.command else None
            if record.command is not None and not (manifest and manifest.needs_setup):
                record.has_started = True  # it may have, and must not run twice
            self.turns.expire_waits(record)
            if record.turn and (record.turn.under_way or not record.queued):
                was_held = record.queue_held
                self.turns.fail(record, Failure(ErrorReason.SERVER_STOPPED, "Cockpit stopped during this turn."))
                record.queue_held = was_held  # nothing is wrong with the agent
            else:
                self.turns.drop(record)
            self.registry.save(record)
