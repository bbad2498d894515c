"""The files as a task without a worktree found them, so that what was uncommitted then is not taken for its work."""

import asyncio
import logging
import shutil
from pathlib import Path

from cockpit_server.core.checkouts import checkout_holding
from cockpit_server.core.store.files import write_whole
from cockpit_server.features.review import lens, working_tree
from cockpit_server.protocol.model import Model
from cockpit_server.settings import environment
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.workspaces.git import open_git

log = logging.getLogger(__name__)
PATIENCE_SECONDS = 10  # the agent waits for this


class Baseline(Model):
    repository: Path
    tree: str
    left_out: dict[str, str]  # the stamps of what the tree lacks


class Baselines:
    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks
        tasks.on.removing.add(self._forget)

    def objects(self, record: TaskRecord) -> Path:
        """Holds what the tree needs and the repository lacks."""
        return self._tasks.home.path / "baselines" / record.id

    async def read(self, record: TaskRecord) -> Baseline | None:
        async with self._tasks.lock(f"baseline {record.id}"):
            file = self._file(record)
            return Baseline.model_validate_json(file.read_bytes()) if file.exists() else None

    async def take(self, record: TaskRecord) -> None:
        if record.has_started or record.sessions:
            return
        self._forget(record)  # that of a start that failed, perhaps in another folder
        if not checkout_holding(Path(record.directory)):
            return
        try:
            async with self._tasks.lock(f"baseline {record.id}"), asyncio.timeout(PATIENCE_SECONDS):
                write_whole(self._file(record), (await self._look(record)).model_dump_json())
        except lens.FAILURES as error:
            log.warning("%s starts without a baseline for its diff: %r", record.id, error)
            self._forget(record)

    async def _look(self, record: TaskRecord) -> Baseline:
        tasks = self._tasks
        async with open_git(tasks.spawner, tasks.home.scratch, environment.inheritable(None)) as git:
            checkout = await lens.locate(git, Path(record.directory))
            async with lens.open_lens(git, checkout, tasks.home.scratch, self.objects(record)) as own:
                untracked = await working_tree.find_untracked(own, checkout.top)
                tree = await working_tree.write_tree(own, untracked)
        stamps = {path: left_out.stamp for path, left_out in untracked.left_out.items()}
        return Baseline(repository=checkout.repository, tree=tree, left_out=stamps)

    def _file(self, record: TaskRecord) -> Path:
        return self.objects(record) / "baseline.json"

    def _forget(self, record: TaskRecord) -> None:
        shutil.rmtree(self.objects(record), ignore_errors=True)
