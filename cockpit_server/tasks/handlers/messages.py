"""Send to a task, and manage its queue."""

from contextlib import suppress

from cockpit_server.core.dispatch import Caller, Handlers, keyed_id
from cockpit_server.host.messages import IsKeystroke
from cockpit_server.protocol.agents import Capability, UiMode
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.mailbox import Message, OriginKind, Receipt
from cockpit_server.protocol.operations.messages import (
    EditMessage,
    ListQueue,
    Queue,
    RemoveMessage,
    SendMessage,
    SentMessage,
    SteerMessage,
    WithdrawMessages,
)
from cockpit_server.tasks import phases
from cockpit_server.tasks.checks import require_started
from cockpit_server.tasks.hosts import RunGoneError
from cockpit_server.tasks.moving import agent_switch, branches
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.tasks.service import TaskService

handlers = Handlers[TaskService]()


@handlers.operation
async def send_message(tasks: TaskService, send: SendMessage, caller: Caller) -> SentMessage:
    message_id = keyed_id("msg", (send.task_id, caller.task_id), send.send_key)
    # Senders take turns, so that one who looks for an earlier attempt cannot be overtaken.
    async with tasks.registry.sending(send.task_id):
        record = tasks.registry.get(send.task_id)
        if send.send_key and (earlier := await tasks.mailbox.find(record, message_id)):
            return SentMessage(task_id=record.id, task=tasks.registry.view(record), message=earlier)
        is_keystroke = await _is_keystroke(tasks, record, send.text)
        message = await _post(tasks, send, caller, message_id, is_keystroke)
    # Taken now, so that a wait from its `latest_report_seq` misses nothing that the message causes.
    task = tasks.registry.view(record)
    if send.steer or is_keystroke:
        await tasks.delivery.steer(record, message)
    return SentMessage(task_id=record.id, task=task, message=message)


@handlers.operation
async def list_queue(tasks: TaskService, wanted: ListQueue, caller: Caller) -> Queue:
    record = tasks.registry.get(wanted.task_id)
    messages = await (tasks.mailbox.history(record) if wanted.all else tasks.mailbox.unsettled(record))
    return Queue(task_id=record.id, messages=messages, held=record.queue_held)


@handlers.operation
async def edit_message(tasks: TaskService, edit: EditMessage, caller: Caller) -> Message:
    record = tasks.registry.get(edit.task_id)
    message = _queued(await tasks.mailbox.get(record, edit.message_id))
    if message.origin.kind not in (OriginKind.USER, OriginKind.AGENT):
        raise CockpitError(Code.MESSAGE_NOT_EDITABLE, "Cockpit wrote this message. It can be removed, but not edited.")
    if not edit.text.strip():
        raise CockpitError(Code.TEXT_REQUIRED, "The new text is empty. To withdraw the message, remove it.")
    message.text, message.origin = edit.text, caller.origin
    tasks.mailbox.mark(record, message, Receipt.QUEUED)
    return message


@handlers.operation
async def steer_message(tasks: TaskService, steer: SteerMessage, caller: Caller) -> Message:
    record = tasks.registry.get(steer.task_id)
    _require_steerable(record)
    message = _queued(await tasks.mailbox.get(record, steer.message_id))
    await tasks.delivery.steer(record, message)
    return message


@handlers.operation
async def remove_message(tasks: TaskService, remove: RemoveMessage, caller: Caller) -> Message:
    record = tasks.registry.get(remove.task_id)
    message = await tasks.mailbox.get(record, remove.message_id)
    if message.receipt is Receipt.UNCONFIRMED:
        tasks.mailbox.dismiss(message)
    else:
        _withdraw(tasks, record, _queued(message))
    return message


@handlers.operation
async def withdraw_messages(tasks: TaskService, withdraw: WithdrawMessages, caller: Caller) -> list[Message]:
    record = tasks.registry.get(withdraw.task_id)
    queued = tasks.mailbox.with_receipt(record, Receipt.QUEUED)
    own = [message for message in queued if message.origin.kind is OriginKind.USER]
    for message in own:
        _withdraw(tasks, record, message)
    return own


def _withdraw(tasks: TaskService, record: TaskRecord, message: Message) -> None:
    message.turn_id = None
    tasks.mailbox.mark(record, message, Receipt.UNDELIVERABLE, "removed")


async def _post(tasks: TaskService, send: SendMessage, caller: Caller, message_id: str, is_keystroke: bool) -> Message:
    record = tasks.registry.get_open(send.task_id)
    require_started(record)
    if phases.is_dead_terminal(record):
        raise CockpitError(
            Code.TASK_NEEDS_RESUME, f"The program of {record.id} has ended. `cockpit task resume` opens a new shell."
        )
    if not (send.text.strip() or send.media or is_keystroke or record.can(Capability.COMMAND)):
        raise CockpitError(
            Code.TEXT_REQUIRED, "There is no text to send. To allow a request, use `cockpit task approve`."
        )
    if send.steer:
        _require_steerable(record)
    tasks.mailbox.check_room(record)
    branches.require_free_directory(tasks, record)
    tasks.lend_environment(record, caller, send.environment)
    attached = await agent_switch.prepare_prompt(tasks, record, send.media)
    return tasks.delivery.send(record, send.text, caller.origin, attached, message_id)


async def _is_keystroke(tasks: TaskService, record: TaskRecord, text: str) -> bool:
    with suppress(RunGoneError):
        if record.ui_mode is UiMode.TERMINAL and (run := tasks.runs.running(record)):
            return await run.ask(IsKeystroke(text))
    return False


def _require_steerable(record: TaskRecord) -> None:
    if record.ui_mode is UiMode.VISUAL and not record.can(Capability.STEER):
        raise CockpitError(Code.TURN_LIFECYCLE_ACTION_UNSUPPORTED, f"{record.spec.label} cannot be steered.")


def _queued(message: Message) -> Message:
    if message.receipt is not Receipt.QUEUED:
        raise CockpitError(Code.MESSAGE_NOT_QUEUED, f"{message.id} has left the queue: it is {message.receipt}.")
    return message
