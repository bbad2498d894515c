"""All that a feature can do with tasks.

To read a task, a feature also imports `record` and `phases`. The import contracts keep it from the rest of the package.
"""

import json
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress
from functools import cached_property
from pathlib import Path
from types import MappingProxyType

from cockpit_server.core.dispatch import Caller
from cockpit_server.host.agents.events import Failure, TurnEnded
from cockpit_server.host.agents.runtime import AgentError, Selection, new_turn_id
from cockpit_server.host.messages import CatchUp, ListUnreviewed
from cockpit_server.protocol.agents import ApprovalMode, Capability
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations.lifecycle import CreateTask
from cockpit_server.protocol.requests import RequestContent
from cockpit_server.protocol.tasks import Outcome
from cockpit_server.protocol.transcript import Entry, EntryKind
from cockpit_server.protocol.workspaces import CheckMark, Worktree
from cockpit_server.tasks import conversation, options, pending_history, planning, titles, workspace
from cockpit_server.tasks.checks import require_rest, require_started
from cockpit_server.tasks.commands import CommandLostError
from cockpit_server.tasks.handlers.create import create_planned
from cockpit_server.tasks.launcher import worktree_and_source
from cockpit_server.tasks.logins import is_pinning
from cockpit_server.tasks.moving import agent_switch, branches, rewind
from cockpit_server.tasks.moving.rewind import PlannedRewind
from cockpit_server.tasks.moving.usage_limits import CARRY_ON
from cockpit_server.tasks.observers import LaunchExtras
from cockpit_server.tasks.planning import CREATE_KEY_LIFETIME
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.tasks.requests import Decision, find_request
from cockpit_server.tasks.service import TaskService
from cockpit_server.tasks.transcripts import clip
from cockpit_server.workspaces.projects import SetupPlan
from cockpit_server.workspaces.start_points import StartPoint

__all__ = [
    "CARRY_ON",
    "CREATE_KEY_LIFETIME",
    "CommandLostError",
    "Decision",
    "LaunchExtras",
    "PlannedRewind",
    "Tasks",
    "clip",
    "find_request",
    "is_pinning",
    "require_rest",
    "require_started",
    "titles",
    "worktree_and_source",
]
_HISTORY_BYTES = 250_000


class Tasks:
    def __init__(self, service: TaskService) -> None:
        self._service = service
        registry, turns, runs, delivery = service.registry, service.turns, service.runs, service.delivery

        # What features share with tasks.
        self.home, self.store, self.events, self.now = service.home, service.store, service.events, service.now
        self.settings, self.spawner, self.lock = service.settings, service.spawner, registry.lock
        self.projects, self.worktrees, self.trusted = service.projects, service.worktrees, service.trusted
        self.accounts, self.logins, self.catalogues = service.accounts, service.logins, service.catalogues
        self.browser_identities, self.usage, self.hosts = service.browser_identities, service.usage, service.hosts
        self.commands, self.merges, self.background_work = service.commands, service.merges, service.background_work

        # Finding and following tasks.
        self.by_id = MappingProxyType(registry.records)  # oldest first
        self.get, self.get_open = registry.get, registry.get_open
        self.children, self.ancestors = registry.children, registry.ancestors
        self.view, self.full_view, self.media_folder = registry.view, service.full_view, service.media_folder
        self.on, self.until, self.watch = service.on, registry.until, registry.changes.each
        self.reports, self.transcripts = service.reports, service.transcripts

        # Messages and requests.
        self.mailbox, self.sending = service.mailbox, registry.sending
        self.send, self.steer, self.deliver = delivery.send, delivery.steer, delivery.deliver
        self.ask_consent, self.decide = service.consents.ask, turns.decide
        self.facts_for_gate = service.launcher.facts_for_gate

        # Turns and processes.
        self.wake, self.cancel, self.recover = delivery.wake, delivery.cancel, turns.recover
        self.forget_failure, self.mark_read, self.mark_unread = turns.forget_failure, turns.mark_read, turns.mark_unread
        self.put_to_sleep, self.agent_stopped = service.idle.put_to_sleep, runs.stopped

        # Changing a task. `save` is for a change of a feature's own that the task's observers must hear of.
        self.new_id, self.add, self.finishing = registry.new_id, registry.add, registry.finishing
        self.relabel, self.set_instruction, self.save = registry.relabel, registry.set_instruction, registry.save
        self.environment_of, self.lend_environment = service.environment_of, service.lend_environment
        self.set_environment, self.change_approval_mode = options.set_environment, service.change_approval_mode
        self.require_values = service.environments.require_values

    def require_may_delegate(self, caller: Caller) -> None:
        planning.require_may_delegate(self._service, caller)

    def may_delegate(self, caller: Caller) -> bool:
        return planning.may_delegate(self._service, caller)

    def find_created(self, create_key: str | None, caller: Caller) -> TaskRecord | None:
        return planning.find_created(self._service, create_key, caller)

    def plan(self, create: CreateTask, caller: Caller) -> TaskRecord:
        """A record that is no task yet. This has no effect, and the caller may still set any of its fields."""
        return planning.plan_task(self._service, create, caller)

    async def create(
        self, planned: TaskRecord, create: CreateTask, caller: Caller, start: StartPoint | None = None
    ) -> TaskRecord:
        return await create_planned(self._service, planned, create, caller, start)

    def may_run_code(self, record: TaskRecord) -> bool:
        """Whether Cockpit may run a set-up, a check, a hook or an agent's configuration on the task's files."""
        return self.worktrees.untrusted_fork(Path(record.directory)) is None

    def require_may_run_code(self, record: TaskRecord) -> None:
        if fork := self.worktrees.untrusted_fork(Path(record.directory)):
            raise CockpitError(
                Code.FORK_NOT_TRUSTED,
                f"{record.id} holds code from the fork {fork}, and this could run it. "
                f"Read the code, then agree with `cockpit task trust-fork {record.id}`.",
            )

    def complete(self, record: TaskRecord, last_message: str) -> None:
        """Its worktree stays."""
        self._service.runs.stop(record)
        self._service.turns.complete(record, last_message)

    def revived(self, task_id: str) -> AbstractAsyncContextManager[TaskRecord]:
        """Undo the task's completion, if there was one. It cannot be completed or removed while the context lasts."""
        return workspace.revived(self._service, task_id)

    def remove(self, record: TaskRecord) -> None:
        self.transcripts.forget(record)
        self._service.registry.remove(record)

    def as_next_prompted(self, record: TaskRecord) -> TaskRecord:
        """The task as it will be once a pending switch of agent has been made."""
        return agent_switch.as_next_prompted(self._service, record)

    async def prepare_prompt(self, record: TaskRecord, images: list[str]) -> list[str]:
        """Make a pending switch of agent, and return the task's own copies of the images."""
        return await agent_switch.prepare_prompt(self._service, record, images)

    async def plan_rewind(self, record: TaskRecord, opening: Entry) -> PlannedRewind:
        """Raises if the conversation cannot go back to before this one of `transcripts.turn_openings`."""
        return await rewind.plan(self._service, record, opening)

    def rewind_conversation(self, record: TaskRecord, planned: PlannedRewind, note: str) -> None:
        rewind.apply(self._service, record, planned, note)

    def undo_conversation_rewind(self, record: TaskRecord, note: str) -> None:
        """Possible while the record has a `last_rewind`."""
        rewind.undo(self._service, record, note)

    def require_free_directory(self, record: TaskRecord) -> None:
        branches.require_free_directory(self._service, record)

    def decide_at_once(self, record: TaskRecord, request: RequestContent, decision: Decision) -> None:
        """Record a decision about a request that never waits."""
        self._service.turns.decide_at_once(record, request, lambda _: None, decision)

    async def unreviewed_verbs(self, record: TaskRecord) -> set[str]:
        """The commands and tools of Cockpit that its agent's gate has let through without a person seeing them."""
        runs = self._service.runs.with_processes(record)
        return {verb for run in runs for verb in (await run.ask(ListUnreviewed())).verbs}

    async def catch_up(self, record: TaskRecord) -> None:
        """Returns once all that its agent has done so far has been heard, as after a time without a server."""
        if run := self._service.runs.running(record):
            with suppress(AgentError):
                await run.ask(CatchUp())

    def remember_environment(self, owner_id: str, environment: dict[str, str] | None) -> None:
        """Keep the environment of a Run or an Autorun for the next server. It holds secrets, so it is not stored."""
        self.hosts.remember(_environment_key(owner_id), None if environment is None else json.dumps(environment))

    def recall_environment(self, owner_id: str) -> dict[str, str] | None:
        kept = self.hosts.memory.get(_environment_key(owner_id))
        return None if kept is None else dict(json.loads(kept))

    def show_activity(self, record: TaskRecord, activity: str | None) -> None:
        if record.turn and record.turn.current_tool != activity:
            self._service.turns.show_activity(record, activity)
            self.save(record)

    def begin_turn_without_agent(self, record: TaskRecord) -> None:
        turns = self._service.turns
        turns.get_under_way(record, turns.begin(record))

    def end_turn_without_agent(self, record: TaskRecord, outcome: Outcome, message: str) -> None:
        self._service.turns.end(record, TurnEnded(record.turn_id or new_turn_id(), outcome, message=message))

    def stop_agent(self, record: TaskRecord) -> None:
        """End its process. A turn that is about to begin starts a new one."""
        self._service.runs.stop(record)
        self.save(record)

    def interrupt(self, record: TaskRecord, keep_message: bool = False) -> None:
        """End its process and its turn. With `keep_message`, one that the agent has not yet seen stays queued."""
        self.stop_agent(record)
        if record.turn and (record.turn.under_way or not keep_message):
            self._service.delivery.abort(record, record.turn)
        elif keep_message:
            self._service.turns.expire_waits(record)
            self._service.turns.drop(record)

    def fail(self, record: TaskRecord, failure: Failure) -> None:
        self.stop_agent(record)
        self._service.turns.fail(record, failure)

    def set_asleep(self, record: TaskRecord, is_asleep: bool) -> None:
        if record.asleep != is_asleep:
            self._service.runs.set_asleep(record, is_asleep)
            self.save(record)

    async def stop_delivering(self) -> None:
        """What arrives from now on waits for the next server."""
        await self._service.delivery.close()

    def set_max_turns(self, record: TaskRecord, max_turns: int | None) -> None:
        options.set_max_turns(record, max_turns)
        self.save(record)

    def select_model(self, record: TaskRecord, selection: Selection) -> None:
        options.select(record, selection)
        self.save(record)

    def reconfigure(self, record: TaskRecord, agent_type: str, selection: Selection, directory: str) -> None:
        """Stop its agent, and have the next one start with these. Another agent or folder needs `renew_session`."""
        self.stop_agent(record)
        options.change_agent(record, agent_type, selection)
        workspace.relocate(record, directory)

    def set_mode_for_next_start(self, record: TaskRecord, mode: ApprovalMode) -> None:
        assert not record.has_process
        options.set_approval_mode(record, mode)
        self.save(record)

    def renew_session(self, record: TaskRecord, divider: str, history: range, source: str, budget: int) -> None:
        """Begin a new session, which is given these positions of the transcript, as a conversation with `source`."""
        self._service.forget_conversation(record)
        self.forget_failure(record)
        if history and record.can(Capability.IMAGES):
            pending = pending_history.plan(self.catalogues, [], source, record.spec, record.model)  # read at the start
            pending.first, pending.end, pending.budget = history.start, history.stop, pending.budget or budget
            conversation.set_pending_history(record, pending)
        elif history:  # the conversation may hold images, and a summary holds none
            conversation.summarise_for_next_session(record)
        self.transcripts.note(record, divider, EntryKind.DIVIDER)

    def give_worktree(self, record: TaskRecord, worktree: Worktree, directory: str) -> None:
        workspace.give_worktree(self._service, record, worktree, directory)

    async def remove_worktree(self, record: TaskRecord) -> None:
        await workspace.remove_worktree(self._service, record)

    def teardown_of(self, record: TaskRecord) -> SetupPlan | None:
        return workspace.teardown_of(self._service, record)

    def move_to(self, record: TaskRecord, folder: Path) -> None:
        """Agents keep their sessions by folder, so the conversation goes on in a new one."""
        self.stop_agent(record)
        workspace.relocate(record, str(folder))
        project = self.projects.containing(folder, record.project_id)
        self.relabel(record, project_id=project.id if project else None)
        history = range(record.transcript_start, record.transcript_end if record.sessions else 0)
        self.renew_session(record, f"Now in {folder}", history, record.spec.label, _HISTORY_BYTES)
        self.save(record)

    def mark_conflicts(self, record: TaskRecord, with_tasks: list[str], with_target: bool) -> None:
        workspace.mark_conflicts(self._service, record, with_tasks, with_target)

    def mark_check(self, record: TaskRecord, mark: CheckMark | None) -> None:
        workspace.mark_check(self._service, record, mark)

    @cached_property
    def assign_port(self) -> Callable[[TaskRecord], None]:
        return workspace.Ports(self._service.registry).assign  # only now, when the tasks have been loaded


def _environment_key(owner_id: str) -> str:
    return f"environment of {owner_id}"
