"""The operations on Talk rooms."""

import secrets

from cockpit_server.core.dispatch import Caller, Handlers, keyed_id
from cockpit_server.features.talk import record, wakes
from cockpit_server.features.talk.record import ParticipantRecord, RoomRecord
from cockpit_server.features.talk.service import DELIVERIES, Rooms
from cockpit_server.protocol.agents import Capability
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.mailbox import Message, Receipt
from cockpit_server.protocol.operations import talk
from cockpit_server.protocol.talk import Delivery, Notify, Reason, Room, RoomSummary, TalkMessage
from cockpit_server.tasks.builder import ServerBuilder
from cockpit_server.tasks.interface import require_started
from cockpit_server.tasks.record import TaskRecord

handlers = Handlers[Rooms]()
_WAIT_PAGE = 500


@handlers.operation
async def create_room(rooms: Rooms, create: talk.CreateRoom, caller: Caller) -> Room:
    now = rooms.tasks.now()
    room = RoomRecord(id=f"room_{secrets.token_hex(4)}", topic=create.topic, created_at=now, updated_at=now)
    if caller.task_id or create.task_id is not None or create.name:
        record.add_participant(room, rooms.tasks.get(caller.acting_task(create.task_id)), create.name, Notify.ALL)
    rooms.save(room)
    return Room(**dict(room.summary()), messages=[])


@handlers.operation
async def list_rooms(rooms: Rooms, wanted: talk.ListRooms, caller: Caller) -> talk.Rooms:
    return talk.Rooms(rooms=[room.summary() for room in rooms.by_id.values() if wanted.all or not room.closed])


@handlers.operation
async def get_room(rooms: Rooms, get: talk.GetRoom, caller: Caller) -> Room:
    room = rooms.get(get.room_id)
    summary = room.summary()
    messages = await rooms.history.between(room, summary.latest_seq - get.limit, summary.latest_seq)
    rooms.mark_fetched(room, caller.task_id, messages)
    return Room(**dict(summary), messages=messages)


@handlers.operation
async def read_room(rooms: Rooms, read: talk.ReadRoom, caller: Caller) -> talk.Messages:
    room = rooms.get(read.room_id)
    latest = room.latest_seq
    messages = await rooms.history.between(room, read.since, read.since + (read.limit or latest))
    return talk.Messages(messages=messages, latest_seq=latest)


@handlers.operation
async def wait_in_room(rooms: Rooms, wait: talk.WaitInRoom, caller: Caller) -> talk.NewMessages:
    room = rooms.get(wait.room_id)
    since = room.latest_seq if wait.since is None else wait.since
    async for _ in rooms.changes.each(room.id, wait.timeout):
        if room.latest_seq > since or room.closed:
            break
    last = min(room.latest_seq, since + _WAIT_PAGE)  # so that waiting on from `latest_seq` skips nothing
    messages = await rooms.history.between(room, since, last)
    rooms.mark_fetched(room, caller.task_id, messages)
    timeout = not (messages or room.closed)
    return talk.NewMessages(messages=messages, latest_seq=last, timeout=timeout, state=room.summary().state)


@handlers.operation
async def say(rooms: Rooms, say: talk.Say, caller: Caller) -> talk.Said:
    tasks, room = rooms.tasks, rooms.get(say.room_id)
    speaker_id = caller.acting_task(say.task_id) if caller.task_id or say.task_id is not None else None
    send_key = say.send_key and keyed_id("say", speaker_id, say.send_key)
    if not say.text.strip():
        raise CockpitError(Code.TEXT_REQUIRED, "There is no text to say.")
    async with tasks.lock(room.id):
        if send_key and (earlier := await rooms.history.sent_with(room, send_key)):
            return _said(room, earlier)
        recent = await rooms.recent(room)
        rooms.get_open(room.id)
        speaker = None if speaker_id is None else record.find_participant(room, speaker_id)
        message = rooms.say(room, speaker, say.text, recent, send_key)
    for participant in room.present:
        if participant.wake:
            tasks.lend_environment(tasks.get(participant.task_id), caller, say.environment)
    return _said(room, message)


@handlers.operation
async def call_task(rooms: Rooms, call: talk.CallTask, caller: Caller) -> talk.Called:
    tasks, room = rooms.tasks, rooms.get_open(call.room_id)
    task = tasks.get(call.task_id)
    if task.can(Capability.COMMAND):
        raise CockpitError(Code.CALL_UNSUPPORTED, "A terminal task cannot be called: its shell would run the message.")
    if room.paused and caller.task_id:
        raise CockpitError(Code.ROOM_PAUSED, "Waking is paused in this room until a person writes there.")
    require_started(task)
    tasks.mailbox.check_room(task)
    record.check_can_join(room, task, call.name)
    async with tasks.revived(task.id), tasks.lock(room.id):
        recent = await rooms.history.between(room, room.latest_seq - wakes.MAX_MESSAGES, room.latest_seq)
        participant = record.add_participant(rooms.get_open(room.id), task, call.name, call.notify)
        tasks.lend_environment(task, caller, call.environment)
        tasks.mailbox.release(task)
        was_free = wakes.expected_delivery(participant, task)[0] is Delivery.SENDING
        wake = rooms.wake(room, participant, recent, is_call=True)
        rooms.save(room)
    if was_free and call.timeout is not None:
        await _until_taken(rooms, task, wake, call.timeout)
    delivery = Delivery.SENDING if was_free and wake.receipt is Receipt.QUEUED else DELIVERIES[wake.receipt][0]
    return talk.Called(room_id=room.id, participant=participant.view(), delivery=delivery)


@handlers.operation
async def join_room(rooms: Rooms, join: talk.JoinRoom, caller: Caller) -> talk.Membership:
    room, task = rooms.get_open(join.room_id), rooms.tasks.get(caller.acting_task(join.task_id))
    return _save_membership(rooms, room, record.add_participant(room, task, join.name, join.notify))


@handlers.operation
async def leave_room(rooms: Rooms, leave: talk.LeaveRoom, caller: Caller) -> talk.Membership:
    room = rooms.get(leave.room_id)
    participant = record.find_participant(room, caller.acting_task(leave.task_id))
    rooms.withdraw_wake(participant, "left_room")
    participant.state = "left"
    return _save_membership(rooms, room, participant)


@handlers.operation
async def set_notify(rooms: Rooms, change: talk.SetNotify, caller: Caller) -> talk.Membership:
    room = rooms.get(change.room_id)
    if caller.task_id and change.task_id and change.notify is Notify.ALL:
        # A speaker may follow the hint, and make another hear everything. It may not silence one.
        record.find_participant(room, caller.task_id)
        participant = record.find_participant(room, change.task_id)
    else:
        participant = record.find_participant(room, caller.acting_task(change.task_id))
    participant.notify = change.notify
    return _save_membership(rooms, room, participant)


@handlers.operation
async def close_room(rooms: Rooms, close: talk.CloseRoom, caller: Caller) -> RoomSummary:
    rooms.amend_wakes(rooms.get(close.room_id), "The room has since been closed, so nothing more can be posted.")
    return _set_closed(rooms, close.room_id, True)


@handlers.operation
async def reopen_room(rooms: Rooms, reopen: talk.ReopenRoom, caller: Caller) -> RoomSummary:
    return _set_closed(rooms, reopen.room_id, False)


@handlers.operation
async def mark_room_read(rooms: Rooms, read: talk.MarkRoomRead, caller: Caller) -> RoomSummary:
    room = rooms.get(read.room_id)
    if (seq := min(read.seq, room.latest_seq)) > room.read_seq:
        room.read_seq = seq
        rooms.save(room)
    return room.summary()


def _set_closed(rooms: Rooms, room_id: str, closed: bool) -> RoomSummary:
    room = rooms.get(room_id)
    room.closed = closed
    rooms.save(room)
    return room.summary()


def _save_membership(rooms: Rooms, room: RoomRecord, participant: ParticipantRecord) -> talk.Membership:
    rooms.save(room)
    return talk.Membership(room_id=room.id, participant=participant.view())


def _said(room: RoomRecord, message: TalkMessage) -> talk.Said:
    wake = talk.Wake()
    for receipt in message.receipts:
        addressee = talk.Addressee(task_id=receipt.task_id, name=receipt.name, reason=receipt.reason)
        (wake.skipped if receipt.reason else wake.notified).append(addressee)
    not_woken = [
        room.participants[skipped.task_id] for skipped in wake.skipped if skipped.reason is Reason.NOT_MENTIONED
    ]
    return talk.Said(message=message, wake=wake, hint=wakes.hint(room, not_woken))


async def _until_taken(rooms: Rooms, task: TaskRecord, wake: Message, timeout: float) -> None:
    async for _ in rooms.tasks.watch(task.id, timeout):
        if wake.receipt in (Receipt.RECEIVED, Receipt.UNCONFIRMED):
            return
        if wake.receipt is Receipt.UNDELIVERABLE or task.queue_held:
            cause = task.last_failure.message if task.last_failure else "It was stopped."
            raise CockpitError(Code.CALL_FAILED, f"{task.id} is in the room, but did not take the call: {cause}")
    raise CockpitError(
        Code.CALL_TIMEOUT, f"{task.id} is in the room, and the call is still on its way. Do not repeat it."
    )


async def wire_talk(builder: ServerBuilder) -> Rooms:
    """The permissions decide who shares a room with whom, and not what they then say to each other."""
    rooms, tasks = Rooms(builder.tasks), builder.tasks
    await rooms.load()
    builder.mount(rooms, handlers)

    def others_present(entry: talk.JoinRoom | talk.CallTask, caller: Caller) -> list[TaskRecord]:
        present = [tasks.get(participant.task_id) for participant in rooms.get(entry.room_id).present]
        is_participant = any(task.id == caller.task_id for task in present)
        return [] if is_participant else [task for task in present if not task.can(Capability.COMMAND)]

    def called_and_present(call: talk.CallTask, caller: Caller) -> list[TaskRecord]:
        return [tasks.get(call.task_id), *others_present(call, caller)]

    builder.checks.targets[talk.JoinRoom] = others_present
    builder.checks.targets[talk.CallTask] = called_and_present
    return rooms
