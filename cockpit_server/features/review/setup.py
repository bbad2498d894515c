"""Sets up a new or restored worktree: copies its project's files, and then runs its project's command.

This is part of the agent's start, so the task counts as working, messages wait, and whatever ends a turn ends the set-
up. A set-up stays due until it has succeeded or is skipped.
"""

import asyncio
import glob
import logging
import shlex
from contextlib import suppress
from pathlib import Path

from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.host.messages import Command, CommandState
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.home import PORT_VARIABLE
from cockpit_server.protocol.operations.projects import SetProjectSetup
from cockpit_server.protocol.tasks import ErrorReason
from cockpit_server.protocol.text import one_line, plain
from cockpit_server.protocol.transcript import Entry, EntryKind, ToolCall, ToolStatus
from cockpit_server.protocol.workspaces import SETUP_STEP, Project
from cockpit_server.settings import environment
from cockpit_server.tasks import phases
from cockpit_server.tasks.interface import CommandLostError, Tasks
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.workspaces import setup_files
from cockpit_server.workspaces.git import Git, GitError, named, open_git, printable
from cockpit_server.workspaces.manifests import Manifest
from cockpit_server.workspaces.projects import SetupPlan

log = logging.getLogger(__name__)

SOURCE_VARIABLE = "COCKPIT_SOURCE_DIRECTORY"
KEPT_OUTPUT_BYTES = 64 * 1024
_QUOTED_LINES = 10


class Setups:
    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks
        self._running: dict[str, asyncio.Task[None]] = {}
        self._removed: set[str] = set()  # the tasks whose worktree has been removed
        self._inherited: dict[str, Entry] = {}  # by task: the entry of a command that an earlier server began
        tasks.on.changed.add(self._on_task_changed)
        tasks.on.removing.add(self._drop_inherited)

    def load(self) -> None:
        for record in self._tasks.by_id.values():
            for entry in self._tasks.transcripts.open_entries(record):
                if entry.tool and entry.tool.name == SETUP_STEP and self._tasks.commands.claim(_key(record)):
                    self._inherited[record.id] = entry
            self._on_task_changed(record)

    def due(self, record: TaskRecord) -> SetupPlan | None:
        manifest = self._tasks.worktrees.manifest(record.id) if record.worktree else None
        if not (manifest and manifest.needs_setup) or manifest.untrusted_fork:
            return None
        plans = plans_of(self._tasks, record)
        return plans[0] if plans[0].project.setup_command or any(map(_has_files_to_copy, plans)) else None

    async def run(self, record: TaskRecord) -> None:
        is_new = not (record.has_started or record.sessions)
        if record.id in self._inherited or self.due(record):
            job = self._running[record.id] = asyncio.create_task(self._perform(record))
            try:
                await asyncio.wait([job])
            finally:
                del self._running[record.id]
                job.cancel()
                await asyncio.wait([job])
            if not job.cancelled():  # else it was skipped
                job.result()
        await self._put_back_edits(record)  # after a crash
        if (manifest := self._tasks.worktrees.manifest(record.id)) and manifest.needs_setup:
            await self._tasks.worktrees.note_setup(record.id, is_over=True)
        if is_new and record.worktree and record.worktree.note:
            self._tasks.transcripts.note(record, record.worktree.note)
        if manifest and is_new and not manifest.untrusted_fork:
            await self._name_what_is_lacking(record, manifest)

    async def skip(self, record: TaskRecord) -> None:
        await self._tasks.worktrees.note_setup(record.id, is_over=True)
        self._tasks.transcripts.note(record, "Set-up skipped.")
        self._drop_inherited(record)
        if job := self._running.get(record.id):
            job.cancel()
        elif not record.completed_at:
            self._tasks.recover(record)
            self._start(record)

    def _drop_inherited(self, record: TaskRecord) -> None:
        if entry := self._inherited.pop(record.id, None):
            self._close(record, entry)

    def _on_task_changed(self, record: TaskRecord) -> None:
        if record.turn is None:
            self._drop_inherited(record)
        if record.worktree and record.worktree.state == "removed":
            self._removed.add(record.id)
        elif record.id in self._removed:
            self._removed.remove(record.id)
            if self.due(record):
                self._start(record)

    def _start(self, record: TaskRecord) -> None:
        if not (record.completed_at or record.has_process or phases.is_busy(record)):
            self._tasks.wake(record)

    async def _perform(self, record: TaskRecord) -> None:
        try:
            await self._attempt_at_most_twice(record)
        except (OSError, GitError, setup_files.TooMuchToCopyError) as error:
            raise AgentError(printable(f"The set-up failed: {error}."), ErrorReason.SETUP_FAILED) from error
        except CockpitError:
            raise
        except Exception as error:  # the agent must not work in a worktree that only seems to be ready
            log.exception("%s: unexpected error in its set-up", record.id)
            raise AgentError("The set-up failed unexpectedly. See server.log.", ErrorReason.SETUP_FAILED) from error

    async def _attempt_at_most_twice(self, record: TaskRecord) -> None:
        """A set-up that dies with its host is begun again. Only once, because it may be what kills the host."""
        try:
            await self._attempt(record)
        except CommandLostError:
            await self._attempt(record)

    async def _attempt(self, record: TaskRecord) -> None:
        if entry := self._inherited.pop(record.id, None):
            await self._follow(record, entry)
        elif setup := self.due(record):
            self._tasks.transcripts.close_turn(record)  # a crash may have cut an earlier set-up short
            await self._copy(record)
            if command := setup.project.setup_command:
                for each in self._tasks.worktrees.manifests(record.id):
                    await asyncio.to_thread(setup_files.hold_edits, self._tasks.worktrees.archive(each), each.path)
                await self._follow(record, await self._begin(record, setup, command))

    async def _copy(self, record: TaskRecord) -> None:
        tasks, setups = self._tasks, plans_of(self._tasks, record)
        async with open_git(tasks.spawner, tasks.home.scratch, environment.inheritable(None)) as git:
            plans = [await setup_files.plan_copy(git, setup, setup.manifest.path) for setup in setups]
        remarks = []
        for setup, plan in zip(setups, plans, strict=True):
            if plan.files or plan.links:
                copied = [printable(str(name)) for name in (*plan.files, *plan.links)]
                await tasks.worktrees.note_setup(setup.manifest.task_id, copied=copied)
                await setup_files.copy_all(plan)
                where = f" in {plan.top.name}" if plans[1:] else ""
                remarks.append(f"Copied {one_line(', '.join(copied[:50]), 200)}{where}")
            remarks += plan.remarks
        unmatched = (pattern for pattern in plans[0].unmatched if all(pattern in plan.unmatched for plan in plans))
        if remarks := [*remarks, *(f"No file matches {pattern}." for pattern in unmatched)]:
            tasks.transcripts.note(record, printable("\n".join(remarks)))

    async def _name_what_is_lacking(self, record: TaskRecord, manifest: Manifest) -> None:
        """For whoever could not be asked before the repository's first worktree was made."""
        tasks, project = self._tasks, plans_of(self._tasks, record)[0].project
        if not tasks.worktrees.is_first_of(manifest.repository, record.id):
            return
        with suppress(GitError):
            async with open_git(tasks.spawner, tasks.home.scratch, environment.inheritable(None)) as git:
                known = tasks.projects.by_id.get(project.id)
                files, call = await copy_offer(git, known, manifest.source_top, manifest.source_directory)
            if call and not all((manifest.path / name).exists() for name in files):
                options = (word for pattern in call.copy_files or [] for word in ("--copy", pattern))
                command = shlex.join(["cockpit", "project", "setup", call.project, *options])
                advice = f"To copy that into new worktrees, run `{command}`."
                tasks.transcripts.note(record, f"This worktree lacks {named(files)}. {advice}")

    async def _begin(self, record: TaskRecord, setup: SetupPlan, script: str) -> Entry:
        tasks = self._tasks
        await tasks.commands.prepare(_key(record), await command_for(tasks, record, setup, script))
        tasks.show_activity(record, one_line(f"{SETUP_STEP} {script}", 80))
        tasks.save(record)  # with its port
        return tasks.transcripts.append(
            record, "tool", EntryKind.TOOL_CALL, tool=ToolCall(name=SETUP_STEP, subject=script)
        )

    async def _follow(self, record: TaskRecord, entry: Entry) -> None:
        tasks, tool = self._tasks, entry.tool
        assert tool

        def show(state: CommandState) -> None:
            tool.output = plain(state.output)
            tasks.transcripts.save(record, entry)

        try:
            status = (await tasks.commands.wait(_key(record), show)).exit_status
            await self._put_back_edits(record)
            if status == 0:  # while the entry is open, so that no crash finds the set-up both due and not running
                await tasks.worktrees.note_setup(record.id, is_over=True)
            tool.exit_code = status
        finally:
            if tool.exit_code is not None or not tasks.commands.is_leaving:
                self._close(record, entry)
                await self._put_back_edits(record)  # if it was cut short
        if tool.exit_code:
            last_lines = "\n".join(tool.output.rstrip().split("\n")[-_QUOTED_LINES:])[-2_000:]
            message = f"The set-up command exited with status {tool.exit_code}.\n{last_lines}".strip()
            raise AgentError(message, ErrorReason.SETUP_FAILED)

    async def _put_back_edits(self, record: TaskRecord) -> None:
        worktrees = self._tasks.worktrees
        for each in worktrees.manifests(record.id):
            if names := await asyncio.to_thread(setup_files.put_back_edits, worktrees.archive(each), each.path):
                edits = named(sorted(each.prefix + name for name in names))
                self._tasks.transcripts.note(record, f"Put back {edits}, which the set-up had overwritten.")

    def _close(self, record: TaskRecord, entry: Entry) -> None:
        assert entry.tool
        entry.tool.status = {None: ToolStatus.INTERRUPTED, 0: ToolStatus.DONE}.get(
            entry.tool.exit_code, ToolStatus.FAILED
        )
        self._tasks.transcripts.save(record, entry)
        self._tasks.show_activity(record, None)
        self._tasks.commands.end(_key(record))


def plans_of(tasks: Tasks, record: TaskRecord) -> list[SetupPlan]:
    """One for each of the task's worktrees. `.worktreeinclude` needs no project, so an empty one stands in."""
    return [
        tasks.projects.setup_of(manifest, record.project_id)
        or SetupPlan(tasks.projects.draft("", []), manifest, manifest.source_top, manifest.path)
        for manifest in tasks.worktrees.manifests(record.id)
    ]


async def command_for(
    tasks: Tasks, record: TaskRecord, setup: SetupPlan, script: str, seconds: int | None = None
) -> Command:
    await tasks.require_values(record)
    variables = {"PWD": str(setup.folder), PORT_VARIABLE: str(record.port or ""), SOURCE_VARIABLE: str(setup.source)}
    inherited = environment.inheritable(record.environment)
    return Command(script, setup.folder, inherited | variables, KEPT_OUTPUT_BYTES, seconds)


async def copy_offer(
    git: Git, project: Project | None, top: Path, directory: Path
) -> tuple[list[str], SetProjectSetup | None]:
    """Files such as `.env`, and the call that has them copied. Nothing, once the owner has said what to copy."""
    if (project and project.copy_files) or (top / setup_files.INCLUDE_FILE).exists():
        return [], None
    folders = (Path(folder) for folder in (project.folders if project else []) if directory.is_relative_to(folder))
    source = max([top, *folders], key=lambda path: len(path.parts))
    if not (files := await setup_files.usually_copied(git, source)):
        return [], None
    globs = [f"[~]{name[1:]}" if name.startswith("~") else name for name in map(glob.escape, files)]
    return files, SetProjectSetup(project=project.id if project else str(top), folder=str(top), copy_files=globs)


def _has_files_to_copy(setup: SetupPlan) -> bool:
    return bool(setup.project.copy_files) or (setup.source_top / setup_files.INCLUDE_FILE).is_file()


def _key(record: TaskRecord) -> str:
    return f"set-up {record.id}"
