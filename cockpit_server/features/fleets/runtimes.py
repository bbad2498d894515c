"""Settle each agent node's agent, model, mode and account, by the rules that hold for any new task."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from cockpit_server.core.dispatch import Caller
from cockpit_server.features.fleets.language.document import DefinitionError
from cockpit_server.features.fleets.language.grammar import AgentNode, CommandGate
from cockpit_server.features.fleets.language.plan import Plan, Step
from cockpit_server.features.fleets.service import Fleets
from cockpit_server.protocol.accounts import DEFAULT_ACCOUNT, AuthState
from cockpit_server.protocol.agents import ApprovalMode, Capability, UiMode
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.fleets import NodeRuntime
from cockpit_server.protocol.launch_options import LAUNCH_OPTIONS
from cockpit_server.protocol.operation import refusing_invalid
from cockpit_server.protocol.operations.lifecycle import CreateTask
from cockpit_server.settings import environment
from cockpit_server.tasks import option_checks
from cockpit_server.tasks.interface import Tasks, is_pinning
from cockpit_server.tasks.record import TaskRecord

# From a node's keys to a task's fields. Each may depend on those before it.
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
        """By step, where `kept` has none. Raises DefinitionError."""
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
                if key == "approval":  # never more than was asked for
                    options.approval_mode = strictest
            else:
                options = tried.model_copy(update={"agent_type": record.agent_type})
        create = create_request(options, step.id, str(self.directory))
        self._apply_crew_limits(create)
        record = self.fleets.tasks.plan(create, self.caller)
        options.approval_mode, options.model = record.approval_mode, record.model
        # By their ids, so that they can be renamed.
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
        if crew := self.fleets.crews.roster.of_task(self.caller.task_id):
            self.fleets.crews.ceilings.bound(create, crew, self.caller)


async def check_accounts(tasks: Tasks, launch_options: Mapping[str, NodeRuntime], inherited: Mapping[str, str]) -> None:
    """Better no Run than one that fails at its last node."""
    for agent_type, account in dict.fromkeys((each.agent_type or "", each.account) for each in launch_options.values()):
        spec = tasks.settings.agent(agent_type)
        environment.require_program(spec, tasks.settings, inherited)
        account_id = await tasks.logins.choose(spec, account, inherited)
        account_status = await tasks.logins.ask(spec, account_id, inherited)
        if account_status.auth_state in (AuthState.SIGNED_OUT, AuthState.EXPIRED):
            raise tasks.logins.signed_out(spec, account_id)
