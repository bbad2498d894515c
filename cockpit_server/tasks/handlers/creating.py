"""Create tasks."""

from cockpit_server.core.dispatch.callers import Caller
from cockpit_server.core.dispatch.handlers import Handlers
from cockpit_server.protocol.browsers import DEFAULT_IDENTITY
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operation import Role
from cockpit_server.protocol.operations.lifecycle import CreatedTask, CreateTask, FindCreatedTask
from cockpit_server.tasks import environment, options, planning, workspace
from cockpit_server.tasks.checks import examine_images, keep_images
from cockpit_server.tasks.logins import is_pinning
from cockpit_server.tasks.moving import branches
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.tasks.service import TaskService

handlers = Handlers[TaskService]()


@handlers.operation
async def create_task(tasks: TaskService, create: CreateTask, caller: Caller) -> CreatedTask:
    async with tasks.registry.lock(f"create {create.create_key or id(create)}"):
        earlier = planning.find_created(tasks, create.create_key, caller)
        record = earlier or await carry_out(tasks, planning.plan_task(tasks, create, caller), create, caller)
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


async def carry_out(tasks: TaskService, record: TaskRecord, create: CreateTask, caller: Caller) -> TaskRecord:
    """Create a planned task. What the caller writes straight afterwards shares its transaction."""
    inherited = environment.inheritable(record.environment)
    images = examine_images(record, create.media)
    if caller.role is not Role.APP:  # the app keeps the prompt, in a task that failed to start
        environment.require_program(record.spec, tasks.settings, inherited)
    account_id = await tasks.logins.choose(record.spec, create.account, inherited)
    branch = await branches.begin(tasks, record, create) if create.branch_from else None

    await workspace.create(tasks, record, create.worktree, inherited)
    await tasks.on.check(record)
    try:
        attached = keep_images(tasks, record, images)
    except CockpitError:
        await tasks.worktrees.discard(record.id)
        raise

    _drop_vanished_links(tasks, record)
    options.set_account(record, tasks.accounts, account_id)
    options.pin_account(record, is_pinning(create.account))
    tasks.registry.add(record, create.instruction)
    if branch:
        branches.graft(tasks, record, branch)
    tasks.courier.wake(record)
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
