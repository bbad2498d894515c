"""Turns a request into a Run that is ready to start. Planning changes nothing, so a refusal leaves nothing behind."""

import asyncio
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from cockpit_server.core.checkouts import checkout_holding
from cockpit_server.core.dispatch import Caller
from cockpit_server.features.fleets import library, run_task, views
from cockpit_server.features.fleets.language.document import DefinitionError
from cockpit_server.features.fleets.language.grammar import AgentNode, CommandGate
from cockpit_server.features.fleets.language.plan import Plan, Step, bad_argument
from cockpit_server.features.fleets.record import OpenRun, RunConfig, RunRecord
from cockpit_server.features.fleets.service import Fleets
from cockpit_server.protocol.accounts import DEFAULT_ACCOUNT, AuthState
from cockpit_server.protocol.agents import ApprovalMode, Capability, UiMode
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.fleets import NodeRuntime, RunStatus
from cockpit_server.protocol.launch_options import LAUNCH_OPTIONS
from cockpit_server.protocol.operation import refusing_invalid
from cockpit_server.protocol.operations.fleets import Launch, Restart, RunFleet
from cockpit_server.protocol.operations.lifecycle import CreateTask
from cockpit_server.settings import environment
from cockpit_server.tasks import option_checks
from cockpit_server.tasks.interface import Tasks, is_pinning
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.workspaces.projects import existing_folder

# Maps a node's keys to a task's fields, in the order of checking. Each may depend on those before it.
_OPTION_FIELDS = {
    "agent": "agent_type",
    **{name: name for name in LAUNCH_OPTIONS},
    "approval": "approval_mode",
    "account": "account",
    "browser_identity": "browser_identity",
}
_UNSUPPORTED = (
    *option_checks.REFUSAL_CODES,
    Code.INVALID_MODEL,
    Code.TASK_APPROVAL_MODE_INVALID,
    Code.ACCOUNTS_UNSUPPORTED,
)


async def load_definition(fleets: Fleets, launch: Launch) -> None:
    """Put the file's text into the request, so that later edits of the file do not affect the Run."""
    previous_definition = None
    if isinstance(launch, RunFleet) and launch.rerun_of:
        earlier, config = fleets.store.record(launch.rerun_of), await fleets.store.read_config(launch.rerun_of)
        launch.fleet, launch.directory, launch.title = config.path, earlier.directory, earlier.title
        launch.args, launch.overrides, launch.max_parallel = config.args, config.overrides, config.max_parallel
        previous_definition = config.definition
    if launch.directory is None or not launch.fleet:
        raise CockpitError(Code.OPTION_REQUIRED, "Name a Fleet, and the folder that it is for.")
    launch.directory = str(existing_folder(launch.directory))
    directory, home = Path(launch.directory), fleets.tasks.home.path
    is_named_by_path = (
        launch.fleet.startswith("/") and previous_definition is None
    )  # it then needs no trust, like a script run by its path
    path = library.locate(launch.fleet, directory, home, fleets.tasks.trusted)
    launch.fleet = str(path)
    if launch.definition is None:
        launch.definition = library.read_text(path)
        if isinstance(launch, RunFleet) and not is_named_by_path and launch.definition != previous_definition:
            library.require_trusted(path, launch.definition, directory, home, fleets.tasks.trusted)


async def plan_run(fleets: Fleets, launch: Launch, caller: Caller, run_id: str, title: str | None = None) -> OpenRun:
    assert launch.directory
    assert launch.definition is not None
    tasks, directory = fleets.tasks, Path(launch.directory)
    tasks.require_may_delegate(caller)
    environment, repository = tasks.environment_of(caller, launch.environment), checkout_holding(directory)
    config = RunConfig(
        path=launch.fleet,
        definition=launch.definition,
        args=launch.args,
        overrides=launch.overrides,
        max_parallel=launch.max_parallel,
        repository=str(repository) if repository else None,
    )
    plan = await _plan_with_options(config, _OptionResolver(fleets, caller, directory, environment))
    title = title or plan.fleet.name
    task = tasks.plan(run_task.create_request(run_id, title, launch.directory), caller)
    crew = fleets.crews.store.of_task(caller.task_id)
    record = RunRecord(
        run_id=run_id,
        fleet_name=plan.fleet.name,
        title=title,
        status=RunStatus.RUNNING,
        directory=launch.directory,
        branch=f"fleet/{plan.fleet.name}-{run_id}" if repository else None,
        task_id=task.id,
        caller_task_id=caller.task_id,
        crew_id=crew.id if crew else None,
        node_count=sum(step.loop is None and not step.is_excluded for step in plan.steps.values()),
        created_at=tasks.now(),
    )
    run = OpenRun(record, config, plan, environment=environment)
    for state in views.initial_states(plan):
        run.put(state)
    return run


async def apply_overrides(fleets: Fleets, run: OpenRun, restart: Restart, caller: Caller) -> tuple[RunConfig, Plan]:
    """The Run's configuration and plan after `--set` and `--unset`."""
    if not (restart.overrides or restart.unset):
        return run.config, run.plan
    for path in (*restart.overrides, *restart.unset):
        if path.rpartition(".")[2] in ("enabled", "workspace"):
            raise bad_argument(f"`{path}` is settled when a Run starts.")
    for path in set(restart.unset) - run.config.overrides.keys():
        raise bad_argument(f"`{path}` is not set on this Run.")
    kept = {path: value for path, value in run.config.overrides.items() if path not in restart.unset}
    config = run.config.model_copy(update={"overrides": kept | restart.overrides})
    environment = fleets.tasks.environment_of(caller, restart.environment)
    resolver = _OptionResolver(fleets, caller, Path(run.record.directory), environment)
    return config, await _plan_with_options(config, resolver, run.plan)


# Launch options, checked by the same rules as those of any new task


def create_request(options: NodeRuntime, prompt: str, directory: str) -> CreateTask:
    return CreateTask(**options.model_dump(by_alias=False, exclude_none=True), instruction=prompt, directory=directory)


def _choices_of(step: Step) -> tuple[tuple[str | None, bool], ...]:
    return tuple((step.choice(key), key in step.inherited) for key in _OPTION_FIELDS)


@dataclass
class _OptionResolver:
    fleets: Fleets
    caller: Caller
    directory: Path
    environment: Mapping[str, str]

    async def resolve(self, plan: Plan, kept: Mapping[str, NodeRuntime]) -> dict[str, NodeRuntime]:
        """The launch options by step id. Those in `kept` are reused. Raises DefinitionError."""
        steps = [step for step in plan.steps.values() if not step.is_excluded]
        for gate in (step.node for step in steps if isinstance(step.node, CommandGate)):
            self._apply_crew_limits(CreateTask(command=gate.run))
        agents = [step for step in steps if isinstance(step.node, AgentNode)]
        is_mixed = len({step.choice("agent") for step in agents}) > 1
        representatives = {_choices_of(step): step for step in reversed(agents) if step.id not in kept}
        found = {choices: await self._resolve(step, is_mixed) for choices, step in reversed(representatives.items())}
        return {step.id: kept.get(step.id) or found[_choices_of(step)] for step in agents}

    async def _resolve(self, step: Step, is_mixed: bool) -> NodeRuntime:
        options = NodeRuntime()
        for key, name in _OPTION_FIELDS.items():
            if (value := step.choice(key)) is None and key != "agent":
                continue
            tried = options.model_copy(update={name: value})
            # In a Fleet of several agents, a shared model or account is meant for only some of them.
            may_not_apply = is_mixed and key in step.inherited and "agent" not in step.inherited
            try:
                record = self._plan(tried)
                if key == "model" and may_not_apply:
                    await self._require_listed(record)
            except CockpitError as error:
                is_typo = key == "approval" and value not in tuple(ApprovalMode)
                is_for_others = is_mixed and key == "account" and self._is_an_account(str(value))
                is_unsupported = error.code in _UNSUPPORTED or is_for_others
                strictest = (
                    next(iter(self._plan(options).interface.approval_modes), None) if key == "approval" else None
                )
                is_looser = strictest is not None and not is_typo and strictest.exceeds(ApprovalMode(str(value)))
                if key == "agent" or key not in step.inherited or is_typo or is_looser or not is_unsupported:
                    key_path = ("defaults", key) if key in step.inherited else (*step.key_path, key)
                    raise DefinitionError(key_path, f"{step.id}: {error.message}") from None
                if key == "approval":  # never a looser mode than was asked for
                    options.approval_mode = strictest
            else:
                options = tried.model_copy(update={"agent_type": record.agent_type})
        create = create_request(options, step.id, str(self.directory))
        self._apply_crew_limits(create)
        record = self.fleets.tasks.plan(create, self.caller)
        options.approval_mode, options.model = record.approval_mode, record.model
        # The account and the browser identity are stored by id, so that they can be renamed during the Run.
        if options.account and is_pinning(options.account):
            options.account = self.fleets.tasks.accounts.find_id(options.account, record.spec) or DEFAULT_ACCOUNT
        options.browser_identity = options.browser_identity and record.browser_identity_ids[0]
        return options

    def _plan(self, options: NodeRuntime) -> TaskRecord:
        with refusing_invalid(Code.INVALID_OPTION):
            create = create_request(options, "a prompt", str(self.directory))
        create.environment = dict(self.environment)
        record = self.fleets.tasks.plan(create, self.caller)
        if record.ui_mode is UiMode.TERMINAL or record.can(Capability.COMMAND):
            raise CockpitError(Code.OPTION_UNSUPPORTED, f"{record.spec.label} cannot be a node. Use a command gate.")
        if options.account and is_pinning(options.account):
            self.fleets.tasks.accounts.find_id(options.account, record.spec)
        return record

    def _is_an_account(self, name: str) -> bool:
        known = self.fleets.tasks.accounts.by_id.values()
        return any(name.casefold() in (account.id, account.name.casefold()) for account in known)

    async def _require_listed(self, record: TaskRecord) -> None:
        listed = await self.fleets.tasks.catalogues.fetch(record.spec, self.environment)
        pattern, model = record.spec.unlisted_models, record.model or ""
        if not (any(choice.id == model for choice in listed) or (pattern and re.fullmatch(pattern, model))):
            raise CockpitError(Code.INVALID_MODEL, f"{record.spec.label} has no model {model!r}.")

    def _apply_crew_limits(self, create: CreateTask) -> None:
        if crew := self.fleets.crews.store.of_task(self.caller.task_id):
            self.fleets.crews.ceilings.limit_new_task(create, crew, self.caller)


async def _plan_with_options(config: RunConfig, resolver: _OptionResolver, earlier: Plan | None = None) -> Plan:
    """Make the plan, and store each agent node's launch options in `config`.

    A node that asks for the same as in the `earlier` plan keeps its options, even if the settings have changed since.
    """
    path = Path(config.path)
    plan = await asyncio.to_thread(library.make_plan, path, config.definition, config.args, config.overrides)
    with library.errors_with_location(path, plan.document):
        for step in plan.steps.values():
            if step.is_isolated and not step.is_excluded and config.repository is None:
                problem = f"An isolated node needs a git repository, and {resolver.directory} is in none."
                raise DefinitionError((*step.key_path, "workspace"), problem)
        kept = {
            step_id: options
            for step_id, options in config.launch_options.items()
            if earlier and _choices_of(plan.steps[step_id]) == _choices_of(earlier.steps[step_id])
        }
        config.launch_options = await resolver.resolve(plan, kept)
    return plan


async def check_accounts(tasks: Tasks, launch_options: Mapping[str, NodeRuntime], inherited: Mapping[str, str]) -> None:
    """Refuse a Run whose agent is missing or signed out now, rather than let it fail at a late node."""
    for agent_type, account in dict.fromkeys((each.agent_type or "", each.account) for each in launch_options.values()):
        spec = tasks.settings.agent(agent_type)
        environment.require_program(spec, tasks.settings, inherited)
        account_id = await tasks.logins.choose(spec, account, inherited)
        account_status = await tasks.logins.ask(spec, account_id, inherited)
        if account_status.auth_state in (AuthState.SIGNED_OUT, AuthState.EXPIRED):
            raise tasks.logins.signed_out(spec, account_id)
