"""The operations on profiles and specialists."""

from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any

from cockpit_server.core.dispatch import Caller, Handlers, keyed_id
from cockpit_server.features.specialists import env_settings, planner, prompts
from cockpit_server.features.specialists.planner import Plan, new_task, plan_delegation, specialist_to_resume
from cockpit_server.features.specialists.profile_file import read_front_matter
from cockpit_server.features.specialists.profiles import all_profiles, caller_context, find_profile
from cockpit_server.features.specialists.service import Specialists
from cockpit_server.features.specialists.store import SpecialistRecord
from cockpit_server.protocol.agents import Capability
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.mailbox import Receipt
from cockpit_server.protocol.operation import Call
from cockpit_server.protocol.operations import specialists as operations
from cockpit_server.protocol.operations.messages import SendMessage
from cockpit_server.protocol.operations.specialists import CancelSpecialist, Delegate, Delegated
from cockpit_server.protocol.specialists import BrokenProfile, DeliveryMode, Profile, Specialist, SpecialistSummary
from cockpit_server.tasks import phases
from cockpit_server.tasks.builder import ServerBuilder
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.permission_checks import CheckChanges
from cockpit_server.tasks.record import TaskRecord

handlers = Handlers[Specialists]()
# The handler must carry out exactly the plan whose permissions were checked, even if the profile is edited meanwhile.
_CHECKED_PLAN: ContextVar[Plan | None] = ContextVar("admitted")


@handlers.operation
async def list_profiles(specialists: Specialists, call: operations.ListProfiles, caller: Caller) -> operations.Profiles:
    context = caller_context(specialists.tasks, caller, call.folder, call.environment)
    found = [_as_listed(specialists, each) for each in all_profiles(context)]
    shown = [each for each in found if isinstance(each, Profile) and (call.all or not each.hidden)]
    return operations.Profiles(
        profiles=[profile.model_copy(update={"instructions": None}) for profile in shown],
        broken=[each for each in found if isinstance(each, BrokenProfile)],
        may_delegate=specialists.tasks.may_delegate(caller),
    )


@handlers.operation
async def get_profile(specialists: Specialists, call: operations.GetProfile, caller: Caller) -> Profile:
    return find_profile(caller_context(specialists.tasks, caller, call.folder, call.environment), call.name)


@handlers.operation
async def list_specialists(
    specialists: Specialists, call: operations.ListSpecialists, caller: Caller
) -> list[SpecialistSummary]:
    store = specialists.store
    shown = (
        each for each in store.by_id.values() if call.all or each.conversation_id or not store.task(each).completed_at
    )
    return list(map(store.summary, shown))


@handlers.operation
async def get_specialist(specialists: Specialists, call: operations.GetSpecialist, caller: Caller) -> Specialist:
    return await specialists.store.view(_find_specialist(specialists, call, caller))


@handlers.operation
async def wait_for_specialist(
    specialists: Specialists, call: operations.WaitForSpecialist, caller: Caller
) -> operations.Findings:
    store, named = specialists.store, _find_specialist(specialists, call, caller)
    async for _ in store.changes.each(named.task_id, call.timeout):
        store.task(named)  # it may have been removed
        group = store.group(named)
        asking = [each for each in group if call.until_approval and phases.awaits_approval(store.task(each))]
        if (has_finished := all(map(store.has_finished, group))) or asking:
            break
    views = await store.views(group)
    return operations.Findings(
        **dict(views[group.index(asking[0])] if asking else views[0]),
        timeout=not (has_finished or asking),
        comparison=views if named.compared_with else [],
        text=prompts.result(views, removed=[]) if has_finished else None,
    )


@handlers.operation
async def cancel_specialist(specialists: Specialists, call: operations.CancelSpecialist, caller: Caller) -> Specialist:
    tasks, named = specialists.tasks, _find_specialist(specialists, call, caller)
    task = specialists.store.task(named)
    if not (task.turn or phases.has_mail_due(task)):
        raise CockpitError(Code.TASK_NO_ACTIVE_TURN, f"{task.id} has no turn in flight.")
    tasks.mailbox.mark_all(task, Receipt.QUEUED, Receipt.UNDELIVERABLE, "cancelled")
    if task.turn:
        await tasks.cancel(task, task.turn)
    return await specialists.store.view(named)


def _as_listed(specialists: Specialists, found: Profile | BrokenProfile) -> Profile | BrokenProfile:
    if isinstance(found, Profile) and (problem := planner.agent_problem(found, specialists.tasks.settings)):
        line = read_front_matter(Path(found.path))[0]["runtime"].line
        return BrokenProfile(name=found.name, path=found.path, line=line, problem=problem)
    return found


def _find_specialist(specialists: Specialists, call: operations.OneSpecialist, caller: Caller) -> SpecialistRecord:
    return specialists.store.find(call.specialist, caller_context(specialists.tasks, caller, call.folder).project)


# Delegating: starting a specialist, or giving one more work


async def check_delegation(specialists: Specialists, call: Call[Any], caller: Caller) -> None:
    """Plan the delegation, and check that the caller may make each change in it. This runs before `delegate`."""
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
        record.create_key = None  # a repeated call must find the first task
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
        if record.inherited_environment is None:
            tasks.lend_environment(record, caller, call.task.environment)
            _forward_variables(tasks, record, plan)
        specialists.deliveries.deliver_ready()  # collect its last result before the new work begins
        attached = await tasks.prepare_prompt(record, send.media)
        if not is_working:
            _begin_assignment(specialists, specialist, plan)
        message = tasks.send(record, send.text, caller.origin, attached, message_id)
        delivery = _schedule_delivery(specialists, call, caller, plan, [record])
    if is_working and record.can(Capability.STEER):
        await tasks.steer(record, message)
    return await _view(specialists, specialist, delivery, plan.warnings, resumed=True)


def _forward_variables(tasks: Tasks, record: TaskRecord, plan: Plan) -> None:
    """Like the rest of its environment they stay in memory. In a new specialist they replace its `--env` values."""
    if record.inherited_environment is not None:
        variables, warnings = env_settings.forwarded(record.environment)
        tasks.set_environment(record, record.inherited_environment | variables)
        if not plan.resumed:
            record.kept = record.kept.without(variables)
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
    """Arrange for a background result to be delivered, and return how it will be.

    If the caller is a task, it gets the result whichever parent it names, because it must not set another task to work.
    """
    named = None if plan.resumed else records[0].parent_id
    parent = specialists.tasks.by_id.get(caller.task_id or named or "")
    # A shell would execute the result as a command.
    if not call.background or parent is None or parent.can(Capability.COMMAND):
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


# Adding the feature to a server


async def wire_specialists(builder: ServerBuilder, check_changes: CheckChanges) -> None:
    specialists = Specialists(builder.tasks, check_changes)
    await specialists.load()
    builder.mount(specialists, handlers)
    builder.checks.steps[Delegate] = partial(check_delegation, specialists)
    builder.checks.targets[CancelSpecialist] = partial(_task_to_cancel, specialists)
    builder.run(specialists.running())


def _task_to_cancel(specialists: Specialists, cancel: CancelSpecialist, caller: Caller) -> list[TaskRecord]:
    project = caller_context(specialists.tasks, caller, cancel.folder).project
    return [specialists.store.task(specialists.store.find(cancel.specialist, project))]
