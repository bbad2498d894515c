"""Go on with another account or agent, as after a usage limit."""

import asyncio
from contextlib import suppress

from cockpit_server.core.dispatch.callers import Caller
from cockpit_server.core.dispatch.handlers import Handlers
from cockpit_server.host.agents.spec import AgentSpec
from cockpit_server.protocol.accounts import DEFAULT_ACCOUNT
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations.moving import Alternative, ContinueWith, ListAlternatives
from cockpit_server.protocol.tasks import AgentSwitch, Task
from cockpit_server.tasks import environment, options
from cockpit_server.tasks.checks import require_rest, with_turn_lifecycle
from cockpit_server.tasks.logins import is_pinning
from cockpit_server.tasks.moving import accounts, agents, branches, limits
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.tasks.service import TaskService

handlers = Handlers[TaskService]()


@handlers.operation
async def list_alternatives(tasks: TaskService, wanted: ListAlternatives, caller: Caller) -> list[Alternative]:
    record = with_turn_lifecycle(tasks, wanted.task_id)
    inherited = environment.inheritable(record.environment or tasks.environment_of(caller, wanted.environment))
    specs = []
    for spec in environment.installed_agents(tasks.settings, inherited):
        with suppress(CockpitError):
            specs.append(agents.check(record, spec).spec)
    specs.sort(key=lambda spec: spec.name != record.agent_type)
    found = await asyncio.gather(*(_others_with_room(tasks, record, spec, inherited) for spec in specs))
    return [_describe(tasks, spec, account_id) for spec, ids in zip(specs, found, strict=True) for account_id in ids]


@handlers.operation
async def continue_with(tasks: TaskService, wanted: ContinueWith, caller: Caller) -> Task:
    async with tasks.registry.sending(wanted.task_id):
        record = with_turn_lifecycle(tasks, wanted.task_id)
        spec = tasks.settings.agent(wanted.agent_type or record.agent_type)
        agents.check(record, spec)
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
            accounts.move(tasks, record, usable[0])
        else:
            model = tasks.settings.text(f"agents.model.{spec.name}")
            switch = AgentSwitch(agent_type=spec.name, model=model)
            await agents.switch(tasks, record, switch, usable[0] or DEFAULT_ACCOUNT)
        limits.carry_on(tasks, record)
        tasks.courier.deliver(record)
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
