"""The hooks and their runs. Each hook has a queue and runs one command at a time, so a slow one delays only itself."""

import asyncio
import json
import logging
import os
import secrets
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from cockpit_server.core.dispatch.background import Background
from cockpit_server.core.store.store import Store
from cockpit_server.features.hooks import triggers
from cockpit_server.features.hooks.triggers import Firing, variables
from cockpit_server.host.processes.commands import run_to_end
from cockpit_server.protocol import limits
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.events import HookTripped
from cockpit_server.protocol.home import HOME_VARIABLE
from cockpit_server.protocol.hooks import Hook, HookEvent, HookRun, RunStatus
from cockpit_server.protocol.text import plain
from cockpit_server.settings import environment
from cockpit_server.tasks.interface import Tasks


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


async def execute(tasks: Tasks, hook: Hook, run: HookRun, firing: Firing) -> None:
    """Fills in how `run` went. When this returns, all that the command started has ended."""
    document, inherited = firing.document(run), environment.inheritable(None)
    own = {HOME_VARIABLE: str(tasks.home.path), "PATH": f"{tasks.home.bin}:{inherited.get('PATH', os.defpath)}"}
    # Not the task's folder, where an agent could have planted what the command then loads.
    process_group = tasks.spawner.process_group(Path.home(), inherited | own | variables(document))
    output = bytearray()

    async def listen(stream: asyncio.StreamReader) -> None:
        while chunk := await stream.read(limits.MIB):
            output[:] = (output + chunk)[-limits.HOOK_OUTPUT_BYTES :]

    try:
        with TemporaryDirectory(dir=tasks.home.scratch) as folder:
            script, event = Path(folder, "hook"), Path(folder, "event.json")
            script.write_text(hook.run if hook.run.startswith("#!") else f"#!/bin/sh\n{hook.run}", encoding="utf-8")
            script.chmod(0o700)
            event.write_text(json.dumps(document, ensure_ascii=False, separators=(",", ":")) + "\n", encoding="utf-8")
            run.exit_code = await run_to_end(process_group, [str(script)], listen, hook.timeout_seconds, stdin=event)
        run.status = RunStatus.FAILED if run.exit_code else RunStatus.SUCCEEDED
    except TimeoutError:
        run.status = RunStatus.TIMED_OUT
    except OSError as error:
        run.status, run.reason = RunStatus.FAILED, f"It could not be started: {error}."
    finally:
        run.output = plain(output.decode(errors="replace"))


log = logging.getLogger(__name__)
QUIT_SECONDS = 5


@dataclass
class _Lane:
    waiting: deque[tuple[HookRun, Firing]] = field(default_factory=deque)
    recent: deque[tuple[datetime, str]] = field(default_factory=deque)  # the last minute's firings, by subject
    failures: int = 0
    changed: asyncio.Event = field(default_factory=asyncio.Event)
    worker: asyncio.Task[None] | None = None


class Hooks:
    def __init__(self, tasks: Tasks) -> None:
        self.tasks = tasks
        self.by_id: dict[str, Hook] = {}
        self.history = History(tasks.store)
        self._lanes: dict[str, _Lane] = {}
        self._background = Background()
        self._is_open = False

    async def load(self) -> None:
        for hook_id, body in await self.tasks.store.read("SELECT id, body FROM hooks ORDER BY rowid"):
            self.by_id[hook_id], self._lanes[hook_id] = Hook.model_validate_json(body), _Lane()
        for run, firing in await self.history.recover():
            self._lanes[run.hook_id].waiting.append((run, firing))

    def open(self) -> None:
        self._is_open = True
        self.fire(Firing(event=HookEvent.APP_READY, at=self.tasks.now()))
        for hook_id in self.by_id:
            self._wake(hook_id)

    async def close(self) -> None:
        """What has yet to start waits for the next server."""
        self._is_open = False
        quitting = Firing(event=HookEvent.APP_QUIT, at=self.tasks.now())
        for hook in self.by_id.values():
            self._wake(hook.id)
            if hook.enabled and hook.event is quitting.event and not self.tasks.store.failure:
                self._background.start(self.run_now(hook, quitting))
        with suppress(TimeoutError):
            await asyncio.wait_for(self._background.join(), QUIT_SECONDS)
        await self._background.cancel()

    def get(self, hook_id: str) -> Hook:
        if hook := self.by_id.get(hook_id):
            return hook
        raise CockpitError(Code.HOOK_NOT_FOUND, f"There is no hook {hook_id!r}. See `cockpit hooks list`.")

    def save(self, hook: Hook) -> None:
        before, lane = self.by_id.get(hook.id, hook), self._lanes.setdefault(hook.id, _Lane())
        self.by_id[hook.id] = hook
        self.tasks.store.write(
            "INSERT INTO hooks VALUES (?, ?) ON CONFLICT DO UPDATE SET body = excluded.body",
            *(hook.id, hook.model_dump_json()),
        )
        if not hook.enabled:
            self._empty(lane, hook.disabled_reason or "The hook was turned off.")
        elif hook.event is not before.event:
            self._empty(lane, "The hook was given another event.")
        self._wake(hook.id)

    def remove(self, hook: Hook) -> None:
        del self.by_id[hook.id]
        self._empty(self._lanes.pop(hook.id), "The hook was removed.")
        self.tasks.store.write("DELETE FROM hooks WHERE id = ?", hook.id)

    def fire(self, firing: Firing, key: str | None = None) -> list[HookRun]:
        """Queue a run of each hook that matches, in the caller's transaction."""
        taking = [
            hook for hook in self.by_id.values() if hook.enabled and (hook.event, hook.key) == (firing.event, key)
        ]
        return [self._queue(hook, firing) for hook in taking if triggers.match(hook.filters, firing)]

    async def run_now(self, hook: Hook, firing: Firing, is_test: bool = False) -> HookRun:
        run = _new_run(hook, firing, is_test)
        self.history.add(run)
        await self._run(hook, run, firing)
        return run

    def _queue(self, hook: Hook, firing: Firing) -> HookRun:
        lane, run = self._lanes[hook.id], _new_run(hook, firing)
        self.history.add(run, firing)
        if run.depth > limits.HOOK_DEPTH:
            self._skip(run, f"{limits.HOOK_DEPTH} hook runs in a row have each caused the next.")
            return run
        while lane.recent and abs(firing.at - lane.recent[0][0]) > timedelta(minutes=1):
            lane.recent.popleft()
        replaced = next((it for it in lane.waiting if hook.debounce_seconds and it[1].subject == firing.subject), None)
        if replaced:
            lane.waiting.remove(replaced)
            self.history.drop(replaced[0])
        else:
            lane.recent.append((firing.at, firing.subject))
        lane.waiting.append((run, firing))
        if sum(subject == firing.subject for _, subject in lane.recent) > limits.HOOK_FIRINGS_A_MINUTE:
            self._trip(hook, f"It fired over {limits.HOOK_FIRINGS_A_MINUTE} times in a minute for the same thing.")
        elif len(lane.waiting) > limits.HOOK_QUEUE:
            self._trip(hook, f"Over {limits.HOOK_QUEUE} of its runs were waiting.")
        self._wake(hook.id)
        return run

    def _wake(self, hook_id: str) -> None:
        lane = self._lanes[hook_id]
        lane.changed.set()
        if self._is_open and lane.waiting and (lane.worker is None or lane.worker.done()):
            lane.worker = self._background.start(self._work(hook_id, lane))

    async def _work(self, hook_id: str, lane: _Lane) -> None:
        while self._is_open and lane.waiting:
            hook, (run, firing) = self.by_id[hook_id], lane.waiting[0]
            early = hook.debounce_seconds - (self.tasks.now() - run.fired_at).total_seconds()
            if 0 < early <= hook.debounce_seconds:  # more, and the clock was set back
                lane.changed.clear()
                with suppress(TimeoutError):
                    await asyncio.wait_for(lane.changed.wait(), early)
                continue
            lane.waiting.popleft()
            await self._run(hook, run, firing)
            lane.failures = 0 if run.status is RunStatus.SUCCEEDED else lane.failures + 1
            if lane.failures >= limits.HOOK_FAILURES_IN_A_ROW and hook_id in self.by_id:
                self._trip(self.by_id[hook_id], f"It failed {lane.failures} times in a row.")

    async def _run(self, hook: Hook, run: HookRun, firing: Firing) -> None:
        run.status, run.started_at, began = RunStatus.RUNNING, self.tasks.now(), time.monotonic()
        self.history.save(run)
        try:
            await self.tasks.store.settled()  # after a crash from here on, it must not start again
            await execute(self.tasks, hook, run, firing)
        finally:
            if run.status is RunStatus.RUNNING:
                run.status = RunStatus.INTERRUPTED
            run.duration_ms = round((time.monotonic() - began) * 1000)
            self.history.save(run)

    def _trip(self, hook: Hook, reason: str) -> None:
        log.warning("Hook %s was turned off. %s", hook.id, reason)
        self.save(hook.model_copy(update={"enabled": False, "disabled_reason": reason}))
        self.tasks.events.append(HookTripped(hook_id=hook.id, name=hook.name, reason=reason))

    def _empty(self, lane: _Lane, reason: str) -> None:
        while lane.waiting:
            self._skip(lane.waiting.popleft()[0], reason)
        lane.recent.clear()
        lane.failures = 0
        lane.changed.set()

    def _skip(self, run: HookRun, reason: str) -> None:
        run.status, run.reason = RunStatus.SKIPPED, reason
        self.history.save(run)


def _new_run(hook: Hook, firing: Firing, is_test: bool = False) -> HookRun:
    return HookRun(
        id=f"hookrun_{secrets.token_hex(6)}",
        hook_id=hook.id,
        hook_name=hook.name,
        event=firing.event,
        task_id=firing.task.id if firing.task else None,
        is_test=is_test,
        depth=firing.depth + 1,
        fired_at=firing.at,
    )
