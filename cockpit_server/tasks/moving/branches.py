"""Begin a task with a copy of another's conversation, which stays as it is."""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cockpit_server.protocol.agents import UiMode
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations.lifecycle import CreateTask
from cockpit_server.protocol.tasks import BranchOrigin
from cockpit_server.protocol.transcript import Entry
from cockpit_server.tasks import conversation, pending_history, phases
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.tasks.service import TaskService


@dataclass(frozen=True)
class Branch:
    source: TaskRecord
    entries: list[Entry]


def with_defaults(tasks: TaskService, create: CreateTask) -> CreateTask:
    """What the call leaves open is as in the source."""
    if create.branch_from is None:
        if create.confirm_stop:
            raise CockpitError(Code.OPTION_CONFLICT, "--confirm-stop needs --branch-from.")
        return create
    source = tasks.registry.get(create.branch_from)
    target = tasks.settings.agent(create.agent_type or source.agent_type)
    if UiMode.TERMINAL in (source.ui_mode, create.ui_mode or target.default_ui_mode):
        raise CockpitError(Code.BRANCH_UNSUPPORTED, "A branch and its source must both be in visual UI mode.")
    if source.fleet_run_id and target.name != source.agent_type:
        raise CockpitError(Code.BRANCH_UNSUPPORTED, "A Fleet node cannot be branched to another agent.")
    if source.is_master and target.name != source.agent_type:
        raise CockpitError(Code.BRANCH_UNSUPPORTED, "A Master task cannot be branched to another agent.")
    _require_consent(source, create.confirm_stop)
    defaults = {
        "agent_type": target.name,
        "model": create.model or (source.model if target.name == source.agent_type else None),
        "directory": create.directory or (None if create.project else source.directory),
        "parent_task_id": create.parent_task_id or (None if create.top_level else source.id),
    }
    return create.model_copy(update=defaults)


async def begin(tasks: TaskService, record: TaskRecord, create: CreateTask) -> Branch:
    """Makes way for the new task, and works out what history its agent is given."""
    assert create.branch_from
    source = tasks.registry.get(create.branch_from)
    entries = await _read(tasks, record, source)  # a conversation that does not fit must not cost the source its turn
    if create.worktree is None:
        require_free_directory(tasks, record, but=source)
    if phases.is_busy(source):
        await _stop(tasks, source, create.confirm_stop)
        entries = await _read(tasks, record, source)
    return Branch(source, entries)


async def make_way_for_retry(tasks: TaskService, record: TaskRecord, confirm_stop: bool) -> None:
    """Consent to stop the source holds for one attempt."""
    source = tasks.registry.records.get(record.branch_origin.task_id) if record.branch_origin else None
    require_free_directory(tasks, record, but=source)
    if source and phases.is_busy(source):
        await _stop(tasks, source, confirm_stop)


def graft(tasks: TaskService, record: TaskRecord, branch: Branch) -> None:
    assert record.pending_history
    for entry in branch.entries:
        entry.pinned = False
        entry.media = [_copied(Path(path), tasks.media_folder(record)) for path in entry.media]
    tasks.transcripts.adopt(record, branch.entries)
    divider = f"Branched from {branch.source.name}, with {record.pending_history.source}"
    pending_history.divide(
        tasks.transcripts, record, branch.source.agent_type, record.pending_history.transplant, divider
    )


def require_free_directory(tasks: TaskService, record: TaskRecord, but: TaskRecord | None = None) -> None:
    """Two agents that both take a folder's files for their own work would undo each other."""
    family = _family(record)
    for other in tasks.registry.records.values():
        is_beside = other is not record and other is not but and other.directory == record.directory
        if other.turn and is_beside and family & _family(other):
            raise CockpitError(
                Code.BRANCH_DIRECTORY_BUSY,
                f"{other.id}, a branch of the same conversation, is working in this folder. Wait for it, or cancel it.",
            )


def _require_consent(source: TaskRecord, confirm_stop: bool) -> None:
    if phases.is_busy(source) and not confirm_stop:
        message = f"{source.id} is in a turn. Add --confirm-stop to stop it."
        raise CockpitError(Code.BRANCH_STOP_CONFIRMATION_REQUIRED, message)


async def _stop(tasks: TaskService, source: TaskRecord, confirm_stop: bool) -> None:
    _require_consent(source, confirm_stop)
    if source.turn:
        tasks.delivery.abort(source, source.turn)
        tasks.mailbox.hold(source, source.queued > 0)
    await tasks.runs.stopped(source)


def _family(record: TaskRecord) -> set[str]:
    return {record.id, record.branch_origin.task_id} if record.branch_origin else {record.id}


async def _read(tasks: TaskService, record: TaskRecord, source: TaskRecord) -> list[Entry]:
    entries = await pending_history.read_conversation(tasks.transcripts, source)
    for position, entry in enumerate(entries):
        entry.position = position
    model = source.model or source.resolved_model
    record.branch_origin = BranchOrigin(task_id=source.id, agent_type=source.agent_type, model=model)
    if (
        source.agent_type == record.agent_type
        and record.interface.transplant
        and source.session_id
        and not source.pending_history
    ):
        conversation.fork(record, source.session_id, source.session_account_id, source.byline)
    else:
        record.pending_history = pending_history.plan(
            tasks.catalogues, entries, source.byline, record.spec, record.model
        )
    return entries


def _copied(image: Path, folder: Path) -> str:
    """The source may be removed, and its images with it."""
    with suppress(FileNotFoundError):  # the history says that it is gone
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(image, folder / image.name)
    return str(folder / image.name)
