"""From a request to the record that it would save. Nothing here has an effect, so a guard can look first."""

from cockpit_server.core.dispatch import Caller, keyed_id
from cockpit_server.features.autoruns import schedules
from cockpit_server.features.autoruns.record import Author, AutorunRecord
from cockpit_server.features.autoruns.store import Book
from cockpit_server.features.crews.service import Crews
from cockpit_server.host.agents.spec import AgentSpec
from cockpit_server.protocol.accounts import AUTO_ACCOUNT, DEFAULT_ACCOUNT
from cockpit_server.protocol.agents import ApprovalMode, UiMode
from cockpit_server.protocol.autoruns import Target, TaskSettings
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.launch_options import LAUNCH_OPTIONS
from cockpit_server.protocol.operation import Role
from cockpit_server.protocol.operations.autoruns import CreateAutorun, Draft, ToggleAutorun
from cockpit_server.protocol.operations.lifecycle import CreateTask
from cockpit_server.protocol.text import one_line
from cockpit_server.settings import environment
from cockpit_server.tasks.interface import Tasks, is_pinning
from cockpit_server.tasks.record import TaskRecord


def plan(crews: Crews, record: AutorunRecord, caller: Caller | None = None) -> tuple[TaskRecord, CreateTask]:
    """For the caller who saves it; with none, for a run."""
    tasks, settings = crews.tasks, record.settings
    create = CreateTask(
        **dict(settings), name=record.name, instruction=record.instruction, environment=record.environment
    )
    if settings.agent_type and tasks.settings.agent(settings.agent_type).program is None:
        create.command = record.instruction
    if record.crew_id:
        crew = crews.roster.find(record.crew_id)
        create.parent_task_id = crew.task_id
        if caller is None or caller.task_id:  # the owner's own edit is judged when it runs
            crews.ceilings.bound(create, crew, caller or Caller(Role.TASK, crew.task_id))
    task = tasks.plan(create, caller or Caller(Role.CLI))
    task.owner_environment = None  # no pane should open in a terminal that somebody sat at days ago
    return task, create


def plan_run(crews: Crews, record: AutorunRecord) -> tuple[TaskRecord, CreateTask]:
    task, create = plan(crews, record)
    # What was left to the agent at the save stays so, whatever the defaults have become.
    task.model, task.system_prompt = record.settings.model, record.settings.system_prompt
    return task, create


def freeze(crews: Crews, record: AutorunRecord, caller: Caller) -> None:
    """Check the settings, and put today's defaults in place of those that were left out."""
    tasks, (task, create) = crews.tasks, plan(crews, record, caller)
    environment.require_program(task.spec, tasks.settings, environment.inheritable(task.environment))
    if record.complete_on_finish and task.ui_mode is UiMode.TERMINAL:
        raise CockpitError(Code.OPTION_UNSUPPORTED, "--complete-on-finish is not for a task in a terminal.")
    record.settings = TaskSettings(
        directory=task.directory or None,
        agent_type=task.agent_type,
        ui_mode=task.ui_mode if len(task.spec.interfaces) > 1 else None,
        approval_mode=task.approval_mode,
        **task.launch_options(),
        system_prompt=task.system_prompt,
        account=_account(tasks, task.spec, create.account),
        browser_identity=task.browser_identity_ids[0],
    )


def _account(tasks: Tasks, spec: AgentSpec, wanted: str | None) -> str:
    """By its id, so that it can be renamed."""
    return tasks.accounts.find_id(wanted, spec) or DEFAULT_ACCOUNT if wanted and is_pinning(wanted) else AUTO_ACCOUNT


_NAME_WIDTH = 50
# Settings that go back to their defaults with another agent or UI mode.
_OF_AN_INTERFACE = (*LAUNCH_OPTIONS, "approval_mode", "system_prompt")


def created(book: Book, create: CreateAutorun, caller: Caller) -> AutorunRecord:
    now = book.tasks.now()
    instruction = _cleaned(create.instruction or "")
    record = AutorunRecord(
        id=keyed_id("auto", caller.task_id, create.create_key),
        name=one_line(instruction, _NAME_WIDTH) or "Autorun",
        instruction=instruction,
        created_at=now,
        schedule=schedules.drafted(create, None, now),
        planned_at=now,
    )
    return edited(book, record, create, caller)


def edited(book: Book, old: AutorunRecord, draft: Draft, caller: Caller) -> AutorunRecord:
    """An Autorun that Cockpit turned off comes back on. One whose schedule is the same keeps its next run."""
    record, now = old.model_copy(), book.tasks.now()
    record.name = draft.name or old.name
    record.instruction = old.instruction if draft.instruction is None else _cleaned(draft.instruction)
    record.schedule = schedules.drafted(draft, old.schedule, now)
    _sign(book, record, draft, caller)
    _aim(book, record, draft, caller)
    record.attention = None
    if record.schedule != old.schedule or not old.due_at:
        record.plan(now)
    return record


def toggled(book: Book, old: AutorunRecord, toggle: ToggleAutorun, caller: Caller) -> AutorunRecord:
    """To be turned on, it must be able to run. It stays its author's."""
    record, now = old.model_copy(), book.tasks.now()
    record.is_paused = not turns_on(old, toggle)
    if record.is_paused:
        record.plan(now)
    elif not old.due_at:
        schedules.require_slot(record.schedule, now)
        if record.crew_id:
            book.crews.roster.find(record.crew_id)
        if record.target is Target.NEW_TASK:
            plan_run(book.crews, record)
        elif caller.task_id is None:
            _set_ceiling(book, record)
        else:
            require_target(book, record)
        record.attention = None
        record.plan(now)
    return record


def turns_on(record: AutorunRecord, toggle: ToggleAutorun) -> bool:
    return record.due_at is None if toggle.enabled is None else toggle.enabled


def require_target(book: Book, record: AutorunRecord) -> TaskRecord:
    if target := book.target_task(record):
        return target
    code, noun = (Code.CREW_NOT_FOUND, "Crew") if record.target is Target.CREW else (Code.TASK_NOT_FOUND, "task")
    raise CockpitError(code, f"Its {noun} was removed. Give it another target.")


def rights(task: TaskRecord) -> ApprovalMode:
    return task.approval_mode or ApprovalMode.FULL_ACCESS


def _cleaned(instruction: str) -> str:
    if text := instruction.removeprefix("\ufeff").replace("\0", "").replace("\r\n", "\n").strip():
        return text
    raise CockpitError(Code.TEXT_REQUIRED, "An Autorun needs an instruction.")


def _sign(book: Book, record: AutorunRecord, draft: Draft, caller: Caller) -> None:
    """A task's edit makes the Autorun that task's. The owner's edit frees it only of a Crew that is gone."""
    tasks, roster = book.tasks, book.crews.roster
    tasks.require_may_delegate(caller)
    if caller.task_id or draft.environment is not None:
        record.environment = tasks.environment_of(caller, draft.environment)
    if caller.task_id:
        task, crew = tasks.get(caller.task_id), roster.of_task(caller.task_id)
        record.author = Author(task_id=task.id, name=task.name, crew_id=crew.id if crew else None)
    elif record.crew_id and record.crew_id not in roster.by_id:
        record.author = None


def _aim(book: Book, record: AutorunRecord, draft: Draft, caller: Caller) -> None:
    _choose_target(book, record, draft, caller)
    given = {name: value for name in TaskSettings.model_fields if (value := getattr(draft, name)) is not None}
    if record.target is not Target.NEW_TASK:
        if given or draft.complete_on_finish:
            option = next(iter(given), "complete_on_finish").replace("_", "-")
            raise CockpitError(Code.OPTION_CONFLICT, f"--{option} is only for an Autorun that starts a new task.")
        record.settings, record.complete_on_finish = TaskSettings(), False
        _set_ceiling(book, record)
        return
    kept = record.settings
    if given.get("agent_type", kept.agent_type) != kept.agent_type:
        kept = kept.model_copy(update=dict.fromkeys([*_OF_AN_INTERFACE, "ui_mode", "account"]))
    elif given.get("ui_mode", kept.ui_mode) != kept.ui_mode:
        kept = kept.model_copy(update=dict.fromkeys(_OF_AN_INTERFACE))
    record.settings = kept.model_copy(update={name: value or None for name, value in given.items()})
    if draft.complete_on_finish is not None:
        record.complete_on_finish = draft.complete_on_finish
    freeze(book.crews, record, caller)


def _choose_target(book: Book, record: AutorunRecord, draft: Draft, caller: Caller) -> None:
    named = {Target.EXISTING_TASK: draft.target_task_id, Target.CREW: draft.target_crew}
    wanted = {kind for kind, name in named.items() if name} | set(filter(None, [draft.execution_target]))
    if len(wanted) > 1:
        raise CockpitError(Code.OPTION_CONFLICT, "An Autorun has one target: a new task, an existing task or a Crew.")
    target = next(iter(wanted), record.target)
    if draft.target_crew:
        record.target_id = book.crews.roster.find(draft.target_crew, caller).id
    elif draft.target_task_id:
        if book.tasks.get(draft.target_task_id).kept_by:
            raise CockpitError(Code.TASK_OWNED_BY_CREW, "That is a Crew's own task. Use --target-crew.")
        record.target_id = draft.target_task_id
    elif target is Target.NEW_TASK:
        record.target_id = record.ceiling = None
    elif target is not record.target:
        raise CockpitError(Code.OPTION_REQUIRED, "Name the target, with --target-task or --target-crew.")
    record.target = target


def _set_ceiling(book: Book, record: AutorunRecord) -> None:
    """The guard has let the author direct the target as it is now, and no further."""
    target, author = require_target(book, record), record.author
    is_bound = author and author.task_id != target.id and not (author.crew_id and record.target is Target.CREW)
    known = book.tasks.by_id.get(author.task_id) if author else None
    modes = map(rights, filter(None, [target, known]))
    record.ceiling = max(modes, key=list(ApprovalMode).index) if is_bound else None
