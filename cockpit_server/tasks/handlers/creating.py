"""Create tasks."""

import re
import tempfile
from pathlib import Path

from cockpit_server.core.dispatch.callers import Caller
from cockpit_server.core.dispatch.handlers import Handlers
from cockpit_server.protocol.browsers import DEFAULT_IDENTITY
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operation import Role
from cockpit_server.protocol.operations.lifecycle import CreatedTask, CreateTask, FindCreatedTask
from cockpit_server.tasks import environment, managed, planning
from cockpit_server.tasks.checks import examine_images, keep_images
from cockpit_server.tasks.logins import is_pinning
from cockpit_server.tasks.moving import accounts, branches
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.tasks.service import Tasks

handlers = Handlers[Tasks]()


@handlers.operation
async def create_task(tasks: Tasks, create: CreateTask, caller: Caller) -> CreatedTask:
    async with tasks.registry.lock(f"create {create.create_key or id(create)}"):
        earlier = planning.find_created(tasks, create.create_key, caller)
        record = earlier or await carry_out(tasks, planning.plan_task(tasks, create, caller), create, caller)
    return await _view(tasks, record, replayed=earlier is not None)


@handlers.operation
async def find_created_task(tasks: Tasks, find: FindCreatedTask, caller: Caller) -> CreatedTask:
    async with tasks.registry.lock(f"create {find.create_key}"):
        record = planning.find_created(tasks, find.create_key, caller)
    if record is None:
        raise CockpitError(Code.TASK_CREATE_NOT_FOUND, f"No task was created with the key {find.create_key!r}.")
    return await _view(tasks, record, replayed=True)


async def _view(tasks: Tasks, record: TaskRecord, replayed: bool) -> CreatedTask:
    return await tasks.full_view(
        CreatedTask, record, task_id=record.id, replayed=replayed, smart_routing=record.smart_routing
    )


async def carry_out(tasks: Tasks, record: TaskRecord, create: CreateTask, caller: Caller) -> TaskRecord:
    """Create a planned task. What the caller writes straight afterwards shares its transaction."""
    inherited = environment.inheritable(record.environment)
    images = examine_images(record, create.media)
    if caller.role is not Role.APP:  # the app keeps the prompt, in a task that failed to start
        environment.require_program(record.spec, tasks.settings, inherited)
    account_id = await tasks.logins.choose(record.spec, create.account, inherited)
    branch = await branches.begin(tasks, record, create) if create.branch_from else None

    if record.temporary:
        _make_folder(tasks, record)
    elif record.has_managed_folder:
        managed.make_folder(tasks.home, record)
    elif create.worktree is not None:
        name = create.worktree or _branch_for(record)
        record.worktree, directory = await tasks.worktrees.create(record.id, Path(record.directory), name, inherited)
        record.directory = str(directory)
    for check in tasks.on.checking:
        await check(record)
    try:
        attached = keep_images(tasks, record, images)
    except CockpitError:
        await tasks.worktrees.discard(record.id)
        raise

    _drop_vanished_links(tasks, record)
    accounts.assign(tasks, record, account_id)
    record.pins_account = is_pinning(create.account)
    tasks.registry.add(record, create.instruction)
    if branch:
        branches.graft(tasks, record, branch)
    tasks.courier.wake(record)
    if create.instruction and record.command is None:  # beside a command, the instruction only describes it
        tasks.mailbox.post(record, create.instruction, caller.origin, attached)
    return record


def _make_folder(tasks: Tasks, record: TaskRecord) -> None:
    routed = record.smart_routing.workspace if record.smart_routing else None
    if routed and routed.kind == "persistent":
        folder, record.temporary = tasks.home.path / "workspaces" / record.id, False
        folder.mkdir(parents=True)
    else:
        folder = Path(tempfile.mkdtemp(prefix="cockpit-"))
    record.directory = str(folder.resolve())
    if routed:
        routed.name, routed.directory = folder.name, record.directory


def _branch_for(record: TaskRecord) -> str:
    words = re.findall(r"[a-z0-9]+", record.name.lower())[:5]
    return "cockpit/" + "-".join([*words, record.id[-4:]])


def _drop_vanished_links(tasks: Tasks, record: TaskRecord) -> None:
    """The parent, project or identity may have been removed while git or an agent was being asked."""
    if record.parent_id not in tasks.registry.records:
        record.parent_id = None
    if record.project_id not in tasks.projects.by_id:
        record.project_id = None
    if record.browser_identity_ids[0] not in tasks.browser_identities.by_id:
        record.browser_identity_ids = [DEFAULT_IDENTITY]
