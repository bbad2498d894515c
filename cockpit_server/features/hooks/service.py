"""The hooks and their runs. Each hook has a queue and runs one command at a time, so a slow one delays only itself."""

import asyncio
import json
import logging
import os
import secrets
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from cockpit_server.core.background import Background
from cockpit_server.core.store.store import Store
from cockpit_server.core.timers import Timers
from cockpit_server.features.hooks import triggers
from cockpit_server.features.hooks.triggers import Trigger, variables
from cockpit_server.host.messages import Command, CommandState
from cockpit_server.protocol import limits
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.events import HookTripped
from cockpit_server.protocol.home import HOME_VARIABLE, Home
from cockpit_server.protocol.hooks import Hook, HookEvent, HookRun, RunStatus
from cockpit_server.protocol.text import plain
from cockpit_server.settings import environment
from cockpit_server.tasks.interface import CommandLostError, Tasks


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

    async def running(self) -> list[HookRun]:
        rows = await self._store.read("SELECT body FROM hook_runs WHERE status = ? ORDER BY seq", RunStatus.RUNNING)
        return [HookRun.model_validate_json(body) for (body,) in rows]

    async def waiting(self) -> list[tuple[HookRun, Trigger]]:
        rows = await self._store.read("SELECT body, firing FROM hook_runs WHERE firing NOT NULL ORDER BY seq")
        return [(HookRun.model_validate_json(body), Trigger.model_validate_json(trigger)) for body, trigger in rows]


def _command(home: Home, hook: Hook, run: HookRun, trigger: Trigger) -> Command:
    document, inherited = trigger.document(run), environment.inheritable(None)
    own = {HOME_VARIABLE: str(home.path), "PATH": f"{home.bin}:{inherited.get('PATH', os.defpath)}"}
    return Command(
        script=hook.run if hook.run.startswith("#!") else f"#!/bin/sh\n{hook.run}",
        directory=Path.home(),  # not the task's folder, where an agent could have planted files that it would load
        environment=inherited | own | variables(document),
        kept_bytes=limits.HOOK_OUTPUT_BYTES,
        seconds=hook.timeout_seconds,
        is_program=True,
        stdin=json.dumps(document, ensure_ascii=False, separators=(",", ":")) + "\n",
    )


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
        self._inherited: list[HookRun] = []  # the runs that an earlier server began
        self._is_open = False
        tasks.commands.before_leaving.append(self._leave)

    async def load(self) -> None:
        for hook_id, body in await self.tasks.store.read("SELECT id, body FROM hooks ORDER BY rowid"):
            self.by_id[hook_id], self._queues[hook_id] = Hook.model_validate_json(body), _Queue()
        for run, trigger in await self.history.waiting():
            if (hook := self.by_id.get(run.hook_id)) and hook.enabled and hook.event is run.event:
                self._queues[hook.id].waiting.append((run, trigger))
            else:  # it was about to start, and so in no queue, when its hook changed
                self._skip(run, "The hook was removed or changed.")
        for run in await self.history.running():
            if self.tasks.commands.claim(run.id):
                self._inherited.append(run)
            else:  # it may have had its effect, so it is never repeated
                self.history.save(run.model_copy(update={"status": RunStatus.INTERRUPTED}))

    def open(self) -> None:
        self._is_open = True
        for run in self._inherited:
            if (queue := self._queues.get(run.hook_id)) and not (run.is_test or queue.worker):
                queue.worker = self._background.start(self._work(run.hook_id, queue, run))
            else:
                self._background.start(self._follow(run))
        self.fire(Trigger(event=HookEvent.APP_READY, at=self.tasks.now()))
        for hook_id in self.by_id:
            self._wake(hook_id)

    async def close(self) -> None:
        """Runs that have not started stay queued for the next server."""
        await self._debounce_timers.close()
        if self._is_open:
            self._quit()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._background.join(), QUIT_SECONDS)
        await self._background.cancel()

    async def _leave(self) -> None:
        """A restart waits for the runs of `app.quit` alone, and leaves the others to the next server."""
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*self._quit(), return_exceptions=True), QUIT_SECONDS)

    def _quit(self) -> list[asyncio.Task[HookRun]]:
        self._is_open = False
        trigger = Trigger(event=HookEvent.APP_QUIT, at=self.tasks.now())
        hooks = [hook for hook in self.by_id.values() if hook.enabled and hook.event is trigger.event]
        return [self._background.start(self.run_now(hook, trigger)) for hook in hooks if not self.tasks.store.failure]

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
        run.status = RunStatus.RUNNING  # no later server could start it
        self.history.add(run)
        await self._follow(run, _command(self.tasks.home, hook, run, trigger))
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

    async def _work(self, hook_id: str, queue: _Queue, inherited: HookRun | None = None) -> None:
        if inherited:
            await self._follow(inherited)
            self._count(inherited, queue)
        while self._is_open and queue.waiting:
            hook, (run, trigger) = self.by_id[hook_id], queue.waiting[0]
            early = hook.debounce_seconds - (self.tasks.now() - run.fired_at).total_seconds()
            if 0 < early <= hook.debounce_seconds:  # a larger value means that the clock was set back
                self._debounce_timers.after(hook_id, early, partial(self._wake, hook_id))
                return
            queue.waiting.popleft()
            await self._follow(run, _command(self.tasks.home, hook, run, trigger))
            self._count(run, queue)

    def _count(self, run: HookRun, queue: _Queue) -> None:
        if run.status is not RunStatus.INTERRUPTED:
            queue.failures = 0 if run.status is RunStatus.SUCCEEDED else queue.failures + 1
        if queue.failures >= limits.HOOK_FAILURES_IN_A_ROW and run.hook_id in self.by_id:
            self._turn_off(self.by_id[run.hook_id], f"It failed {queue.failures} times in a row.")

    async def _follow(self, run: HookRun, command: Command | None = None) -> None:
        """Without a command, the run has begun already. When this returns, every process that it started has ended."""
        commands = self.tasks.commands

        def show(state: CommandState) -> None:
            run.output, run.duration_ms = plain(state.output), round(state.seconds * 1000)

        try:
            if command:
                await commands.prepare(run.id, command)
                run.status, run.started_at = RunStatus.RUNNING, self.tasks.now()
                self.history.save(run)
            run.exit_code = (await commands.wait(run.id, show)).exit_status
            run.status = {None: RunStatus.TIMED_OUT, 0: RunStatus.SUCCEEDED}.get(run.exit_code, RunStatus.FAILED)
        except OSError as error:
            run.status, run.reason = RunStatus.FAILED, f"It could not be started: {error}."
        except CommandLostError:
            run.status = RunStatus.INTERRUPTED
        finally:
            if run.status is RunStatus.RUNNING and not commands.is_leaving:
                run.status = RunStatus.INTERRUPTED
            if run.status not in (RunStatus.QUEUED, RunStatus.RUNNING):
                self.history.save(run)
                commands.end(run.id)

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
