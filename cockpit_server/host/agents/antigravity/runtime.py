"""Runs Antigravity, and converts its steps to events. One run may take several processes."""

import asyncio
import json

from cockpit_server.host.agents import events
from cockpit_server.host.agents.antigravity import settings
from cockpit_server.host.agents.runtime import AgentError, Emit, Launch, Prompt, Selection
from cockpit_server.host.agents.wire import startup
from cockpit_server.host.agents.wire.process import Json, classify_error
from cockpit_server.host.agents.wire.runtime import WireRuntime
from cockpit_server.host.agents.wire.text_buffer import TextBuffer
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.tasks import ErrorReason, Usage
from cockpit_server.protocol.transcript import ToolCall, ToolStatus

# For each tool, the verb that is shown and the argument that names what it acts on.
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
_TOOL_DENIED = "Antigravity stopped at a tool that it may not use. Allow that in its rules, or change to full-access."
# Antigravity runs what it finds in these files of a folder, and has no flag to skip them.
_EXECUTABLE_CONFIG = [
    f"{folder}/{name}"
    for folder in (".agents", ".agent", "_agents", "_agent", ".gemini")
    for name in ("hooks.json", "mcp_config.json", "plugins", "plugins.json", "agents")
]


class Conversation:
    """The steps of one turn."""

    def __init__(self, emit: Emit, turn: str) -> None:
        self._emit = emit
        self._turn = turn
        self._texts: dict[str, TextBuffer] = {}
        self._tools: set[str] = set()
        self._has_answered = False  # the latest reply, tool or error step was a complete reply

    def on_step(self, step: Json) -> None:
        item, is_finished = f"{self._turn}-{step.get('step_index')}", step.get("state") != "ACTIVE"
        if step["step_type"] == "tool":
            self._on_tool(item, step, is_finished)
        elif step["step_type"] == "agent_response" and (text := step.get("text_delta")):
            self._texts.setdefault(item, TextBuffer()).append(text)
            self._emit(events.TextStreamed(self._turn, item, text))
        else:
            self._emit(events.Heartbeat())
        if step["step_type"] in ("agent_response", "tool", "error_message"):
            self._has_answered = step.get("state") == "DONE" and item in self._texts
        if is_finished and item in self._texts:
            self._emit(events.TextFinished(self._turn, item, self._texts.pop(item).text()))
        if is_finished and (usage := step.get("usage")):  # a result's usage covers the whole conversation
            read = usage.get("input_tokens", 0) + usage.get("cache_read_tokens", 0)
            self._emit(events.TokensUsed(Usage(input_tokens=read, output_tokens=usage.get("output_tokens", 0))))

    def failure(self, result: Json) -> events.Failure | None:
        """A result describes the whole conversation, so it may still hold an error from an earlier turn."""
        if self._has_answered:
            return None
        if result["status"] != "SUCCESS":
            return _failure_in(result)
        if self._tools and result.get("denied_actions"):
            return events.Failure(ErrorReason.PROVIDER_ERROR, _TOOL_DENIED)
        return None

    def _on_tool(self, item: str, step: Json, is_finished: bool) -> None:
        info = step.get("tool_info") or {}
        if item not in self._tools:
            self._tools.add(item)
            name = step.get("tool_name") or info["name"]
            verb, subject = _VERBS.get(name, (name, ""))
            arguments = info.get("parameters") or {}
            rest = json.dumps(arguments, ensure_ascii=False) if arguments.keys() - {subject} else ""
            call = ToolCall(name=verb, subject=str(arguments.get(subject, "")), input=rest)
            self._emit(events.ToolStarted(self._turn, item, call))
        if is_finished:
            status = ToolStatus.FAILED if info.get("error") else ToolStatus.DONE
            output = (info.get("error") or {}).get("message") or info.get("output") or ""
            self._emit(events.ToolFinished(self._turn, item, status, str(output)))


class AntigravityRuntime(WireRuntime):
    """The protocol carries only prompts. To cancel, or to change the mode or model, the process is restarted."""

    label = "Antigravity"

    def __init__(self, launch: Launch, emit: Emit) -> None:
        super().__init__(launch, emit)
        self._mode = launch.approval_mode or ApprovalMode.ACCEPT_EDITS
        self._running_as: tuple[ApprovalMode, Selection] | None = None
        self._session_id = launch.session_id  # set once the conversation has had a prompt, and can be resumed
        self._process_session_id: str | None = None  # the conversation that the current process has opened
        self._conversation: Conversation | None = None  # set while a turn is in flight
        self._is_prompt_received = False
        self._start_failure: events.Failure | None = None
        self._restarting = asyncio.Lock()

    async def open(self) -> None:
        launch = self.launch
        if not launch.trusts_folder and (untrusted_files := startup.in_repository(launch, _EXECUTABLE_CONFIG)):
            raise startup.untrusted_file_error(self.label, untrusted_files[0], launch)
        self.emit(events.ModelsListed(settings.catalogue(await startup.output_of(launch, ["models"]))))
        await self._ensure_process(launch.selection)
        if self._session_id:
            self.emit(events.SessionOpened(self._session_id))
        elif launch.mcp_server:
            self.emit(events.Noted("Antigravity is not given Cockpit's MCP tools."))

    async def send(self, turn: str, prompt: Prompt, selection: Selection) -> bool:
        with self.turns.beginning(turn) as begun:
            async with self._restarting:
                await self._ensure_process(selection)
                if begun.interrupted:
                    return False
                preface = "" if self._session_id else startup.as_preface(self.launch.system_prompt)
                content = [{"type": "text", "text": preface + prompt.whole_text}]
                self.process.write({"event": "user", "message": {"role": "user", "content": content}})
                self._conversation, self._is_prompt_received = Conversation(self.emit, turn), False
        return await self.confirms(lambda: self._is_prompt_received)

    async def cancel(self, turn: str) -> None:
        if self.turns.interrupt(turn):
            async with self._restarting:
                if self._conversation:
                    self._conversation = self._running_as = None
                    await self.end_process()
            self.turns.settle()

    async def set_approval_mode(self, mode: ApprovalMode) -> None:
        if self.turns.current and mode is not self._mode:
            raise AgentError("Antigravity can change its approval mode only between turns.")
        self._mode = mode

    def is_working(self) -> bool:
        return bool(self._conversation) or self._restarting.locked()

    async def _ensure_process(self, selection: Selection) -> None:
        if self._running_as == (self._mode, selection):
            return
        argv = settings.command_line(self.launch, self._mode, selection, self._session_id)
        if self.process.is_running:
            await self.end_process()
        self._process_session_id = self._running_as = self._start_failure = None
        await self.process.start(self.launch.process_group, argv)
        async with self.starting():
            await self.confirms(lambda: self._process_session_id or self._start_failure, is_start=True)
        if failure := self._start_failure:
            await self.end_process()
            raise AgentError(failure.message, failure.reason)
        if not self._process_session_id:
            raise self.process.gone() if not self.process.is_running else AgentError("Antigravity did not start.")
        if self._session_id not in (None, self._process_session_id):  # it silently starts a new conversation
            raise AgentError(f"Antigravity has no conversation {self._session_id}.", ErrorReason.SESSION_LOST)
        self._running_as = self._mode, selection
        self.emit(events.ModelResolved(selection.model or settings.AUTO, selection.effort))

    def receive(self, message: Json) -> None:
        match message:
            case {"event": "init", "conversation_id": str(conversation)}:
                self._process_session_id = conversation
            case {"event": "step_update", "step_update": step} if self._conversation:
                self._is_prompt_received = True
                if self._process_session_id and not self._session_id:
                    self._session_id = self._process_session_id
                    self.emit(events.SessionOpened(self._session_id))
                self._conversation.on_step(step)
            case {"event": "result", "result": result} if not self._process_session_id:
                self._start_failure = _failure_in(result)
            case {"event": "result", "result": result} if self._conversation and (turn := self.turns.current):
                turn.failure = self._conversation.failure(result)
                self._conversation, self._is_prompt_received = None, True
                if turn.failure and result["status"] != "SUCCESS":  # its exit must not be reported as the cause
                    self.in_background(self._end_failed_process())

    async def _end_failed_process(self) -> None:
        async with self._restarting:
            self._running_as = None
            await self.end_process()


def _failure_in(result: Json) -> events.Failure:
    error = str(result.get("error") or f"Antigravity ended its turn as {result['status']}.")
    return events.Failure(classify_error(error) or ErrorReason.PROVIDER_ERROR, error)
