"""Runs one ACP agent. Used directly, `AcpRuntime` drives a custom agent that Cockpit knows nothing about."""

import asyncio
import itertools
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

from cockpit_server.host.agents import events
from cockpit_server.host.agents.acp import ask_rules, failures, requests, schema
from cockpit_server.host.agents.acp.content import prompt_blocks, strip_restricted_mentions, text_block
from cockpit_server.host.agents.acp.conversation import Call, Conversation
from cockpit_server.host.agents.acp.quirks import Quirks, StartOptions
from cockpit_server.host.agents.acp.requests import ParsedRequest, Tool
from cockpit_server.host.agents.acp.session import PLAN_MODE, Session, agent_command
from cockpit_server.host.agents.gate import Ruling
from cockpit_server.host.agents.runtime import AgentError, Emit, Launch, Prompt, Selection
from cockpit_server.host.agents.wire import startup
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.host.agents.wire.rpc import INVALID_PARAMS, RequestId, Rpc
from cockpit_server.host.agents.wire.runtime import WireRuntime
from cockpit_server.host.agents.wire.turns import Allowed, Denied, PendingRequest, UserResponse
from cockpit_server.protocol.agents import AgentCommand, ApprovalMode
from cockpit_server.protocol.requests import RequestContent, RequestType
from cockpit_server.protocol.rules import PLAN
from cockpit_server.protocol.transcript import ToolCall

_CUSTOM_AGENT_NOTE = "Cockpit relays whatever this agent asks, and cannot promise that it asks before every change."
_PERMISSION = "session/request_permission"
_MODEL_OUTPUT = ("agent_message_chunk", "agent_thought_chunk", "tool_call")
_CANCEL_AGAIN_SECONDS = 0.5
_DECLINED = "I declined your request to {}"
PLAN_ACCEPTED = "I accept your plan. Carry it out now."
PLAN_DECLINED = "I do not accept your plan yet. Revise it, and propose it again."
_TODO_TOOLS = ("todo_write", "todowrite", "write_todos")


class AcpRuntime(WireRuntime):
    """A turn lasts until `session/prompt` returns, including any further prompts that give reasons for denials."""

    quirks = Quirks()

    def __init__(self, launch: Launch, emit: Emit) -> None:
        self.label = self.quirks.spec.label if self.quirks.spec else "The agent"
        super().__init__(startup.with_instructions(launch, self.quirks.instruction_files), emit)
        self.rpc = Rpc(self.process)
        self.session = Session(self.rpc, launch, self.quirks)
        self.mode = launch.approval_mode
        self.start_options = StartOptions()
        self.has_unprompted_work = False  # the agent is doing work that no prompt of ours started
        self.conversation = Conversation(
            emit, launch.process_group.directory, self._describe, not launch.session_id, self.quirks.denial_pattern
        )
        self._numbers = itertools.count(1)
        self._prompt_id: str | None = None  # the id of the `session/prompt` call in flight
        self._ping_id: str | None = None  # the id of the call sent after it, until the prompt is known to be read
        self.is_compacting = False
        self._is_resumable = False
        self._instructions = ""  # a system prompt that still has to be sent
        self._sent_instructions = False  # it went with the latest prompt, which may still fail
        self._denial_reasons: list[str] = []
        self._waiting: dict[str, RequestId] = {}  # the agent's requests, by key
        self._commands: list[AgentCommand] = []
        self._warnings: set[str] = set()
        self._selected: tuple[Selection, events.ModelResolved] | None = None

    async def open(self) -> None:
        try:
            self.start_options = await self.quirks.prepare(self.launch)
        except OSError as error:
            raise AgentError(f"{self.label} could not be prepared: {error}") from error
        self.session.mcp_environment = self.start_options.mcp_environment
        for note in self.start_options.notes:
            self.emit(events.Noted(note))
        if self.quirks.warning_pattern:
            self.process.on_error_line = self._on_error_line
        argv = [*self.launch.program, *self.start_options.arguments]
        await self.process.start(self.launch.process_group, argv, self.start_options.environment)
        await self.session.initialize()
        await self.open_session()
        if self.launch.session_id:
            self._on_resumable()
        else:  # a resumed conversation opens with its last model, which would be mistaken for the default
            self.emit(events.ModelsListed(self.session.models()))
            self._instructions = "" if self.start_options.has_system_prompt else self.launch.system_prompt
        await self._select(self.launch.selection)
        if not (self.quirks.spec or self.launch.session_id):
            self.emit(events.Noted(_CUSTOM_AGENT_NOTE))

    async def open_session(self) -> None:
        await self.session.open(self.start_options.meta)

    async def send(self, turn: str, prompt: Prompt, selection: Selection) -> bool:
        with self.turns.beginning(turn) as begun:
            await self._select(selection)
            if begun.interrupted:
                return False
            # A slash command works only at the very start of a prompt, so the instructions wait for the next one.
            instructions = "" if prompt.text.startswith("/") else self._instructions
            instructions = self.restrict_mentions(Prompt(instructions)).text
            self._sent_instructions = bool(instructions)
            instructions = "\n\n".join(filter(None, (instructions, self._plan_instructions(prompt.text))))
            capabilities = self.session.capabilities.get("promptCapabilities") or {}
            restricted = self.restrict_mentions(prompt)
            self._send_prompt(prompt_blocks(restricted, instructions, capabilities, self.quirks.embeds_history))
            if not prompt.history:  # history counts as delivered only once the model has answered
                # Nothing acknowledges a prompt, but any answer to the next call shows that it was read.
                self.rpc.begin(f"{self._prompt_id}-read", "_cockpit/ping")
        return await self.confirms(lambda: not self._ping_id)

    async def compact(self, turn: str) -> None:
        with self.turns.beginning(turn) as begun:
            known, advertised = self.quirks.compact_commands, {command.name for command in self._commands}
            if not (name := next((name for name in known if name in advertised or len(known) == 1), None)):
                raise AgentError(f"{self.label} offers no command to compact its conversation.")
            if not begun.interrupted:
                self._send_prompt([text_block(f"/{name}")])
                self.is_compacting = True

    async def cancel(self, turn: str) -> None:
        if not (stopped := self.turns.interrupt(turn)):
            return
        self._denial_reasons.clear()
        # The cancel is repeated, because an agent that has not started on the prompt ignores it and then goes ahead.
        while self.turns.current is stopped and self.is_working() and self.process.is_running:
            self.rpc.notify("session/cancel", sessionId=self.session.id)
            self._cancel_requests()
            with suppress(TimeoutError):
                async with asyncio.timeout(_CANCEL_AGAIN_SECONDS):
                    await self.confirms(lambda: self.turns.current is not stopped)
        if self.turns.current is stopped:
            self._cancel_requests()
            self.turns.settle()

    async def set_approval_mode(self, mode: ApprovalMode) -> None:
        self.mode = mode

    async def set_planning(self, is_on: bool) -> None:
        before, self.session.is_planning = self.session.is_planning, is_on
        try:
            await self.session.set_mode()
        except AgentError:
            self.session.is_planning = before
            raise

    async def accept_plan(self, key: str, mode: ApprovalMode) -> None:
        self.session.is_planning = False  # the agent leaves its plan mode by itself
        await super().accept_plan(key, mode)

    def follow_up(self, text: str) -> None:
        """Send a further prompt within the turn."""
        self._send_prompt(prompt_blocks(Prompt(text), self._plan_instructions(text), {}, embeds_history=False))

    def _plan_instructions(self, prompt: str) -> str:
        return self.quirks.plan_instructions if self.session.is_planning and not prompt.startswith("/") else ""

    def is_working(self) -> bool:
        return bool(self._prompt_id) or self.has_unprompted_work

    def on_extension(self, method: str, params: Json) -> None:
        """Handle a message that is not part of the protocol."""

    def restrict_mentions(self, prompt: Prompt) -> Prompt:
        text = strip_restricted_mentions(prompt.text, self.launch, rules_only=prompt.is_owners)
        history = strip_restricted_mentions(prompt.history, self.launch, rules_only=False)
        return replace(prompt, text=text, history=history)

    def automatic_decision(self, tool_call: schema.ToolCallUpdate, known: Call | None) -> UserResponse | None:
        """A response to give without consulting the gate or the user. It may also amend `tool_call`."""
        return None

    def on_allowed(self, call: Call) -> None:
        """Called just before the agent is told that it may run the call."""

    def on_answered(self) -> None:
        """Called when the agent has ended its answer to a prompt, and none follows."""

    def is_plan_file(self, path: str) -> bool:
        """Whether the agent keeps this conversation's plan there, outside the task's folders."""
        return False

    def writes_plan(self, content: RequestContent) -> bool:
        """The one edit that plan mode lets through."""
        is_edit = content.request_type is RequestType.FILE_CHANGE_APPROVAL
        paths = content.detail.split("\n")
        return is_edit and all(self.is_plan_file(path) and not Path(path).is_symlink() for path in paths)

    def _describe(self, call: Call) -> ToolCall:
        """Agents give their calls about the plan and the to-do list titles such as "Plan: Exit"."""
        name, shown = self.tool_of(call).name, call.as_tool_call()
        if "enter_plan_mode" in (name, call.name):
            return ToolCall(name="Start", subject="planning")
        if name in (PLAN, "exit_plan_mode"):
            return ToolCall(name="Plan", subject="", input=shown.input, is_bookkeeping=True)
        if name in _TODO_TOOLS:
            return ToolCall(name="To-do", subject="", input=shown.input, is_bookkeeping=True)
        shown.is_bookkeeping = bool(call.changes) and all(map(self.is_plan_file, call.paths))
        return shown

    def tool_of(self, call: Call) -> Tool:
        return requests.tool_of_kind(call)

    def parse_request(self, call: Call, options: list[schema.PermissionOption]) -> ParsedRequest:
        folders = (call.directory, *self.launch.extra_folders)
        content = requests.approval(call, self.tool_of(call), options, folders)
        return content, partial(requests.permission_response, options)

    def _ruling(self, call: Call, content: RequestContent) -> Ruling:
        """Ask the gate, after marking `content` if the agent's own rules require a person's approval."""
        if self.session.is_planning and self.writes_plan(content):
            return Ruling.PASS
        is_full_access = self.mode is ApprovalMode.FULL_ACCESS
        content.needs_person = ask_rules.requires_person(self.start_options.ask_rules, content, is_full_access)
        return self.launch.gate.check(content, is_harmless=self.is_harmless(call, content) and not content.needs_person)

    def is_harmless(self, call: Call, content: RequestContent) -> bool:
        paths, folders = list(map(Path, content.paths)), self.start_options.readable_folders
        is_readable = paths and all(".." not in path.parts and any(map(path.is_relative_to, folders)) for path in paths)
        return bool(is_readable) or self.tool_of(call).is_harmless

    def set_unprompted_work(self, is_busy: bool, totals: Json | None = None) -> None:
        """When the work has ended, `totals` holds the tokens that it used."""
        self.has_unprompted_work = is_busy
        if is_busy:
            self.turns.ensure()
        elif not self._prompt_id:  # otherwise the prompt's response reports the same
            self.conversation.finish()
            self.conversation.count_tokens(totals or {})

    async def _select(self, selection: Selection) -> None:
        resolved = await self.session.select(selection)
        if (selection, resolved) != self._selected:
            self._selected = selection, resolved
            self.emit(resolved)
            if selection.effort not in (None, resolved.effort):
                self.emit(events.Noted(f"This model has no effort {selection.effort!r}, and runs with its own."))

    def _send_prompt(self, blocks: list[schema.ContentBlock]) -> None:
        call_id = f"prompt-{next(self._numbers)}"
        self.rpc.begin(call_id, "session/prompt", **schema.PromptRequest(sessionId=self.session.id, prompt=blocks))
        self._prompt_id, self._ping_id = call_id, f"{call_id}-read"

    def receive(self, message: Json) -> None:
        match message:
            case {"id": request_id, "method": method}:
                self._on_request(request_id, method, message.get("params") or {})
            case {"method": "session/update", "params": params}:
                self._on_update(params)
            case {"method": "$/cancel_request", "params": {"requestId": request_id}}:
                self._cancel_requests([key for key, waiting in self._waiting.items() if waiting == request_id])
            case {"method": method}:
                self.on_extension(method, message.get("params") or {})
            case {"id": str(call_id)} if call_id == self._prompt_id:
                self._on_prompt_response(message.get("result") or {}, message.get("error"))
            case {"id": str(call_id)} if call_id == self._ping_id:
                self._ping_id = None
            case {"id": _}:
                self.rpc.on_response(message)

    def _on_error_line(self, line: str) -> None:
        if (warning := re.search(self.quirks.warning_pattern, line)) and warning[0] not in self._warnings:
            self._warnings.add(warning[0])
            self.emit(events.Noted(f"{self.label}: {warning[0]}"))

    def _on_update(self, notification: schema.SessionNotification) -> None:
        update, is_main_session = notification["update"], notification.get("sessionId") == self.session.id
        match update["sessionUpdate"]:
            case "available_commands_update" if is_main_session or not self.session.id:
                if (commands := list(map(agent_command, update["availableCommands"]))) != self._commands:
                    self._commands = commands
                    self.emit(events.CommandsListed(commands))
            case "config_option_update" if is_main_session:
                self._on_options(update["configOptions"])
            case "current_mode_update" if is_main_session:
                self.on_mode(update["currentModeId"])
            case "usage_update" if is_main_session:
                self.conversation.measure_context(update.get("used"), update.get("size"))
                if (cost := update.get("cost")) and cost.get("currency") == "USD":
                    self.conversation.count_cost(cost["amount"], is_replay=not self.turns.latest_id)
                self.conversation.count_tokens(update)
            case "agent_message_chunk" if self.is_compacting:
                self.emit(events.Heartbeat())
            case _ if self.is_working() and (turn := self.turns.current):  # otherwise the update is a replay
                if update["sessionUpdate"] in _MODEL_OUTPUT:
                    self._on_resumable()
                self.conversation.on_update(turn.id, update, is_main_session)

    def _on_options(self, options: list[schema.SessionConfigOptionSelect]) -> None:
        mode, resolved = self.session.mode(), self.session.resolved()
        self.session.options = options
        if self.session.mode() != mode:
            self.on_mode(self.session.mode())
        if self._prompt_id and self.session.resolved() != resolved:  # for example, it fell back to another model
            self._selected = None
            self.emit(self.session.resolved())

    def on_mode(self, mode: str | None) -> None:
        """An agent may begin to plan by itself. Only the user ends plan mode."""
        if mode == self.session.wanted_mode or (mode == PLAN_MODE and not self.quirks.can_plan):
            return
        # Without such a call, this is a late echo of a mode that Cockpit had set.
        names = (f"{call.id} {call.name} {call.first_title}" for call in self.conversation.open_calls())
        if mode == PLAN_MODE and any("enter_plan_mode" in name for name in names):
            self.session.is_planning = True
            self.emit(events.PlanningChanged(True))
        else:
            self.in_background(self._restore_mode())

    async def _restore_mode(self) -> None:
        try:
            await self.session.set_mode()
        except AgentError as error:
            self.emit(events.Noted(f"{self.label} has changed its own mode, and may no longer ask: {error}"))

    def _on_prompt_response(self, result: schema.PromptResponse, error: Json | None) -> None:
        was_compacting, self.is_compacting = self.is_compacting, False
        self._prompt_id = self._ping_id = None
        self.conversation.finish()
        self._cancel_requests()
        reasons, self._denial_reasons = self._denial_reasons, []
        if not (turn := self.turns.current):
            return
        if error:
            turn.failure = failures.failure(error)
            return
        self.conversation.count_tokens(result)
        if turn.interrupted:
            return
        if why := failures.stop_note(result.get("stopReason")):
            self.emit(events.Noted(why))
        if was_compacting:
            self._instructions = "" if self.start_options.has_system_prompt else self.launch.system_prompt
            self.conversation.note_compaction()
        if reasons:
            self.follow_up("\n\n".join(reasons))
        else:
            self.on_answered()

    def _on_resumable(self) -> None:
        """The model has received the prompt. By that time, every agent has saved the conversation."""
        self._ping_id = None
        if self._sent_instructions:
            self._instructions, self._sent_instructions = "", False
        if not self._is_resumable:
            self._is_resumable = True
            self.emit(events.SessionOpened(self.session.id))

    def _on_request(self, request_id: RequestId, method: str, params: Json) -> None:
        try:
            if method != _PERMISSION and method not in self.quirks.requests:
                self.on_extension(method, params)
                self.rpc.reply_with_error(request_id, f"Cockpit cannot answer {method}.")
            elif self.turns.current and self.turns.current.interrupted:
                self.reply(request_id, requests.CANCELLED)
            elif method == _PERMISSION:
                request = cast(schema.RequestPermissionRequest, params)
                self.on_permission(request_id, request["toolCall"], request["options"])
            else:
                self._ask(request_id, self.quirks.requests[method](params), params.get("toolCallId"))
        except (KeyError, TypeError, ValueError, AttributeError) as error:  # the agent must not be left waiting
            self.rpc.reply_with_error(request_id, f"Cockpit cannot answer this request: {error!r}", INVALID_PARAMS)
            raise

    def on_permission(
        self, request_id: RequestId, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption]
    ) -> None:
        """Allow the call at once if the gate passes it, and otherwise raise a request for a rule or the user."""
        item = tool_call["toolCallId"]
        if decision := self.automatic_decision(tool_call, self.conversation.known_call(item)):
            response = requests.permission_response(options, decision)
            self.reply(request_id, self._with_denial_reason(response, decision, _DECLINED.format("use a tool.")))
            return
        call = self.conversation.on_call(self.turns.ensure().id, tool_call | {"status": "pending"}, is_asked_about=True)
        content, result_of = self.parse_request(call, options)

        def build_reply(decision: UserResponse) -> Mapping[str, object]:
            call.is_denied = isinstance(decision, Denied)
            if isinstance(decision, Allowed):
                self.on_allowed(call)
            is_plan = content.request_type is RequestType.PLAN_APPROVAL
            declined = PLAN_DECLINED if is_plan else _DECLINED.format(f"{content.action}:\n{content.detail}")
            return self._with_denial_reason(result_of(decision), decision, declined)

        if not self._ruling(call, content).needs_request:
            self.reply(request_id, build_reply(Allowed()))
        else:
            self._ask(request_id, (content, build_reply), item)

    def _with_denial_reason(
        self, result: Mapping[str, object], decision: UserResponse, declined: str
    ) -> Mapping[str, object]:
        if isinstance(decision, Denied) and decision.reason:
            if field := self.quirks.denial_reason_field:
                return {**result, "_meta": {field: self.restrict_mentions(Prompt(decision.reason)).text}}
            reason = Prompt(f"{declined}\n\n{decision.reason}")
            self._denial_reasons.append(self.restrict_mentions(reason).text)
        return result

    def _ask(self, request_id: RequestId, request: ParsedRequest, item: str | None) -> None:
        (content, result_of), key = request, f"request-{next(self._numbers)}"

        async def send_reply(decision: UserResponse) -> None:
            self.reply(request_id, result_of(decision))
            del self._waiting[key]

        self._on_resumable()
        self.conversation.finish_text()
        self._waiting[key] = request_id
        self.turns.raise_request(key, PendingRequest(content, send_reply, item))

    def reply(self, request_id: RequestId, result: Mapping[str, object]) -> None:
        self.rpc.reply(request_id, dict(result))

    def _cancel_requests(self, keys: list[str] | None = None) -> None:
        for key in list(self._waiting) if keys is None else keys:
            self.reply(self._waiting.pop(key), requests.CANCELLED)
            if self.turns.requests.pop(key, None):
                self.emit(events.RequestWithdrawn(key))
