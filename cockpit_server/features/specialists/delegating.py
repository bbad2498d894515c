"""Start a specialist, or give one more work."""

from contextvars import ContextVar
from typing import Any

from cockpit_server.core.dispatch import Caller, keyed_id
from cockpit_server.features.specialists import env_settings
from cockpit_server.features.specialists.handlers import handlers
from cockpit_server.features.specialists.planner import Plan, new_task, plan_delegation, specialist_to_resume
from cockpit_server.features.specialists.service import Specialists
from cockpit_server.features.specialists.store import SpecialistRecord
from cockpit_server.protocol.agents import Capability
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operation import Call
from cockpit_server.protocol.operations.messages import SendMessage
from cockpit_server.protocol.operations.specialists import Delegate, Delegated
from cockpit_server.protocol.specialists import DeliveryMode
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord

# The handler carries out the very plan that the guard has judged: the profile may have been edited since.
_CHECKED_PLAN: ContextVar[Plan | None] = ContextVar("admitted")


async def check_delegation(specialists: Specialists, call: Call[Any], caller: Caller) -> None:
    """A policy of the dispatcher."""
    if isinstance(call, Delegate):
        is_repeat = _created_earlier(specialists, call, caller) is not None
        _CHECKED_PLAN.set(None if is_repeat else await _checked_plan(specialists, call, caller))


@handlers.operation
async def delegate(specialists: Specialists, call: Delegate, caller: Caller) -> Delegated:
    lock, plan = specialists.tasks.lock, _CHECKED_PLAN.get()
    async with lock(f"create {call.create_key or id(call)}"), lock(f"conversation {call.conversation_id or id(call)}"):
        if earlier := _created_earlier(specialists, call, caller):
            return await _view(specialists, earlier, replayed=True)
        # Another call may have begun this conversation meanwhile.
        if plan is None or plan.resumed is not specialist_to_resume(specialists.store, call, plan.context):
            plan = await _checked_plan(specialists, call, caller)
        if plan.resumed and plan.follow_up:
            return await _resume(specialists, call, caller, plan, plan.resumed, plan.follow_up)
        return await _start(specialists, call, caller, plan)


async def _checked_plan(specialists: Specialists, call: Delegate, caller: Caller) -> Plan:
    plan = plan_delegation(specialists.tasks, specialists.store, call, caller)
    await specialists.check_changes([plan.follow_up] if plan.follow_up else plan.creations, caller)
    return plan


def _created_earlier(specialists: Specialists, call: Delegate, caller: Caller) -> SpecialistRecord | None:
    if (task := specialists.tasks.find_created(call.create_key, caller)) is None:
        return None
    if task.id not in specialists.store.by_id:
        raise CockpitError(Code.OPTION_CONFLICT, f"That create key belongs to {task.id}, which is no specialist.")
    return specialists.store.by_id[task.id]


async def _start(specialists: Specialists, call: Delegate, caller: Caller, plan: Plan) -> Delegated:
    tasks = specialists.tasks
    records = [new_task(tasks, create, caller, plan) for create in plan.creations]
    for record in records[1:]:
        record.create_key = None  # a repeat must find the first
    started = []
    for record, create, other in zip(records, plan.creations, reversed(records), strict=True):
        record.workspace_group = call.workspace_group
        _forward_variables(tasks, record, plan)
        await tasks.create(record, create, caller)
        specialist = SpecialistRecord(
            task_id=record.id,
            project=plan.context.project,
            conversation_id=call.conversation_id,
            compared_with=None if other is record else other.id,
            started_at=tasks.now(),
        )
        _begin_assignment(specialists, specialist, plan)
        started.append(specialist)
    delivery = _schedule_delivery(specialists, call, caller, plan, records)
    return await _view(specialists, started[0], delivery, plan.warnings)


async def _resume(
    specialists: Specialists,
    call: Delegate,
    caller: Caller,
    plan: Plan,
    specialist: SpecialistRecord,
    send: SendMessage,
) -> Delegated:
    tasks = specialists.tasks
    message_id = keyed_id("msg", (send.task_id, caller.task_id), call.create_key)
    if await tasks.mailbox.find(tasks.get(send.task_id), message_id):
        return await _view(specialists, specialist, resumed=True, replayed=True)
    async with tasks.sending(send.task_id), tasks.revived(send.task_id) as record:
        is_working = not specialists.store.has_finished(specialist)
        if is_working and not call.background:
            raise CockpitError(
                Code.TASK_TURN_IN_FLIGHT, f"{record.id} is still at work. Wait for it, or steer it in the background."
            )
        tasks.mailbox.check_room(record)
        if record.environment is None:
            tasks.lend_environment(record, caller, call.task.environment)
            _forward_variables(tasks, record, plan)
        specialists.deliveries.deliver_ready()  # so that its last result is not taken for part of this work
        attached = await tasks.prepare_prompt(record, send.media)
        if not is_working:
            _begin_assignment(specialists, specialist, plan)
        message = tasks.send(record, send.text, caller.origin, attached, message_id)
        delivery = _schedule_delivery(specialists, call, caller, plan, [record])
    if is_working and record.can(Capability.STEER):
        await tasks.steer(record, message)
    return await _view(specialists, specialist, delivery, plan.warnings, resumed=True)


def _forward_variables(tasks: Tasks, record: TaskRecord, plan: Plan) -> None:
    if record.environment is not None:
        variables, warnings = env_settings.forwarded(record.environment)
        tasks.set_environment(record, record.environment | variables)
        plan.warnings += warnings


def _begin_assignment(specialists: Specialists, specialist: SpecialistRecord, plan: Plan) -> None:
    task = specialists.store.task(specialist)
    specialist.started_at, specialist.since = specialists.tasks.now(), task.report_seq
    specialist.timeout_seconds = env_settings.timeout_seconds(plan.context.environment, specialists.tasks.settings)
    specialists.store.save(specialist)
    specialists.tasks.set_max_turns(task, plan.max_turns)


def _schedule_delivery(
    specialists: Specialists, call: Delegate, caller: Caller, plan: Plan, records: list[TaskRecord]
) -> DeliveryMode | None:
    """A task's result goes to itself, whichever parent it names: it must not set another task to work."""
    named = None if plan.resumed else records[0].parent_id
    parent = specialists.tasks.by_id.get(caller.task_id or named or "")
    if not call.background or parent is None or parent.can(Capability.COMMAND):  # a shell would run the result
        return None
    mode = env_settings.delivery_mode(plan.context.environment, specialists.tasks.settings)
    specialists.deliveries.expect_result(parent, [record.id for record in records], mode)
    return mode


async def _view(
    specialists: Specialists,
    specialist: SpecialistRecord,
    delivery: DeliveryMode | None = None,
    warnings: list[str] | None = None,
    resumed: bool = False,
    replayed: bool = False,
) -> Delegated:
    return await specialists.tasks.full_view(
        Delegated,
        specialists.store.task(specialist),
        task_id=specialist.task_id,
        conversation_id=specialist.conversation_id,
        compared_with=specialist.compared_with,
        delivery=specialists.deliveries.mode_for(specialist.task_id) if replayed else delivery,
        warnings=list(dict.fromkeys(warnings or [])),
        resumed=resumed,
        replayed=replayed,
    )
