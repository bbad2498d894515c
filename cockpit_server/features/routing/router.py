"""Turns a routed `CreateTask` into an ordinary one. It runs before the trust guard, which so judges the real task."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from cockpit_server.core.background import Background
from cockpit_server.core.dispatch import Caller
from cockpit_server.features.routing import asking, candidates, choosing
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.launch_options import LAUNCH_OPTIONS
from cockpit_server.protocol.operation import Call
from cockpit_server.protocol.operations.lifecycle import CreateTask
from cockpit_server.protocol.routing import SmartRouting
from cockpit_server.protocol.studio import MASTER
from cockpit_server.tasks.interface import CREATE_KEY_LIFETIME, Tasks
from cockpit_server.workspaces.projects import existing_folder

# What routing chooses itself, or what would settle the agent.
_CONFLICTING = {
    *LAUNCH_OPTIONS,
    *("agent_type", "system_prompt", "ui_mode", "command", "account", "branch_from", "studio"),
}
_Key = tuple[str | None, object]


class Router:
    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks
        self._choices: dict[_Key, asyncio.Task[SmartRouting]] = {}
        self._background = Background()

    async def route(self, call: Call[Any], caller: Caller) -> None:
        if not isinstance(call, CreateTask):
            return
        call.routed = None
        if not call.smart_routing or self._tasks.find_created(call.create_key, caller):
            return
        model = self._check(call)
        key = (caller.task_id, call.create_key or object())
        if key not in self._choices:  # a repeat waits for the same choice, also after the first caller has left
            self._choices[key] = self._background.start(self._choose(model, call, caller))
            self._choices[key].add_done_callback(partial(self._forget, key))
        choice = await asyncio.shield(self._choices[key])
        _fill_in(call, choice.model_copy(deep=True))

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        try:
            yield
        finally:
            await self._background.cancel()

    def _check(self, create: CreateTask) -> str:
        """Refuse what can be refused before the model is paid for. Gives that model."""
        for name in create.model_dump(include=_CONFLICTING, exclude_none=True, by_alias=False):
            option = "--" + name.replace("_", "-")
            raise CockpitError(Code.OPTION_CONFLICT, f"--smart-routing cannot be combined with {option}.")
        if create.worktree is not None and not _has_place(create):
            raise CockpitError(Code.OPTION_CONFLICT, "With --smart-routing, --worktree needs --directory or --project.")
        if not create.instruction.strip():
            raise CockpitError(Code.OPTION_REQUIRED, "A task needs an instruction: --instruction, --stdin or a file.")
        if create.approval_mode not in (None, *ApprovalMode):
            message = f"There is no approval mode {create.approval_mode!r}. Choose from: {', '.join(ApprovalMode)}."
            raise CockpitError(Code.TASK_APPROVAL_MODE_INVALID, message)
        if create.directory and create.directory != MASTER:
            existing_folder(create.directory)
        if create.project is not None:
            self._tasks.projects.find(create.project)
        if model := self._tasks.settings.text("smartRouting.model"):
            return model
        raise CockpitError(
            Code.SMART_ROUTING_NOT_CONFIGURED,
            "Name the model that should choose: `cockpit settings set smartRouting.model PROVIDER/NAME`.",
        )

    async def _choose(self, model: str, create: CreateTask, caller: Caller) -> SmartRouting:
        tasks = self._tasks
        # Without the call's extra variables, to which the owner may not have agreed yet.
        inherited = tasks.environment_of(caller, create.environment)
        agents = await candidates.agents(tasks, create, inherited)
        if not agents:
            raise CockpitError(
                Code.SMART_ROUTING_NO_CANDIDATES, "No installed agent is ready for this task. See `cockpit agents`."
            )
        workspaces = [] if _has_place(create) else candidates.workspaces(tasks)
        briefing = choosing.briefing(tasks.settings.text("smartRouting.policy"), agents, workspaces)
        reply = await asking.ask(tasks, model, briefing, choosing.question(create.instruction), inherited)
        return choosing.read_choice(reply, agents, workspaces)

    def _forget(self, key: _Key, choice: asyncio.Task[SmartRouting]) -> None:
        """A choice lasts as long as its key, since its task may yet wait for the owner. A failure can be retried."""
        if choice.cancelled() or choice.exception():
            del self._choices[key]
        else:
            choice.get_loop().call_later(CREATE_KEY_LIFETIME.total_seconds(), self._choices.pop, key)


def _has_place(create: CreateTask) -> bool:
    return create.directory is not None or create.project is not None


def _fill_in(create: CreateTask, choice: SmartRouting) -> None:
    create.routed = choice
    create.agent_type, create.model, create.effort = choice.agent_type, choice.model, choice.effort
    if choice.workspace and not _has_place(create):
        create.directory = choice.workspace.directory
