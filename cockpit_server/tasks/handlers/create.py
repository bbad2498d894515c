"""Create a task, from a prompt or from a conversation that was begun outside Cockpit."""

import asyncio
from pathlib import Path

from cockpit_server.core.dispatch import Caller, Handlers
from cockpit_server.host.agents.runtime import AgentError, new_turn_id
from cockpit_server.host.agents.spec import AgentSpec
from cockpit_server.protocol.agents import Capability, FoundConversation
from cockpit_server.protocol.browsers import DEFAULT_IDENTITY
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operation import Role
from cockpit_server.protocol.operations.lifecycle import CreatedTask, CreateTask, FindCreatedTask
from cockpit_server.protocol.operations.moving import FindConversations, ImportConversation
from cockpit_server.protocol.tasks import Source, WaitingReason
from cockpit_server.protocol.text import one_line
from cockpit_server.protocol.transcript import EntryKind
from cockpit_server.settings import environment
from cockpit_server.tasks import conversation, options, planning, workspace
from cockpit_server.tasks.checks import examine_images, keep_images
from cockpit_server.tasks.logins import is_pinning
from cockpit_server.tasks.moving import branches
from cockpit_server.tasks.record import TaskRecord, Wait
from cockpit_server.tasks.service import TaskService
from cockpit_server.workspaces.start_points import StartPoint

handlers = Handlers[TaskService]()


@handlers.operation
async def create_task(tasks: TaskService, create: CreateTask, caller: Caller) -> CreatedTask:
    async with tasks.registry.lock(f"create {create.create_key or id(create)}"):
        if create.branch_from:
            await tasks.environments.read_values(tasks.registry.get(create.branch_from))
        earlier = planning.find_created(tasks, create.create_key, caller)
        record = earlier or await create_planned(tasks, planning.plan_task(tasks, create, caller), create, caller)
    return await _view(tasks, record, replayed=earlier is not None)


@handlers.operation
async def find_created_task(tasks: TaskService, find: FindCreatedTask, caller: Caller) -> CreatedTask:
    async with tasks.registry.lock(f"create {find.create_key}"):
        record = planning.find_created(tasks, find.create_key, caller)
    if record is None:
        raise CockpitError(Code.TASK_CREATE_NOT_FOUND, f"No task was created with the key {find.create_key!r}.")
    return await _view(tasks, record, replayed=True)


async def _view(tasks: TaskService, record: TaskRecord, replayed: bool) -> CreatedTask:
    return await tasks.full_view(
        CreatedTask, record, task_id=record.id, replayed=replayed, smart_routing=record.smart_routing
    )


async def create_planned(
    tasks: TaskService, record: TaskRecord, create: CreateTask, caller: Caller, start: StartPoint | None = None
) -> TaskRecord:
    """Create a planned task. What the caller writes straight afterwards shares its transaction."""
    inherited = environment.inheritable(record.environment)
    images = examine_images(record, create.media)
    if caller.role is not Role.APP:  # the app keeps the prompt, in a task that failed to start
        environment.require_program(record.spec, tasks.settings, inherited)
    account_id = await tasks.logins.choose(record.spec, create.account, inherited)
    branch = await branches.begin(tasks, record, create) if create.branch_from else None

    await workspace.create(tasks, record, create.worktree, inherited, start or create.base)
    await tasks.on.check(record)
    try:
        await tasks.environments.save(record)
        attached = keep_images(tasks, record, images)
    except CockpitError:
        tasks.environments.discard(record.id)
        await tasks.worktrees.discard(record.id)
        raise

    _drop_vanished_links(tasks, record)
    options.set_account(record, tasks.accounts, account_id)
    options.pin_account(record, is_pinning(create.account))
    if create.name is None and record.name == planning.default_name(create, record.spec):
        # Only now, since tasks that are created together are all planned before the first is added.
        taken = {other.name for other in tasks.registry.records.values() if not other.completed_at}
        record.name = planning.default_name(create, record.spec, taken)
    tasks.registry.add(record, create.instruction)
    if branch:
        branches.graft(tasks, record, branch)
    tasks.delivery.wake(record)
    tasks.registry.publish(record)  # clients hear of a task before its first message
    if create.instruction and record.command is None:  # beside a command, the instruction only describes it
        tasks.mailbox.post(record, create.instruction, caller.origin, attached)
    return record


def _drop_vanished_links(tasks: TaskService, record: TaskRecord) -> None:
    """The parent, project or identity may have been removed while git or an agent was being asked."""
    if record.parent_id not in tasks.registry.records:
        record.parent_id = None
    if record.project_id not in tasks.projects.by_id:
        record.project_id = None
    if record.browser_identity_ids[0] not in tasks.browser_identities.by_id:
        record.browser_identity_ids = [DEFAULT_IDENTITY]


_TITLE_WIDTH = 200


@handlers.operation
async def find_conversations(tasks: TaskService, find: FindConversations, caller: Caller) -> list[FoundConversation]:
    held = {session.session_id for record in tasks.registry.records.values() for session in record.sessions}
    within = Path(find.directory or "/").resolve()
    found = await _find(tasks, find.agent_type, environment.inheritable(find.environment))
    free = (one for one in found if one.session_id not in held and Path(one.directory).is_relative_to(within))
    return sorted(free, key=lambda one: one.updated_at, reverse=True)[: find.limit]


@handlers.operation
async def import_conversation(tasks: TaskService, wanted: ImportConversation, caller: Caller) -> CreatedTask:
    inherited = environment.inheritable(wanted.environment)
    found = _only(wanted.session_id, await _find(tasks, wanted.agent_type, inherited))
    spec = tasks.settings.agent(found.agent_type)
    async with tasks.catalogues.probing(spec, inherited) as agent:
        entries = await agent.read_conversation(found.session_id)
    create = CreateTask(
        instruction=found.title or found.session_id,
        name=wanted.name,
        agent_type=spec.name,
        model=found.model,
        directory=wanted.directory or found.directory,
        approval_mode=wanted.approval_mode,
        environment=wanted.environment,
    )
    record = planning.plan_task(tasks, create, caller)
    record.rest = Wait(reason=WaitingReason.TURN_COMPLETE, source=Source.RUNTIME_EVENT, since=tasks.now())
    conversation.fork(record, found.session_id, None, spec.label)
    turn_id = None
    for entry in entries:
        entry.turn_id = turn_id = new_turn_id() if entry.role == "user" else turn_id

    tasks.registry.add(record, create.instruction)
    tasks.transcripts.adopt(record, entries)
    tasks.transcripts.note(record, f"Imported from {spec.label}", EntryKind.DIVIDER)
    await tasks.delivery.start(record)  # which makes the copy, before the original can change
    return await tasks.full_view(CreatedTask, record, task_id=record.id)


async def _find(tasks: TaskService, agent_type: str | None, inherited: dict[str, str]) -> list[FoundConversation]:
    async def ask(spec: AgentSpec) -> list[FoundConversation]:
        try:
            async with tasks.catalogues.probing(spec, inherited) as agent:
                found = await agent.find_conversations()
        except AgentError:
            if agent_type:
                raise
            return []  # one that is signed out hides no other's
        return [one.model_copy(update={"title": one_line(one.title, _TITLE_WIDTH)}) for one in found]

    specs = (
        [tasks.settings.agent(agent_type)] if agent_type else environment.installed_agents(tasks.settings, inherited)
    )
    able = [spec for spec in specs if Capability.IMPORT in spec.interface.capabilities]
    if agent_type and not able:
        raise CockpitError(Code.OPTION_UNSUPPORTED, f"Conversations cannot be imported from {specs[0].label}.")
    return [one for found in await asyncio.gather(*map(ask, able)) for one in found]


def _only(start: str, found: list[FoundConversation]) -> FoundConversation:
    match [one for one in found if one.session_id.startswith(start)]:
        case [one]:
            return one
        case []:
            raise CockpitError(Code.CONVERSATION_NOT_FOUND, f"No conversation {start!r}. See `cockpit task import`.")
    raise CockpitError(Code.AMBIGUOUS_CONVERSATION, f"Several conversations begin with {start!r}. Give more of the id.")
