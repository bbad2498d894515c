"""Sets up a new or restored worktree: copies its project's files, and then runs its project's command.

This is part of the agent's start, so the task counts as working, messages wait, and whatever ends a turn ends the set-
up. A set-up stays due until it has succeeded or is skipped.
"""

import asyncio
import logging
from dataclasses import dataclass
from pathlib import Path

from cockpit_server.core.timers import Timers
from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.host.processes.commands import run_to_end
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.home import PORT_VARIABLE
from cockpit_server.protocol.tasks import ErrorReason
from cockpit_server.protocol.text import one_line, plain
from cockpit_server.protocol.transcript import EntryKind, ToolCall, ToolStatus
from cockpit_server.protocol.workspaces import SETUP_STEP, Project
from cockpit_server.settings import environment
from cockpit_server.tasks import phases
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.workspaces import setup_files
from cockpit_server.workspaces.git import printable
from cockpit_server.workspaces.manifests import Manifest

log = logging.getLogger(__name__)

SOURCE_VARIABLE = "COCKPIT_SOURCE_DIRECTORY"
KEPT_OUTPUT_BYTES = 64 * 1024
SHOW_SECONDS = 0.5
_QUOTED_LINES = 10


@dataclass(frozen=True)
class SetupPlan:
    project: Project
    manifest: Manifest
    source: Path  # the project's folder
    folder: Path  # the same folder in the worktree


class Setups:
    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks
        self._running: dict[str, asyncio.Task[None]] = {}
        self._removed: set[str] = set()  # the tasks whose worktree has been removed
        self._output_timers = Timers(tasks.now)
        tasks.on.changed.add(self._on_task_changed)

    def load(self) -> None:
        for record in self._tasks.by_id.values():
            self._on_task_changed(record)

    def due(self, record: TaskRecord) -> SetupPlan | None:
        manifest = self._tasks.worktrees.manifest(record.id) if record.worktree else None
        project = self._tasks.projects.by_id.get(record.project_id or "")
        if not (manifest and manifest.needs_setup and project and (project.copy_files or project.setup_command)):
            return None
        # A worktree that was made from another one has the project's folder in the main checkout.
        for top in (manifest.source_top, manifest.repository.parent):
            if holders := [Path(path) for path in project.folders if (top / manifest.subfolder).is_relative_to(path)]:
                source = max(top, *holders, key=lambda path: len(path.parts))
                return SetupPlan(project, manifest, source, manifest.path / source.relative_to(top))
        return None

    async def run(self, record: TaskRecord) -> None:
        if setup := self.due(record):
            job = self._running[record.id] = asyncio.create_task(self._perform(record, setup))
            try:
                await asyncio.wait([job])
            finally:
                del self._running[record.id]
                job.cancel()
                await asyncio.wait([job])
            if not job.cancelled():  # else it was skipped
                job.result()
        if (manifest := self._tasks.worktrees.manifest(record.id)) and manifest.needs_setup:
            await self._tasks.worktrees.note_setup(record.id, is_over=True)

    async def skip(self, record: TaskRecord) -> None:
        await self._tasks.worktrees.note_setup(record.id, is_over=True)
        self._tasks.transcripts.note(record, "Set-up skipped.")
        if job := self._running.get(record.id):
            job.cancel()
        elif not record.completed_at:
            self._tasks.recover(record)
            self._start(record)

    def _on_task_changed(self, record: TaskRecord) -> None:
        if record.worktree and record.worktree.state == "removed":
            self._removed.add(record.id)
        elif record.id in self._removed:
            self._removed.remove(record.id)
            if self.due(record):
                self._start(record)

    def _start(self, record: TaskRecord) -> None:
        if not (record.completed_at or record.has_process or phases.is_busy(record)):
            self._tasks.wake(record)

    async def _perform(self, record: TaskRecord, setup: SetupPlan) -> None:
        self._tasks.transcripts.close_turn(record)  # a crash may have cut an earlier set-up short
        try:
            await self._copy(record, setup)
            if command := setup.project.setup_command:
                await self._run_command(record, setup, command)
        except (OSError, setup_files.TooMuchToCopyError) as error:
            raise AgentError(printable(f"The set-up failed: {error}."), ErrorReason.SETUP_FAILED) from error
        except CockpitError:
            raise
        except Exception as error:  # the agent must not work in a worktree that only seems to be ready
            log.exception("%s: unexpected error in its set-up", record.id)
            raise AgentError("The set-up failed unexpectedly. See server.log.", ErrorReason.SETUP_FAILED) from error

    async def _copy(self, record: TaskRecord, setup: SetupPlan) -> None:
        plan = await asyncio.to_thread(setup_files.plan_copy, setup.project.copy_files, setup.source, setup.folder)
        if plan.files:
            copied = [str((setup.folder / name).relative_to(setup.manifest.path)) for name in plan.files]
            await self._tasks.worktrees.note_setup(record.id, copied=list(map(printable, copied)))
            for name in plan.files:
                await asyncio.to_thread(setup_files.copy_file, setup.source / name, setup.folder / name)
            plan.remarks.insert(0, f"Copied {one_line(', '.join(map(str, plan.files[:50])), 200)}")
        if plan.remarks:
            self._tasks.transcripts.note(record, printable("\n".join(plan.remarks)))

    async def _run_command(self, record: TaskRecord, setup: SetupPlan, command: str) -> None:
        tasks, tool, output = self._tasks, ToolCall(name=SETUP_STEP, subject=command), bytearray()
        entry = tasks.transcripts.append(record, "tool", EntryKind.TOOL_CALL, tool=tool)
        tasks.show_activity(record, one_line(f"{tool.name} {command}", 80))
        variables = {"PWD": str(setup.folder), PORT_VARIABLE: str(record.port), SOURCE_VARIABLE: str(setup.source)}
        process_group = tasks.spawner.process_group(
            setup.folder, environment.inheritable(record.environment) | variables
        )

        def show() -> None:
            tool.output = plain(output.decode(errors="replace"))
            tasks.transcripts.save(record, entry)

        async def listen(stream: asyncio.StreamReader) -> None:
            while chunk := await stream.read(KEPT_OUTPUT_BYTES):
                output[:] = (output + chunk)[-KEPT_OUTPUT_BYTES:]
                if record.id not in self._output_timers:
                    self._output_timers.after(record.id, SHOW_SECONDS, show)

        try:
            tool.exit_code = await run_to_end(process_group, ["/bin/sh", "-c", command], listen)
        finally:
            self._output_timers.cancel(record.id)
            tool.status = {None: ToolStatus.INTERRUPTED, 0: ToolStatus.DONE}.get(tool.exit_code, ToolStatus.FAILED)
            show()
            tasks.show_activity(record, None)
        if tool.exit_code:
            last_lines = "\n".join(tool.output.rstrip().split("\n")[-_QUOTED_LINES:])[-2_000:]
            message = f"The set-up command exited with status {tool.exit_code}.\n{last_lines}".strip()
            raise AgentError(message, ErrorReason.SETUP_FAILED)
