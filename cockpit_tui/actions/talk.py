"""Create and close rooms, and manage their participants."""

from cockpit_server.protocol.agents import Capability
from cockpit_server.protocol.operations.talk import (
    CallTask,
    CloseRoom,
    CreateRoom,
    LeaveRoom,
    ListRooms,
    ReopenRoom,
    SetNotify,
)
from cockpit_server.protocol.talk import Notify, Participant, RoomSummary
from cockpit_tui.actions.context import Context
from cockpit_tui.actions.navigation import show
from cockpit_tui.dialogs.chooser import Choice, Chooser, current_mark
from cockpit_tui.dialogs.form import text_form
from cockpit_tui.rendering.labels import counted
from cockpit_tui.rendering.status import badge_of
from cockpit_tui.rendering.talk import NOTIFY_MEANINGS
from cockpit_tui.state.server_state import active_participants


def is_open(room: RoomSummary) -> bool:
    return room.state == "open"


def has_people(room: RoomSummary) -> bool:
    return is_open(room) and bool(active_participants(room))


async def create(context: Context) -> None:
    form = text_form(
        "The new room's topic", "create", lambda topic: context.call(CreateRoom(topic=topic)), multiline=False
    )
    if room := await context.open_dialog(form):
        show(context, room)


async def call_task(context: Context, room: RoomSummary) -> None:
    present = {participant.task_id for participant in active_participants(room)}
    choices = [
        Choice(task, task.name, task.agent_type, badge_of(task).label)
        for task in context.session.state.tasks.values()
        if task.id not in present and Capability.COMMAND not in task.capabilities
    ]
    if called := await context.open_dialog(
        Chooser(f"Call a task into {room.topic}", choices, search_hint="Search tasks")
    ):
        call = CallTask(room_id=room.id, task_id=called.id, timeout=None, environment=context.session.environment)
        joined = (await context.call(call)).participant
        context.notify(f"Called {joined.name}, which {NOTIFY_MEANINGS[joined.notify]}.")


async def choose_notify(context: Context, room: RoomSummary) -> None:
    if not (who := await _choose_participant(context, room, "Change when a participant wakes")):
        return
    modes = [Choice(mode, mode, NOTIFY_MEANINGS[mode], current_mark(mode is who.notify)) for mode in Notify]
    if mode := await context.open_dialog(Chooser(f"What wakes {who.name}", modes)):
        await context.call(SetNotify(room_id=room.id, task_id=who.task_id, notify=mode))


async def remove_participant(context: Context, room: RoomSummary) -> None:
    if who := await _choose_participant(context, room, f"Remove from {room.topic}"):
        await context.call(LeaveRoom(room_id=room.id, task_id=who.task_id))
        context.notify(f"{who.name} has left {room.topic}.")


async def close(context: Context, room: RoomSummary) -> None:
    if context.claim(room.id):
        await context.call(CloseRoom(room_id=room.id))
        context.notify(f"Closed {room.topic}. Press {context.session.keys['room.closed']} in Talk to find it again.")


async def reopen(context: Context, room: RoomSummary) -> None:
    await context.call(ReopenRoom(room_id=room.id))


async def open_closed(context: Context) -> None:
    async def load() -> list[Choice[RoomSummary]]:
        rooms = (await context.call(ListRooms(all=True))).rooms
        return [
            Choice(room, room.topic, aside=(counted(room.latest_seq, "message"), "muted"))
            for room in sorted(rooms, key=lambda room: room.updated_at, reverse=True)
            if not is_open(room)
        ]

    if room := await context.open_dialog(Chooser("Open a closed room", load, search_hint="Search closed rooms")):
        show(context, room)


async def _choose_participant(context: Context, room: RoomSummary, heading: str) -> Participant | None:
    choices = [Choice(who, who.name, aside=(who.notify.value, "muted")) for who in active_participants(room)]
    return await context.open_dialog(Chooser(heading, choices))
