"""Refusals that several operations share."""

from cockpit_server.core import attachments
from cockpit_server.protocol.agents import Capability, UiMode
from cockpit_server.protocol.attachments import Attachment
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.tasks import option_checks, phases
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.tasks.requests import pending_error
from cockpit_server.tasks.service import TaskService


def with_turn_lifecycle(tasks: TaskService, task_id: str, needed: Capability | None = None) -> TaskRecord:
    record = tasks.registry.get(task_id)
    if record.ui_mode is UiMode.TERMINAL:
        raise CockpitError(
            Code.TURN_LIFECYCLE_UNSUPPORTED, f"{record.id} runs in a terminal. Type into it with `cockpit task send`."
        )
    if needed and not record.can(needed):
        raise CockpitError(Code.TURN_LIFECYCLE_ACTION_UNSUPPORTED, f"{record.spec.label} does not support {needed}.")
    return record


def require_started(record: TaskRecord) -> None:
    if phases.start_failed(record):
        raise CockpitError(
            Code.TASK_LAUNCH_FAILED, f"{record.id} never started. Use `cockpit task retry-start {record.id}`."
        )


def require_rest(record: TaskRecord) -> None:
    if not phases.is_at_rest(record):
        raise pending_error(
            record, Code.TASK_TURN_IN_FLIGHT, f"{record.id} is in a turn. Wait for it, answer it, or cancel it first."
        )


def examine_images(record: TaskRecord, paths: list[str]) -> list[Attachment]:
    if paths and not record.can(Capability.IMAGES):
        raise option_checks.unsupported(record, "media")
    return attachments.examine(paths, attachments.FOR_PROMPT)


def keep_images(tasks: TaskService, record: TaskRecord, images: list[Attachment]) -> list[str]:
    return [image.path for image in attachments.keep(images, tasks.media_folder(record))]
