"""The mode that the composer shows and cycles: an approval mode, or plan mode."""

import asyncio
from collections import defaultdict
from contextlib import suppress
from typing import Final, Literal

from cockpit_server.protocol.agents import AgentInfo, ApprovalMode, Capability, UiMode
from cockpit_server.protocol.client import Client
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.events import TaskChanged
from cockpit_server.protocol.operations.server import ListAgents, Snapshot
from cockpit_server.protocol.operations.turns import SetApprovalMode, SetPlanning
from cockpit_server.protocol.tasks import Task
from cockpit_tui.state.server_state import Change, ServerState
from cockpit_tui.state.signal import Signal
from cockpit_tui.state.tasks import is_run_task

PLAN: Final = "plan"
Mode = ApprovalMode | Literal["plan"]

_USUAL: list[Mode] = [ApprovalMode.SUPERVISED, ApprovalMode.ACCEPT_EDITS, PLAN]  # until the agents are listed


def modes_of(agent: AgentInfo) -> list[Mode]:
    """In the order of the key, and then full access, which the key never chooses."""
    planning: list[Mode] = [PLAN] if Capability.PLAN in agent.capabilities else []
    return sorted([*agent.approval_modes, *planning], key=lambda mode: mode is ApprovalMode.FULL_ACCESS)


def after(mode: str | None, modes: list[Mode]) -> Mode | None:
    """The mode that the key leads to, if there is another."""
    cycle = [other for other in modes if other is not ApprovalMode.FULL_ACCESS]
    start = next((index + 1 for index, other in enumerate(cycle) if other == mode), 0)
    return next((other for other in cycle[start:] + cycle[:start] if other != mode), None)


class Modes:
    """A choice shows at once, and takes effect with `apply`. The task None is the one that the composer would start."""

    def __init__(self, client: Client, state: ServerState) -> None:
        self.changed = Signal[[]]()
        self.agents: dict[str, AgentInfo] = {}
        self.chosen: dict[str | None, Mode] = {}  # by task id
        self._client = client
        self._state = state
        self._applied: dict[str, Mode] = {}  # where the server has answered, but its event has yet to come
        self._strictest: dict[str, ApprovalMode] = {}  # of those that the key has left since the task's last prompt
        self._under_plan: dict[str, ApprovalMode] = {}  # to be set together with the plan mode that is chosen
        self._locks = defaultdict[str, asyncio.Lock](asyncio.Lock)
        state.changed.subscribe(self._follow)

    @property
    def default_agent(self) -> AgentInfo | None:
        usable = (it for it in self.agents.values() if it.installed and Capability.COMMAND not in it.capabilities)
        return self.agents.get(str(self._state.settings.get("agents.default"))) or next(usable, None)

    def shown(self, task: Task | None) -> Mode | None:
        if task is None:
            return self.chosen.get(None) or (agent.default_approval_mode if (agent := self.default_agent) else None)
        if task.ui_mode is UiMode.TERMINAL or is_run_task(task):
            return None
        return self.chosen.get(task.id) or self._applied.get(task.id) or _mode_of(task)

    def offered(self, task: Task | None) -> list[Mode]:
        if task and not self.shown(task):
            return []
        agent = self.agents.get(task.agent_type) if task else self.default_agent
        return modes_of(agent) if agent else _USUAL

    def cycle(self, task: Task | None) -> None:
        """The way to plan mode leads through laxer modes, and the plan must not be carried out in one of those."""
        left, offered = self.shown(task), self.offered(task)
        self.choose(task.id if task else None, mode := after(left, offered))
        if task and isinstance(left, ApprovalMode):
            strictest = self._strictest[task.id] = min(self._strictest.get(task.id, left), left, key=_laxity)
            if mode == PLAN and strictest is not left:
                self._under_plan[task.id] = strictest

    def choose(self, task_id: str | None, mode: Mode | None) -> None:
        self._under_plan.pop(task_id or "", None)
        if mode:
            self.chosen[task_id] = mode
        else:
            self.chosen.pop(task_id, None)
        self.changed.emit()

    async def load_agents(self, environment: dict[str, str]) -> None:
        with suppress(CockpitError):  # the next snapshot retries
            agents = await self._client.call(ListAgents(environment=environment))
            self.agents = {agent.agent_type: agent for agent in agents}
            self.changed.emit()

    async def apply(self, task_id: str) -> None:
        """Return once the server has the latest choice for this task. If it refuses, the choice is dropped."""
        async with self._locks[task_id]:
            while mode := self.chosen.get(task_id):
                try:
                    await self._set(task_id, mode)
                finally:
                    if self.chosen.get(task_id) == mode:
                        self.choose(task_id, None)

    async def confirm(self, task_id: str) -> None:
        """Like `apply`, for a prompt that is sent in this mode."""
        self._strictest.pop(task_id, None)
        await self.apply(task_id)

    async def _set(self, task_id: str, mode: Mode) -> None:
        before = self._state.tasks.get(task_id)
        was_planning = self._applied.get(task_id, before and _mode_of(before)) == PLAN
        if isinstance(mode, ApprovalMode):  # first, so that planning never ends into the mode that it began from
            mode = (await self._client.call(SetApprovalMode(task_id=task_id, approval_mode=mode))).approval_mode
        elif strictest := self._under_plan.get(task_id):
            await self._client.call(SetApprovalMode(task_id=task_id, approval_mode=strictest))
        if was_planning or mode == PLAN:
            await self._client.call(SetPlanning(task_id=task_id, is_on=mode == PLAN))
        if (task := self._state.tasks.get(task_id)) and _mode_of(task) != mode:
            self._applied[task_id] = mode

    def _follow(self, change: Change) -> None:
        if isinstance(change, Snapshot):  # it takes the place of the events that were missed
            self._applied.clear()
            self.changed.emit()
        elif isinstance(change, TaskChanged) and change.task_id in self._applied:
            del self._applied[change.task_id]
            self.changed.emit()


def _mode_of(task: Task) -> Mode | None:
    return PLAN if task.is_planning else task.approval_mode


def _laxity(mode: ApprovalMode) -> int:
    return list(ApprovalMode).index(mode)
