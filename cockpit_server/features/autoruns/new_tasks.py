"""The task that a run would start. Planning has no effect, so a save is checked in the same way as a run."""

from cockpit_server.core.dispatch import Caller
from cockpit_server.features.autoruns.record import AutorunRecord
from cockpit_server.features.crews.service import Crews
from cockpit_server.host.agents.spec import AgentSpec
from cockpit_server.protocol.accounts import AUTO_ACCOUNT, DEFAULT_ACCOUNT
from cockpit_server.protocol.agents import UiMode
from cockpit_server.protocol.autoruns import TaskSettings
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operation import Role
from cockpit_server.protocol.operations.lifecycle import CreateTask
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
