"""From a request to create a task to its record. Planning has no effect, so every refusal comes before any."""

import os
import secrets
import shutil
from collections.abc import Container, Mapping
from datetime import timedelta
from pathlib import Path

from cockpit_server.core.dispatch import Caller
from cockpit_server.host.agents.registry import AGENTS
from cockpit_server.host.agents.runtime import Selection
from cockpit_server.host.agents.spec import AgentSpec
from cockpit_server.protocol import limits
from cockpit_server.protocol.agents import Capability
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.home import Home
from cockpit_server.protocol.operations.lifecycle import CreateTask
from cockpit_server.protocol.studio import MASTER, StudioKind
from cockpit_server.settings import environment
from cockpit_server.settings.file import Settings
from cockpit_server.tasks import option_checks, options, titles
from cockpit_server.tasks.moving import branches
from cockpit_server.tasks.record import KeptVariables, TaskRecord
from cockpit_server.tasks.service import TaskService
from cockpit_server.workspaces import managed_folders
from cockpit_server.workspaces.projects import existing_folder, nearness, not_in_project

CREATE_KEY_LIFETIME = timedelta(minutes=10)


def find_created(tasks: TaskService, create_key: str | None, caller: Caller) -> TaskRecord | None:
    if create_key is None:
        return None
    oldest = tasks.now() - CREATE_KEY_LIFETIME
    keyed = (record for record in reversed(tasks.registry.records.values()) if record.create_key == create_key)
    return next(
        (record for record in keyed if record.creator_id == caller.task_id and record.created_at >= oldest), None
    )


def plan_task(tasks: TaskService, create: CreateTask, caller: Caller) -> TaskRecord:
    """The record of a temporary task has no directory yet."""
    require_may_delegate(tasks, caller)
    create = branches.with_defaults(tasks, create)
    inherited = tasks.environment_of(caller, create.environment)
    kept = _kept_variables(tasks, create, caller, inherited)
    spec = _agent(tasks, create, kept.applied_to(inherited))
    if create.ui_mode and not (create.ui_mode in spec.interfaces and (spec.takes_ui_mode or create.branch_from)):
        raise CockpitError(Code.OPTION_UNSUPPORTED, f"{spec.label} has only one UI mode.")
    record = TaskRecord(
        id=tasks.registry.new_id(),
        name=create.name or default_name(create, spec),
        created_at=tasks.now(),
        last_activity_at=tasks.now(),
        parent_id=_parent_id(tasks, create, caller),
        creator_id=caller.task_id,
        create_key=create.create_key,
        smart_routing=create.routed,
        pinned=create.pin,
        directory="",
        agent_type=spec.name,
        ui_mode=create.ui_mode or spec.default_ui_mode,
        kept=kept,
        inherited_environment=inherited,
        owner_environment=None if caller.task_id else create.environment,
    )
    _set_work(record, create)
    _set_choices(tasks, record, create)
    if not _set_managed_place(tasks.home, tasks.settings, record, create):
        _set_place(tasks, record, create)
    if create.browser_identity:
        record.browser_identity_ids = [tasks.browser_identities.find(create.browser_identity).id]
    return record


def default_name(create: CreateTask, spec: AgentSpec, taken: Container[str] = ()) -> str:
    is_command = Capability.COMMAND in spec.interface.capabilities
    if create.instruction.strip() and (create.command or not is_command):
        return titles.of_prompt(create.instruction, taken) or spec.label
    return titles.of_command(create.instruction.strip() or create.command or spec.label, taken)


def may_delegate(tasks: TaskService, caller: Caller) -> bool:
    return caller.task_id is None or tasks.registry.get(caller.task_id).profile is None


def require_may_delegate(tasks: TaskService, caller: Caller) -> None:
    if not may_delegate(tasks, caller):
        raise CockpitError(Code.RECURSIVE_DELEGATION, "A specialist cannot delegate. Do the work, or say what is left.")


def checked_command(command: str) -> str:
    if not command.strip() or "\0" in command:
        raise CockpitError(Code.INVALID_OPTION, "A command cannot be blank or hold a NUL byte.")
    return command


def checked_variables(variables: dict[str, str]) -> dict[str, str]:
    for name in filter(environment.is_reserved, variables):
        raise CockpitError(Code.INVALID_OPTION, f"Cockpit sets {name} itself.")
    return variables


def _kept_variables(tasks: TaskService, create: CreateTask, caller: Caller, inherited: dict[str, str]) -> KeptVariables:
    """A child keeps what its creator keeps. A branch also keeps what its source keeps, whose conversation it needs."""
    given, folders = checked_variables(create.extra_environment), environment.agent_folders(inherited)
    passed_on = tasks.registry.get(caller.task_id).kept.names if caller.task_id else []
    values = {name: inherited[name] for name in (*passed_on, *create.kept_names) if name in inherited}
    kept = KeptVariables(folders=folders)
    if create.branch_from:
        source = tasks.registry.get(create.branch_from)
        if caller.task_id not in (None, source.id):
            for name in source.kept.names:
                if name not in given and (name not in inherited or inherited[name] != source.kept.values.get(name)):
                    message = f"{source.id} was given its own {name}. Set that with --env, or let the owner branch it."
                    raise CockpitError(Code.FORBIDDEN, message)
        kept = source.kept
    return kept.plus(values | given)


def _agent(tasks: TaskService, create: CreateTask, inherited: Mapping[str, str]) -> AgentSpec:
    if create.agent_type is not None:
        return tasks.settings.agent(create.agent_type)
    if create.command is not None:
        return next(spec for spec in AGENTS.values() if spec.program is None)
    if default := tasks.settings.text("agents.default"):
        return tasks.settings.agent(default)
    return next(iter(environment.installed_agents(tasks.settings, inherited) or AGENTS.values()))


def _parent_id(tasks: TaskService, create: CreateTask, caller: Caller) -> str | None:
    if create.top_level and create.parent_task_id:
        raise CockpitError(Code.INVALID_OPTION, "A top-level task cannot have a parent.")
    parent_id = None if create.top_level else create.parent_task_id or caller.task_id
    if parent_id and len(list(tasks.registry.ancestors(tasks.registry.get(parent_id)))) + 1 >= limits.TASK_DEPTH:
        raise CockpitError(Code.TASK_NESTING_TOO_DEEP, f"Tasks nest at most {limits.TASK_DEPTH} deep.")
    return parent_id


def _set_work(record: TaskRecord, create: CreateTask) -> None:
    if record.can(Capability.COMMAND):
        record.command = None if create.command is None else checked_command(create.command)
    elif create.command is not None:
        raise option_checks.unsupported(record, "command")
    elif not create.instruction.strip():
        raise CockpitError(Code.OPTION_REQUIRED, "A task needs an instruction: --instruction, --stdin or a file.")


def _set_choices(tasks: TaskService, record: TaskRecord, create: CreateTask) -> None:
    mode, prompt = create.approval_mode, create.system_prompt
    if mode is None and record.interface.approval_modes:
        mode = option_checks.default_mode(tasks.settings, record.spec)
    record.approval_mode = None if mode is None else option_checks.approval_mode(record, mode)

    if create.plan and not record.can(Capability.PLAN):
        raise option_checks.unsupported(record, "plan mode")
    record.is_planning = create.plan
    if record.can(Capability.SYSTEM_PROMPT):
        prompt = tasks.settings.text(f"agents.systemPromptPreset.{record.agent_type}") if prompt is None else prompt
    elif prompt is not None:
        raise option_checks.unsupported(record, "system prompt")
    record.system_prompt = None if prompt is None else tasks.prompts.find(prompt).name

    model = create.model
    if model is None and record.can(Capability.MODELS):
        model = tasks.settings.text(f"agents.model.{record.agent_type}")
    selection = Selection.of(create).model_copy(update={"model": model})
    option_checks.check_selection(record, selection, tasks.catalogues.known.get(record.agent_type, []))
    options.select(record, selection)


def _set_place(tasks: TaskService, record: TaskRecord, create: CreateTask) -> None:
    project = None if create.project is None else tasks.projects.find(create.project)
    given = create.directory or (project.folders[0] if project else None)
    if given is None:
        if create.worktree is not None:
            raise CockpitError(Code.OPTION_CONFLICT, "A worktree needs a directory or a project to be made from.")
        record.temporary = True
        return
    directory = existing_folder(given)
    if project and not nearness(project, directory):
        raise not_in_project(project, directory)
    parent = tasks.registry.records.get(record.parent_id or "")
    if parent and parent.worktree and directory.is_relative_to(Path(parent.worktree.path)) and not project:
        record.project_id = parent.project_id
    elif project := project or tasks.projects.containing(directory, parent.project_id if parent else None):
        record.project_id = project.id
    record.directory = str(directory)


def _set_managed_place(home: Home, settings: Settings, record: TaskRecord, create: CreateTask) -> bool:
    """False for a task that is to work anywhere else. A new Studio has no directory yet."""
    if create.studio:
        _refuse(create, "--studio", "branch_from", "directory", "project", "worktree")
        if record.can(Capability.COMMAND):
            raise option_checks.unsupported(record, "Studio")
        if create.studio is StudioKind.MODEL:
            _require_modeller(settings, record.environment)
        record.studio_id = f"{create.studio}_{secrets.token_hex(4)}"
        return True
    if create.directory is None:
        return False
    folder = (
        managed_folders.master_folder(home) if create.directory == MASTER else Path(os.path.realpath(create.directory))
    )
    if folder == managed_folders.master_folder(home):
        _refuse(create, "The Master folder", "project", "worktree")
        record.is_master = True
    elif managed_folders.is_workspace(home, folder):
        _refuse(create, "A Studio's folder", "project", "worktree")
        record.studio_id = existing_folder(create.directory).parent.name
    else:
        return False
    record.directory = str(folder)
    return True


def _refuse(create: CreateTask, subject: str, *names: str) -> None:
    for option in names:
        if getattr(create, option) is not None:
            raise CockpitError(Code.OPTION_CONFLICT, f"{subject} cannot be combined with --{option.replace('_', '-')}.")


def _require_modeller(settings: Settings, environment: Mapping[str, str]) -> None:
    name = managed_folders.modeller(settings)[0]
    if not shutil.which(name, path=environment.get("PATH", os.defpath)):
        raise CockpitError(
            Code.STUDIO_TOOLCHAIN_MISSING,
            f"A model Studio needs OpenSCAD, and `{name}` was not found. Install it, or set studio.openscad.",
        )
