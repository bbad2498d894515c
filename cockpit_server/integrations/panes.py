"""Panes in the owner's terminal multiplexer, which is tmux or HerdR.

A pane runs only a client, so closing it stops nothing. Its command line holds only fixed words and the task's id.
A folder never reaches tmux as an argument, because tmux would expand a `#(...)` in its name and run it as a command.
"""

import asyncio
import json
import shlex
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum, auto
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

from cockpit_server.core.background import Background
from cockpit_server.core.dispatch import Caller, Handlers
from cockpit_server.host.processes.spawner import Spawner
from cockpit_server.protocol.agents import UiMode
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.home import HOME_VARIABLE
from cockpit_server.protocol.operations.panes import FindMultiplexer, Multiplexer, OpenPane, OpenShellPane, Pane
from cockpit_server.protocol.text import one_line
from cockpit_server.settings.definitions import find_definition
from cockpit_server.tasks import phases
from cockpit_server.tasks.builder import ServerBuilder
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.workspaces.projects import existing_folder

TIMEOUT_SECONDS = 10


class Direction(StrEnum):
    AUTO = auto()
    HORIZONTAL = auto()  # side by side
    VERTICAL = auto()


@dataclass(frozen=True)
class PaneRequest:
    directory: Path
    command: tuple[str, ...]  # if it is empty, the pane runs the user's shell and takes the focus
    direction: Direction
    group: str | None = None


class Backend(ABC):
    """A multiplexer, which is controlled by running its program."""

    name: ClassVar[Literal["tmux", "herdr"]]

    def __init__(self, spawner: Spawner, environment: Mapping[str, str]) -> None:
        self._spawner = spawner
        self.environment = environment

    @abstractmethod
    async def open(self, request: PaneRequest) -> tuple[str, bool]:
        """The pane's id, and whether it was open already."""

    async def _run(self, request: PaneRequest, *arguments: str) -> str:
        process_group = self._spawner.process_group(request.directory, self.environment)
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                process = await process_group.spawn([self.name, *arguments])
                output, errors = await process.communicate(b"")
        except TimeoutError:
            raise self._failure(f"no answer in {TIMEOUT_SECONDS} seconds") from None
        except OSError as error:
            raise self._failure(f"{error.filename}: {error.strerror}") from None
        finally:
            await process_group.end()
        if process.returncode:
            raise self._failure((errors or output).decode(errors="replace"))
        return output.decode(errors="replace")

    def _failure(self, reason: str) -> CockpitError:
        return CockpitError(Code.PANE_FAILED, f"{self.name} could not open a pane: {one_line(reason, 300)}.")


_TMUX_MARK = "@cockpit"  # a pane option, which holds the command of each pane that Cockpit has opened
_TMUX_FIELDS = f"#{{pane_id}} #{{pane_active}} #{{pane_dead}} #{{pane_width}} #{{pane_height}} #{{{_TMUX_MARK}}}"


class _TmuxPane(NamedTuple):
    id: str
    is_active: bool
    is_dead: bool
    width: int
    height: int
    mark: str


class Tmux(Backend):
    """The program finds its server through `$TMUX`."""

    name = "tmux"

    async def open(self, request: PaneRequest) -> tuple[str, bool]:
        own_id = self.environment.get("TMUX_PANE")  # a popup has none
        listed = await self._run(request, "list-panes", *(("-t", own_id) if own_id else ()), "-F", _TMUX_FIELDS)
        panes = [_parse_tmux_pane(line) for line in listed.splitlines()]
        command = " ".join(request.command)
        ours = [pane for pane in panes if pane.mark]
        if same := next((pane for pane in ours if pane.mark == command and not pane.is_dead), None):
            return same.id, True

        # Only the first of Cockpit's panes takes room from the person's own. Later ones split the largest of ours.
        own = max(panes, key=lambda pane: (pane.id == own_id, pane.is_active))
        parent = max(ours, key=lambda pane: pane.width * pane.height, default=own)
        is_beside = (
            parent.width >= 2 * parent.height
            if request.direction is Direction.AUTO
            else request.direction is Direction.HORIZONTAL
        )
        # The pane inherits the working directory of this call, so the folder needs no `-c` argument.
        options = ["-h" if is_beside else "-v", "-t", parent.id, "-PF", "#{pane_id}"]
        unfocused = ("-d", *request.command) if command else ()
        pane_id = (await self._run(request, "split-window", *options, *unfocused)).strip()
        await self._run(request, "set-option", "-pq", "-t", pane_id, _TMUX_MARK, command or "shell")
        return pane_id, False


def _parse_tmux_pane(line: str) -> _TmuxPane:
    pane_id, active, dead, width, height, mark = line.split(" ", 5)
    return _TmuxPane(pane_id, active == "1", dead == "1", int(width), int(height), mark)


class Herdr(Backend):
    """This has been tested only against a fake of its program."""

    name = "herdr"

    async def open(self, request: PaneRequest) -> tuple[str, bool]:
        try:
            pane_id = await (self._in_group(request) if request.group else self._beside(request, self._own_id))
        except (ValueError, LookupError, TypeError):
            raise self._failure("its answer was not the JSON that Cockpit knows") from None
        if request.command:  # HerdR types it into the pane's shell, and `exec` lets the pane end with it
            await self._run(request, "pane", "run", pane_id, shlex.join(("exec", *request.command)))
        return pane_id, False

    @property
    def _own_id(self) -> str:
        return self.environment["HERDR_PANE_ID"]

    async def _in_group(self, request: PaneRequest) -> str:
        workspaces = (await self._run_json(request, "workspace", "list"))["workspaces"]
        labelled = {workspace["workspace_id"] for workspace in workspaces if workspace["label"] == request.group}
        for pane in (await self._run_json(request, "pane", "list"))["panes"] if labelled else ():
            if pane["workspace_id"] in labelled:
                with suppress(CockpitError):  # it has closed meanwhile
                    return await self._beside(request, pane["pane_id"])
        created = await self._run_json(
            request, "workspace", "create", "--label", str(request.group), *_herdr_start_options(request)
        )
        return str(created["root_pane"]["pane_id"])

    async def _beside(self, request: PaneRequest, pane_id: str) -> str:
        direction = "down" if request.direction is Direction.VERTICAL else "right"
        opened = await self._run_json(
            request, "pane", "split", pane_id, "--direction", direction, *_herdr_start_options(request)
        )
        return str(opened["pane"]["pane_id"])

    async def _run_json(self, request: PaneRequest, *arguments: str) -> Any:
        return json.loads(await self._run(request, *arguments))["result"]


def _herdr_start_options(request: PaneRequest) -> tuple[str, ...]:
    return "--cwd", str(request.directory), "--no-focus" if request.command else "--focus"


def _find_backend(spawner: Spawner, environment: Mapping[str, str]) -> Backend | None:
    """The multiplexer that this environment is inside. HerdR comes first, unless `PI_TASK_BACKEND` says otherwise."""
    is_in_herdr = (
        environment.get("HERDR_ENV") == "1"
        and environment.get("HERDR_PANE_ID")
        and environment.get("HERDR_SOCKET_PATH", "").startswith("/")
    )
    wanted = environment.get("PI_TASK_BACKEND", "").strip().lower()
    if is_in_herdr and wanted != Tmux.name:
        return Herdr(spawner, environment)
    return Tmux(spawner, environment) if environment.get("TMUX") and wanted != Herdr.name else None


def _no_multiplexer(*, is_for_task: bool) -> CockpitError:
    cause = (
        "The owner did not start this task from inside tmux or HerdR, so there is nowhere to open a pane."
        if is_for_task
        else "A pane needs tmux or HerdR. Start `tmux` and try again inside it."
    )
    return CockpitError(Code.MULTIPLEXER_REQUIRED, f"{cause} `cockpit task watch TASK` works in any terminal.")


class Panes:
    def __init__(self, tasks: Tasks) -> None:
        self.tasks = tasks
        self._background = Background()
        # The specialists that have been given a pane since they last began to work, also by an earlier server.
        self._shown = {record.id for record in tasks.by_id.values() if record.profile and record.turn}
        tasks.on.changed.add(self._on_task_changed)

    def backend_for(self, caller: Caller, sent: Mapping[str, str] | None) -> Backend:
        """A task gets the owner's environment, because its own variables could choose what program the server runs."""
        environment = self._owner_environment(self.tasks.get(caller.task_id)) if caller.task_id else sent
        if backend := _find_backend(self.tasks.spawner, environment or {}):
            return backend
        raise _no_multiplexer(is_for_task=caller.task_id is not None)

    async def open(
        self, backend: Backend, directory: Path, command: tuple[str, ...] = (), group: str | None = None
    ) -> tuple[str, bool]:
        request = PaneRequest(directory, command, self._direction(backend), group)
        async with self.tasks.lock("panes"):  # where a pane goes depends on the sizes that the previous one left
            return await backend.open(request)

    async def show(self, backend: Backend, *arguments: str, group: str | None) -> tuple[str, bool]:
        """Run `cockpit task …`. It starts in Cockpit's home, so that the command line needs no folder's name."""
        home = self.tasks.home
        command = ("env", f"{HOME_VARIABLE}=.", f"./{home.bin.name}/cockpit", "task", *arguments)
        return await self.open(backend, home.path, command, group)

    def _on_task_changed(self, record: TaskRecord) -> None:
        if record.profile is None or phases.is_at_rest(record):
            self._shown.discard(record.id)
        elif record.turn and record.id not in self._shown:
            self._shown.add(record.id)
            is_wanted = self.tasks.settings.read_last_good()["panes.specialists"]
            if is_wanted and (backend := _find_backend(self.tasks.spawner, self._owner_environment(record) or {})):
                self._background.start(self._show_specialist(backend, record))

    async def _show_specialist(self, backend: Backend, record: TaskRecord) -> None:
        try:
            await self.show(backend, "watch", record.id, "--until-rest", group=record.workspace_group)
        except CockpitError as error:
            if record.id in self.tasks.by_id:
                self.tasks.transcripts.note(record, error.message)

    def _owner_environment(self, record: TaskRecord) -> Mapping[str, str] | None:
        """The environment from which the owner started this task, or else its nearest ancestor."""
        lineage = (record, *self.tasks.ancestors(record))
        return next((task.owner_environment for task in lineage if task.owner_environment), None)

    def _direction(self, backend: Backend) -> Direction:
        named = backend.environment.get("PI_TASK_TMUX_SPLIT", "").strip().lower()
        setting = find_definition("panes.split")
        return Direction(named if named in setting.choices else str(self.tasks.settings.read_last_good()[setting.key]))


handlers = Handlers[Panes]()


@handlers.operation
async def find_multiplexer(panes: Panes, find: FindMultiplexer, caller: Caller) -> Multiplexer:
    return Multiplexer(multiplexer=panes.backend_for(caller, find.environment).name)


@handlers.operation
async def open_pane(panes: Panes, wanted: OpenPane, caller: Caller) -> Pane:
    record = panes.tasks.get_open(wanted.task_id)
    backend = panes.backend_for(caller, wanted.environment)
    is_terminal, is_alive = record.ui_mode is UiMode.TERMINAL, bool(record.has_process or record.turn)
    # An attached pane closes when its program ends, which would hide the last output of a command.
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


async def wire_panes(builder: ServerBuilder) -> None:
    builder.mount(Panes(builder.tasks), handlers)
