"""Turns a routed `CreateTask` into an ordinary one. It runs before the trust guard, which so judges the real task."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any
from uuid import uuid4

from cockpit_server.core.background import Background
from cockpit_server.core.dispatch import Caller
from cockpit_server.core.timers import Timers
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


class Router:
    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks
        self._choices: dict[str, asyncio.Task[SmartRouting]] = {}
        self._background = Background()
        self._timers = Timers(tasks.now)

    async def route(self, call: Call[Any], caller: Caller) -> None:
        if not isinstance(call, CreateTask):
            return
        call.routed = None
        if not call.smart_routing or self._tasks.find_created(call.create_key, caller):
            return
        model = self._check(call)
        key = f"{caller.task_id} {call.create_key or uuid4()}"
        if key not in self._choices:  # a repeat waits for the same choice, also after the first caller has left
            self._choices[key] = self._background.start(self._choose(model, call, caller))
            self._choices[key].add_done_callback(partial(self._on_chosen, key))
        choice = await asyncio.shield(self._choices[key])
        _apply_choice(call, choice.model_copy(deep=True))

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        try:
            yield
        finally:
            await self._timers.close()
            await self._background.cancel()

    def _check(self, create: CreateTask) -> str:
        """Refuse what can be refused before the model is paid for. Gives that model."""
        for name in create.model_dump(include=_CONFLICTING, exclude_none=True, by_alias=False):
            option = "--" + name.replace("_", "-")
            raise CockpitError(Code.OPTION_CONFLICT, f"--smart-routing cannot be combined with {option}.")
        if create.worktree is not None and not _has_workspace(create):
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
        agents = await candidates._candidate_agents(tasks, create, inherited)
        if not agents:
            raise CockpitError(
                Code.SMART_ROUTING_NO_CANDIDATES, "No installed agent is ready for this task. See `cockpit agents`."
            )
        workspaces = [] if _has_workspace(create) else candidates._candidate_workspaces(tasks)
        system_prompt = choosing._system_prompt(tasks.settings.text("smartRouting.policy"), agents, workspaces)
        reply = await asking._ask_model(tasks, model, system_prompt, choosing._question(create.instruction), inherited)
        return choosing.read_choice(reply, agents, workspaces)

    def _on_chosen(self, key: str, choice: asyncio.Task[SmartRouting]) -> None:
        """A choice lasts as long as its key, since its task may yet wait for the owner. A failure can be retried."""
        if choice.cancelled() or choice.exception():
            self._forget(key)
        else:
            self._timers.after(key, CREATE_KEY_LIFETIME.total_seconds(), partial(self._forget, key))

    def _forget(self, key: str) -> None:
        del self._choices[key]


def _has_workspace(create: CreateTask) -> bool:
    return create.directory is not None or create.project is not None


def _apply_choice(create: CreateTask, choice: SmartRouting) -> None:
    create.routed = choice
    create.agent_type, create.model, create.effort = choice.agent_type, choice.model, choice.effort
    if choice.workspace and not _has_workspace(create):
        create.directory = choice.workspace.directory
