"""Whose multiplexer a pane opens in, and what the pane runs."""

import asyncio
import json
import shlex
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

from cockpit_server.core.dispatch.background import Background
from cockpit_server.core.dispatch.callers import Caller
from cockpit_server.core.dispatch.handlers import Handlers
from cockpit_server.host.processes.spawner import Spawner
from cockpit_server.protocol.agents import UiMode
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.home import HOME_VARIABLE
from cockpit_server.protocol.operations.panes import FindMultiplexer, Multiplexer, OpenPane, OpenShellPane, Pane
from cockpit_server.protocol.text import one_line
from cockpit_server.settings.definitions import find_definition
from cockpit_server.tasks import phases
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.workspaces.projects import existing_folder

PATIENCE_SECONDS = 10


@dataclass(frozen=True)
class Split:
    directory: Path
    command: tuple[str, ...]  # only Cockpit's own words and ids. Without any: the user's shell, with the focus.
    direction: str  # horizontal (side by side), vertical or auto
    group: str | None = None


class Backend(ABC):
    name: ClassVar[Literal["tmux", "herdr"]]

    def __init__(self, spawner: Spawner, environment: Mapping[str, str]) -> None:
        self._spawner = spawner
        self.environment = environment

    @abstractmethod
    async def open(self, split: Split) -> tuple[str, bool]:
        """The pane's id, and whether it was open already."""

    async def _run(self, split: Split, *arguments: str) -> str:
        process_group = self._spawner.process_group(split.directory, self.environment)
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                process = await process_group.spawn([self.name, *arguments])
                output, errors = await process.communicate(b"")
        except TimeoutError:
            raise self._failure(f"no answer in {PATIENCE_SECONDS} seconds") from None
        except OSError as error:
            raise self._failure(f"{error.filename}: {error.strerror}") from None
        finally:
            await process_group.end()
        if process.returncode:
            raise self._failure((errors or output).decode(errors="replace"))
        return output.decode(errors="replace")

    def _failure(self, reason: str) -> CockpitError:
        return CockpitError(Code.PANE_FAILED, f"{self.name} could not open a pane: {one_line(reason, 300)}.")


_MARK = "@cockpit"  # a pane option, which holds the command of each pane that Cockpit has opened
_FIELDS = f"#{{pane_id}} #{{pane_active}} #{{pane_dead}} #{{pane_width}} #{{pane_height}} #{{{_MARK}}}"


class _Pane(NamedTuple):
    id: str
    is_active: bool
    is_dead: bool
    width: int
    height: int
    mark: str


class Tmux(Backend):
    name = "tmux"

    async def open(self, split: Split) -> tuple[str, bool]:
        own_id = self.environment.get("TMUX_PANE")  # a popup has none
        listed = await self._run(split, "list-panes", *(("-t", own_id) if own_id else ()), "-F", _FIELDS)
        panes = [_read(line) for line in listed.splitlines()]
        command = " ".join(split.command)
        ours = [pane for pane in panes if pane.mark]
        if same := next((pane for pane in ours if pane.mark == command and not pane.is_dead), None):
            return same.id, True

        # After the first, Cockpit's panes share the room that they have, and the person's own keeps its size.
        own = max(panes, key=lambda pane: (pane.id == own_id, pane.is_active))
        parent = max(ours, key=lambda pane: pane.width * pane.height, default=own)
        is_beside = parent.width >= 2 * parent.height if split.direction == "auto" else split.direction == "horizontal"
        # The pane starts where this call does. With `-c`, tmux would expand a `#(…)` in the folder's name.
        options = ["-h" if is_beside else "-v", "-t", parent.id, "-PF", "#{pane_id}"]
        unfocused = ("-d", *split.command) if command else ()
        pane_id = (await self._run(split, "split-window", *options, *unfocused)).strip()
        await self._run(split, "set-option", "-pq", "-t", pane_id, _MARK, command or "shell")
        return pane_id, False


def _read(line: str) -> _Pane:
    pane_id, active, dead, width, height, mark = line.split(" ", 5)
    return _Pane(pane_id, active == "1", dead == "1", int(width), int(height), mark)


class Herdr(Backend):
    name = "herdr"

    async def open(self, split: Split) -> tuple[str, bool]:
        try:
            pane_id = await (self._in_group(split) if split.group else self._beside(split, self._own_id))
        except (ValueError, LookupError, TypeError):
            raise self._failure("its answer was not the JSON that Cockpit knows") from None
        if split.command:  # HerdR types it into the pane's shell, and `exec` lets the pane end with it
            await self._run(split, "pane", "run", pane_id, shlex.join(("exec", *split.command)))
        return pane_id, False

    @property
    def _own_id(self) -> str:
        return self.environment["HERDR_PANE_ID"]

    async def _in_group(self, split: Split) -> str:
        workspaces = (await self._ask(split, "workspace", "list"))["workspaces"]
        labelled = {workspace["workspace_id"] for workspace in workspaces if workspace["label"] == split.group}
        for pane in (await self._ask(split, "pane", "list"))["panes"] if labelled else ():
            if pane["workspace_id"] in labelled:
                with suppress(CockpitError):  # it has closed meanwhile
                    return await self._beside(split, pane["pane_id"])
        created = await self._ask(split, "workspace", "create", "--label", str(split.group), *_start(split))
        return str(created["root_pane"]["pane_id"])

    async def _beside(self, split: Split, pane_id: str) -> str:
        direction = "down" if split.direction == "vertical" else "right"
        opened = await self._ask(split, "pane", "split", pane_id, "--direction", direction, *_start(split))
        return str(opened["pane"]["pane_id"])

    async def _ask(self, split: Split, *arguments: str) -> Any:
        return json.loads(await self._run(split, *arguments))["result"]


def _start(split: Split) -> tuple[str, ...]:
    return "--cwd", str(split.directory), "--no-focus" if split.command else "--focus"


def find_backend(spawner: Spawner, environment: Mapping[str, str]) -> Backend | None:
    """HerdR before tmux, unless `PI_TASK_BACKEND` names one of them."""
    is_in_herdr = (
        environment.get("HERDR_ENV") == "1"
        and environment.get("HERDR_PANE_ID")
        and environment.get("HERDR_SOCKET_PATH", "").startswith("/")
    )
    wanted = environment.get("PI_TASK_BACKEND", "").strip().lower()
    if is_in_herdr and wanted != Tmux.name:
        return Herdr(spawner, environment)
    return Tmux(spawner, environment) if environment.get("TMUX") and wanted != Herdr.name else None


def no_multiplexer(*, is_for_task: bool) -> CockpitError:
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
