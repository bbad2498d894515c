"""One run of an agent. On its own, this class speaks to a program that Cockpit knows nothing about."""

import asyncio
import itertools
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from cockpit_server.host.agents import events
from cockpit_server.host.agents.acp import ask_rules, failures, requests
from cockpit_server.host.agents.acp.content import prompt_blocks, text_block, without_held
from cockpit_server.host.agents.acp.conversation import Call, Conversation, Tool
from cockpit_server.host.agents.acp.quirks import Quirks, Start
from cockpit_server.host.agents.acp.requests import Understood
from cockpit_server.host.agents.acp.session import Session, command_of
from cockpit_server.host.agents.gate import Ruling
from cockpit_server.host.agents.runtime import AgentError, Emit, Launch, Prompt, Selection
from cockpit_server.host.agents.wire import startup
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.host.agents.wire.rpc import INVALID_PARAMS, RequestId, Rpc
from cockpit_server.host.agents.wire.runtime import WireRuntime
from cockpit_server.host.agents.wire.turns import Allowed, Denied, PendingRequest, UserResponse
from cockpit_server.protocol.agents import AgentCommand, ApprovalMode
from cockpit_server.protocol.requests import RequestContent

_NO_PROMISE = "Cockpit relays whatever this agent asks, and cannot promise that it asks before every change."
_PERMISSION = "session/request_permission"
_CONTENT = ("agent_message_chunk", "agent_thought_chunk", "tool_call")
_CANCEL_AGAIN_SECONDS = 0.5


class AcpRuntime(WireRuntime):
    """A turn lasts as long as a call of `session/prompt`, and of those that follow it with reasons for denials."""

    quirks = Quirks()

    def __init__(self, launch: Launch, emit: Emit) -> None:
        self.label = self.quirks.spec.label if self.quirks.spec else "The agent"
        super().__init__(startup.with_instructions(launch, self.quirks.instructions), emit)
        self.rpc = Rpc(self.process)
        self.session = Session(self.rpc, launch, self.quirks)
        self.mode = launch.approval_mode
        self.started = Start()
        self.is_busy_by_itself = False  # with work that no prompt of ours began
        self.conversation = Conversation(emit, launch.family.directory, is_new=not launch.session_id)
        self._numbers = itertools.count(1)
        self._prompt: str | None = None  # the id of the call in flight
        self._receipt: str | None = None  # that of the call behind it, until the prompt is known to be read
        self.is_compacting = False
        self._is_resumable = False
        self._instructions = ""  # a system prompt that still has to be sent
        self._is_instructing = False  # it went with the latest prompt, which may yet fail
        self._reasons: list[str] = []
        self._waiting: dict[str, RequestId] = {}  # the agent's requests, by key
        self._commands: list[AgentCommand] = []
        self._selected: tuple[Selection, events.ModelResolved] | None = None

    async def open(self) -> None:
        try:
            self.started = await self.quirks.prepare(self.launch)
        except OSError as error:
            raise AgentError(f"{self.label} could not be prepared: {error}") from error
        self.session.variables = self.started.for_cockpit
        argv = [*self.launch.program, *self.started.arguments]
        await self.process.start(self.launch.family, argv, self.started.environment)
        await self.session.shake_hands()
        await self.open_session()
        if self.launch.session_id:
            self._on_resumable()
        else:  # a resumed one opens on its own last model, which would pass for the default
            self.emit(events.ModelsListed(self.session.models()))
            self._instructions = "" if self.started.has_system_prompt else self.launch.system_prompt
        await self._select(self.launch.selection)
        if not (self.quirks.spec or self.launch.session_id):
            self.emit(events.Noted(_NO_PROMISE))

    async def open_session(self) -> None:
        await self.session.open(self.started.meta)

    async def send(self, turn: str, prompt: Prompt, selection: Selection) -> bool:
        with self.turns.beginning(turn) as begun:
            await self._select(selection)
            if begun.interrupted:
                return False
            # A command is one only at the very beginning.
            instructions = "" if prompt.text.startswith("/") else self.guarded(Prompt(self._instructions)).text
            self._is_instructing = bool(instructions)
            capabilities = self.session.capabilities.get("promptCapabilities") or {}
            self._begin(prompt_blocks(self.guarded(prompt), instructions, capabilities, self.quirks.embeds_history))
            if not prompt.history:  # which counts as delivered only once the model has answered it
                # Nothing acknowledges a prompt, but any answer to the next call shows that it was read.
                self.rpc.begin(f"{self._prompt}-read", "_cockpit/ping")
        return await self.confirms(lambda: not self._receipt)

    async def compact(self, turn: str) -> None:
        with self.turns.beginning(turn) as begun:
            known, advertised = self.quirks.compact_commands, {command.name for command in self._commands}
            if not (name := next((name for name in known if name in advertised or len(known) == 1), None)):
                raise AgentError(f"{self.label} offers no command to compact its conversation.")
            if not begun.interrupted:
                self._begin([text_block(f"/{name}")])
                self.is_compacting = True

    async def cancel(self, turn: str) -> None:
        if not (stopped := self.turns.interrupt(turn)):
            return
        self._reasons.clear()
        # An agent that has not yet got round to the prompt finds nothing to cancel, and then carries it out.
        while self.turns.current is stopped and self.is_working() and self.process.is_running:
            self.rpc.notify("session/cancel", sessionId=self.session.id)
            self._drop_requests()
            with suppress(TimeoutError):
                async with asyncio.timeout(_CANCEL_AGAIN_SECONDS):
                    await self.confirms(lambda: self.turns.current is not stopped)
        if self.turns.current is stopped:
            self._drop_requests()
            self.turns.settle()

    async def set_approval_mode(self, mode: ApprovalMode) -> None:
        self.mode = mode

    def is_working(self) -> bool:
        return bool(self._prompt) or self.is_busy_by_itself

    def on_extension(self, method: str, params: Json) -> None:
        """A message that only this agent sends."""

    def guarded(self, prompt: Prompt) -> Prompt:
        text = without_held(prompt.text, self.launch, rules_only=prompt.is_owners)
        return replace(prompt, text=text, history=without_held(prompt.history, self.launch, rules_only=False))

    def prejudge(self, asked: Json, known: Call | None) -> UserResponse | None:
        """A decision that is this agent's due, whatever a person would say."""
        return None

    def on_allowed(self, call: Call) -> None:
        """Just before the agent is told."""

    def tool_of(self, call: Call) -> Tool:
        return requests.tool_of_kind(call)

    def understand(self, call: Call, options: list[Json]) -> Understood:
        folders = (call.directory, *self.launch.extra_folders)
        return requests.approval(call, self.tool_of(call), options, folders), partial(requests.verdict, options)

    def _ruling(self, call: Call, content: RequestContent) -> Ruling:
        """It also marks what the agent's own settings keep for a person."""
        is_full_access = self.mode is ApprovalMode.FULL_ACCESS
        content.needs_person = ask_rules.ask_about(self.started.own_rules, content, is_full_access)
        return self.launch.gate.check(content, rules_only=self.is_harmless(call, content) and not content.needs_person)

    def is_harmless(self, call: Call, content: RequestContent) -> bool:
        paths, folders = list(map(Path, content.paths)), self.started.own_folders
        reads_its_own = paths and all(
            ".." not in path.parts and any(map(path.is_relative_to, folders)) for path in paths
        )
        return bool(reads_its_own) or self.tool_of(call).is_harmless

    def work_by_itself(self, is_busy: bool, totals: Json | None = None) -> None:
        """`totals` has the tokens of work that has ended."""
        self.is_busy_by_itself = is_busy
        if is_busy:
            self.turns.ensure()
        elif not self._prompt:  # whose answer would tell the same
            self.conversation.finish()
            self.conversation.count_tokens(totals or {})

    async def _select(self, selection: Selection) -> None:
        resolved = await self.session.select(selection)
        if (selection, resolved) != self._selected:
            self._selected = selection, resolved
            self.emit(resolved)
            if selection.effort not in (None, resolved.effort):
                self.emit(events.Noted(f"This model has no effort {selection.effort!r}, and runs with its own."))

    def _begin(self, blocks: list[Json]) -> None:
        call_id = f"prompt-{next(self._numbers)}"
        self.rpc.begin(call_id, "session/prompt", sessionId=self.session.id, prompt=blocks)
        self._prompt, self._receipt = call_id, f"{call_id}-read"

    def receive(self, message: Json) -> None:
        match message:
            case {"id": request_id, "method": method}:
                self._on_request(request_id, method, message.get("params") or {})
            case {"method": "session/update", "params": params}:
                self._on_update(params["update"], params.get("sessionId") == self.session.id)
            case {"method": "$/cancel_request", "params": {"requestId": request_id}}:
                self._drop_requests([key for key, waiting in self._waiting.items() if waiting == request_id])
            case {"method": method}:
                self.on_extension(method, message.get("params") or {})
            case {"id": str(call_id)} if call_id == self._prompt:
                self._on_answer(message.get("result") or {}, message.get("error"))
            case {"id": str(call_id)} if call_id == self._receipt:
                self._receipt = None
            case {"id": _}:
                self.rpc.on_response(message)

    def _on_update(self, update: Json, is_main_session: bool) -> None:
        match kind := update["sessionUpdate"]:
            case "available_commands_update" if is_main_session or not self.session.id:
                if (commands := list(map(command_of, update["availableCommands"]))) != self._commands:
                    self._commands = commands
                    self.emit(events.CommandsListed(commands))
            case "config_option_update" if is_main_session:
                self._on_options(update["configOptions"])
            case "current_mode_update":
                self._on_mode(update["currentModeId"])
            case "usage_update" if is_main_session and (update.get("cost") or {}).get("currency") == "USD":
                self.conversation.count_cost(update["cost"]["amount"], is_replay=not self.turns.latest_id)
                self.conversation.count_tokens(update)
            case "agent_message_chunk" if self.is_compacting:
                self.emit(events.Heartbeat())
            case _ if self.is_working() and (turn := self.turns.current):  # at other times, it is a replay
                if kind in _CONTENT:
                    self._on_resumable()
                self.conversation.on_update(turn.id, update, is_main_session)

    def _on_options(self, options: list[Json]) -> None:
        mode, resolved = self.session.mode(), self.session.resolved()
        self.session.options = options
        if self.session.mode() != mode:
            self._on_mode(self.session.mode())
        if self._prompt and self.session.resolved() != resolved:  # as when it falls back to another model
            self._selected = None
            self.emit(self.session.resolved())

    def _on_mode(self, mode: str | None) -> None:
        if mode not in ("plan", self.quirks.asking_mode):
            self.in_background(self._make_it_ask())

    async def _make_it_ask(self) -> None:
        try:
            await self.session.make_it_ask()
        except AgentError as error:
            self.emit(events.Noted(f"{self.label} has changed its own mode, and may no longer ask: {error}"))

    def _on_answer(self, result: Json, error: Json | None) -> None:
        was_compacting, self.is_compacting = self.is_compacting, False
        self._prompt = self._receipt = None
        self.conversation.finish()
        self._drop_requests()
        reasons, self._reasons = self._reasons, []
        if not (turn := self.turns.current):
            return
        if error:
            turn.failure = failures.failure(error)
            return
        self.conversation.count_tokens(result)
        if turn.interrupted:
            return
        if why := failures.early_stop(result.get("stopReason")):
            self.emit(events.Noted(why))
        if was_compacting:
            self._instructions = "" if self.started.has_system_prompt else self.launch.system_prompt
            self.emit(events.Compacted())
        if reasons:
            self._begin([text_block("\n\n".join(reasons))])

    def _on_resumable(self) -> None:
        """The model has the prompt, and agents save a conversation by then."""
        self._receipt = None
        if self._is_instructing:
            self._instructions, self._is_instructing = "", False
        if not self._is_resumable:
            self._is_resumable = True
            self.emit(events.SessionOpened(self.session.id))

    def _on_request(self, request_id: RequestId, method: str, params: Json) -> None:
        try:
            if method != _PERMISSION and method not in self.quirks.requests:
                self.on_extension(method, params)
                self.rpc.reply_with_error(request_id, f"Cockpit cannot answer {method}.")
            elif self.turns.current and self.turns.current.interrupted:
                self.rpc.reply(request_id, requests.CANCELLED)
            elif method == _PERMISSION:
                self.on_permission(request_id, params["toolCall"], params["options"])
            else:
                self._ask(request_id, self.quirks.requests[method](params), params.get("toolCallId"))
        except (KeyError, TypeError, ValueError, AttributeError) as error:  # the agent must not be left waiting
            self.rpc.reply_with_error(request_id, f"Cockpit cannot answer this request: {error!r}", INVALID_PARAMS)
            raise

    def on_permission(self, request_id: RequestId, asked: Json, options: list[Json]) -> None:
        item = asked["toolCallId"]
        if decision := self.prejudge(asked, self.conversation.known_call(item)):
            self.rpc.reply(request_id, self._with_reason(requests.verdict(options, decision), decision, "use a tool."))
            return
        call = self.conversation.on_call(self.turns.ensure().id, asked | {"status": "pending"}, is_asked_about=True)
        content, result_of = self.understand(call, options)

        def decided(decision: UserResponse) -> Json:
            call.is_denied = isinstance(decision, Denied)
            if isinstance(decision, Allowed):
                self.on_allowed(call)
            return self._with_reason(result_of(decision), decision, f"{content.action}:\n{content.detail}")

        if not self._ruling(call, content).needs_request:
            self.rpc.reply(request_id, decided(Allowed()))
        else:
            self._ask(request_id, (content, decided), item)

    def _with_reason(self, result: Json, decision: UserResponse, wanted: str) -> Json:
        if isinstance(decision, Denied) and decision.reason:
            if self.quirks.reason_field:
                return result | {"_meta": {self.quirks.reason_field: self.guarded(Prompt(decision.reason)).text}}
            self._reasons.append(self.guarded(Prompt(f"I declined your request to {wanted}\n\n{decision.reason}")).text)
        return result

    def _ask(self, request_id: RequestId, understood: Understood, item: str | None) -> None:
        (content, result_of), key = understood, f"request-{next(self._numbers)}"

        async def reply(decision: UserResponse) -> None:
            self.rpc.reply(request_id, result_of(decision))
            del self._waiting[key]

        self._on_resumable()
        self.conversation.finish_text()
        self._waiting[key] = request_id
        self.turns.raise_request(key, PendingRequest(content, reply, item))

    def _drop_requests(self, keys: list[str] | None = None) -> None:
        for key in list(self._waiting) if keys is None else keys:
            self.rpc.reply(self._waiting.pop(key), requests.CANCELLED)
            if self.turns.requests.pop(key, None):
                self.emit(events.RequestWithdrawn(key))
