"""Choose how a task's next turns run: its approval mode, its model, or another agent."""

from cockpit_server.core.dispatch.callers import Caller
from cockpit_server.core.dispatch.handlers import Handlers
from cockpit_server.host.agents.runtime import Selection
from cockpit_server.protocol.agents import Capability
from cockpit_server.protocol.operations.turns import (
    ApprovalModeResult,
    EffortFallback,
    GetApprovalMode,
    GetModel,
    ModelResult,
    SetApprovalMode,
    SetModel,
)
from cockpit_server.protocol.tasks import Phase
from cockpit_server.tasks import choices, environment, options, phases
from cockpit_server.tasks.checks import with_turn_lifecycle
from cockpit_server.tasks.moving import agents
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.tasks.service import TaskService

handlers = Handlers[TaskService]()


@handlers.operation
async def get_approval_mode(tasks: TaskService, get: GetApprovalMode, caller: Caller) -> ApprovalModeResult:
    return _mode_result(with_turn_lifecycle(tasks, get.task_id))


@handlers.operation
async def set_approval_mode(tasks: TaskService, change: SetApprovalMode, caller: Caller) -> ApprovalModeResult:
    record = with_turn_lifecycle(tasks, change.task_id)
    await tasks.change_approval_mode(record, choices.approval_mode(record, change.approval_mode))
    return _mode_result(record)


@handlers.operation
async def get_model(tasks: TaskService, get: GetModel, caller: Caller) -> ModelResult:
    return _model_result(tasks, with_turn_lifecycle(tasks, get.task_id, Capability.MODELS))


@handlers.operation
async def set_model(tasks: TaskService, change: SetModel, caller: Caller) -> ModelResult:
    record = with_turn_lifecycle(tasks, change.task_id)
    wanted = Selection(change.model, change.effort, change.service_tier)
    async with tasks.registry.sending(record.id):
        if change.agent_type not in (None, record.agent_type):
            assert change.agent_type
            await agents.schedule(tasks, record, tasks.settings.agent(change.agent_type), wanted)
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
    chosen = choices.switch_model(record, wanted, catalogue)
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
    task = tasks.registry.view(record)
    return ModelResult(
        task_id=record.id,
        agent_type=record.agent_type,
        model=task.model,
        effort=task.effort,
        service_tier=task.service_tier,
        pending_agent_switch=record.pending_switch,
    )
