"""Whose multiplexer a pane opens in, and what the pane runs."""

from collections.abc import Mapping
from pathlib import Path

from cockpit_server.core.dispatch.background import Background
from cockpit_server.core.dispatch.callers import Caller
from cockpit_server.core.dispatch.handlers import Handlers
from cockpit_server.integrations.panes.multiplexer import find_backend, no_multiplexer
from cockpit_server.integrations.panes.split import Backend, Split
from cockpit_server.protocol.agents import UiMode
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.home import HOME_VARIABLE
from cockpit_server.protocol.operations.panes import FindMultiplexer, Multiplexer, OpenPane, OpenShellPane, Pane
from cockpit_server.settings.definitions import find_definition
from cockpit_server.tasks import phases
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.workspaces.projects import existing_folder


class Panes:
    def __init__(self, tasks: Tasks) -> None:
        self.tasks = tasks
        self._background = Background()
        self._shown: set[str] = set()  # the specialists whose present stretch of work has had its pane
        tasks.on.changed.add(self._accompany)

    def backend_for(self, caller: Caller, sent: Mapping[str, str] | None) -> Backend:
        """A task has no say in this: its own variables would choose a program for the server to run."""
        seat = self._seat_of(self.tasks.get(caller.task_id)) if caller.task_id else sent
        if backend := find_backend(self.tasks.spawner, seat or {}):
            return backend
        raise no_multiplexer(is_for_task=caller.task_id is not None)

    async def open(
        self, backend: Backend, directory: Path, command: tuple[str, ...] = (), group: str | None = None
    ) -> tuple[str, bool]:
        split = Split(directory, command, self._direction(backend), group)
        async with self.tasks.lock("panes"):  # each is placed by the sizes that the last one left
            return await backend.open(split)

    async def show(self, backend: Backend, *arguments: str, group: str | None) -> tuple[str, bool]:
        """Run `cockpit task …`. It starts in Cockpit's home, so that not even that path is in a command line."""
        home = self.tasks.home
        command = ("env", f"{HOME_VARIABLE}=.", f"./{home.bin.name}/cockpit", "task", *arguments)
        return await self.open(backend, home.path, command, group)

    def _accompany(self, record: TaskRecord) -> None:
        if record.profile is None or phases.is_at_rest(record):
            self._shown.discard(record.id)
        elif record.turn and record.id not in self._shown:
            self._shown.add(record.id)
            is_wanted = self.tasks.settings.read_last_good()["panes.specialists"]
            if is_wanted and (backend := find_backend(self.tasks.spawner, self._seat_of(record) or {})):
                self._background.start(self._show_specialist(backend, record))

    async def _show_specialist(self, backend: Backend, record: TaskRecord) -> None:
        try:
            await self.show(backend, "watch", record.id, "--until-rest", group=record.workspace_group)
        except CockpitError as error:
            if record.id in self.tasks.by_id:
                self.tasks.transcripts.note(record, error.message)

    def _seat_of(self, record: TaskRecord) -> Mapping[str, str] | None:
        line = (record, *self.tasks.ancestors(record))
        return next((task.owner_environment for task in line if task.owner_environment), None)

    def _direction(self, backend: Backend) -> str:
        named = backend.environment.get("PI_TASK_TMUX_SPLIT", "").strip().lower()
        setting = find_definition("panes.split")
        return named if named in setting.choices else str(self.tasks.settings.read_last_good()[setting.key])


handlers = Handlers[Panes]()


@handlers.operation
async def find_multiplexer(panes: Panes, find: FindMultiplexer, caller: Caller) -> Multiplexer:
    return Multiplexer(multiplexer=panes.backend_for(caller, find.environment).name)


@handlers.operation
async def open_pane(panes: Panes, wanted: OpenPane, caller: Caller) -> Pane:
    record = panes.tasks.get_open(wanted.task_id)
    backend = panes.backend_for(caller, wanted.environment)
    is_terminal, is_alive = record.ui_mode is UiMode.TERMINAL, bool(record.has_process or record.turn)
    # A pane that is attached closes with its program, which would take a command's last words with it.
    mode = wanted.mode or ("attach" if is_terminal and is_alive and record.command is None else "watch")
    if mode == "attach" and not is_terminal:
        raise CockpitError(Code.TASK_HAS_NO_TERMINAL, f"{record.id} does not run in a terminal.")
    if mode == "attach" and not is_alive:
        raise CockpitError(Code.TASK_NEEDS_RESUME, f"The program of {record.id} has ended. Resume the task first.")
    pane_id, was_open = await panes.show(backend, mode, record.id, group=wanted.workspace_group)
    return Pane(multiplexer=backend.name, task_id=record.id, pane_id=pane_id, mode=mode, already_open=was_open)


@handlers.operation
async def open_shell_pane(panes: Panes, wanted: OpenShellPane, caller: Caller) -> Pane:
    record = panes.tasks.get(wanted.task_id)
    backend = panes.backend_for(caller, wanted.environment)
    pane_id, _ = await panes.open(backend, existing_folder(record.directory))
    return Pane(multiplexer=backend.name, task_id=record.id, pane_id=pane_id, mode="shell")
