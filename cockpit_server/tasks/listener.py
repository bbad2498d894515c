"""Turns the events of one run of an agent into transcript entries and moves of its task."""

import logging
import signal
from collections.abc import Awaitable
from dataclasses import dataclass, field
from functools import partial
from typing import assert_never

from cockpit_server.core.background import Background
from cockpit_server.core.store.store import Store
from cockpit_server.host.agents import events
from cockpit_server.host.agents.runtime import AgentError, Runtime, new_turn_id
from cockpit_server.protocol.agents import Capability, ModelChoice
from cockpit_server.protocol.mailbox import Origin, OriginKind
from cockpit_server.protocol.requests import RequestType, Resolution, TurnRequest
from cockpit_server.protocol.tasks import ErrorReason, Outcome
from cockpit_server.protocol.text import one_line
from cockpit_server.protocol.transcript import Entry, EntryKind, FileChange, ToolStatus
from cockpit_server.tasks import conversation, options
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.tasks.registry import Registry
from cockpit_server.tasks.requests import Decision
from cockpit_server.tasks.transcripts import Transcripts, clip
from cockpit_server.tasks.turns import Turns
from cockpit_server.tasks.usage import UsageLedger

log = logging.getLogger(__name__)


@dataclass
class AgentListener:
    record: TaskRecord
    runtime: Runtime
    store: Store
    registry: Registry
    turns: Turns
    transcripts: Transcripts
    usage: UsageLedger
    catalogues: dict[str, list[ModelChoice]]
    _ended_turns: set[str] = field(default_factory=set)
    _entries: dict[str, Entry] = field(default_factory=dict)
    _requests: dict[str, TurnRequest] = field(default_factory=dict)
    _decided_at_once: set[str] = field(default_factory=set)
    _replies: Background = field(default_factory=Background)

    def hear(self, event: events.AgentEvent) -> None:
        if getattr(event, "turn", None) in self._ended_turns:
            return
        record = self.record
        match event:
            case events.TextStreamed():
                self._stream_text(event)
            case events.TextFinished():
                self._finish_text(event)
            case events.ToolStarted():
                self._start_tool(event)
            case events.ToolFinished():
                self._finish_tool(event)
            case events.StepEnded():
                self.turns.count_step(record)
            case events.RequestRaised():
                self._raise_request(event)
            case events.RequestWithdrawn():
                if request := self._requests.get(event.key):
                    self.turns.decide(record, request, Decision(Resolution.EXPIRED))
            case events.MenuChanged():
                self.turns.show_menu(record, event.reason, event.source)
            case events.TurnStarted():
                self._start_turn(event)
            case events.TurnEnded():
                self._end_turn(event)
            case events.Exited():
                self._exit(event)
            case events.SessionOpened():
                conversation.open_session(record, event.session_id)
                self.registry.save(record)
            case events.ModelsListed():
                self.catalogues[record.agent_type] = event.models
            case events.CommandsListed():
                options.note_commands(record, event.commands)
            case events.ModelResolved():
                options.note_resolved(record, event)
                self.registry.save(record)
            case events.ModeChanged():
                self._change_mode(event)
            case events.TokensUsed():
                self.usage.add(record, event.usage)
                self.registry.save(record)
            case events.GoalChanged():
                conversation.set_goal(record, event.goal)
                self.registry.save(record)
            case events.Compacted():
                self.transcripts.note(record, "Conversation compacted", EntryKind.DIVIDER)
            case events.Noted():
                self.transcripts.note(record, event.text)
            case events.Heartbeat():
                pass
            case _:
                assert_never(event)
        self.registry.flush()  # each event is one change, however many come in a row

    def _stream_text(self, event: events.TextStreamed) -> None:
        if entry := self._entries.get(event.item):
            if entry.streaming:
                self.transcripts.stream(self.record, entry, event.text)
        elif event.text:
            self._add_text(event, streaming=True)

    def _finish_text(self, event: events.TextFinished) -> None:
        if entry := self._entries.get(event.item):
            entry.text, entry.streaming = event.text, False
            self.transcripts.save(self.record, entry)
        elif event.text:
            self._add_text(event, streaming=False)
        self._entries.pop(event.item, None)

    def _add_text(self, event: events.TextStreamed | events.TextFinished, streaming: bool) -> None:
        kind = EntryKind.THINKING if event.thinking else EntryKind.MESSAGE
        entry = self.transcripts.append(self.record, "assistant", kind, event.text, streaming=streaming)
        self._entries[event.item] = entry

    def _start_tool(self, event: events.ToolStarted) -> None:
        if event.item in self._entries:
            return
        tool = event.tool.model_copy()
        tool.subject, tool.input, tool.changes = clip(tool.subject), clip(tool.input), _clipped(tool.changes)
        self._entries[event.item] = self.transcripts.append(self.record, "tool", EntryKind.TOOL_CALL, tool=tool)
        self.turns.count_tool_call(self.record)
        self._show_current_tool()

    def _finish_tool(self, event: events.ToolFinished) -> None:
        entry = self._entries.pop(event.item, None)
        if entry and (tool := entry.tool):
            if tool.status is not ToolStatus.DENIED:  # agents report a denial as a failure
                tool.status = event.status
            tool.output, tool.exit_code = clip(event.output), event.exit_code
            tool.changes = _clipped(event.changes) or tool.changes
            self.transcripts.save(self.record, entry)
            self._show_current_tool()

    def _set_tool_status(self, item: str | None, status: ToolStatus) -> None:
        if (entry := self._entries.get(item or "")) and entry.tool:
            entry.tool.status = status
            self.transcripts.save(self.record, entry)

    def _show_current_tool(self) -> None:
        if self.record.turn:
            tools = [entry.tool for entry in self.transcripts.open_entries(self.record) if entry.tool]
            latest = one_line(f"{tools[-1].name} {tools[-1].subject}", 80) if tools else None
            self.turns.show_activity(self.record, latest)
            self.registry.save_progress(self.record)

    def _raise_request(self, event: events.RequestRaised) -> None:
        content, requester = event.content.model_copy(), partial(self._decided, event)
        entry = self._entries.get(event.item or "")
        if entry and entry.tool and content.request_type is RequestType.TOOL_APPROVAL:
            content.tool, content.subject = content.tool or entry.tool.name, content.subject or entry.tool.subject
        # If a request repeats after an automatic decision, the agent missed the answer. A person is asked then.
        if (decision := self.registry.on.decide(self.record, content)) and event.key not in self._decided_at_once:
            self._decided_at_once.add(event.key)
            self.turns.decide_at_once(self.record, content, requester, decision)
            return
        self._set_tool_status(event.item, ToolStatus.WAITING)
        self._requests[event.key] = self.turns.open_request(self.record, content, requester)

    def _decided(self, raised: events.RequestRaised, decision: Decision) -> Awaitable[None] | None:
        self._requests.pop(raised.key, None)
        if decision.resolution is Resolution.EXPIRED:
            return None
        is_denied = decision.resolution is Resolution.DENIED
        self._set_tool_status(raised.item, ToolStatus.DENIED if is_denied else ToolStatus.RUNNING)
        return self._replies.start(self._reply(raised.key, decision))

    async def _reply(self, key: str, decision: Decision) -> None:
        await self.store.settled()  # nothing runs on a decision that a crash could forget
        try:
            if decision.resolution is Resolution.DENIED:
                await self.runtime.deny(key, decision.reason)
            elif decision.answers is not None:
                await self.runtime.answer(key, decision.answers)
            else:
                await self.runtime.allow(key)
        except AgentError as error:
            log.warning("%s: a decision did not reach the agent: %s", self.record.id, error.message)
            raise

    def _start_turn(self, event: events.TurnStarted) -> None:
        if self.record.turn and self.record.turn.under_way:
            return  # it raced with a prompt of ours, and what it says counts towards that turn
        self.turns.get_under_way(self.record, self.turns.begin(self.record, event.turn))
        if event.prompt:
            self.transcripts.append(
                self.record, "user", EntryKind.MESSAGE, event.prompt, origin=Origin(kind=OriginKind.USER)
            )

    def _end_turn(self, event: events.TurnEnded) -> None:
        self._ended_turns.add(event.turn)
        if self.record.turn_id == event.turn:
            self._entries.clear()
            self.turns.end(self.record, event)

    def _exit(self, event: events.Exited) -> None:
        record = self.record
        is_command = record.can(Capability.COMMAND)
        if event.exit_code == 0 and is_command:
            turn_id = record.turn_id or new_turn_id()
            self.turns.end(record, events.TurnEnded(turn_id, Outcome.COMPLETED, message=event.output))
            return
        if event.exit_code == 0 and not record.turn:
            self.turns.expire_waits(record)
            self.registry.save(record)
            return
        how = f"exited with status {event.exit_code}"
        if event.exit_code < 0:
            how = f"was ended by signal {-event.exit_code} ({signal.strsignal(-event.exit_code)})"
        if is_command:
            self.turns.fail(record, events.Failure(ErrorReason.PROCESS_EXITED, f"The command {how}."), event.output)
        else:
            message = f"{record.spec.label} {how}.\n{event.output[-2_000:]}".strip()
            self.turns.fail(record, events.Failure(ErrorReason.PROCESS_EXITED, message))

    def _change_mode(self, event: events.ModeChanged) -> None:
        record = self.record
        if event.mode is not record.approval_mode:
            self.transcripts.note(record, f"{record.spec.label} runs in {event.mode}, not in {record.approval_mode}.")
            options.set_approval_mode(record, event.mode)
            self.registry.save(record)


def _clipped(changes: list[FileChange]) -> list[FileChange]:
    return [change.model_copy(update={"diff": clip(change.diff)}) for change in changes]
