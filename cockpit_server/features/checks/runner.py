"""Runs a project's set-up and check on one commit.

Each run has a new worktree, so that nothing which other work left behind can make it pass. A note beside that worktree
says how to clear it away, which the next server does if this one cannot.
"""

import asyncio
import hashlib
import logging
import secrets
import socket
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cockpit_server.core.background import Background
from cockpit_server.features.checks.record import CheckRecords
from cockpit_server.features.review.setup import SOURCE_VARIABLE
from cockpit_server.features.review.teardown import TEARDOWN_SECONDS
from cockpit_server.host.messages import Command, CommandState
from cockpit_server.protocol.checks import CheckFailure
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.home import PORT_VARIABLE
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.text import plain
from cockpit_server.settings import environment
from cockpit_server.tasks.interface import CommandLostError, Tasks
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.workspaces import isolated_git, placement, setup_files
from cockpit_server.workspaces.combining import Files
from cockpit_server.workspaces.git import open_git, printable
from cockpit_server.workspaces.manifests import Manifest, atomic_write
from cockpit_server.workspaces.projects import SetupPlan

log = logging.getLogger(__name__)

KEPT_OUTPUT_BYTES = 64 * 1024
_CLOSING_SECONDS = 3


@dataclass
class Progress:
    """What a series of runs has come to. The runner fills it in."""

    command: str | None = None
    output: str = ""
    runs: int = 0


class _Place(Model):
    """A check's worktree."""

    manifest: Manifest  # of a task's worktree in the same repository
    root: Path  # holds the worktree, and any others as they lie around the task's
    others: list[Manifest] = []
    top: Path
    folder: Path  # where the commands run
    source: Path
    port: int
    teardown: str | None

    @property
    def note(self) -> Path:
        return self.root.with_name(f"{self.root.name}.json")


def plan_of(tasks: Tasks, record: TaskRecord) -> SetupPlan | None:
    """None unless the task has a worktree, in a project with a check."""
    is_present = record.worktree and record.worktree.state == "present"
    manifest = tasks.worktrees.manifest(record.id) if is_present else None
    return tasks.projects.check_of(manifest, record.project_id) if manifest else None


def variables_for(record: TaskRecord, given: Mapping[str, str] | None) -> dict[str, str]:
    """The owner's, and never a task's own, which another task may have chosen."""
    return environment.inheritable(given or record.owner_environment)


def key_of(plan: SetupPlan, files: Files) -> str:
    project = plan.project
    trees = [files.tree, *(other.tree for _, other in files.beside)]
    facts = (plan.source, trees, project.copy_files, project.setup_command, project.check_command)
    return hashlib.sha256(ascii(facts).encode()).hexdigest()


class Runner:
    def __init__(self, tasks: Tasks, records: CheckRecords) -> None:
        self._tasks, self._records = tasks, records
        self._root = tasks.home.path.resolve() / "checks"
        self._background = Background()
        self._clearings = defaultdict[Path, set[asyncio.Task[None]]](set)  # by repository

    def clear_leftovers(self) -> None:
        for note in self._root.glob("*.json"):
            with suppress(OSError, ValueError):
                self._clear_soon(_Place.model_validate_json(note.read_bytes()), environment.inheritable(None))

    async def close(self) -> None:
        if not self._tasks.commands.is_leaving:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._background.join(), _CLOSING_SECONDS)
        await self._background.cancel()

    async def check(
        self, plan: SetupPlan, files: Files, into: str, variables: Mapping[str, str], progress: Progress
    ) -> CheckFailure | None:
        """A failure names no tasks yet. A repository has one run at a time, since they may share a database."""
        key, repository = key_of(plan, files), plan.manifest.repository
        if await self._records.has_passed(key):
            return None
        async with self._tasks.lock(f"check {repository}"):
            if await self._records.has_passed(key):
                return None
            try:
                try:
                    failure = await self._attempt(plan, files, into, variables, progress)
                except CommandLostError:  # only once more, because it may be what kills the host
                    failure = await self._attempt(plan, files, into, variables, progress)
            except (*isolated_git.FAILURES, setup_files.TooMuchToCopyError, CommandLostError) as error:
                raise CockpitError(Code.CHECK_NOT_RUN, printable(f"Could not run the check: {error}")) from error
            if failure is None:
                self._records.save_pass(key)
            return failure

    async def _attempt(
        self, plan: SetupPlan, files: Files, into: str, variables: Mapping[str, str], progress: Progress
    ) -> CheckFailure | None:
        project, seconds = plan.project, int(self._tasks.settings.read_last_good()["checks.timeoutSeconds"] or 0)
        if clearings := self._clearings[plan.manifest.repository]:
            await asyncio.wait(clearings)
        place = self._new_place(plan, files)
        progress.runs += 1
        try:
            await self._check_out(place, plan, files, variables)
            for script in filter(None, (project.setup_command, project.check_command)):
                state = await self._run(place, script, variables, seconds or None, progress)
                if (status := state.exit_status) != 0:
                    return CheckFailure(
                        task_ids=[],
                        into=into,
                        command=script,
                        is_setup=script != project.check_command,
                        exit_status=status,
                        reason=f"did not end within {seconds} s" if status is None else f"exited with status {status}",
                        output=progress.output,
                    )
            return None
        finally:
            progress.command, progress.output = None, ""
            self._clear_soon(place, variables)

    def _new_place(self, plan: SetupPlan, files: Files) -> _Place:
        root = self._root / f"check-{secrets.token_hex(4)}"
        top = _top_in(root, plan.manifest)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        return _Place(
            manifest=plan.manifest,
            root=root,
            others=[manifest for manifest, _ in files.beside],
            top=top,
            folder=top / plan.folder.relative_to(plan.manifest.path),
            source=plan.source,
            port=port,
            teardown=plan.project.teardown_command,
        )

    async def _check_out(self, place: _Place, plan: SetupPlan, files: Files, variables: Mapping[str, str]) -> None:
        self._root.mkdir(exist_ok=True)
        with atomic_write(place.note) as file:
            file.write(place.model_dump_json().encode())
        async with open_git(self._tasks.spawner, self._root, variables) as git:
            for manifest, own in ((plan.manifest, files), *files.beside):
                top = _top_in(place.root, manifest)
                async with self._tasks.worktrees.lock(manifest):
                    await placement.add(git, manifest.repository, top, own.commit, "--detach")
                if setup := self._tasks.projects.setup_of(manifest, plan.project.id) if manifest.first else plan:
                    await setup_files.copy_all(await setup_files.plan_copy(git, setup, top))

    async def _run(
        self, place: _Place, script: str, variables: Mapping[str, str], seconds: int | None, progress: Progress
    ) -> CommandState:
        def show(state: CommandState) -> None:
            # The worktree will be gone, so a path is of use only from the root of the repository.
            progress.output = plain(state.output).replace(f"{place.top}/", "")

        own = {"PWD": str(place.folder), PORT_VARIABLE: str(place.port), SOURCE_VARIABLE: str(place.source)}
        commands, key = self._tasks.commands, place.root.name
        progress.command, progress.output = script, ""
        await commands.prepare(key, Command(script, place.folder, {**variables, **own}, KEPT_OUTPUT_BYTES, seconds))
        try:
            return await commands.wait(key, show)
        finally:
            commands.end(key)

    def _clear_soon(self, place: _Place, variables: Mapping[str, str]) -> None:
        if not self._tasks.commands.is_leaving:
            clearings = self._clearings[place.manifest.repository]
            clearings.add(clearing := self._background.start(self._clear(place, variables)))
            clearing.add_done_callback(clearings.discard)

    async def _clear(self, place: _Place, variables: Mapping[str, str]) -> None:
        if place.teardown and place.folder.is_dir():
            with suppress(OSError, CommandLostError):
                state = await self._run(place, place.teardown, variables, TEARDOWN_SECONDS, Progress())
                if state.exit_status != 0:
                    log.warning("The teardown after a check failed: %s", plain(state.output)[-1_000:])
        try:
            await asyncio.to_thread(placement.delete_tree, place.root)
            for manifest in (place.manifest, *place.others):
                async with self._tasks.worktrees.lock(manifest):
                    await placement.forget(manifest.repository, _top_in(place.root, manifest))
            place.note.unlink(missing_ok=True)
        except OSError as error:
            log.warning("Could not delete %s. The next server tries again: %s", place.top, error)


def _top_in(root: Path, manifest: Manifest) -> Path:
    return root / manifest.path.relative_to(manifest.group or manifest.path)
