"""Turns the events of one run of an agent into transcript entries and moves of its task."""

import signal
from collections.abc import Awaitable
from dataclasses import dataclass, field
from functools import partial
from typing import assert_never

from cockpit_server.core.background import Background
from cockpit_server.host import messages
from cockpit_server.host.agents import events
from cockpit_server.host.agents.runtime import new_turn_id
from cockpit_server.protocol.agents import Capability, ModelChoice
from cockpit_server.protocol.mailbox import Origin, OriginKind
from cockpit_server.protocol.requests import RequestContent, RequestType, Resolution
from cockpit_server.protocol.rules import GRANT_PREFIX
from cockpit_server.protocol.tasks import ErrorReason, Outcome, Todo
from cockpit_server.protocol.text import one_line
from cockpit_server.protocol.transcript import Entry, EntryKind, FileChange, ToolStatus
from cockpit_server.tasks import conversation, options, workspace
from cockpit_server.tasks.record import RewindPoint, TaskRecord
from cockpit_server.tasks.registry import Registry
from cockpit_server.tasks.requests import Decision
from cockpit_server.tasks.run import AgentRun, RaisedRequest
from cockpit_server.tasks.transcripts import Transcripts, clip
from cockpit_server.tasks.turns import Turns
from cockpit_server.tasks.usage import UsageLedger

_REMEMBERED_TURNS = 20  # whose late events are recognised
_LIVE_OUTPUT_CHARACTERS = 8_000  # of a running call, which is sent whole with each commit
_MOST_TODOS, _TODO_WIDTH = 100, 200  # every event about the task carries them
_PROMPT_WIDTH = 60
_ANSWER_LOST = "Cockpit restarted, and had not stored the secret answer. Ask again."


@dataclass
class AgentListener:
    run: AgentRun
    registry: Registry
    turns: Turns
    transcripts: Transcripts
    usage: UsageLedger
    catalogues: dict[str, list[ModelChoice]]
    _entries: dict[str, Entry] = field(default_factory=dict)  # the unfinished ones, by the adapter's item
    _rewinds: Background = field(default_factory=Background)

    @property
    def record(self) -> TaskRecord:
        return self.run.record

    async def load(self) -> None:
        """Go on where the listener of the last server left off."""
        state = self.run.state
        entries = await self.transcripts.rejoin(self.record, state.positions.values())
        self._entries = {item: entries[position] for item, position in state.positions.items() if position in entries}
        for request in self.record.requests:
            if raised := state.requests.get(request.request_id):
                self.turns.rejoin(request, partial(self._decided, raised, request))

    def hear(self, event: events.AgentEvent) -> None:
        if getattr(event, "turn", None) in self.run.state.ended_turns:
            return
        record = self.record
        match event:
            case events.TextStreamed():
                self._stream_text(event)
            case events.TextFinished():
                self._finish_text(event)
            case events.ToolStarted():
                self._start_tool(event)
            case events.ToolProgressed():
                self._show_output(event)
            case events.ToolFinished():
                self._finish_tool(event)
            case events.StepEnded():
                self.turns.count_step(record)
            case events.RequestRaised():
                self._raise_request(event)
            case events.RequestWithdrawn():
                self._withdraw_request(event.key)
            case events.MenuChanged():
                self.turns.show_menu(record, event.reason, event.source)
            case events.TurnStarted():
                self._start_turn(event)
            case events.TurnMarked():
                self._mark_turn(event)
            case events.Rewound():
                self._rewinds.start(self._follow_rewind(event))
            case events.PromptDropped():
                self.turns.note_dropped(record, event.message_ids)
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
            case events.SelectionChanged():
                options.follow_selection(record, event)
                self.registry.save(record)
            case events.ModeChanged() | events.PlanningChanged() if self._is_accepting_plan():
                pass  # it may be from before the acceptance, and the host reports both again after its reply
            case events.ModeChanged():
                self._change_mode(event)
            case events.FolderChanged():
                self._change_folder(event.directory)
            case events.PlanningChanged():
                if event.is_on != record.is_planning:
                    options.set_planning(record, event.is_on)
                    self.registry.save(record)
            case events.ContextMeasured():
                conversation.set_context(record, event.use)
                self.registry.save_progress(record)
            case events.TodosChanged():
                conversation.set_todos(record, _shortened(event.todos))
                self.registry.save_progress(record)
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
        self._finish(event.item)

    def _add_text(self, event: events.TextStreamed | events.TextFinished, streaming: bool) -> None:
        kind = EntryKind.THINKING if event.thinking else EntryKind.MESSAGE
        self._begin(
            event.item, self.transcripts.append(self.record, "assistant", kind, event.text, streaming=streaming)
        )

    def _begin(self, item: str, entry: Entry) -> None:
        self._entries[item], self.run.state.positions[item] = entry, entry.position
        self.run.save()

    def _finish(self, item: str) -> Entry | None:
        self.run.state.positions.pop(item, None)
        self.run.save()
        return self._entries.pop(item, None)

    def _start_tool(self, event: events.ToolStarted) -> None:
        if event.item in self._entries:
            return
        tool = event.tool.model_copy()
        tool.subject, tool.input, tool.changes = clip(tool.subject), clip(tool.input), _clipped(tool.changes)
        self._begin(event.item, self.transcripts.append(self.record, "tool", EntryKind.TOOL_CALL, tool=tool))
        self.turns.count_tool_call(self.record)
        self._show_current_tool()

    def _show_output(self, event: events.ToolProgressed) -> None:
        if (entry := self._entries.get(event.item)) and (tool := entry.tool):
            tool.output = (event.output if event.is_whole else tool.output + event.output)[-_LIVE_OUTPUT_CHARACTERS:]
            self.transcripts.save_progress(self.record, entry)

    def _finish_tool(self, event: events.ToolFinished) -> None:
        entry = self._finish(event.item)
        if entry and (tool := entry.tool):
            if tool.status is not ToolStatus.DENIED:  # agents report a denial as a failure
                tool.status = event.status
            tool.output, tool.exit_code = clip(event.output) or tool.output, event.exit_code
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
        content, state, raised = event.content, self.run.state, RaisedRequest(key=event.key, item=event.item)
        requester = partial(self._decided, raised, content)
        self.run.save()
        entry = self._entries.get(event.item or "")
        if entry and entry.tool and content.request_type is RequestType.TOOL_APPROVAL:
            content.tool, content.subject = content.tool or entry.tool.name, content.subject or entry.tool.subject
        # If a request repeats after an automatic decision, the agent missed the answer. A person is asked then.
        if (decision := self.registry.on.decide(self.record, content)) and event.key not in state.decided_at_once:
            state.decided_at_once.add(event.key)
            self.turns.decide_at_once(self.record, content, requester, decision)
            return
        self._set_tool_status(event.item, ToolStatus.WAITING)
        state.requests[self.turns.open_request(self.record, content, requester).request_id] = raised

    def _withdraw_request(self, key: str) -> None:
        for request in self.record.requests:
            if (raised := self.run.state.requests.get(request.request_id)) and raised.key == key:
                self.turns.decide(self.record, request, Decision(Resolution.EXPIRED))

    def _decided(self, raised: RaisedRequest, content: RequestContent, decision: Decision) -> Awaitable[None] | None:
        """The agent is told once the decision is on disk, so nothing runs on one that a crash could forget."""
        run, record, key = self.run, self.record, raised.key
        run.state.requests = {name: other for name, other in run.state.requests.items() if other is not raised}
        run.save()
        if decision.resolution is Resolution.EXPIRED:
            return None
        is_denied = decision.resolution is Resolution.DENIED
        self._set_tool_status(raised.item, ToolStatus.DENIED if is_denied else ToolStatus.RUNNING)
        if is_denied:
            return run.call(messages.Deny(key, decision.reason))
        if content.request_type is RequestType.PLAN_APPROVAL and record.is_planning and record.approval_mode:
            options.set_planning(record, False)
            return run.call(messages.AcceptPlan(key, record.approval_mode))
        if decision.answers is None:
            is_by_person = all(rule_id.startswith(GRANT_PREFIX) for rule_id in decision.rule_ids)
            return run.call(messages.Allow(key, is_reviewed=is_by_person))
        is_secret = any(question.is_secret for question in content.questions)
        return run.call(messages.Answer(key, decision.answers), messages.Deny(key, _ANSWER_LOST) if is_secret else None)

    def _is_accepting_plan(self) -> bool:
        return any(isinstance(call, messages.AcceptPlan) for call in self.run.calls.values())

    def _start_turn(self, event: events.TurnStarted) -> None:
        if self.record.turn and self.record.turn.under_way:
            return  # it raced with a prompt of ours, and what it says counts towards that turn
        turn = self.turns.begin(self.record, event.turn)
        self.turns.get_under_way(self.record, turn)
        self.registry.on.turn_announced.notify(self.record, turn)
        if event.prompt:
            self.transcripts.append(
                self.record, "user", EntryKind.MESSAGE, event.prompt, origin=Origin(kind=OriginKind.USER)
            )

    def _mark_turn(self, event: events.TurnMarked) -> None:
        record = self.record
        # A session that is cut before the prompt that brought its history would know nothing.
        if record.turn and record.turn.id == event.turn and record.session_id and not record.turn.carries_history:
            point = RewindPoint(
                agent_type=record.agent_type,
                session_id=record.session_id,
                account_id=record.session_account_id,
                mark=event.mark,
            )
            self.transcripts.save_rewind_point(record, event.turn, point)

    async def _follow_rewind(self, event: events.Rewound) -> None:
        """The agent does not know Cockpit's turns, so the place is found by the first prompt that it lost."""
        record, first, end = self.record, event.prompts[0], self.record.transcript_end
        running = record.turn_id
        while (page := await self.transcripts.page(record, 0, record.transcript_end)).end != record.transcript_end:
            pass  # an entry came during the read
        # The agent cannot name a turn whose prompt is still on its way to it.
        is_forgotten = any(
            entry.turn_id == running and entry.role == "user" and entry.text.strip() in event.prompts[-1]
            for entry in page.entries
        )
        kept_turn = event.kept_turn or (None if is_forgotten else running)
        kept = [entry for entry in page.entries if entry.position >= end or (kept_turn and entry.turn_id == kept_turn)]
        said = [entry for entry in page.entries if entry.role == "user" and entry.text.strip() and entry not in kept]
        found = [entry for entry in said if entry.text.strip() == first.strip()]
        found = found or [entry for entry in said if entry.text.strip() in first]  # Cockpit may have added to it
        note = f"Rewound in {record.spec.label} to before “{one_line(first, _PROMPT_WIDTH)}”"
        if not found:
            self.transcripts.note(record, note)
            return
        self.transcripts.rewind(record, found[-event.prompts.count(first) :][0].position, note)
        for entry in kept:
            self.transcripts.save(record, entry)

    def _end_turn(self, event: events.TurnEnded) -> None:
        state = self.run.state
        state.ended_turns = [*state.ended_turns[1 - _REMEMBERED_TURNS :], event.turn]
        self.run.save()
        if self.record.turn_id == event.turn:
            self._entries, state.positions, state.decided_at_once = {}, {}, set()
            self.registry.on.agent_finished.notify(self.record, event.at)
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

    def _change_folder(self, directory: str) -> None:
        record = self.record
        note = f"{record.spec.label} now works in {directory}."
        if record.worktree or record.has_managed_folder:  # which Cockpit has to merge or to keep up
            note += f" The task and its diff stay in {record.directory}."
        else:
            workspace.relocate(record, directory)
        self.transcripts.note(record, note)
        self.registry.save(record)

    def _change_mode(self, event: events.ModeChanged) -> None:
        record = self.record
        if event.mode is not record.approval_mode:
            self.transcripts.note(record, f"{record.spec.label} runs in {event.mode}, not in {record.approval_mode}.")
            options.set_approval_mode(record, event.mode)
            self.registry.save(record)


def _shortened(todos: list[Todo]) -> list[Todo]:
    return [Todo(text=one_line(todo.text, _TODO_WIDTH), status=todo.status) for todo in todos[:_MOST_TODOS]]


def _clipped(changes: list[FileChange]) -> list[FileChange]:
    return [change.model_copy(update={"diff": clip(change.diff)}) for change in changes]
