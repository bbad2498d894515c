"""Give a task to another agent or account. If that agent does not start, the task is as it was."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from cockpit_server.host.agents.runtime import AgentError, Selection
from cockpit_server.host.agents.spec import AgentSpec
from cockpit_server.protocol.accounts import AuthState
from cockpit_server.protocol.agents import Capability, UiMode
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.launch_options import LAUNCH_OPTIONS
from cockpit_server.protocol.tasks import AgentSwitch, ErrorReason
from cockpit_server.protocol.transcript import EntryKind
from cockpit_server.settings import environment
from cockpit_server.tasks import conversation, option_checks, options, pending_history
from cockpit_server.tasks.checks import examine_images, keep_images, require_rest
from cockpit_server.tasks.record import EarlierSession, PendingHistory, Purpose, TaskRecord, Turn
from cockpit_server.tasks.service import TaskService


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
    option_checks.approval_mode(moved, record.approval_mode)
    option_checks.check_equipment(moved)
    if (record.system_prompt or record.role) and not moved.can(Capability.SYSTEM_PROMPT):
        raise CockpitError(Code.AGENT_SWITCH_UNSUPPORTED, f"{target.label} cannot take this task's system prompt.")
    if record.is_planning and not moved.can(Capability.PLAN):
        raise CockpitError(Code.AGENT_SWITCH_UNSUPPORTED, f"{target.label} has no plan mode. Turn that off first.")
    return moved


def as_next_prompted(tasks: TaskService, record: TaskRecord) -> TaskRecord:
    """A pending switch is made with the next prompt, which must so suit the new agent."""
    return check(record, tasks.settings.agent(record.pending_switch.agent_type)) if record.pending_switch else record


async def prepare_prompt(tasks: TaskService, record: TaskRecord, image_paths: list[str]) -> list[str]:
    """Make a pending switch, and return the task's own copies of the images."""
    images = examine_images(as_next_prompted(tasks, record), image_paths)
    if record.pending_switch:
        await switch(tasks, record, record.pending_switch)
    return keep_images(tasks, record, images)


async def schedule(tasks: TaskService, record: TaskRecord, target: AgentSpec, chosen: Selection) -> None:
    moved = check(record, target).model_copy(update=dict.fromkeys((*LAUNCH_OPTIONS, "resolved_effort")))
    catalogue = await tasks.catalogues.fetch(target, environment.inheritable(record.environment))
    chosen = option_checks.switch_model(moved, chosen, catalogue)
    require_rest(tasks.registry.get_open(record.id))
    options.schedule_switch(record, AgentSwitch(agent_type=target.name, **chosen.launch_options()))


async def switch(tasks: TaskService, record: TaskRecord, wanted: AgentSwitch, account: str | None = None) -> None:
    """On return the new agent runs, in a turn that takes the message which the caller posts straight afterwards."""
    target = tasks.settings.agent(wanted.agent_type)
    check(record, target)
    require_rest(record)
    before = record.agent_type
    turn = tasks.turns.begin(record, purpose=Purpose.SWITCH)
    try:
        history, remark = await _move(tasks, record, turn, target, wanted, account)
    except (CockpitError, OSError) as error:
        message = f"The conversation stays with {record.spec.label}, and nothing was sent. {error}"
        raise CockpitError(Code.AGENT_SWITCH_FAILED, message) from error
    else:
        divider = f"Moved from {history.source} to {record.byline}"
        pending_history.divide(tasks.transcripts, record, before, history.transplant, divider, remark)
        tasks.turns.recover(record)
        tasks.delivery.wake(record)
    finally:
        if record.turn is turn:
            tasks.turns.drop(record)
        tasks.registry.save(record)


def undo_cut_short(tasks: TaskService) -> None:
    """After a crash, before anything reads the tasks."""
    for record in tasks.registry.records.values():
        _undo(tasks, record)


async def _move(
    tasks: TaskService, record: TaskRecord, turn: Turn, target: AgentSpec, wanted: AgentSwitch, account: str | None
) -> tuple[PendingHistory, str]:
    inherited = environment.inheritable(record.environment)
    environment.require_program(target, tasks.settings, inherited)
    account_id = await tasks.logins.choose(target, account, inherited)
    # Some agents start without a login, and say so only when it is too late to go back.
    if (await tasks.logins.ask(target, account_id, inherited)).auth_state is AuthState.SIGNED_OUT:
        raise tasks.logins.signed_out(target, account_id)
    entries = await pending_history.read_conversation(tasks.transcripts, record)

    async def start(history: PendingHistory, session: EarlierSession | None) -> None:
        _require_turn(record, turn)
        with _undone_on_failure(tasks, record):
            _seat(tasks, record, wanted, account_id, history, session)
            await tasks.runs.start(record)
            _require_turn(record, turn)

    if earlier := record.earlier_sessions.get(target.name):
        with suppress(CockpitError):  # whatever keeps it from going on, a new session may still work
            history = pending_history.plan(tasks.catalogues, entries, record.byline, target, wanted.model, earlier.end)
            await start(history, earlier)
            return history, " · in its earlier session"
    history = pending_history.plan(tasks.catalogues, entries, record.byline, target, wanted.model)
    await start(history, None)
    return history, " · in a new session, as its earlier one could not take it" if earlier else ""


def _require_turn(record: TaskRecord, turn: Turn) -> None:
    if record.turn is not turn:
        raise AgentError("The task was stopped meanwhile.", ErrorReason.START_FAILED)


def _seat(
    tasks: TaskService,
    record: TaskRecord,
    wanted: AgentSwitch,
    account_id: str | None,
    history: PendingHistory,
    session: EarlierSession | None,
) -> None:
    tasks.runs.stop(record)
    conversation.hand_over(record, wanted.agent_type, history, session)
    options.change_agent(record, wanted.agent_type, Selection.of(wanted))
    options.schedule_switch(record, None)
    options.set_account(record, tasks.accounts, account_id)


@contextmanager
def _undone_on_failure(tasks: TaskService, record: TaskRecord) -> Iterator[None]:
    options.begin_switch(record)
    try:
        yield
    except BaseException:
        _undo(tasks, record)
        raise
    options.end_switch(record)


def _undo(tasks: TaskService, record: TaskRecord) -> None:
    """Its old agent wakes with the next message."""
    if before := record.before_switch:
        tasks.runs.stop(record)
        conversation.restore(record, before)
        tasks.runs.set_asleep(record, before.asleep)
        options.end_switch(record, undo=True)


def to_account(tasks: TaskService, record: TaskRecord, account_id: str | None) -> None:
    """Put the task on another login. Its conversation follows when its agent next starts."""
    if account_id == record.account_id:
        return
    if record.turn:
        tasks.delivery.abort(record, record.turn)
    tasks.runs.stop(record)
    tasks.turns.expire_waits(record)
    options.set_account(record, tasks.accounts, account_id)
    tasks.transcripts.note(record, f"Moved to the account {tasks.accounts.name(record.account_id)}", EntryKind.DIVIDER)
    tasks.turns.recover(record)
