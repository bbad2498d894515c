"""Change how a task's agent runs. This is the only writer of a record's `OptionState`. The caller saves the record."""

from collections.abc import Mapping

from cockpit_server.host.agents.events import ModelResolved, SelectionChanged
from cockpit_server.host.agents.runtime import Selection
from cockpit_server.protocol.agents import AgentCommand, ApprovalMode, UiMode
from cockpit_server.protocol.launch_options import LAUNCH_OPTIONS
from cockpit_server.protocol.tasks import AgentSwitch
from cockpit_server.tasks.accounts import AccountStore
from cockpit_server.tasks.record import KeptVariables, TaskRecord

# What a switch changes, or the new agent may change by starting.
_OF_AN_AGENT = (
    *LAUNCH_OPTIONS,
    *("agent_type", "approval_mode", "is_planning", "commands", "pending_switch"),
    *("resolved_model", "resolved_effort", "resolved_service_tier", "account_id", "account_name", "pins_account"),
)


def set_approval_mode(record: TaskRecord, mode: ApprovalMode | None) -> None:
    record.approval_mode = mode


def set_planning(record: TaskRecord, is_on: bool) -> None:
    record.is_planning = is_on


def set_command(record: TaskRecord, command: str) -> None:
    record.command = command


def set_max_turns(record: TaskRecord, max_turns: int | None) -> None:
    record.max_turns = max_turns


def set_environment(record: TaskRecord, environment: dict[str, str] | None, keep_folders: bool = True) -> None:
    record.inherited_environment = environment
    if not keep_folders:
        record.kept = record.kept.with_folders(None)


def keep_variables(record: TaskRecord, kept: KeptVariables) -> None:
    record.kept = kept


def set_owner_environment(record: TaskRecord, environment: Mapping[str, str]) -> None:
    record.owner_environment = dict(environment)


def set_account(record: TaskRecord, accounts: AccountStore, account_id: str | None) -> None:
    is_named = account_id in accounts.by_id  # it may have been removed while it was being chosen
    record.account_id, record.account_name = (account_id, accounts.name(account_id)) if is_named else (None, None)


def pin_account(record: TaskRecord, is_pinned: bool) -> None:
    record.pins_account = is_pinned


def select(record: TaskRecord, selection: Selection) -> None:
    for name, value in selection:
        setattr(record, name, value)


def change_model(record: TaskRecord, selection: Selection) -> None:
    select(record, selection)
    record.resolved_effort = record.pending_switch = None


def follow_selection(record: TaskRecord, chosen: SelectionChanged) -> None:
    record.model, record.effort = chosen.model, chosen.effort


def change_agent(record: TaskRecord, agent_type: str, selection: Selection) -> None:
    """For a new process. Another agent begins on its ordinary login."""
    select(record, selection)
    record.resolved_model = record.resolved_effort = record.resolved_service_tier = None
    if agent_type != record.agent_type:
        record.agent_type, record.commands, record.pins_account = agent_type, [], False
        record.account_id = record.account_name = None


def note_resolved(record: TaskRecord, resolved: ModelResolved) -> None:
    record.resolved_model, record.resolved_effort = resolved.model, resolved.effort
    record.resolved_service_tier = resolved.service_tier


def note_commands(record: TaskRecord, commands: list[AgentCommand]) -> None:
    record.commands = commands


def schedule_switch(record: TaskRecord, switch: AgentSwitch | None) -> None:
    record.pending_switch = switch


def begin_switch(record: TaskRecord) -> None:
    record.before_switch = record.model_copy(update={"asleep": record.asleep or record.has_process})


def end_switch(record: TaskRecord, undo: bool = False) -> None:
    for name in _OF_AN_AGENT if undo else ():
        setattr(record, name, getattr(record.before_switch, name))
    record.before_switch = None


def begin_takeover(record: TaskRecord) -> None:
    record.mode_before_takeover, record.approval_mode, record.ui_mode = record.approval_mode, None, UiMode.TERMINAL


def end_takeover(record: TaskRecord) -> None:
    record.approval_mode, record.mode_before_takeover, record.ui_mode = record.mode_before_takeover, None, UiMode.VISUAL
