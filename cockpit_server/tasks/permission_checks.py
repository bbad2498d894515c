"""The checks that depend on a call's content: where features register theirs, and those for the operations on tasks.

An operation's `Rights` declare which checks it has, and `cockpit_server/permissions.py` runs them.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from cockpit_server.core.dispatch import Caller
from cockpit_server.protocol.agents import ApprovalMode, Capability, UiMode
from cockpit_server.protocol.browsers import DEFAULT_IDENTITY
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operation import Call, Change
from cockpit_server.protocol.operations.lifecycle import CompleteTask, CreateTask, RemoveTask, RetryStart
from cockpit_server.protocol.operations.turns import ApproveRequest, SetApprovalMode, SetModel
from cockpit_server.protocol.requests import RequestContent, RequestKind, Resolution
from cockpit_server.protocol.rights import ForCrew
from cockpit_server.tasks import option_checks
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.tasks.requests import select_request
from cockpit_server.tasks.workspace import extra_folders, lacks_worktree

_Answer = TypeVar("_Answer")
_ByOperation = dict[type[Call[Any]], Callable[[Any, Caller], _Answer]]
# Returns once a caller may make all these changes. A `steps` check is given this.
CheckChanges = Callable[[Sequence[Change[Any]], Caller], Awaitable[None]]


@dataclass(frozen=True)
class Escalation:
    """What a change would let a task do that its own mode withholds."""

    action: str  # in words that follow "wants to"
    context: str = ""  # what the owner must see beside the call itself


@dataclass(frozen=True)
class PlannedCommand:
    """A command that a change would have Cockpit run. No agent shows it to the gate, so the rules judge it first."""

    directory: str  # empty for a temporary folder
    command: str | None = None  # None for whatever an agent in a terminal decides on, or a bare shell is given


@dataclass(frozen=True)
class Confirmation:
    """A Crew may propose the change in this kind of turn. It is made once the owner has agreed to these lines."""

    changes: list[str]
    turn: ForCrew = ForCrew.PERSONS_TURN


@dataclass(frozen=True)
class Hold:
    """Why a change waits for the owner."""

    action: str
    context: str = ""
    reason: str = ""
    because: str = ""  # the rule that asks


@dataclass(frozen=True)
class Checks:
    """Each is given the call and its caller, and may refuse the call by raising."""

    # The tasks that the change sets to work, with their own rights.
    targets: _ByOperation[list[TaskRecord]] = field(default_factory=dict)
    escalation: _ByOperation[Escalation | None] = field(default_factory=dict)
    # Plans the changes that the call consists of, and has them checked. It runs for the owner too.
    steps: _ByOperation[Awaitable[None]] = field(default_factory=dict)
    # Whether a task in `supervised` may make the change without asking.
    supervised: _ByOperation[bool] = field(default_factory=dict)
    commands: _ByOperation[list[PlannedCommand] | Awaitable[list[PlannedCommand]]] = field(default_factory=dict)
    refusal: _ByOperation[None] = field(default_factory=dict)
    # The turn that a Crew's session needs for this call on its own Crew.
    crew: _ByOperation[ForCrew | Confirmation] = field(default_factory=dict)
    # Lowers what a Crew or its child asks for to the Crew's mode.
    crew_mode: _ByOperation[None] = field(default_factory=dict)


def register(checks: Checks, tasks: Tasks) -> None:
    checks.escalation[CreateTask] = partial(_escalation_of_create, tasks)
    checks.escalation[RetryStart] = partial(_escalation_of_retry, tasks)
    checks.escalation[ApproveRequest] = partial(_escalation_of_approve, tasks)
    checks.escalation[SetApprovalMode] = partial(_escalation_of_mode, tasks)
    checks.escalation[SetModel] = partial(_escalation_of_model, tasks)
    checks.commands[CreateTask] = partial(_commands_of_create, tasks)
    checks.commands[RetryStart] = partial(_commands_of_retry, tasks)
    for finishing in (CompleteTask, RemoveTask):
        checks.escalation[finishing] = partial(_escalation_of_teardown, tasks)
        checks.commands[finishing] = partial(_commands_of_teardown, tasks)
    checks.supervised[CompleteTask] = partial(_removes_no_worktree, tasks)


async def await_consent(tasks: Tasks, asker: TaskRecord, content: RequestContent) -> None:
    """Open an approval request on the task, and raise unless the owner allows it."""
    decision = await tasks.ask_consent(asker, content)
    if decision.resolution is Resolution.EXPIRED:
        raise CockpitError(Code.OWNER_DENIED, "The turn ended before the owner had agreed to this.")
    if decision.resolution is Resolution.DENIED:
        raise CockpitError(Code.OWNER_DENIED, f"The owner did not agree to this. {decision.reason}".strip())


# Escalations


def effective_mode(record: TaskRecord) -> ApprovalMode:
    """A program in a terminal has no mode, and Cockpit withholds nothing from it."""
    return record.approval_mode or ApprovalMode.FULL_ACCESS


def excess(tasks: Tasks, asker: TaskRecord, target: TaskRecord, mode: ApprovalMode | None = None) -> str | None:
    """What the target may do, in its own mode or the one given, and the asker may not. The words follow "runs"."""
    mode = mode or effective_mode(target)
    if mode.exceeds(effective_mode(asker)):
        return f"in {mode}" if target.approval_mode else "in a terminal"
    if not target.spec.keeps_to_modes:
        return f"with {target.spec.label}, which may act without asking"
    if mode is ApprovalMode.SUPERVISED:
        return None  # it asks the owner itself, wherever it is
    own = _writable_folders(tasks, asker)
    beyond = [folder for folder in _writable_folders(tasks, target) if not any(map(folder.is_relative_to, own))]
    return f"with write access to {beyond[0]}" if beyond else None


def escalation_of_directing(tasks: Tasks, asker: TaskRecord, targets: list[TaskRecord]) -> Escalation | None:
    for target in targets:
        if lacks_worktree(target):  # its set-up runs unconfined, on its files
            return Escalation(f"bring back the worktree of {target.name}")
        is_bolder = effective_mode(target).exceeds(effective_mode(asker))
        is_own = target is asker or (target.creator_id == asker.id and not is_bolder)
        if not is_own and (more := excess(tasks, asker, target)):
            return Escalation(f"direct {target.name}, which runs {more}")
    return None


def _escalation_of_create(tasks: Tasks, create: CreateTask, caller: Caller) -> Escalation | None:
    if tasks.find_created(create.create_key, caller):
        return None
    asker, child = _calling_task(tasks, caller), tasks.plan(create, caller)
    if create.extra_environment:  # such as LD_PRELOAD, which acts before any sandbox does
        return Escalation("start a task with variables of its choice")
    if create.worktree is not None:  # git writes to the repository, and runs its filters, unconfined
        return Escalation("start a task in a new worktree")
    if child.browser_identity_ids[0] not in (DEFAULT_IDENTITY, *asker.browser_identity_ids):
        return Escalation("start a task with a browser identity that it lacks itself")
    more = excess(tasks, asker, child)
    return Escalation(f"start a task {more}") if more else None


def _escalation_of_retry(tasks: Tasks, retry: RetryStart, caller: Caller) -> Escalation | None:
    if retry.directory:
        return Escalation("start a task in another folder")
    return escalation_of_directing(tasks, _calling_task(tasks, caller), [tasks.get(retry.task_id)])


def _escalation_of_approve(tasks: Tasks, approve: ApproveRequest, caller: Caller) -> Escalation:
    target = tasks.get(approve.task_id)
    request = select_request(target, RequestKind.APPROVAL, approve.request_id)
    approve.request_id = request.request_id  # the owner agrees to this one, not to whichever waits by then
    mode = f" in {option_checks.approval_mode(target, approve.approval_mode)}" if approve.approval_mode else ""
    return Escalation(f"let {target.name} {request.action}{mode}", request.detail)


def _escalation_of_mode(tasks: Tasks, change: SetApprovalMode, caller: Caller) -> Escalation | None:
    target = tasks.get(change.task_id)
    mode = option_checks.approval_mode(target, change.approval_mode)
    more = excess(tasks, _calling_task(tasks, caller), target, mode) if mode.exceeds(effective_mode(target)) else None
    return Escalation(f"run {target.name} {more}") if more else None


def _escalation_of_model(tasks: Tasks, change: SetModel, caller: Caller) -> Escalation | None:
    """With another agent, the same mode may allow more."""
    is_move = change.agent_type not in (None, tasks.get(change.task_id).agent_type)
    return Escalation("move a conversation to another agent") if is_move else None


def _escalation_of_teardown(tasks: Tasks, finish: CompleteTask | RemoveTask, caller: Caller) -> Escalation | None:
    """It runs unconfined, on files that the task may have written."""
    if not _commands_of_teardown(tasks, finish, caller):
        return None
    return Escalation(f"run the teardown in the worktree of {tasks.get(finish.task_id).name}")


def _removes_no_worktree(tasks: Tasks, complete: CompleteTask, caller: Caller) -> bool:
    return complete.keep_worktree or tasks.get(complete.task_id).worktree is None


def _calling_task(tasks: Tasks, caller: Caller) -> TaskRecord:
    return tasks.get(caller.acting_task(None))


def _writable_folders(tasks: Tasks, record: TaskRecord) -> list[Path]:
    own = [] if not record.directory else [Path(record.directory)]
    return [*own, *extra_folders(tasks.projects, tasks.worktrees, record)]


# Planned commands


def is_owners_terminal(record: TaskRecord) -> bool:
    """No rule applies to what is called from a terminal that the owner started."""
    return record.approval_mode is None and record.creator_id is None


def commands_of_start(record: TaskRecord, instruction: str) -> list[PlannedCommand]:
    is_bare_shell = record.can(Capability.COMMAND) and record.command is None
    own = [PlannedCommand(record.directory, record.command)] if is_bare_shell or record.command else []
    return list(dict.fromkeys([*own, *commands_of_prompt(record, instruction)]))


def commands_of_prompt(record: TaskRecord, text: str) -> list[PlannedCommand]:
    if record.can(Capability.COMMAND):
        return [PlannedCommand(record.directory, text)] if text.strip() else []
    return [PlannedCommand(record.directory)] if record.ui_mode is UiMode.TERMINAL else []


def commands_of_setup(tasks: Tasks, project_id: str | None, directory: str) -> list[PlannedCommand]:
    """The project's set-up command runs in a worktree that is made or brought back."""
    project = tasks.projects.by_id.get(project_id or "")
    return [PlannedCommand(directory, project.setup_command)] if project and project.setup_command else []


def commands_of_directing(tasks: Tasks, targets: list[TaskRecord], text: str) -> list[PlannedCommand]:
    return [
        command
        for target in targets
        for command in (*_commands_of_restoring(tasks, target), *commands_of_prompt(target, text))
    ]


def _commands_of_create(tasks: Tasks, create: CreateTask, caller: Caller) -> list[PlannedCommand]:
    child = tasks.plan(create, caller)
    setup = [] if create.worktree is None else commands_of_setup(tasks, child.project_id, child.directory)
    return [*setup, *commands_of_start(child, create.instruction)]


def _commands_of_retry(tasks: Tasks, retry: RetryStart, caller: Caller) -> list[PlannedCommand]:
    try:
        target = tasks.get(retry.task_id)
    except CockpitError:
        return []  # its handler will say what is wrong
    return [*_commands_of_restoring(tasks, target), *commands_of_start(target, "")]


def _commands_of_teardown(tasks: Tasks, finish: CompleteTask | RemoveTask, caller: Caller) -> list[PlannedCommand]:
    is_kept = isinstance(finish, CompleteTask) and finish.keep_worktree
    setup = None if is_kept else tasks.teardown_of(tasks.get(finish.task_id))
    return [PlannedCommand(str(setup.folder), setup.project.teardown_command)] if setup else []


def _commands_of_restoring(tasks: Tasks, target: TaskRecord) -> list[PlannedCommand]:
    return commands_of_setup(tasks, target.project_id, str(target.source_directory)) if lacks_worktree(target) else []
