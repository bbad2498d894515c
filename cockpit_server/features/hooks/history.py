"""The stored runs: those that wait, with their firings, and the newest of those that are over."""

from cockpit_server.core.store.store import Store
from cockpit_server.features.hooks.firing import Firing
from cockpit_server.protocol import limits
from cockpit_server.protocol.hooks import HookRun, RunStatus


class History:
    def __init__(self, store: Store) -> None:
        self._store = store

    def add(self, run: HookRun, firing: Firing | None = None) -> None:
        self._store.write(
            "INSERT INTO hook_runs VALUES (NULL, ?, ?, ?, ?, ?)",
            *(run.id, run.hook_id, run.status, run.model_dump_json(), firing and firing.model_dump_json()),
        )
        self._store.write(
            "DELETE FROM hook_runs WHERE seq <= (SELECT max(seq) FROM hook_runs) - ? AND status NOT IN (?, ?)",
            *(limits.KEPT_HOOK_RUNS, RunStatus.QUEUED, RunStatus.RUNNING),
        )

    def save(self, run: HookRun) -> None:
        self._store.write(
            "UPDATE hook_runs SET status = ?, body = ?, firing = NULL WHERE id = ?",
            *(run.status, run.model_dump_json(), run.id),
        )

    def drop(self, run: HookRun) -> None:
        self._store.write("DELETE FROM hook_runs WHERE id = ?", run.id)

    async def newest(self, hook_id: str | None, limit: int) -> list[HookRun]:
        sql = "SELECT body FROM hook_runs WHERE hook_id = coalesce(?, hook_id) ORDER BY seq DESC LIMIT ?"
        return [HookRun.model_validate_json(body) for (body,) in await self._store.read(sql, hook_id, limit)]

    async def recover(self) -> list[tuple[HookRun, Firing]]:
        """The runs that still wait. One that had started may have had its effect, so it is never repeated."""
        for (body,) in await self._store.read("SELECT body FROM hook_runs WHERE status = ?", RunStatus.RUNNING):
            self.save(HookRun.model_validate_json(body).model_copy(update={"status": RunStatus.INTERRUPTED}))
        rows = await self._store.read("SELECT body, firing FROM hook_runs WHERE firing NOT NULL ORDER BY seq")
        return [(HookRun.model_validate_json(body), Firing.model_validate_json(firing)) for body, firing in rows]
