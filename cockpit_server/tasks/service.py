"""One of each part of `tasks`, connected. Its own handlers are given this, and features are given `interface`."""

from collections.abc import Mapping
from typing import Any, TypeVar

from cockpit_server.core.dispatch import Caller
from cockpit_server.core.store.events import Clock, EventLog
from cockpit_server.core.store.store import Store
from cockpit_server.core.tokens import Tokens
from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.host.messages import SetApprovalMode, SetPlanning
from cockpit_server.host.processes.spawner import Spawner
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.home import Home
from cockpit_server.protocol.tasks import ErrorReason, FullTask, LaunchRecord
from cockpit_server.protocol.transcript import EntryKind
from cockpit_server.settings import environment
from cockpit_server.settings.file import Settings
from cockpit_server.tasks import conversation, options, phases, views
from cockpit_server.tasks.accounts import AccountStore
from cockpit_server.tasks.browser_identities import BrowserIdentities
from cockpit_server.tasks.catalogues import Catalogues
from cockpit_server.tasks.commands import Commands
from cockpit_server.tasks.consents import Consents
from cockpit_server.tasks.delivery import MessageDelivery
from cockpit_server.tasks.environments import KeptEnvironments
from cockpit_server.tasks.hosts import Hosts
from cockpit_server.tasks.idle import IdleWatch
from cockpit_server.tasks.launcher import Launcher
from cockpit_server.tasks.listener import AgentListener
from cockpit_server.tasks.logins import Logins
from cockpit_server.tasks.mailbox import Mailbox
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.tasks.registry import Registry
from cockpit_server.tasks.reports import Reports
from cockpit_server.tasks.run import AgentRun
from cockpit_server.tasks.runs import AgentRuns, IpcFolders
from cockpit_server.tasks.screens import Screens
from cockpit_server.tasks.system_prompts import SystemPrompts
from cockpit_server.tasks.transcripts import Transcripts
from cockpit_server.tasks.turns import Turns
from cockpit_server.tasks.unfinished import BackgroundWork, Merges
from cockpit_server.tasks.usage import UsageLedger
from cockpit_server.workspaces.projects import Projects
from cockpit_server.workspaces.trusted_folders import TrustedFolders
from cockpit_server.workspaces.worktrees import Worktrees

Full = TypeVar("Full", bound=FullTask)
_TASK_KEY = "key of the tasks' tokens"


class TaskService:
    def __init__(
        self, home: Home, store: Store, events: EventLog, tokens: Tokens, ipc_folders: IpcFolders, now: Clock
    ) -> None:
        self.home, self.store, self.events, self.now = home, store, events, now
        self._tokens = tokens
        self.settings = Settings(home.settings, events)
        self.prompts = SystemPrompts(home.path / "system-prompts")
        self.projects = Projects(store, events, now)
        self.spawner = Spawner(home.processes)
        self.hosts = Hosts(home, store, self.spawner)
        self.worktrees = Worktrees(home.path / "worktrees", home.path / "archives", self.spawner)
        self.catalogues = Catalogues(self.spawner, self.settings, home.scratch)
        self.accounts = AccountStore(store, home.path / "accounts")
        self.browser_identities = BrowserIdentities(store)
        self.trusted = TrustedFolders(store, now)
        self.logins = Logins(self.accounts, self.catalogues, now)

        self.registry = Registry(store, events, now)
        self.on = self.registry.on
        self.mailbox = Mailbox(store, events, self.registry, now)
        self.registry.concluding.add(self._end_takeover)
        self.transcripts = Transcripts(store, now)
        self.reports = Reports(store, events, now)
        self.screens = Screens(store)
        self.usage = UsageLedger(store, events, now)
        self.turns = Turns(self.registry, self.mailbox, self.transcripts, self.reports, events, now)

        self.consents = Consents(self.turns, now)
        self.environments = KeptEnvironments(store, self.registry, self.hosts, home.path / "tokens" / "tasks")

        self.launcher = Launcher(
            self.on,
            home,
            tokens,
            self.settings,
            self.prompts,
            self.projects,
            self.worktrees,
            self.transcripts,
            self.accounts,
            self.environments,
        )
        self.media_folder = self.launcher.media_folder
        self.runs = AgentRuns(
            store,
            self.registry,
            self.mailbox,
            self.hosts,
            self.launcher,
            self.screens,
            ipc_folders,
            self._new_listener,
            now,
        )
        self.commands = Commands(store, self.hosts, self.runs.retire_if_empty)
        self.delivery = MessageDelivery(store, self.registry, self.mailbox, self.transcripts, self.turns, self.runs)
        self.idle = IdleWatch(self.registry, self.runs, self.turns, self.settings, now)
        self.merges = Merges(self.registry)
        self.background_work = BackgroundWork(self.registry, self.runs, self.hosts, now)

    async def load(self) -> None:
        await self.browser_identities.load()
        await self.trusted.load()
        for part in (self.projects, self.accounts, self.registry, self.mailbox, self.transcripts, self.usage):
            await part.load()
        await self.hosts.connect()
        self._tokens.task_key = self.hosts.memory.get(_TASK_KEY, self._tokens.task_key)
        self.hosts.remember(_TASK_KEY, self._tokens.task_key)
        await self.environments.load()
        await self.runs.load()
        await self.delivery.load()
        self.background_work.load()

    async def close(self) -> None:
        """Stop acting, and leave the hosts with whatever they hold."""
        await self.background_work.close()
        for part in (self.commands, self.delivery, self.idle, self.consents, self.runs, self.environments):
            await part.close()
        await self.hosts.leave()

    def environment_of(self, caller: Caller, sent: Mapping[str, str] | None) -> dict[str, str]:
        """A task passes on the environment that it was given, whatever its shell has made of that since."""
        return environment.inheritable(self.registry.get(caller.task_id).environment if caller.task_id else sent)

    def lend_environment(self, record: TaskRecord, caller: Caller, sent: Mapping[str, str] | None) -> None:
        """A task that lost its environment in a restart takes that of whoever wakes it, under its kept variables."""
        if sent is not None and caller.task_id is None:
            options.set_owner_environment(record, sent)
        is_lost = record.last_failure is not None and record.last_failure.reason is ErrorReason.SESSION_LOST
        may_have_wrong_folders = is_lost and record.kept.folders is None
        if (record.inherited_environment is None or may_have_wrong_folders) and (sent is not None or caller.task_id):
            options.set_environment(record, self.environment_of(caller, sent))

    async def change_approval_mode(self, record: TaskRecord, mode: ApprovalMode) -> None:
        """The running agent takes it at once. If it cannot, nothing changes."""
        async with self.registry.lock(record.id):
            # An agent that is starting was launched with the old mode, and must be told too.
            await self.registry.until(record, lambda: record.has_process or record.turn is None)
            previous = self.registry.get_open(record.id).approval_mode
            options.set_approval_mode(record, mode)
            try:
                if run := self.runs.running(record):
                    await run.ask(SetApprovalMode(mode))  # may fall back to another, and say so
            except AgentError:
                options.set_approval_mode(record, previous)
                raise
            finally:
                self.registry.save(record)

    async def change_planning(self, record: TaskRecord, is_on: bool) -> None:
        async with self.registry.lock(record.id):
            await self.registry.until(record, lambda: record.has_process or record.turn is None)
            if run := self.runs.running(self.registry.get_open(record.id)):
                await run.ask(SetPlanning(is_on))
            options.set_planning(record, is_on)
            self.registry.save(record)

    def forget_conversation(self, record: TaskRecord) -> None:
        """Stop the task's agent, which will start afresh."""
        self.runs.stop(record)
        self.on.clearing.notify(record)
        conversation.forget(record)
        self.registry.save(record)

    async def full_views(self, shape: type[Full], records: list[TaskRecord], **more: Any) -> list[Full]:
        """The tasks as they are at the call, however long their instructions take to read."""
        self.registry.flush()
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

    def _new_listener(self, run: AgentRun) -> AgentListener:
        return AgentListener(run, self.registry, self.turns, self.transcripts, self.usage, self.catalogues.known)

    def _end_takeover(self, record: TaskRecord) -> None:
        """However the agent's own interface ends, the conversation comes back."""
        if record.mode_before_takeover and not (record.has_process or phases.is_busy(record)):
            options.end_takeover(record)
            self.runs.set_asleep(record)
            self.runs.forget_exit(record)
            self.transcripts.note(record, "Back in Cockpit", EntryKind.DIVIDER)
