"""Give a task to another agent. If that agent does not start, the task is as it was."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from cockpit_server.host.agents.runtime import AgentError, Selection
from cockpit_server.host.agents.spec import AgentSpec
from cockpit_server.protocol.accounts import AuthState
from cockpit_server.protocol.agents import Capability, UiMode
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.tasks import AgentSwitch, ErrorReason
from cockpit_server.tasks import choices, environment, pending_history
from cockpit_server.tasks.checks import require_rest
from cockpit_server.tasks.moving import accounts, debts
from cockpit_server.tasks.record import Owed, Parked, TaskRecord, Turn
from cockpit_server.tasks.service import Tasks

# What a switch changes, or the new agent may change by starting.
_SEAT = (
    *("agent_type", "approval_mode", "model", "effort", "service_tier", "goal", "commands"),
    *("resolved_model", "resolved_effort", "resolved_service_tier", "account_id", "account_name", "pins_account"),
    *("session_id", "session_account_id", "sessions", "owed", "parked", "pending_switch", "asleep"),
)


def check(record: TaskRecord, target: AgentSpec) -> TaskRecord:
    """Refuses an agent that could not hold the task to what it is held to now. Returns the task as it would be."""
    if record.ui_mode is not UiMode.VISUAL or target.default_ui_mode is not UiMode.VISUAL:
        raise CockpitError(Code.AGENT_SWITCH_UNSUPPORTED, "A conversation moves only between agents in visual UI mode.")
    if record.fleet_run_id:
        raise CockpitError(Code.AGENT_SWITCH_UNSUPPORTED, "A Fleet node keeps its agent. Retry it with `--set`.")
    if record.is_master:
        raise CockpitError(Code.AGENT_SWITCH_UNSUPPORTED, "A Master task keeps its agent. Start another Master task.")
    moved = record.model_copy(update={"agent_type": target.name})
    assert record.approval_mode
    choices.approval_mode(moved, record.approval_mode)
    choices.check_equipment(moved)
    if (record.system_prompt or record.role) and not moved.can(Capability.SYSTEM_PROMPT):
        raise CockpitError(Code.AGENT_SWITCH_UNSUPPORTED, f"{target.label} cannot take this task's system prompt.")
    return moved


def as_next_prompted(tasks: Tasks, record: TaskRecord) -> TaskRecord:
    """A pending switch is made with the next prompt, which must so suit the new agent."""
    return check(record, tasks.settings.agent(record.pending_switch.agent_type)) if record.pending_switch else record


async def schedule(tasks: Tasks, record: TaskRecord, target: AgentSpec, chosen: Selection) -> None:
    moved = check(record, target).model_copy(update=dict.fromkeys(("effort", "resolved_effort", "service_tier")))
    catalogue = await tasks.catalogues.fetch(target, environment.inheritable(record.environment))
    chosen = choices.switch_model(moved, chosen, catalogue)
    require_rest(tasks.registry.get_open(record.id))
    record.pending_switch = AgentSwitch(agent_type=target.name, **vars(chosen))


async def switch(tasks: Tasks, record: TaskRecord, wanted: AgentSwitch, account: str | None = None) -> None:
    """On return the new agent runs and the task rests, with its queue about to go on."""
    target = tasks.settings.agent(wanted.agent_type)
    check(record, target)
    require_rest(record)
    before = record.agent_type
    turn = tasks.turns.begin(record)  # holds the mail back meanwhile
    turn.is_errand = True
    try:
        owed, remark = await _move(tasks, record, turn, target, wanted, account)
    except (CockpitError, OSError) as error:
        message = f"The conversation stays with {record.spec.label}, and nothing was sent. {error}"
        raise CockpitError(Code.AGENT_SWITCH_FAILED, message) from error
    else:
        divider = f"Moved from {owed.source} to {record.byline}"
        pending_history.divide(tasks.transcripts, record, before, owed.transplant, divider, remark)
        tasks.turns.recover(record)
    finally:
        if record.turn is turn:
            tasks.turns.drop(record)
        tasks.registry.save(record)


def undo_cut_short(tasks: Tasks) -> None:
    """After a crash, before anything reads the tasks."""
    for record in tasks.registry.records.values():
        _undo(record)


async def _move(
    tasks: Tasks, record: TaskRecord, turn: Turn, target: AgentSpec, wanted: AgentSwitch, account: str | None
) -> tuple[Owed, str]:
    inherited = environment.inheritable(record.environment)
    environment.require_program(target, tasks.settings, inherited)
    account_id = await tasks.logins.choose(target, account, inherited)
    # Some agents start without a login, and say so only when it is too late to go back.
    if (await tasks.logins.ask(target, account_id, inherited)).auth_state is AuthState.SIGNED_OUT:
        raise tasks.logins.signed_out(target, account_id)
    entries = await debts.conversation(tasks, record)

    async def start(owed: Owed, session: Parked | None) -> None:
        _require_turn(record, turn)
        with _undone_on_failure(tasks, record):
            _seat(tasks, record, wanted, account_id, owed, session)
            await tasks.runs.start(record)
            _require_turn(record, turn)

    if earlier := record.parked.get(target.name):
        with suppress(CockpitError):  # whatever keeps it from going on, a new session may still work
            owed = debts.plan(tasks, entries, record.byline, target, wanted.model, earlier.end)
            await start(owed, earlier)
            return owed, " · in its earlier session"
    owed = debts.plan(tasks, entries, record.byline, target, wanted.model)
    await start(owed, None)
    return owed, " · in a new session, as its earlier one could not take it" if earlier else ""


def _require_turn(record: TaskRecord, turn: Turn) -> None:
    if record.turn is not turn:
        raise AgentError("The task was stopped meanwhile.", ErrorReason.START_FAILED)


def _seat(
    tasks: Tasks, record: TaskRecord, wanted: AgentSwitch, account_id: str | None, owed: Owed, session: Parked | None
) -> None:
    tasks.runs.stop(record)
    record.parked = {name: other for name, other in record.parked.items() if name != wanted.agent_type}
    if record.session_id and not (record.owed and record.owed.forks):
        end = record.owed.first if record.owed else record.transcript_end
        left = Parked(session_id=record.session_id, account_id=record.session_account_id, end=end)
        record.parked[record.agent_type] = left
    record.agent_type, record.model = wanted.agent_type, wanted.model
    record.effort, record.service_tier = wanted.effort, wanted.service_tier
    record.resolved_model = record.resolved_effort = record.resolved_service_tier = None
    record.session_id, record.session_account_id = (session.session_id, session.account_id) if session else (None, None)
    record.owed, record.pending_switch, record.goal, record.pins_account = owed, None, None, False
    record.sessions, record.commands = list(record.sessions), []
    accounts.assign(tasks, record, account_id)


@contextmanager
def _undone_on_failure(tasks: Tasks, record: TaskRecord) -> Iterator[None]:
    record.before_switch = record.model_copy(update={"asleep": record.asleep or record.has_process})
    try:
        yield
    except BaseException:
        tasks.runs.stop(record)
        _undo(record)
        raise
    record.before_switch = None


def _undo(record: TaskRecord) -> None:
    """Its old agent wakes with the next message."""
    if before := record.before_switch:
        for name in _SEAT:
            setattr(record, name, getattr(before, name))
        record.before_switch = None
