from cockpit_server.protocol.operations import lifecycle, messages, reading, turns
from cockpit_server.protocol.operations.projects import RenameProject
from cockpit_server.settings import credentials
from cockpit_server.settings import handlers as settings
from cockpit_server.tasks import handlers, system_prompts
from cockpit_server.tasks.builder import Assembly
from cockpit_server.tasks.moving.agents import undo_cut_short
from cockpit_server.tasks.moving.limits import LimitWatch
from cockpit_server.workspaces import projects


async def wire_tasks(assembly: Assembly) -> None:
    """With the parts that tasks stand on."""
    tasks, guard = assembly.tasks, assembly.guard
    await tasks.load()
    undo_cut_short(tasks)
    assembly.mount(tasks, *handlers.ALL)
    assembly.mount(tasks.settings, settings.handlers)
    assembly.mount(None, credentials.handlers)
    assembly.mount(tasks.prompts, system_prompts.handlers)
    assembly.mount(tasks.projects, projects.handlers)
    assembly.run(LimitWatch(tasks).watching())

    guard.harmless(lifecycle.RenameTask, lifecycle.PinTask, lifecycle.SelectTask, reading.PinAnswer)
    guard.harmless(turns.CancelTurn, turns.DenyRequest, turns.SetModel, RenameProject)
    guard.harmless(lifecycle.CompleteTask, lifecycle.RemoveTask, turns.ClearThread, messages.RemoveMessage)
    for directing in (
        *(lifecycle.ResumeTask, lifecycle.ReconnectTask, lifecycle.RestoreTask, lifecycle.RetryStart),
        *(messages.SendMessage, messages.EditMessage, messages.SteerMessage),
        *(turns.AnswerRequest, turns.StartGoal, turns.CompactThread),
    ):
        guard.directs(directing, lambda call, _: [tasks.registry.get(call.task_id)])
