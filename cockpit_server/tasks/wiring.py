from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from cockpit_server.settings import credentials
from cockpit_server.settings import handlers as settings
from cockpit_server.tasks import handlers, permission_checks, system_prompts, workspace
from cockpit_server.tasks.builder import ServerBuilder
from cockpit_server.tasks.moving.agent_switch import undo_cut_short
from cockpit_server.tasks.moving.usage_limits import LimitWatch
from cockpit_server.tasks.service import TaskService
from cockpit_server.workspaces import projects


async def wire_tasks(builder: ServerBuilder, tasks: TaskService) -> None:
    """Add tasks, and the settings, credentials and projects that they depend on."""
    await tasks.load()
    undo_cut_short(tasks)
    builder.mount(tasks, *handlers.ALL)
    builder.mount(tasks.settings, settings.handlers)
    builder.mount(None, credentials.handlers)
    builder.mount(tasks.prompts, system_prompts.handlers)
    builder.mount(tasks.projects, projects.handlers)
    permission_checks.register(builder.checks, builder.tasks)
    builder.run(_catching_up(tasks))
    builder.run(LimitWatch(tasks).watching())


@asynccontextmanager
async def _catching_up(tasks: TaskService) -> AsyncIterator[None]:
    await workspace.catch_up_with_worktrees(tasks)
    yield
