from cockpit_server.core.dispatch.callers import Caller
from cockpit_server.features.talk.handlers import handlers
from cockpit_server.features.talk.service import Rooms
from cockpit_server.protocol.agents import Capability
from cockpit_server.protocol.operations import talk
from cockpit_server.tasks.builder import ServerBuilder
from cockpit_server.tasks.record import TaskRecord


async def wire_talk(builder: ServerBuilder) -> Rooms:
    """The permissions decide who shares a room with whom, and not what they then say to each other."""
    rooms, tasks = Rooms(builder.tasks), builder.tasks
    await rooms.load()
    builder.mount(rooms, handlers)

    def others_present(entry: talk.JoinRoom | talk.CallTask, caller: Caller) -> list[TaskRecord]:
        present = [tasks.get(seat.task_id) for seat in rooms.get(entry.room_id).present]
        is_seated = any(task.id == caller.task_id for task in present)
        return [] if is_seated else [task for task in present if not task.can(Capability.COMMAND)]

    def called_and_present(call: talk.CallTask, caller: Caller) -> list[TaskRecord]:
        return [tasks.get(call.task_id), *others_present(call, caller)]

    builder.checks.targets[talk.JoinRoom] = others_present
    builder.checks.targets[talk.CallTask] = called_and_present
    return rooms
