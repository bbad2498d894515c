"""Which agents there are, and what each offers."""

import asyncio

from cockpit_server.core.dispatch.callers import Caller
from cockpit_server.core.dispatch.handlers import Handlers
from cockpit_server.host.agents.spec import AgentSpec
from cockpit_server.protocol.accounts import AuthState
from cockpit_server.protocol.agents import AgentInfo, ModelChoice
from cockpit_server.protocol.operations.server import ListAgents, ListModels
from cockpit_server.tasks import choices, environment
from cockpit_server.tasks.service import TaskService

handlers = Handlers[TaskService]()


@handlers.operation
async def list_agents(tasks: TaskService, wanted: ListAgents, caller: Caller) -> list[AgentInfo]:
    inherited = tasks.environment_of(caller, wanted.environment)
    specs = tasks.settings.agents().values()
    return await asyncio.gather(*(_describe(tasks, spec, inherited, wanted.check_sign_in, caller) for spec in specs))


@handlers.operation
async def list_models(tasks: TaskService, wanted: ListModels, caller: Caller) -> list[ModelChoice]:
    inherited = tasks.environment_of(caller, wanted.environment)
    return await tasks.catalogues.fetch(tasks.settings.agent(wanted.agent_type), inherited)


async def _describe(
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
        default_approval_mode=None if has_faulty_mode else choices.default_mode(tasks.settings, spec),
        efforts=list(interface.efforts),
    )
