"""Antigravity's steps as events."""

import json

from cockpit_server.host.agents import events
from cockpit_server.host.agents.runtime import Emit
from cockpit_server.host.agents.wire.process import Json, classify_error
from cockpit_server.host.agents.wire.text_buffer import TextBuffer
from cockpit_server.protocol.tasks import ErrorReason, Usage
from cockpit_server.protocol.transcript import ToolCall, ToolStatus

# A verb, and the argument that names what it acts on.
_VERBS = {
    "run_command": ("Run", "CommandLine"),
    "view_file": ("Read", "AbsolutePath"),
    "write_to_file": ("Write", "TargetFile"),
    "replace_file_content": ("Edit", "TargetFile"),
    "multi_replace_file_content": ("Edit", "TargetFile"),
    "grep_search": ("Search", "Query"),
    "find_by_name": ("Find", "Pattern"),
    "list_dir": ("List", "DirectoryPath"),
    "read_url_content": ("Fetch", "Url"),
}
_REFUSED = "Antigravity stopped at a tool that it may not use. Allow that in its rules, or change to full-access."


def failure_in(result: Json) -> events.Failure:
    error = str(result.get("error") or f"Antigravity ended its turn as {result['status']}.")
    return events.Failure(classify_error(error) or ErrorReason.PROVIDER_ERROR, error)


class Conversation:
    """The steps of one turn."""

    def __init__(self, emit: Emit, turn: str) -> None:
        self._emit = emit
        self._turn = turn
        self._texts: dict[str, TextBuffer] = {}
        self._tools: set[str] = set()
        self._has_answered = False  # the latest step that matters is a whole reply

    def on_step(self, step: Json) -> None:
        item, is_over = f"{self._turn}-{step.get('step_index')}", step.get("state") != "ACTIVE"
        if step["step_type"] == "tool":
            self._on_tool(item, step, is_over)
        elif step["step_type"] == "agent_response" and (text := step.get("text_delta")):
            self._texts.setdefault(item, TextBuffer()).append(text)
            self._emit(events.TextStreamed(self._turn, item, text))
        else:
            self._emit(events.Heartbeat())
        if step["step_type"] in ("agent_response", "tool", "error_message"):
            self._has_answered = step.get("state") == "DONE" and item in self._texts
        if is_over and item in self._texts:
            self._emit(events.TextFinished(self._turn, item, self._texts.pop(item).text()))
        if is_over and (usage := step.get("usage")):  # that of a result is a total for the whole conversation
            read = usage.get("input_tokens", 0) + usage.get("cache_read_tokens", 0)
            self._emit(events.TokensUsed(Usage(input_tokens=read, output_tokens=usage.get("output_tokens", 0))))

    def failure(self, result: Json) -> events.Failure | None:
        """A result tells of the whole conversation: an error or a refusal of an earlier turn stays in it."""
        if self._has_answered:
            return None
        if result["status"] != "SUCCESS":
            return failure_in(result)
        if self._tools and result.get("denied_actions"):
            return events.Failure(ErrorReason.PROVIDER_ERROR, _REFUSED)
        return None

    def _on_tool(self, item: str, step: Json, is_over: bool) -> None:
        info = step.get("tool_info") or {}
        if item not in self._tools:
            self._tools.add(item)
            name = step.get("tool_name") or info["name"]
            verb, subject = _VERBS.get(name, (name, ""))
            arguments = info.get("parameters") or {}
            rest = json.dumps(arguments, ensure_ascii=False) if arguments.keys() - {subject} else ""
            call = ToolCall(name=verb, subject=str(arguments.get(subject, "")), input=rest)
            self._emit(events.ToolStarted(self._turn, item, call))
        if is_over:
            status = ToolStatus.FAILED if info.get("error") else ToolStatus.DONE
            output = (info.get("error") or {}).get("message") or info.get("output") or ""
            self._emit(events.ToolFinished(self._turn, item, status, str(output)))
