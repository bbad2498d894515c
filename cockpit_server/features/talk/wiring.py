from cockpit_server.core.dispatch.callers import Caller
from cockpit_server.features.talk.handlers import handlers
from cockpit_server.features.talk.service import Rooms
from cockpit_server.protocol.agents import Capability
from cockpit_server.protocol.operations import talk
from cockpit_server.tasks.builder import Assembly
from cockpit_server.tasks.record import TaskRecord


async def wire_talk(assembly: Assembly) -> Rooms:
    """Who shares a room with whom is guarded. What they then say to each other is not."""
    rooms, registry, guard = Rooms(assembly.tasks), assembly.tasks.registry, assembly.guard
    await rooms.load()
    assembly.mount(rooms, handlers)

    def others_present(entry: talk.JoinRoom | talk.CallTask, caller: Caller) -> list[TaskRecord]:
        present = [registry.get(seat.task_id) for seat in rooms.get(entry.room_id).present]
        is_seated = any(task.id == caller.task_id for task in present)
        return [] if is_seated else [task for task in present if not task.can(Capability.COMMAND)]

    guard.harmless(talk.CreateRoom, talk.Say, talk.LeaveRoom, talk.SetNotify)
    guard.harmless(talk.CloseRoom, talk.ReopenRoom, talk.SelectRoom)
    guard.directs(talk.JoinRoom, others_present)
    guard.directs(talk.CallTask, lambda call, caller: [registry.get(call.task_id), *others_present(call, caller)])
    return rooms
