"""One run of Pi."""

import asyncio
import json
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Unpack, cast

from cockpit_server.host.agents import events
from cockpit_server.host.agents.history import encoded_image
from cockpit_server.host.agents.pi import conversation, messages, requests, settings, tools
from cockpit_server.host.agents.pi.conversation import Conversation, text_of
from cockpit_server.host.agents.runtime import AgentError, Emit, Launch, Prompt, Selection
from cockpit_server.host.agents.wire import reads
from cockpit_server.host.agents.wire.process import Json, RefusedError
from cockpit_server.host.agents.wire.questions import numbered_questions, question_request
from cockpit_server.host.agents.wire.runtime import WireRuntime
from cockpit_server.host.agents.wire.turns import Denied, OpenTurn, PendingRequest, UserResponse
from cockpit_server.protocol.agents import AgentCommand
from cockpit_server.protocol.tasks import ErrorReason

_SIGNATURE = "cockpit"  # marks what our extension sends
_NOTHING_TO_COMPACT = ("Nothing to compact", "Already compacted")


class PiRuntime(WireRuntime):
    """A turn lasts until Pi has settled, so it takes in retries, compaction and steered prompts."""

    label = "Pi"

    def __init__(self, launch: Launch, emit: Emit) -> None:
        super().__init__(launch, emit)
        self._conversation = Conversation(emit, launch.process_group)
        self._own_files: list[Path] = []  # its skills, and long output that it has saved
        self._has_extension = False
        self._is_selecting = True  # Cockpit itself is choosing the model, as it does at the start
        self._session_id: str | None = None
        self._awaited_file: Path | None = None  # Pi writes a session's file with its first message

        self._selection = Selection(model=launch.selection.model)
        self._first_state: messages.State  # `open` sets it
        self._fast_models = settings.fast_models(launch.process_group.environment)
        self._is_fast = False
        self._resolved: events.ModelResolved | None = None

        self._is_running = False
        self._steered: list[Prompt] = []  # in this turn. Pi reads them in order, so the unread ones are the last
        self._unanswered: set[str] = set()  # prompts and compactions, which may take longer than a call
        self._refusals: dict[str, str] = {}

    async def open(self) -> None:
        await self.process.start(
            self.launch.process_group, settings.command_line(self.launch), settings.environment(self.launch)
        )
        state = self._first_state = await self._read_state()
        await self._require_extension()
        settings.check_resumed(self.launch, state)
        if self.launch.fork_before:
            await self._fork(self.launch.fork_before)

        if not (models := (await self._call({"type": "get_available_models"}))["models"]):
            raise AgentError("Pi has no provider that is signed in.", ErrorReason.SIGNED_OUT)
        if not (self.launch.session_id or self.launch.selection.model):  # else its default is not to be seen
            self.emit(events.ModelsListed([settings.model_choice(model, state, self._fast_models) for model in models]))
        commands = (await self._call({"type": "get_commands"}))["commands"]
        described = [AgentCommand(name=one["name"], description=one.get("description") or "") for one in commands]
        self.emit(events.CommandsListed(described))
        self._own_files = settings.skill_files(commands)
        await self._select(self.launch.selection)
        if self.launch.session_id and (used := (await self._call({"type": "get_session_stats"})).get("contextUsage")):
            self._conversation.report_context(used["tokens"])
        for warning in settings.warnings(self.process.error_output):
            self.emit(events.Noted(warning))

    async def _require_extension(self) -> None:
        if not await self.confirms(lambda: self._has_extension):
            raise AgentError("Pi did not load Cockpit's extension, without which it would ask about nothing.")

    async def _fork(self, prompt_id: str) -> None:
        """Pi loads its extensions anew for the copy, and goes back to the model that it had at that point."""
        self._has_extension = False
        try:
            forked = await self._call({"type": "fork", "entryId": prompt_id})
        except RefusedError as error:
            raise AgentError(error.failure.message, ErrorReason.SESSION_LOST) from error
        if forked.get("cancelled"):
            raise AgentError("An extension kept Pi from copying its conversation.", ErrorReason.SESSION_LOST)
        await self._require_extension()
        if model := self._first_state.get("model"):
            await self._call({"type": "set_model", "provider": model["provider"], "modelId": model["id"]})
            await self._call({"type": "set_thinking_level", "level": self._first_state["thinkingLevel"]})

    async def send(self, turn: str, prompt: Prompt, selection: Selection) -> bool:
        with self.turns.beginning(turn) as begun:
            self._steered = []
            if selection != self._selection:
                await self._select(selection)
            return not begun.interrupted and await self._deliver(prompt)

    async def steer(self, turn: str, prompt: Prompt) -> bool:
        self.turns.running(turn)
        self._steered.append(prompt)
        try:
            return await self._deliver(prompt)
        except AgentError:
            self._steered = [other for other in self._steered if other is not prompt]
            raise

    async def compact(self, turn: str) -> None:
        with self.turns.beginning(turn) as begun:
            if not begun.interrupted:
                self._begin({"type": "compact"})

    async def cancel(self, turn: str) -> None:
        if self.turns.interrupt(turn):
            self._abort()
            self.turns.settle()

    def is_working(self) -> bool:
        return self._is_running or bool(self._unanswered)

    async def _call(self, command: messages.Command) -> messages.ResponseData:
        data = await self.process.call(command["type"], lambda call_id: {"id": call_id, **command})
        return cast(messages.ResponseData, data)

    async def _read_state(self) -> messages.State:
        return cast(messages.State, await self._call({"type": "get_state"}))

    def _begin(self, command: messages.Command) -> str:
        call_id = str(uuid.uuid4())
        self.process.write({"id": call_id, **command})
        self._unanswered.add(call_id)
        return call_id

    async def _select(self, selection: Selection) -> None:
        self._is_selecting = True
        try:
            await self._apply_selection(selection)
            await self._report_state()
        finally:
            self._is_selecting = False

    async def _apply_selection(self, selection: Selection) -> None:
        before = self._selection
        if selection.model != before.model:
            provider, _, name = (selection.model or settings.model_id(self._first_state["model"])).partition("/")
            await self._call({"type": "set_model", "provider": provider, "modelId": name})
            self._selection = Selection(model=selection.model, effort=before.effort)
        if selection.effort or before.effort:  # another model comes with another level
            level = selection.effort or self._first_state["thinkingLevel"]
            await self._call({"type": "set_thinking_level", "level": level})
        self._selection = selection

    async def _report_state(self) -> None:
        """Emit what has changed of the session and its model, whether Cockpit or an extension changed it."""
        state = await self._read_state()
        model = settings.model_id(state["model"])
        self._is_fast = self._selection.service_tier == settings.FAST_TIER and model in self._fast_models
        self._conversation.context_limit = state["model"].get("contextWindow")
        resolved = events.ModelResolved(model, state["thinkingLevel"], settings.FAST_TIER if self._is_fast else None)
        if resolved != self._resolved:
            self._resolved = resolved
            self.emit(resolved)
        if state["sessionId"] != self._session_id and (file := state.get("sessionFile")):
            self._session_id, self._awaited_file = state["sessionId"], Path(file)
            self._announce_session()

    async def _follow_state(self) -> None:
        """What an extension chooses becomes the task's choice, so that it outlasts this run."""
        before = self._resolved
        with suppress(AgentError):
            await self._report_state()
        now, chosen = self._resolved, self._selection
        if before and now and now != before and not self._is_selecting:
            model = chosen.model if now.model == before.model else now.model
            effort = chosen.effort if now.effort == before.effort else now.effort
            self._selection = chosen.model_copy(update={"model": model, "effort": effort})
            self.emit(events.SelectionChanged(model, effort))

    async def _deliver(self, prompt: Prompt) -> bool:
        try:
            images: list[messages.Image] = [
                {"type": "image", "mimeType": kind, "data": data} for kind, data in map(encoded_image, prompt.images)
            ]
        except OSError as error:
            raise AgentError(f"An image could not be read: {error}") from error
        call_id = self._begin(
            {"type": "prompt", "message": prompt.whole_text, "images": images, "streamingBehavior": "steer"}
        )
        # An extension's command is answered only when it is over, and may ask something first.
        waiting = set(self.turns.requests)
        is_confirmed = await self.confirms(
            lambda: call_id not in self._unanswered or self.turns.requests.keys() - waiting
        )
        if refusal := self._refusals.pop(call_id, None):
            raise AgentError(refusal, conversation.turn_failure(refusal).reason)
        return is_confirmed

    def _abort(self) -> None:
        self.process.write(messages.PlainCommand(type="clear_queue"))  # Otherwise Pi would go on with a steered prompt.
        for key in self.turns.requests:
            self._respond(key, requests.CANCELLED)
        self.process.write(messages.PlainCommand(type="abort"))

    def receive(self, message: Json) -> None:
        self._announce_session()
        if "type" in message:
            self._dispatch(cast(messages.Message, message), self.turns.current)
        else:
            self.emit(events.Heartbeat())

    def _dispatch(self, message: messages.Message, turn: OpenTurn | None) -> None:
        match message["type"]:
            case "response":
                self._on_response(message)
            case "extension_ui_request":
                self._on_extension(message)
            case "agent_start":
                self._is_running = True
                if self.turns.ensure().interrupted:  # Pi had not begun when it was told to stop.
                    self._abort()
            case "agent_settled":
                self._on_settled(turn, message)
            case "message_update" if turn:
                self._conversation.on_update(turn, message["assistantMessageEvent"])
            case "message_end":
                self._on_message_end(turn, message["message"])
            case "tool_execution_start" if turn:
                self._conversation.on_tool_start(turn, message)
            case "tool_execution_update":
                self._conversation.on_tool_update(message)
            case "tool_execution_end":
                self._conversation.on_tool_end(message)
                if message["toolName"] == "bash" and (rest := tools.full_output(message)):
                    self._own_files.append(rest)
            case "compaction_end" if (result := message.get("result")) is not None:
                self._conversation.report_usage(result)
                self.emit(events.Compacted())
                self._conversation.report_context(result.get("estimatedTokensAfter"))
            case "compaction_end" if (error := message.get("errorMessage")) and message["reason"] != "manual":
                self.emit(events.Noted(error))  # The error of a manual compaction comes as its response.
            case "auto_retry_start":
                self.emit(events.Noted(f"The model request failed ({message['errorMessage']}). Pi is trying again."))
            case "extension_error":
                self.emit(events.Noted(f"The extension {message['extensionPath']} failed: {message['error']}"))
            case _:
                self.emit(events.Heartbeat())

    def _on_message_end(
        self, turn: OpenTurn | None, message: messages.AssistantMessage | messages.OtherMessage
    ) -> None:
        match message["role"]:
            case "assistant" if turn:
                self._conversation.on_answer(turn, message)
            case "toolResult":
                self._conversation.report_usage(message)
            case "custom" if message.get("display"):
                self.emit(events.Noted(text_of(message)))
            case _:
                self.emit(events.Heartbeat())

    def _announce_session(self) -> None:
        if self._session_id and self._awaited_file and self._awaited_file.exists():
            self._awaited_file = None
            self.emit(events.SessionOpened(self._session_id))

    def _on_settled(self, turn: OpenTurn | None, message: messages.AgentEvent) -> None:
        self._is_running = False
        if turn:
            turn.interrupted |= bool(message.get("aborted"))
        for key in list(self.turns.requests):  # An extension can abandon a dialog without telling us.
            self.turns.withdraw(key)

    def _on_response(self, response: messages.Response) -> None:
        call_id, data, error = response.get("id", ""), response.get("data") or {}, response.get("error")
        if call_id in self._unanswered:
            self._unanswered.remove(call_id)
            self._is_running |= data.get("disposition") == "started"
            if error:
                self._on_refusal(call_id, response["command"], error)
        elif error:
            self.process.refuse(call_id, error)
        elif response["command"] == "clear_queue" and data["steering"]:
            for prompt in self._steered[-len(data["steering"]) :]:
                self.emit(events.PromptDropped(prompt.message_ids))
            self._steered = []
        else:
            self.process.resolve(call_id, dict(data))

    def _on_refusal(self, call_id: str, command: str, error: str) -> None:
        if command == "prompt":
            self._refusals[call_id] = error
        if error.startswith(_NOTHING_TO_COMPACT):
            self.emit(events.Noted(f"{error}."))
        elif self.turns.current and not self._is_running:  # a refused steer leaves the turn as it was
            self.turns.current.failure = conversation.turn_failure(error)

    def _on_extension(self, message: messages.UiRequest) -> None:
        match message["method"]:
            case "setStatus":
                self._on_status(message["statusKey"], message.get("statusText"))
            case "notify":
                self.emit(events.Noted(message["message"]))
            case "select" | "confirm" | "input" | "editor":
                try:
                    self._on_dialog(message["id"], message)
                except Exception:  # Whatever the cause, Pi must not be left waiting.
                    self._respond(message["id"], requests.CANCELLED)
                    raise

    def _on_status(self, key: str, text: str | None) -> None:
        if key == f"{_SIGNATURE}-state":
            self._has_extension = True
            if not self._is_selecting:
                self.in_background(self._follow_state())
        elif key == f"{_SIGNATURE}-prompt" and text and not self._awaited_file:
            self.turns.mark(text)
        elif key == f"{_SIGNATURE}-blocked" and text:
            self._conversation.mark_blocked(text)

    def _on_dialog(self, key: str, dialog: messages.Dialog) -> None:
        async def reply_to_dialog(decision: UserResponse) -> None:
            self._respond(key, requests.dialog_response(dialog, decision))

        async def reply_to_questions(decision: UserResponse) -> None:
            self._tell_extension(key, text=requests.answers_as_text(questions, decision))

        is_ours = dialog.get("placeholder") == _SIGNATURE
        asked: messages.ExtensionQuery | None = json.loads(dialog["title"]) if is_ours else None
        if asked and asked["about"] == "tier":
            self._tell_extension(key, tier="priority" if self._is_fast else None)
        elif not self.turns.current or self.turns.current.interrupted:
            self._respond(key, requests.CANCELLED)
        elif asked and asked["about"] == "tool":
            self._on_tool_call(key, asked)
        elif asked:
            questions = numbered_questions(asked["questions"])
            self.turns.raise_request(key, PendingRequest(question_request(questions), reply_to_questions, asked["id"]))
        else:
            self.turns.raise_request(key, PendingRequest(requests.dialog_request(dialog), reply_to_dialog))
            if milliseconds := dialog.get("timeout"):  # Pi then goes on without telling us.
                asyncio.get_running_loop().call_later(milliseconds / 1000, self.turns.withdraw, key)

    def _on_tool_call(self, key: str, asked: messages.ToolQuery) -> None:
        content = requests.tool_request(asked, self.launch.process_group)
        path = next((Path(path) for path in (*content.paths, *(change.path for change in content.changes))), None)

        async def reply(decision: UserResponse) -> None:
            if isinstance(decision, Denied):
                self._conversation.mark_denied(asked["id"])
                self._tell_extension(key, reason=f"The user declined this. {decision.reason}".strip())
            else:
                allow()

        def allow() -> None:
            hidden = reads.excluded_paths(path.resolve(), self.launch.gate.unreadable()) if path else []
            names = [str(one.relative_to(path.resolve())) for one in hidden if path]
            self._tell_extension(key, allowed=True, path=str(path) if path else None, leftOut=names)

        is_own = content.paths and path and any(map(path.resolve().is_relative_to, self._own_files))
        if self.launch.gate.check(content, is_harmless=bool(is_own) or requests.is_harmless(asked)).needs_request:
            self.turns.raise_request(key, PendingRequest(content, reply, asked["id"]))
        else:
            allow()

    def _tell_extension(self, key: str, **answer: Unpack[messages.ExtensionAnswer]) -> None:
        self._respond(key, {"value": json.dumps(answer)})

    def _respond(self, key: str, response: messages.DialogResponse) -> None:
        self.process.write({"type": "extension_ui_response", "id": key, **response})
