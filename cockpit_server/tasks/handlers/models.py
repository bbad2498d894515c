"""List the agents and their models, and choose the approval mode, model or agent of a task."""

import asyncio
from contextlib import suppress

from cockpit_server.core.dispatch import Caller, Handlers
from cockpit_server.host.agents.runtime import Selection
from cockpit_server.host.agents.spec import AgentSpec
from cockpit_server.protocol.accounts import DEFAULT_ACCOUNT, AuthState
from cockpit_server.protocol.agents import AgentInfo, Capability, ModelChoice
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations.moving import Alternative, ContinueWith, ListAlternatives
from cockpit_server.protocol.operations.server import ListAgents, ListModels
from cockpit_server.protocol.operations.turns import (
    ApprovalModeResult,
    EffortFallback,
    GetApprovalMode,
    GetModel,
    ModelResult,
    PlanningResult,
    SetApprovalMode,
    SetModel,
    SetPlanning,
)
from cockpit_server.protocol.requests import RequestType
from cockpit_server.protocol.tasks import AgentSwitch, Phase, Task
from cockpit_server.settings import environment
from cockpit_server.tasks import option_checks, options, phases
from cockpit_server.tasks.checks import require_rest, with_turn_lifecycle
from cockpit_server.tasks.logins import is_pinning
from cockpit_server.tasks.moving import agent_switch, branches, usage_limits
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.tasks.requests import pending_error
from cockpit_server.tasks.service import TaskService

handlers = Handlers[TaskService]()


@handlers.operation
async def get_approval_mode(tasks: TaskService, get: GetApprovalMode, caller: Caller) -> ApprovalModeResult:
    return _mode_result(with_turn_lifecycle(tasks, get.task_id))


@handlers.operation
async def set_approval_mode(tasks: TaskService, change: SetApprovalMode, caller: Caller) -> ApprovalModeResult:
    record = with_turn_lifecycle(tasks, change.task_id)
    await tasks.change_approval_mode(record, option_checks.approval_mode(record, change.approval_mode))
    return _mode_result(record)


@handlers.operation
async def set_planning(tasks: TaskService, change: SetPlanning, caller: Caller) -> PlanningResult:
    record = with_turn_lifecycle(tasks, change.task_id, Capability.PLAN)
    if not change.is_on and any(request.request_type is RequestType.PLAN_APPROVAL for request in record.requests):
        raise pending_error(record, Code.TASK_TURN_IN_FLIGHT, f"The plan of {record.id} waits. Approve or deny it.")
    await tasks.change_planning(record, change.is_on)
    return PlanningResult(task_id=record.id, agent_type=record.agent_type, is_planning=record.is_planning)


@handlers.operation
async def get_model(tasks: TaskService, get: GetModel, caller: Caller) -> ModelResult:
    return _model_result(tasks, with_turn_lifecycle(tasks, get.task_id, Capability.MODELS))


@handlers.operation
async def set_model(tasks: TaskService, change: SetModel, caller: Caller) -> ModelResult:
    record = with_turn_lifecycle(tasks, change.task_id)
    wanted = Selection.of(change)
    async with tasks.registry.sending(record.id):
        if change.agent_type not in (None, record.agent_type):
            assert change.agent_type
            await agent_switch.schedule(tasks, record, tasks.settings.agent(change.agent_type), wanted)
        elif record.completed_at and record.pending_switch:
            options.schedule_switch(record, None)
        else:
            return await _change_model(tasks, record, wanted)
        tasks.registry.save(record)
    return _model_result(tasks, record)


async def _change_model(tasks: TaskService, record: TaskRecord, wanted: Selection) -> ModelResult:
    with_turn_lifecycle(tasks, record.id, Capability.MODELS)
    inherited = tasks.accounts.environment(record.spec, record.account_id, environment.inheritable(record.environment))
    catalogue = await tasks.catalogues.fetch(record.spec, inherited)
    record = tasks.registry.get_open(record.id)
    previous = record.effort or record.resolved_effort
    chosen = option_checks.switch_model(record, wanted, catalogue)
    options.change_model(record, chosen)
    if phases.phase(record) is Phase.LIMITED:
        tasks.turns.recover(record)
    tasks.registry.save(record)
    result = _model_result(tasks, record)
    if wanted.effort is None and chosen.effort != previous:
        result.effort_fallback = EffortFallback(previous=previous, selected=chosen.effort)
    return result


def _mode_result(record: TaskRecord) -> ApprovalModeResult:
    assert record.approval_mode
    return ApprovalModeResult(
        task_id=record.id,
        agent_type=record.agent_type,
        approval_mode=record.approval_mode,
        supported_approval_modes=list(record.interface.approval_modes),
    )


def _model_result(tasks: TaskService, record: TaskRecord) -> ModelResult:
    return ModelResult(
        task_id=record.id,
        agent_type=record.agent_type,
        **tasks.registry.view(record).launch_options(),
        pending_agent_switch=record.pending_switch,
    )


@handlers.operation
async def list_alternatives(tasks: TaskService, wanted: ListAlternatives, caller: Caller) -> list[Alternative]:
    record = with_turn_lifecycle(tasks, wanted.task_id)
    inherited = record.inherited_environment or tasks.environment_of(caller, wanted.environment)
    inherited = environment.inheritable(record.kept.applied_to(inherited))
    specs = []
    for spec in environment.installed_agents(tasks.settings, inherited):
        with suppress(CockpitError):
            specs.append(agent_switch.check(record, spec).spec)
    specs.sort(key=lambda spec: spec.name != record.agent_type)
    found = await asyncio.gather(*(_others_with_room(tasks, record, spec, inherited) for spec in specs))
    return [_describe(tasks, spec, account_id) for spec, ids in zip(specs, found, strict=True) for account_id in ids]


@handlers.operation
async def continue_with(tasks: TaskService, wanted: ContinueWith, caller: Caller) -> Task:
    async with tasks.registry.sending(wanted.task_id):
        record = with_turn_lifecycle(tasks, wanted.task_id)
        spec = tasks.settings.agent(wanted.agent_type or record.agent_type)
        agent_switch.check(record, spec)
        tasks.lend_environment(record, caller, wanted.environment)
        usable = await _others_with_room(tasks, record, spec, environment.inheritable(record.environment))
        if wanted.account and is_pinning(wanted.account):
            named = tasks.accounts.find_id(wanted.account, spec)
            usable = [account_id for account_id in usable if account_id == named]
        if not usable:
            raise CockpitError(Code.ACCOUNT_EXHAUSTED, f"{spec.label} has no other such account signed in with room.")
        require_rest(tasks.registry.get_open(record.id))
        branches.require_free_directory(tasks, record)
        if spec.name == record.agent_type:
            options.schedule_switch(record, None)
            agent_switch.to_account(tasks, record, usable[0])
        else:
            model = tasks.settings.text(f"agents.model.{spec.name}")
            switch = AgentSwitch(agent_type=spec.name, model=model)
            await agent_switch.switch(tasks, record, switch, usable[0] or DEFAULT_ACCOUNT)
        usage_limits.carry_on(tasks, record)
        tasks.delivery.deliver(record)
    return tasks.registry.view(record)


async def _others_with_room(
    tasks: TaskService, record: TaskRecord, spec: AgentSpec, inherited: dict[str, str]
) -> list[str | None]:
    usable = await tasks.logins.with_room(spec, inherited)
    return [account_id for account_id in usable if (spec.name, account_id) != (record.agent_type, record.account_id)]


def _describe(tasks: TaskService, spec: AgentSpec, account_id: str | None) -> Alternative:
    account = tasks.logins.view(spec, account_id)
    return Alternative(
        agent_type=spec.name,
        label=spec.label,
        provider=account.provider,
        account=account.name,
        used_percent=max((window.used_percent for window in account.usage), default=None),
    )


@handlers.operation
async def list_agents(tasks: TaskService, wanted: ListAgents, caller: Caller) -> list[AgentInfo]:
    inherited = tasks.environment_of(caller, wanted.environment)
    specs = tasks.settings.agents().values()
    return await asyncio.gather(
        *(_describe_agent(tasks, spec, inherited, wanted.check_sign_in, caller) for spec in specs)
    )


@handlers.operation
async def list_models(tasks: TaskService, wanted: ListModels, caller: Caller) -> list[ModelChoice]:
    inherited = tasks.environment_of(caller, wanted.environment)
    return await tasks.catalogues.fetch(tasks.settings.agent(wanted.agent_type), inherited)


async def _describe_agent(
    tasks: TaskService, spec: AgentSpec, inherited: dict[str, str], checks_sign_in: bool, caller: Caller
) -> AgentInfo:
    interface = spec.interface
    installed = environment.is_installed(spec, tasks.settings, inherited)
    has_faulty_mode = tasks.settings.problem_with(f"agents.approvalMode.{spec.name}")
    state = AuthState.UNKNOWN
    if checks_sign_in and installed and spec.program:
        # The owner may just have signed out. TaskService ask often, and a recent answer will do for them.
        state = (await tasks.logins.ask(spec, None, inherited, afresh=not caller.task_id)).auth_state
    return AgentInfo(
        agent_type=spec.name,
        label=spec.label,
        installed=installed,
        install_hint=spec.install_hint,
        signed_in=None if state is AuthState.UNKNOWN else state is AuthState.OK,
        sign_in_hint=spec.sign_in_hint,
        has_accounts=spec.home is not None,
        can_be_crew=spec.can_be_crew,
        ui_modes=list(spec.interfaces),
        capabilities=list(interface.capabilities),
        approval_modes=list(interface.approval_modes),
        default_approval_mode=None if has_faulty_mode else option_checks.default_mode(tasks.settings, spec),
        efforts=list(interface.efforts),
    )
