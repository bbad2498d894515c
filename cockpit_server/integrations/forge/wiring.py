"""Serves the operations. The rest, with its HTTP client, is loaded when it is first needed."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from typing import TYPE_CHECKING

from cockpit_server.core.dispatch import Caller, Handlers
from cockpit_server.features.landing.service import Landings
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.forge import PullRequestDetail, Pushed
from cockpit_server.protocol.operations.forge import (
    CreateFromForge,
    DismissFeedback,
    GetPullRequest,
    PreviewPullRequest,
    PullRequestDraft,
    PushTask,
    SendFeedback,
    TrustFork,
)
from cockpit_server.protocol.operations.lifecycle import CreatedTask, CreateTask
from cockpit_server.protocol.tasks import Task
from cockpit_server.settings import environment
from cockpit_server.tasks import phases
from cockpit_server.tasks.builder import ServerBuilder
from cockpit_server.tasks.interface import require_rest
from cockpit_server.tasks.permission_checks import Escalation

if TYPE_CHECKING:
    from cockpit_server.integrations.forge.service import PullRequests


class OnDemand:
    def __init__(self, landings: Landings) -> None:
        self.tasks, self._landings = landings.tasks, landings
        self._loaded: PullRequests | None = None

    async def load(self) -> "PullRequests":
        async with self.tasks.lock("load the forges"):
            if self._loaded is None:
                module = await asyncio.to_thread(import_module, f"{__package__}.service")
                loaded: PullRequests = module.PullRequests(self._landings)
                await loaded.watcher.load()
                self._loaded = loaded
            return self._loaded

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        if any(record.pull_request and record.pull_request.state == "open" for record in self.tasks.by_id.values()):
            await self.load()
        try:
            yield
        finally:
            if self._loaded:
                await self._loaded.watcher.close()


handlers = Handlers[OnDemand]()


@handlers.operation
async def create_from_forge(forges: OnDemand, create: CreateFromForge, caller: Caller) -> CreatedTask:
    tasks = forges.tasks
    if create.branch_from:
        raise CockpitError(Code.OPTION_CONFLICT, "An issue or a pull request cannot be combined with --branch-from.")
    async with tasks.lock(f"create {create.create_key or id(create)}"):
        earlier = tasks.find_created(create.create_key, caller)
        record = earlier or await (await forges.load()).starter.start(create, caller)
    return await tasks.full_view(
        CreatedTask, record, task_id=record.id, replayed=earlier is not None, smart_routing=record.smart_routing
    )


@handlers.operation
async def trust_fork(forges: OnDemand, trust: TrustFork, caller: Caller) -> Task:
    tasks = forges.tasks
    record = tasks.get_open(trust.task_id)
    if record.untrusted_fork:
        require_rest(record)
        await (await forges.load()).starter.trust_fork(record)
        if phases.is_at_rest(record) and not record.completed_at:  # its set-up is part of a start
            tasks.stop_agent(record)
            tasks.wake(record)
    return tasks.view(record)


@handlers.operation
async def preview_pull_request(forges: OnDemand, preview: PreviewPullRequest, caller: Caller) -> PullRequestDraft:
    return await (await forges.load()).pusher.preview(preview, caller)


@handlers.operation
async def push_task(forges: OnDemand, push: PushTask, caller: Caller) -> Pushed:
    return await (await forges.load()).pusher.push(push, caller)


@handlers.operation
async def get_pull_request(forges: OnDemand, get: GetPullRequest, caller: Caller) -> PullRequestDetail:
    watcher, record = (await forges.load()).watcher, forges.tasks.get(get.task_id)
    if get.refresh:
        await watcher.refresh(record, get.environment and environment.inheritable(get.environment))
    return watcher.describe(record)


@handlers.operation
async def send_feedback(forges: OnDemand, send: SendFeedback, caller: Caller) -> PullRequestDetail:
    watcher, record = (await forges.load()).watcher, forges.tasks.get_open(send.task_id)
    watcher.settle(record, send.ids, is_sent=True)
    return watcher.describe(record)


@handlers.operation
async def dismiss_feedback(forges: OnDemand, dismiss: DismissFeedback, caller: Caller) -> PullRequestDetail:
    watcher, record = (await forges.load()).watcher, forges.tasks.get(dismiss.task_id)
    watcher.settle(record, dismiss.ids, is_sent=False)
    return watcher.describe(record)


async def wire_forges(builder: ServerBuilder, landings: Landings) -> None:
    forges, checks = OnDemand(landings), builder.checks

    def escalation(create: CreateFromForge, caller: Caller) -> Escalation | None:
        is_repeat = builder.tasks.find_created(create.create_key, caller)
        return (
            None if is_repeat else Escalation("read an issue or a pull request with your login, and start a task on it")
        )

    checks.escalation[CreateFromForge] = escalation
    checks.commands[CreateFromForge] = lambda create, caller: checks.commands[CreateTask](create, caller)
    builder.mount(forges, handlers)
    builder.run(forges.running())
