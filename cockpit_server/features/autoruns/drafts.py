"""Builds the record that a request would save, and the task that a run would start.

Nothing here has an effect, so the permission checks can inspect the result first, and a save is validated in the same
way as a run.
"""

from cockpit_server.core.dispatch import Caller, keyed_id
from cockpit_server.features.autoruns import schedules
from cockpit_server.features.autoruns.record import Author, AutorunRecord
from cockpit_server.features.autoruns.store import AutorunStore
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
from cockpit_server.tasks.permission_checks import effective_mode
from cockpit_server.tasks.record import TaskRecord

_NAME_WIDTH = 50
# Settings that go back to their defaults with another agent or UI mode.
_INTERFACE_SETTINGS = (*LAUNCH_OPTIONS, "approval_mode", "system_prompt")


def for_create(store: AutorunStore, create: CreateAutorun, caller: Caller) -> AutorunRecord:
    now = store.tasks.now()
    instruction = _clean_instruction(create.instruction or "")
    record = AutorunRecord(
        id=keyed_id("auto", caller.task_id, create.create_key),
        name=one_line(instruction, _NAME_WIDTH) or "Autorun",
        instruction=instruction,
        created_at=now,
        schedule=schedules.from_draft(create, None, now),
        planned_at=now,
    )
    return for_edit(store, record, create, caller)


def for_edit(store: AutorunStore, old: AutorunRecord, draft: Draft, caller: Caller) -> AutorunRecord:
    """An Autorun that Cockpit turned off comes back on. One whose schedule is the same keeps its next run."""
    record, now = old.model_copy(), store.tasks.now()
    record.name = draft.name or old.name
    record.instruction = old.instruction if draft.instruction is None else _clean_instruction(draft.instruction)
    record.schedule = schedules.from_draft(draft, old.schedule, now)
    _set_author(store, record, draft, caller)
    _set_target_and_settings(store, record, draft, caller)
    record.attention = None
    if record.schedule != old.schedule or not old.due_at:
        record.schedule_next(now)
    return record


def for_toggle(store: AutorunStore, old: AutorunRecord, toggle: ToggleAutorun, caller: Caller) -> AutorunRecord:
    """An Autorun can be turned on only if it is able to run. Its author does not change."""
    record, now = old.model_copy(), store.tasks.now()
    record.is_paused = not turns_on(old, toggle)
    if record.is_paused:
        record.schedule_next(now)
    elif not old.due_at:
        schedules.require_slot(record.schedule, now)
        if record.crew_id:
            store.crew_store.find(record.crew_id)
        if record.target is Target.NEW_TASK:
            plan_task_for_run(store.crews, record)
        elif caller.task_id is None:
            _set_ceiling(store, record)
        else:
            require_target(store, record)
        record.attention = None
        record.schedule_next(now)
    return record


def turns_on(record: AutorunRecord, toggle: ToggleAutorun) -> bool:
    return record.due_at is None if toggle.enabled is None else toggle.enabled


def require_target(store: AutorunStore, record: AutorunRecord) -> TaskRecord:
    if target := store.target_task(record):
        return target
    code, noun = (Code.CREW_NOT_FOUND, "Crew") if record.target is Target.CREW else (Code.TASK_NOT_FOUND, "task")
    raise CockpitError(code, f"Its {noun} was removed. Give it another target.")


def _clean_instruction(instruction: str) -> str:
    if text := instruction.removeprefix("\ufeff").replace("\0", "").replace("\r\n", "\n").strip():
        return text
    raise CockpitError(Code.TEXT_REQUIRED, "An Autorun needs an instruction.")


def _set_author(store: AutorunStore, record: AutorunRecord, draft: Draft, caller: Caller) -> None:
    """A task that edits an Autorun becomes its author. The owner's edit clears the author if its Crew is gone."""
    tasks, crew_store = store.tasks, store.crew_store
    tasks.require_may_delegate(caller)
    if caller.task_id or draft.environment is not None:
        record.environment = tasks.environment_of(caller, draft.environment)
    if caller.task_id:
        task, crew = tasks.get(caller.task_id), crew_store.of_task(caller.task_id)
        record.author = Author(task_id=task.id, name=task.name, crew_id=crew.id if crew else None)
    elif record.crew_id and record.crew_id not in crew_store.by_id:
        record.author = None


def _set_target_and_settings(store: AutorunStore, record: AutorunRecord, draft: Draft, caller: Caller) -> None:
    _choose_target(store, record, draft, caller)
    given = {name: value for name in TaskSettings.model_fields if (value := getattr(draft, name)) is not None}
    if record.target is not Target.NEW_TASK:
        if given or draft.complete_on_finish:
            option = next(iter(given), "complete_on_finish").replace("_", "-")
            raise CockpitError(Code.OPTION_CONFLICT, f"--{option} is only for an Autorun that starts a new task.")
        record.settings, record.complete_on_finish = TaskSettings(), False
        _set_ceiling(store, record)
        return
    kept = record.settings
    if given.get("agent_type", kept.agent_type) != kept.agent_type:
        kept = kept.model_copy(update=dict.fromkeys([*_INTERFACE_SETTINGS, "ui_mode", "account"]))
    elif given.get("ui_mode", kept.ui_mode) != kept.ui_mode:
        kept = kept.model_copy(update=dict.fromkeys(_INTERFACE_SETTINGS))
    record.settings = kept.model_copy(update={name: value or None for name, value in given.items()})
    if draft.complete_on_finish is not None:
        record.complete_on_finish = draft.complete_on_finish
    _freeze_settings(store.crews, record, caller)


def _choose_target(store: AutorunStore, record: AutorunRecord, draft: Draft, caller: Caller) -> None:
    named = {Target.EXISTING_TASK: draft.target_task_id, Target.CREW: draft.target_crew}
    wanted = {kind for kind, name in named.items() if name} | set(filter(None, [draft.execution_target]))
    if len(wanted) > 1:
        raise CockpitError(Code.OPTION_CONFLICT, "An Autorun has one target: a new task, an existing task or a Crew.")
    target = next(iter(wanted), record.target)
    if draft.target_crew:
        record.target_id = store.crew_store.find(draft.target_crew, caller).id
    elif draft.target_task_id:
        if store.tasks.get(draft.target_task_id).kept_by:
            raise CockpitError(Code.TASK_OWNED_BY_CREW, "That is a Crew's own task. Use --target-crew.")
        record.target_id = draft.target_task_id
    elif target is Target.NEW_TASK:
        record.target_id = record.ceiling = None
    elif target is not record.target:
        raise CockpitError(Code.OPTION_REQUIRED, "Name the target, with --target-task or --target-crew.")
    record.target = target


def _set_ceiling(store: AutorunStore, record: AutorunRecord) -> None:
    """The permission checks allowed the author to direct the target in its current mode, but in no higher one."""
    target, author = require_target(store, record), record.author
    is_bound = author and author.task_id != target.id and not (author.crew_id and record.target is Target.CREW)
    known = store.tasks.by_id.get(author.task_id) if author else None
    modes = map(effective_mode, filter(None, [target, known]))
    record.ceiling = max(modes, key=list(ApprovalMode).index) if is_bound else None


# The task that a run would start


def _plan_task(crews: Crews, record: AutorunRecord, caller: Caller | None = None) -> tuple[TaskRecord, CreateTask]:
    """`caller` is whoever saves the Autorun, or None for a run."""
    tasks, settings = crews.tasks, record.settings
    create = CreateTask(
        **dict(settings), name=record.name, instruction=record.instruction, environment=record.environment
    )
    if settings.agent_type and tasks.settings.agent(settings.agent_type).program is None:
        create.command = record.instruction
    if record.crew_id:
        crew = crews.store.find(record.crew_id)
        create.parent_task_id = crew.task_id
        if caller is None or caller.task_id:  # an edit by the owner is checked only at each run
            crews.ceilings.limit_new_task(create, crew, caller or Caller(Role.TASK, crew.task_id))
    task = tasks.plan(create, caller or Caller(Role.CLI))
    task.owner_environment = None  # no pane should open in a terminal that the owner used days ago
    return task, create


def plan_task_for_run(crews: Crews, record: AutorunRecord) -> tuple[TaskRecord, CreateTask]:
    task, create = _plan_task(crews, record)
    # What was left to the agent when the Autorun was saved stays so, even if Cockpit's defaults have changed.
    task.model, task.system_prompt = record.settings.model, record.settings.system_prompt
    return task, create


def _freeze_settings(crews: Crews, record: AutorunRecord, caller: Caller) -> None:
    """Check the settings, and put today's defaults in place of those that were left out."""
    tasks, (task, create) = crews.tasks, _plan_task(crews, record, caller)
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
        account=_account_id(tasks, task.spec, create.account),
        browser_identity=task.browser_identity_ids[0],
    )


def _account_id(tasks: Tasks, spec: AgentSpec, wanted: str | None) -> str:
    """An account is stored by id, so that it can be renamed."""
    return tasks.accounts.find_id(wanted, spec) or DEFAULT_ACCOUNT if wanted and is_pinning(wanted) else AUTO_ACCOUNT
