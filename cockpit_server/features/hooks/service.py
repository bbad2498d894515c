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
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from cockpit_server.core.background import Background
from cockpit_server.core.store.store import Store
from cockpit_server.core.timers import Timers
from cockpit_server.features.hooks import triggers
from cockpit_server.features.hooks.triggers import Trigger, variables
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

    def add(self, run: HookRun, trigger: Trigger | None = None) -> None:
        self._store.write(
            "INSERT INTO hook_runs VALUES (NULL, ?, ?, ?, ?, ?)",
            *(run.id, run.hook_id, run.status, run.model_dump_json(), trigger and trigger.model_dump_json()),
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
        return await self._store.read_parsed(HookRun.model_validate_json, sql, hook_id, limit)

    async def recover(self) -> list[tuple[HookRun, Trigger]]:
        """The runs that still wait. One that had started may have had its effect, so it is never repeated."""
        for (body,) in await self._store.read("SELECT body FROM hook_runs WHERE status = ?", RunStatus.RUNNING):
            self.save(HookRun.model_validate_json(body).model_copy(update={"status": RunStatus.INTERRUPTED}))
        rows = await self._store.read("SELECT body, firing FROM hook_runs WHERE firing NOT NULL ORDER BY seq")
        return [(HookRun.model_validate_json(body), Trigger.model_validate_json(trigger)) for body, trigger in rows]


async def execute(tasks: Tasks, hook: Hook, run: HookRun, trigger: Trigger) -> None:
    """Run the command, and record the result in `run`. When this returns, every process that it started has ended."""
    document, inherited = trigger.document(run), environment.inheritable(None)
    own = {HOME_VARIABLE: str(tasks.home.path), "PATH": f"{tasks.home.bin}:{inherited.get('PATH', os.defpath)}"}
    # It does not run in the task's folder, where an agent could have planted files that the command would load.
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
class _Queue:
    waiting: deque[tuple[HookRun, Trigger]] = field(default_factory=deque)
    # The last minute's triggers, with their subjects.
    recent: deque[tuple[datetime, str]] = field(default_factory=deque)
    failures: int = 0
    worker: asyncio.Task[None] | None = None


class Hooks:
    def __init__(self, tasks: Tasks) -> None:
        self.tasks = tasks
        self.by_id: dict[str, Hook] = {}
        self.history = History(tasks.store)
        self._queues: dict[str, _Queue] = {}
        self._background = Background()
        self._debounce_timers = Timers(tasks.now)
        self._is_open = False

    async def load(self) -> None:
        for hook_id, body in await self.tasks.store.read("SELECT id, body FROM hooks ORDER BY rowid"):
            self.by_id[hook_id], self._queues[hook_id] = Hook.model_validate_json(body), _Queue()
        for run, trigger in await self.history.recover():
            self._queues[run.hook_id].waiting.append((run, trigger))

    def open(self) -> None:
        self._is_open = True
        self.fire(Trigger(event=HookEvent.APP_READY, at=self.tasks.now()))
        for hook_id in self.by_id:
            self._wake(hook_id)

    async def close(self) -> None:
        """Runs that have not started stay queued for the next server."""
        self._is_open = False
        await self._debounce_timers.close()
        quit_trigger = Trigger(event=HookEvent.APP_QUIT, at=self.tasks.now())
        for hook in self.by_id.values():
            if hook.enabled and hook.event is quit_trigger.event and not self.tasks.store.failure:
                self._background.start(self.run_now(hook, quit_trigger))
        with suppress(TimeoutError):
            await asyncio.wait_for(self._background.join(), QUIT_SECONDS)
        await self._background.cancel()

    def get(self, hook_id: str) -> Hook:
        if hook := self.by_id.get(hook_id):
            return hook
        raise CockpitError(Code.HOOK_NOT_FOUND, f"There is no hook {hook_id!r}. See `cockpit hooks list`.")

    def save(self, hook: Hook) -> None:
        before, queue = self.by_id.get(hook.id, hook), self._queues.setdefault(hook.id, _Queue())
        self.by_id[hook.id] = hook
        self.tasks.store.write(
            "INSERT INTO hooks VALUES (?, ?) ON CONFLICT DO UPDATE SET body = excluded.body",
            *(hook.id, hook.model_dump_json()),
        )
        if not hook.enabled:
            self._clear_queue(queue, hook.disabled_reason or "The hook was turned off.")
        elif hook.event is not before.event:
            self._clear_queue(queue, "The hook was given another event.")
        self._wake(hook.id)

    def remove(self, hook: Hook) -> None:
        del self.by_id[hook.id]
        self._debounce_timers.cancel(hook.id)
        self._clear_queue(self._queues.pop(hook.id), "The hook was removed.")
        self.tasks.store.write("DELETE FROM hooks WHERE id = ?", hook.id)

    def fire(self, trigger: Trigger, key: str | None = None) -> list[HookRun]:
        """Queue a run of each hook that matches, in the caller's transaction."""
        listening = [
            hook for hook in self.by_id.values() if hook.enabled and (hook.event, hook.key) == (trigger.event, key)
        ]
        return [self._enqueue(hook, trigger) for hook in listening if triggers.matches(hook.filters, trigger)]

    async def run_now(self, hook: Hook, trigger: Trigger, is_test: bool = False) -> HookRun:
        run = _new_run(hook, trigger, is_test)
        self.history.add(run)
        await self._run(hook, run, trigger)
        return run

    def _enqueue(self, hook: Hook, trigger: Trigger) -> HookRun:
        queue, run = self._queues[hook.id], _new_run(hook, trigger)
        self.history.add(run, trigger)
        if run.depth > limits.HOOK_DEPTH:
            self._skip(run, f"{limits.HOOK_DEPTH} hook runs in a row have each caused the next.")
            return run
        while queue.recent and abs(trigger.at - queue.recent[0][0]) > timedelta(minutes=1):
            queue.recent.popleft()
        replaced = next(
            (it for it in queue.waiting if hook.debounce_seconds and it[1].subject == trigger.subject), None
        )
        if replaced:
            queue.waiting.remove(replaced)
            self.history.drop(replaced[0])
        else:
            queue.recent.append((trigger.at, trigger.subject))
        queue.waiting.append((run, trigger))
        if sum(subject == trigger.subject for _, subject in queue.recent) > limits.HOOK_FIRINGS_A_MINUTE:
            self._turn_off(hook, f"It fired over {limits.HOOK_FIRINGS_A_MINUTE} times in a minute for the same thing.")
        elif len(queue.waiting) > limits.HOOK_QUEUE:
            self._turn_off(hook, f"Over {limits.HOOK_QUEUE} of its runs were waiting.")
        self._wake(hook.id)
        return run

    def _wake(self, hook_id: str) -> None:
        queue = self._queues[hook_id]
        if self._is_open and queue.waiting and (queue.worker is None or queue.worker.done()):
            queue.worker = self._background.start(self._work(hook_id, queue))

    async def _work(self, hook_id: str, queue: _Queue) -> None:
        while self._is_open and queue.waiting:
            hook, (run, trigger) = self.by_id[hook_id], queue.waiting[0]
            early = hook.debounce_seconds - (self.tasks.now() - run.fired_at).total_seconds()
            if 0 < early <= hook.debounce_seconds:  # a larger value means that the clock was set back
                self._debounce_timers.after(hook_id, early, partial(self._wake, hook_id))
                return
            queue.waiting.popleft()
            await self._run(hook, run, trigger)
            queue.failures = 0 if run.status is RunStatus.SUCCEEDED else queue.failures + 1
            if queue.failures >= limits.HOOK_FAILURES_IN_A_ROW and hook_id in self.by_id:
                self._turn_off(self.by_id[hook_id], f"It failed {queue.failures} times in a row.")

    async def _run(self, hook: Hook, run: HookRun, trigger: Trigger) -> None:
        run.status, run.started_at, began = RunStatus.RUNNING, self.tasks.now(), time.monotonic()
        self.history.save(run)
        try:
            await self.tasks.store.settled()  # after a crash from here on, it must not start again
            await execute(self.tasks, hook, run, trigger)
        finally:
            if run.status is RunStatus.RUNNING:
                run.status = RunStatus.INTERRUPTED
            run.duration_ms = round((time.monotonic() - began) * 1000)
            self.history.save(run)

    def _turn_off(self, hook: Hook, reason: str) -> None:
        log.warning("Hook %s was turned off. %s", hook.id, reason)
        self.save(hook.model_copy(update={"enabled": False, "disabled_reason": reason}))
        self.tasks.events.append(HookTripped(hook_id=hook.id, name=hook.name, reason=reason))

    def _clear_queue(self, queue: _Queue, reason: str) -> None:
        while queue.waiting:
            self._skip(queue.waiting.popleft()[0], reason)
        queue.recent.clear()
        queue.failures = 0

    def _skip(self, run: HookRun, reason: str) -> None:
        run.status, run.reason = RunStatus.SKIPPED, reason
        self.history.save(run)


def _new_run(hook: Hook, trigger: Trigger, is_test: bool = False) -> HookRun:
    return HookRun(
        id=f"hookrun_{secrets.token_hex(6)}",
        hook_id=hook.id,
        hook_name=hook.name,
        event=trigger.event,
        task_id=trigger.task.id if trigger.task else None,
        is_test=is_test,
        depth=trigger.depth + 1,
        fired_at=trigger.at,
    )
