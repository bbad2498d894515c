"""One run as the host holds it: an adapter, its processes, its gate and perhaps a screen."""

import asyncio
import logging
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, assert_never

from cockpit_server.core.background import Background
from cockpit_server.host import messages
from cockpit_server.host.agents import events
from cockpit_server.host.agents.runtime import AgentError, Launch, Runtime
from cockpit_server.host.backlog import Backlog
from cockpit_server.host.messages import Failed, Packet
from cockpit_server.host.processes.spawner import Spawner
from cockpit_server.host.rules.actions import Action
from cockpit_server.host.rules.gate import RuleGate
from cockpit_server.host.rules.requests import is_for_rules
from cockpit_server.host.screens import LiveScreen
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.tasks import ErrorReason

log = logging.getLogger(__name__)
_LAST_REPLY_SECONDS = 0.5  # a call that was under way when its process ended may still confirm its prompt


class HostedRun:
    def __init__(
        self, run_id: str, start: messages.Start, backlog: Backlog, rules: Callable[[], messages.SetRules]
    ) -> None:
        self.id, self.facts = run_id, start.facts
        self._backlog, self._rules = backlog, rules
        self._gate = RuleGate(
            lambda: rules().rules,
            lambda: self.facts.situation(rules().commands),
            start.interface.coverage,
            self._note_passed,
        )
        self.screen = LiveScreen(start.screen, self._send_once, backlog.is_congested) if start.has_terminal else None
        self._runtime: Runtime | None = None
        self._resources = AsyncExitStack()
        self._starting: asyncio.Task[None] | None = None
        self._calls = Background()
        self._last_call = 0
        self._is_ending = False
        self._commands = events.CommandsListed([])
        # Hashes of the lines that call Cockpit: those that passed the gate, by verb, and those of each request.
        self._unreviewed: dict[str, set[int]] = defaultdict(set)
        self._requested: dict[str, set[int]] = {}

    def start(self, start: messages.Start, spawner: Spawner, scratch: Path) -> None:
        self._starting = asyncio.create_task(self._start(start, spawner, scratch))

    def greet_server(self) -> None:
        """The last server may have died while it changed the mode, and before it had stored the screen."""
        self._report_mode()
        if self.screen:
            self.screen.save_soon()

    def call(self, number: int, call: messages.Call) -> None:
        """A new server repeats each call that it finds unanswered."""
        if number > self._last_call:
            self._last_call = number
            self._calls.start(self._reply(number, call))

    async def answer(self, query: messages.Query[Any]) -> object:
        match query:
            case messages.ScreenQuery() if self.screen:
                return query.answer(self.screen.screen)
            case messages.AwaitFrame() if self.screen:
                return await self.screen.next_frame(query.seen) or messages.Gone()
            case messages.TypeKeys():
                await self.runtime.type_keys(query.text, query.paste)
            case messages.IsKeystroke():
                return self.runtime.is_keystroke(query.text)
            case messages.SetApprovalMode():
                await self._set_mode(query.mode)
            case messages.SetPlanning():
                await self._set_planning(query.is_on)
            case messages.PauseGoal():
                await self.runtime.pause_goal()
            case messages.HasBackgroundWork():
                return self.runtime.has_timer() or await self.runtime.launch.process_group.has_background_command()
            case messages.CatchUp():
                pass
            case messages.ListCommands():
                return self._commands
            case messages.ListUnreviewed():
                return messages.Unreviewed([verb for verb, lines in self._unreviewed.items() if lines])
            case _:
                raise AgentError(f"This run cannot answer {type(query).__name__}.")
        return None

    def begin_to_end(self) -> bool:
        """From now on its agent is not heard. False if that was so already."""
        was_ending, self._is_ending = self._is_ending, True
        return not was_ending

    async def end(self) -> messages.Ended:
        if self._starting:
            self._starting.cancel()
            await asyncio.wait([self._starting])
        try:
            await self._resources.aclose()
        except Exception:  # the server waits for the end in any case
            log.exception("%s did not end cleanly", self.id)
        await asyncio.wait([asyncio.create_task(self._calls.join())], timeout=_LAST_REPLY_SECONDS)
        await self._calls.cancel()
        return messages.Ended(self.screen.close() if self.screen else None)

    @property
    def runtime(self) -> Runtime:
        if self._runtime is None:
            raise AgentError("The agent is not running.", ErrorReason.PROCESS_EXITED)
        return self._runtime

    async def _start(self, start: messages.Start, spawner: Spawner, scratch: Path) -> None:
        try:
            folder = tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True)
            launch = Launch(
                process_group=spawner.process_group(start.directory, start.environment),
                scratch=Path(self._resources.enter_context(folder)),
                gate=self._gate,
                screen=self.screen.screen if self.screen else None,
                keep_pace=partial(self._backlog.keep_pace, self.id),
                **vars(start.plan),
            )
            if start.facts.mode:
                # Loaded now, since by the first command an upgrade may have replaced the file.
                import cockpit_server.host.rules.shell  # noqa: F401
            self._runtime = start.interface.load()(launch, self._emit)
            self._resources.push_async_callback(self._runtime.close)
            self._resources.push_async_callback(launch.process_group.end)
            await self._runtime.start()
        except Exception as error:
            self._backlog.add(self.id, messages.Started(failure_of(error, self.id)))
        else:
            self._backlog.add(self.id, messages.Started())

    async def _reply(self, number: int, call: messages.Call) -> None:
        try:
            replied = messages.Replied(number, await self._perform(call))
        except Exception as error:
            replied = messages.Replied(number, failed=failure_of(error, self.id))
        self._backlog.add(self.id, replied)
        if isinstance(call, messages.AcceptPlan):
            self._report_mode()

    async def _perform(self, call: messages.Call) -> bool:
        runtime = self.runtime
        match call:
            case messages.Send():
                return await runtime.send(call.turn, call.prompt, call.selection)
            case messages.Steer():
                return await runtime.steer(call.turn, call.prompt)
            case messages.Compact():
                await runtime.compact(call.turn)
            case messages.StartGoal():
                await runtime.start_goal(call.turn, call.objective, call.selection)
            case messages.Cancel():
                await runtime.cancel(call.turn)
            case messages.Allow():
                approved = self._requested.pop(call.key, set())
                for lines in self._unreviewed.values() if call.is_reviewed else ():
                    lines -= approved  # so the person is not asked again when the call reaches the server
                await runtime.allow(call.key)
            case messages.AcceptPlan():
                await self._accept_plan(call)
            case messages.Deny():
                await runtime.deny(call.key, call.reason)
            case messages.Answer():
                await runtime.answer(call.key, call.answers)
            case _:
                assert_never(call)
        return False

    async def _accept_plan(self, call: messages.AcceptPlan) -> None:
        before, self.facts = self.facts, replace(self.facts, mode=call.mode, is_planning=False)
        try:
            await self.runtime.accept_plan(call.key, call.mode)
        except AgentError:
            self.facts = before
            with suppress(AgentError):  # the gate holds it to plan mode in any case
                await self.runtime.set_planning(before.is_planning)
                await self.runtime.set_approval_mode(before.mode or call.mode)
            raise

    async def _set_mode(self, mode: ApprovalMode) -> None:
        before, self.facts = self.facts, replace(self.facts, mode=mode)
        try:
            await self.runtime.set_approval_mode(mode)
        except AgentError:
            self.facts = before
            raise
        finally:
            self._report_mode()

    async def _set_planning(self, is_on: bool) -> None:
        before, self.facts = self.facts, replace(self.facts, is_planning=is_on)
        try:
            await self.runtime.set_planning(is_on)
        except AgentError:
            self.facts = before
            raise
        finally:
            self._report_mode()

    def _report_mode(self) -> None:
        """The task's mode follows the gate's, so that the two cannot stay apart."""
        if self.facts.mode:
            self._emit(events.ModeChanged(self.facts.mode))
            self._emit(events.PlanningChanged(self.facts.is_planning))

    def _note_passed(self, actions: Sequence[Action]) -> None:
        for action in actions:
            if verb := self._rules().commands.verb_of_action(action):
                self._unreviewed[verb].add(hash(action.line or action.tool))

    def _emit(self, event: events.AgentEvent) -> None:
        if self._is_ending:
            return
        match event:
            case events.Heartbeat():
                self._send_once(event)
                return
            case events.ModeChanged():
                self.facts = replace(self.facts, mode=event.mode)
            case events.PlanningChanged():
                self.facts = replace(self.facts, is_planning=event.is_on)
            case events.CommandsListed():
                self._commands = event
            case events.RequestRaised() if is_for_rules(event.content):
                self._requested[event.key] = {hash(event.content.detail), hash(event.content.tool)}
            case events.TurnEnded() | events.Exited():
                self._requested.clear()
                if self.screen:
                    self.screen.save()  # with the report that quotes it
        self._backlog.add(self.id, event)

    def _send_once(self, message: object) -> None:
        self._backlog.send_once(Packet(message, self.id))


def failure_of(error: Exception, run_id: str) -> Failed:
    if not isinstance(error, CockpitError | OSError):
        log.error("%s: unexpected error", run_id, exc_info=error)
    return Failed.of(error)
