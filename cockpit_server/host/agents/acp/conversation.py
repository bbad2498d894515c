"""Updates about text, tools, plans and tokens as events."""

import itertools
from dataclasses import dataclass, field
from pathlib import Path

from cockpit_server.host.agents import events
from cockpit_server.host.agents.acp.content import words_of
from cockpit_server.host.agents.acp.tools import Call
from cockpit_server.host.agents.runtime import Emit
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.host.agents.wire.text_buffer import TextBuffer
from cockpit_server.protocol.tasks import Usage
from cockpit_server.protocol.transcript import ToolCall, ToolStatus

_MARKS = {"completed": "[x]", "in_progress": "[>]"}


@dataclass
class _Text:
    turn: str
    item: str
    thinking: bool
    message_id: str | None
    parts: TextBuffer = field(default_factory=TextBuffer)


class Conversation:
    """The protocol marks no end of a text: it is over when something else comes."""

    def __init__(self, emit: Emit, directory: Path, is_new: bool) -> None:
        self._emit = emit
        self._directory = directory
        self._numbers = itertools.count(1)
        self._text: _Text | None = None
        self._calls: dict[str, tuple[str, Call]] = {}  # unfinished ones, each with its turn
        self._cost = 0.0 if is_new else None  # a running total, which goes on across a resume

    def on_update(self, turn: str, update: Json, is_main_session: bool) -> None:
        """A sub-agent's tool calls are shown, since they change files and ask for approval; its text is not."""
        match kind := update["sessionUpdate"]:
            case "tool_call_update" if update["toolCallId"] not in self._calls and not update.get("title"):
                self._emit(events.Heartbeat())  # an afterthought about one that has ended
            case "tool_call" | "tool_call_update":
                self.on_call(turn, update)
            case "agent_message_chunk" | "agent_thought_chunk" if is_main_session:
                self._on_text(turn, update, thinking=kind == "agent_thought_chunk")
            case "plan" if is_main_session:
                self._on_plan(turn, update["entries"])
            case _:
                self._emit(events.Heartbeat())
        self.count_tokens(update)

    def on_call(self, turn: str, fields: Json, is_asked_about: bool = False) -> Call:
        item = fields["toolCallId"]
        turn, call = self._calls.setdefault(item, (turn, Call(self._directory)))
        call.update(fields)
        if not call.is_shown and (is_asked_about or call.is_over or call.is_described):
            call.is_shown = True
            self.finish_text()
            self._emit(events.ToolStarted(turn, item, call.shown()))
        if call.is_over:
            self._finish_call(item)
        else:
            self._emit(events.Heartbeat())
        return call

    def known_call(self, item: str) -> Call | None:
        return self._calls[item][1] if item in self._calls else None

    def finish(self) -> None:
        """The agent has answered the prompt. Not every agent reports the end of a call that was denied."""
        self.finish_text()
        for item in [item for item, (_, call) in self._calls.items() if call.is_denied]:
            self._finish_call(item)

    def finish_text(self) -> None:
        if text := self._text:
            self._text = None
            self._emit(events.TextFinished(text.turn, text.item, text.parts.text(), text.thinking))

    def count_cost(self, total: float, is_replay: bool) -> None:
        before, self._cost = self._cost, total
        if before is not None and total > before and not is_replay:
            self._emit(events.TokensUsed(Usage(cost_usd=total - before)))

    def count_tokens(self, message: Json) -> None:
        if not isinstance(usage := message.get("usage") or (message.get("_meta") or {}).get("usage"), dict):
            return
        read, written, thought, total = (
            count if isinstance(count := usage.get(f"{name}Tokens"), int) else 0
            for name in ("input", "output", "thought", "total")
        )
        # Agents differ in whether cached and thought tokens are part of the two main counts, but not of the total.
        apart = max(0, total - read - written)
        thought = min(thought, apart)
        if read or written:
            cost = 0.0 if self._cost else None  # an agent that reports a cost does so apart from its tokens
            used = Usage(input_tokens=read + apart - thought, output_tokens=written + thought, cost_usd=cost)
            self._emit(events.TokensUsed(used))

    def _on_text(self, turn: str, update: Json, thinking: bool) -> None:
        if not (words := words_of(update["content"])):
            return
        text, message_id = self._text, update.get("messageId")
        if not text or (text.turn, text.thinking, text.message_id) != (turn, thinking, message_id):
            self.finish_text()
            text = self._text = _Text(turn, f"text-{next(self._numbers)}", thinking, message_id)
        text.parts.append(words)
        self._emit(events.TextStreamed(turn, text.item, words, thinking))

    def _finish_call(self, item: str) -> None:
        turn, call = self._calls.pop(item)
        status = ToolStatus.FAILED if call.fields.get("status") == "failed" or call.exit_code() else ToolStatus.DONE
        status = ToolStatus.DENIED if call.is_denied else status
        self._emit(events.ToolFinished(turn, item, status, call.output(), call.exit_code(), call.changes))

    def _on_plan(self, turn: str, entries: list[Json]) -> None:
        self.finish_text()
        item, done = f"plan-{next(self._numbers)}", sum(entry.get("status") == "completed" for entry in entries)
        steps = "\n".join(f"{_MARKS.get(entry.get('status', ''), '[ ]')} {entry['content']}" for entry in entries)
        self._emit(events.ToolStarted(turn, item, ToolCall(name="Plan", subject=f"{done} of {len(entries)} done")))
        self._emit(events.ToolFinished(turn, item, ToolStatus.DONE, steps))
