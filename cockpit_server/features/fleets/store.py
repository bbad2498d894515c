"""Stores Runs and their logs. Every Run's record is in memory; its nodes are loaded if it is active or is read."""

import asyncio
import shutil
from pathlib import Path

from cockpit_server.core.store.feed import Changes
from cockpit_server.features.fleets import library
from cockpit_server.features.fleets.language.grammar import suggestion
from cockpit_server.features.fleets.record import (
    ACTIVE,
    FINAL,
    Attempt,
    NodeOutcome,
    NodeState,
    OpenRun,
    RunConfig,
    RunRecord,
)
from cockpit_server.protocol import limits
from cockpit_server.protocol.browsers import IdentityUsage
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.fleets import LogEntry, NodeStatus
from cockpit_server.protocol.text import one_line
from cockpit_server.tasks.browser_identities import IdentityUser
from cockpit_server.tasks.interface import Tasks


class RunStore:
    def __init__(self, tasks: Tasks) -> None:
        self.records: dict[str, RunRecord] = {}  # oldest first
        self.opened: dict[str, OpenRun] = {}
        self.changes = Changes()
        self._tasks = tasks
        self._store = tasks.store
        tasks.browser_identities.users.append(IdentityUser(self._identity_usages, self._replace_identity))

    async def load(self) -> None:
        for run_id, body in await self._store.read("SELECT id, body FROM fleet_runs ORDER BY rowid"):
            self.records[run_id] = RunRecord.model_validate_json(body)
            if not self.records[run_id].status.has_ended:
                await self.open(run_id)

    def record(self, run_id: str) -> RunRecord:
        if record := self.records.get(run_id):
            return record
        raise CockpitError(Code.FLEET_RUN_NOT_FOUND, f"There is no Run {run_id!r}. See `cockpit fleet list --runs`.")

    async def open(self, run_id: str) -> OpenRun:
        if run := self.opened.get(run_id):
            return run
        config = await self.read_config(run_id)
        plan = await asyncio.to_thread(
            library.make_plan, Path(config.path), config.definition, config.args, config.overrides
        )
        rows = await self._store.read("SELECT body FROM fleet_nodes WHERE run_id = ? ORDER BY rowid", run_id)
        run = OpenRun(self.record(run_id), config, plan, environment=self._tasks.recall_environment(run_id))
        for (body,) in rows:
            run.put(NodeState.model_validate_json(body))
        return self.opened.setdefault(run_id, run)

    async def read_config(self, run_id: str) -> RunConfig:
        rows = await self._store.read("SELECT body FROM fleet_terms WHERE run_id = ?", self.record(run_id).run_id)
        self.record(run_id)  # raises if the Run was removed meanwhile
        return RunConfig.model_validate_json(rows[0][0])

    def node(self, run: OpenRun, node_id: str) -> NodeState:
        if state := run.nodes.get(node_id):
            return state
        message = f"{run.id} has no node {node_id!r}.{suggestion(node_id, list(run.nodes))}"
        raise CockpitError(Code.FLEET_NODE_NOT_FOUND, message)

    def folder(self, run_id: str) -> Path:
        return self._tasks.home.path / "fleet-runs" / run_id

    def add(self, run: OpenRun) -> None:
        self.records[run.id], self.opened[run.id] = run.record, run
        self._store.write("INSERT INTO fleet_runs VALUES (?, ?)", run.id, run.record.model_dump_json())
        self.save_config(run)
        for state in run.nodes.values():
            self.save_node(run, state)

    def save(self, run: OpenRun) -> None:
        self._store.write("UPDATE fleet_runs SET body = ? WHERE id = ?", run.record.model_dump_json(), run.id)
        self.changes.announce(run.id)

    def save_config(self, run: OpenRun) -> None:
        self._tasks.remember_environment(run.id, run.environment)
        self._store.write("REPLACE INTO fleet_terms VALUES (?, ?)", run.id, run.config.model_dump_json())

    def save_node(self, run: OpenRun, state: NodeState) -> None:
        run.put(state)
        self._store.write(
            "INSERT INTO fleet_nodes VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET body = excluded.body",
            *(run.id, state.id, state.model_dump_json()),
        )

    def set_node_status(self, run: OpenRun, state: NodeState, outcome: NodeOutcome) -> None:
        """Every change of a node's status passes through here."""
        record, before, after = run.record, state.status, outcome.status
        if after is NodeStatus.PENDING:
            state.attempt = Attempt()
        state.status, attempt = after, state.attempt
        attempt.failure_reason, attempt.error = outcome.reason, outcome.error
        if after in ACTIVE:
            attempt.started_at, attempt.ended_at = attempt.started_at or self._tasks.now(), None
        elif attempt.started_at:
            attempt.ended_at = self._tasks.now()
        if "." not in state.id:
            record.finished_node_count += (after in FINAL) - (before in FINAL)
        record.interrupted_node_count += (after is NodeStatus.INTERRUPTED) - (before is NodeStatus.INTERRUPTED)
        if after is not NodeStatus.PENDING:
            attempt.seq = self.log(run, ": ".join(filter(None, [after, outcome.error])), state.id)
        self.save_node(run, state)

    def log(self, run: OpenRun, text: str, node_id: str | None = None) -> int:
        run.record.latest_seq += 1
        entry = LogEntry(seq=run.record.latest_seq, at=self._tasks.now(), node=node_id, text=one_line(text, 500))
        self._store.write("INSERT INTO fleet_log VALUES (?, ?, ?)", run.id, entry.seq, entry.model_dump_json())
        self.save(run)
        return entry.seq

    async def read_log(self, run_id: str) -> list[LogEntry]:
        sql = "SELECT body FROM fleet_log WHERE run_id = ? ORDER BY seq"
        return await self._store.read_parsed(LogEntry.model_validate_json, sql, run_id)

    def remove(self, run_id: str) -> None:
        """The Run's tasks remain as ordinary tasks, with their worktrees."""
        del self.records[run_id]
        self.opened.pop(run_id, None)
        self._tasks.remember_environment(run_id, None)
        self._store.write("DELETE FROM fleet_runs WHERE id = ?", run_id)
        self._store.after_commit(lambda: shutil.rmtree(self.folder(run_id), ignore_errors=True))
        self.changes.announce(run_id)
        for task in list(self._tasks.by_id.values()):
            if task.fleet_run_id == run_id:
                self._tasks.relabel(task, fleet_run_id=None, fleet_node=None)

    def prune(self) -> None:
        ended = sorted((record.ended_at, run_id) for run_id, record in self.records.items() if record.ended_at)
        for _, run_id in ended[: -limits.KEPT_FLEET_RUNS]:
            self.remove(run_id)

    def _identity_usages(self, identity_id: str) -> list[IdentityUsage]:
        return [
            IdentityUsage(kind="run", id=run.id, name=run.record.title)
            for run in self.opened.values()
            if not run.record.status.has_ended
            and any(options.browser_identity == identity_id for options in run.config.launch_options.values())
        ]

    def _replace_identity(self, old_id: str, new_id: str) -> None:
        for run in (self.opened[usage.id] for usage in self._identity_usages(old_id)):
            for options in run.config.launch_options.values():
                if options.browser_identity == old_id:
                    options.browser_identity = new_id
            self.save_config(run)
