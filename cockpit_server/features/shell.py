"""Runs the commands that the owner types after "!". The host holds them, so one goes on across a restart.

Nothing is stored: a command's key in the host says all that the next server needs in order to follow it.
"""

import asyncio
import secrets
import shlex
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from cockpit_server.core.background import Background
from cockpit_server.core.dispatch import Caller, Handlers
from cockpit_server.host.messages import Command, CommandState
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.home import HOME_VARIABLE, PORT_VARIABLE
from cockpit_server.protocol.operation import Done
from cockpit_server.protocol.operations.shell import ShellRun, StartShell, StopShell, WatchShell
from cockpit_server.protocol.text import plain
from cockpit_server.settings import environment
from cockpit_server.tasks.builder import ServerBuilder
from cockpit_server.tasks.interface import CommandLostError, Tasks
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.workspaces.projects import existing_folder

KEPT_OUTPUT_BYTES = 30_000  # about 8,000 tokens of a prompt
KEPT_RUNS = 100  # of those that have ended, for an app that was not watching
_PREFIX = "shell_"


@dataclass
class _Job:
    run: ShellRun
    task_id: str | None
    changed: asyncio.Event = field(default_factory=asyncio.Event)
    following: asyncio.Task[None] | None = None

    @property
    def key(self) -> str:
        return f"{self.run.id} {self.task_id or ''}"

    def update(self, **changes: object) -> None:
        self.run = self.run.model_copy(update=changes)
        self.changed.set()
        self.changed = asyncio.Event()

    def show(self, state: CommandState) -> None:
        self.update(output=plain(state.output), omitted_bytes=max(state.total_bytes - KEPT_OUTPUT_BYTES, 0))

    def stop(self) -> None:
        if self.following and not self.following.cancelling():
            self.following.cancel()


class Shell:
    def __init__(self, tasks: Tasks) -> None:
        self.tasks = tasks
        self.jobs: dict[str, _Job] = {}  # oldest first
        self._background = Background()
        for key in [key for host in tasks.hosts.by_id.values() for key in host.commands.values()]:
            if key.startswith(_PREFIX) and tasks.commands.claim(key):
                shell_id, _, task_id = key.partition(" ")
                self.jobs[shell_id] = _Job(ShellRun(id=shell_id), task_id or None)
        tasks.on.changed.add(self._stop_if_completed)
        tasks.on.removing.add(self._forget)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        for job in self.jobs.values():
            job.following = job.following or self._background.start(self._follow(job))
        try:
            yield
        finally:
            await self._background.cancel()

    async def start(self, task_id: str | None, command: Command) -> ShellRun:
        job = _Job(ShellRun(id=_PREFIX + secrets.token_hex(6)), task_id)
        try:
            await self.tasks.commands.prepare(job.key, command)
        except OSError as error:
            raise CockpitError(Code.INVALID_OPTION, f"The command cannot be started: {error}.") from None
        for ended in [other for other in self.jobs.values() if other.run.status != "running"][:-KEPT_RUNS]:
            del self.jobs[ended.run.id]
        self.jobs[job.run.id], job.following = job, self._background.start(self._follow(job))
        return job.run

    async def _follow(self, job: _Job) -> None:
        commands = self.tasks.commands
        try:
            job.update(exit_code=(await commands.wait(job.key, job.show)).exit_status, status="exited")
        except OSError as error:
            job.update(status="exited", exit_code=126, output=f"It could not be started: {error}.")
        except CommandLostError:
            job.update(status="lost")
        except asyncio.CancelledError:
            if not commands.is_leaving:
                job.update(status="stopped")
            raise
        commands.end(job.key)

    def _stop_if_completed(self, record: TaskRecord) -> None:
        for job in self._jobs_of(record) if record.completed_at else ():
            job.stop()

    def _forget(self, record: TaskRecord) -> None:
        for job in self._jobs_of(record):
            self.jobs.pop(job.run.id).stop()

    def _jobs_of(self, record: TaskRecord) -> list[_Job]:
        return [job for job in self.jobs.values() if job.task_id == record.id]


handlers = Handlers[Shell]()


@handlers.operation
async def start_shell(shell: Shell, start: StartShell, caller: Caller) -> ShellRun:
    tasks, directory, variables = shell.tasks, start.directory, environment.inheritable(start.environment)
    if not start.command.strip() or "\0" in start.command:
        raise CockpitError(Code.INVALID_OPTION, "A command cannot be blank or hold a NUL byte.")
    if start.task_id is not None and directory is None:
        record = tasks.get_open(start.task_id)
        tasks.lend_environment(record, caller, start.environment)
        await tasks.require_values(record)
        directory = record.directory
        variables = environment.inheritable(record.environment) | {PORT_VARIABLE: str(record.port)}
    elif start.task_id is not None or directory is None:
        raise CockpitError(Code.INVALID_OPTION, "Give either a task or a directory.")
    folder = existing_folder(directory)
    variables |= {"PWD": directory, HOME_VARIABLE: str(tasks.home.path)}
    script = f"exec {shlex.join([variables.get('SHELL') or '/bin/sh', '-c', start.command])}"
    return await shell.start(start.task_id, Command(script, folder, variables, KEPT_OUTPUT_BYTES))


@handlers.subscription
async def watch_shell(shell: Shell, watch: WatchShell, caller: Caller) -> AsyncGenerator[ShellRun, None]:
    async def changes(job: _Job) -> AsyncGenerator[ShellRun, None]:
        while job.run.status == "running":
            changed = job.changed
            yield job.run
            await changed.wait()
        yield job.run

    return changes(shell.jobs.get(watch.shell_id) or _Job(ShellRun(id=watch.shell_id, status="lost"), None))


@handlers.operation
async def stop_shell(shell: Shell, stop: StopShell, caller: Caller) -> Done:
    if (job := shell.jobs.get(stop.shell_id)) and job.following:
        job.stop()
        await asyncio.wait([job.following])
    return Done()


async def wire_shell(builder: ServerBuilder) -> None:
    shell = Shell(builder.tasks)
    builder.mount(shell, handlers)
    builder.run(shell.running())
