"""Runs Muse Code: sends its commands, chooses its model, and dispatches its notifications."""

import asyncio
import json
import secrets
import time
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from cockpit_server import __version__
from cockpit_server.host.agents import events
from cockpit_server.host.agents.history import encoded_image
from cockpit_server.host.agents.muse import schema
from cockpit_server.host.agents.muse.conversation import Conversation, NotificationStream
from cockpit_server.host.agents.muse.requests import RequestTracker
from cockpit_server.host.agents.registry import MUSE_CONTRIBUTOR
from cockpit_server.host.agents.runtime import AgentError, Emit, Launch, Prompt, Selection
from cockpit_server.host.agents.wire import startup
from cockpit_server.host.agents.wire.process import Json, RefusedError, classify_error
from cockpit_server.host.agents.wire.rpc import Rpc
from cockpit_server.host.agents.wire.runtime import WireRuntime
from cockpit_server.protocol.agents import ModelChoice
from cockpit_server.protocol.tasks import ContextUse, ErrorReason, Usage

_SESSION_NOT_FOUND = -32020
_FOLDER_CONFIGURATION = (".muse", ".mcp.json")


class MuseRuntime(WireRuntime):
    """Muse Code is set to ask about all that it can. Cockpit answers by itself where the task's mode allows."""

    label = "Muse Code"

    def __init__(self, launch: Launch, emit: Emit) -> None:
        super().__init__(launch := startup.with_instructions(launch, ("AGENTS.md", "CLAUDE.md")), emit)
        self._rpc = Rpc(self.process)
        self._conversation = Conversation(emit)
        self._stream = NotificationStream(self._rpc, self._on_event)
        self._requests = RequestTracker(self.turns, launch.gate, self._command, self.in_background)
        self._session = launch.session_id or ""
        self._models: list[ModelChoice] = []
        self._model: str | None = None
        self._preface = "" if launch.session_id else startup.as_preface(launch.system_prompt)
        self._muse_turn: str | None = None  # Muse Code's id for the turn in flight
        self._is_compacting = False
        self._starting = asyncio.Lock()  # makes a cancel wait until the turn has started

    async def open(self) -> None:
        launch = self.launch
        if not launch.trusts_folder and (untrusted_file := _config_trusted_by_muse(launch)):
            raise startup.untrusted_file_error(self.label, untrusted_file, launch)
        trust = ["--trust-workspace"] if launch.trusts_folder else []  # for this run only
        await self.process.start(launch.process_group, [*launch.program, "serve", *trust])
        hello = await self._rpc.call("initialize", clientInfo={"name": "cockpit", "version": __version__})
        if (version := cast(schema.InitializeResult, hello)["schema"]["version"]) != schema.PROTOCOL_VERSION:
            message = f"Muse Code speaks version {version} of its protocol, and Cockpit {schema.PROTOCOL_VERSION}."
            raise AgentError(message)
        self._rpc.notify("initialized")
        self._models = _model_choices(cast(schema.ModelListResult, await self._rpc.call("model/list"))["models"])
        self.emit(events.ModelsListed(self._models))
        session = await self._open_session()
        self._session, self._model = session["sessionId"], session.get("modelId") if launch.session_id else None
        await self._command("session/setApprovalMode", schema.SessionSetApprovalModeParams(mode="promptUnmatched"))
        await self._select(launch.selection)
        if launch.mcp_server and not launch.session_id:
            self.emit(events.Noted("Muse Code is not given Cockpit's MCP tools."))

    async def _open_session(self) -> schema.Session:
        try:
            if self._session:
                opened = await self._command("session/resume", schema.SessionResumeParams(excludeItems=True))
                self.emit(events.SessionOpened(self._session))
            else:
                folder = str(self.launch.process_group.directory)
                opened = await self._rpc.call("session/start", commandId=_command_id(), workspaceRoot=folder)
        except RefusedError as refusal:
            is_lost = refusal.error.get("code") == _SESSION_NOT_FOUND
            reason = ErrorReason.SESSION_LOST if is_lost else _failure(cast(schema.TurnError, refusal.error)).reason
            raise AgentError(refusal.failure.message, reason) from refusal
        return cast(schema.SessionStartResult, opened)["session"]

    async def send(self, turn: str, prompt: Prompt, selection: Selection) -> bool:
        with self.turns.beginning(turn) as begun:
            async with self._starting:
                effort = await self._select(selection)
                if begun.interrupted:
                    return False
                params = schema.TurnStartParams(commandId=_command_id(), input=_input_parts(self._preface, prompt))
                if effort:
                    params["reasoningEffort"] = effort
                # Notifications may arrive before the result. The turn's id is normally that of the command.
                self._muse_turn = params["commandId"]
                try:
                    started: schema.TurnStartResult = await self._command("turn/start", params)
                except AgentError:
                    self._muse_turn = None
                    raise
                if self._muse_turn == params["commandId"]:
                    self._muse_turn = started["turnId"]
                self._preface = ""
                self.emit(events.SessionOpened(self._session))
                return True

    async def compact(self, turn: str) -> None:
        with self.turns.beginning(turn) as begun:
            self._is_compacting = not begun.interrupted
            try:
                if self._is_compacting:
                    result: schema.SessionCompactResult = await self._command("session/compact", {})
                    if result["status"] == "noop":
                        self._on_compaction("noop")
            except AgentError:
                self._is_compacting = False
                raise

    async def cancel(self, turn: str) -> None:
        if stopped := self.turns.interrupt(turn):
            with self.turns.holding(stopped), suppress(RefusedError):  # the turn has ended meanwhile
                async with self._starting:
                    if self._muse_turn:
                        await self._command("turn/interrupt", schema.TurnInterruptParams(turnId=self._muse_turn))

    def is_working(self) -> bool:
        return bool(self._muse_turn or self._stream.gaps) or self._is_compacting

    async def _select(self, selection: Selection) -> str | None:
        """Set the model, and return the effort, which has to be sent with each turn."""
        resolved = _resolve_model(selection, self._models)
        if resolved.model and resolved.model != self._model:
            await self._command("session/setModel", schema.SessionSetModelParams(model={"modelId": resolved.model}))
            self._model = resolved.model
            if note := _model_note(resolved.model, self._models):
                self.emit(events.Noted(note))
        self.emit(resolved)
        return resolved.effort

    async def _command(self, method: schema.CommandMethod, params: Mapping[str, object]) -> Any:
        return await self._rpc.call(method, **{"commandId": _command_id(), "sessionId": self._session, **params})

    def receive(self, message: Json) -> None:
        match message:
            case {"id": request_id, "method": "approval/request" | "userInput/request" as method, "params": params}:
                self._rpc.reply(request_id, {})  # this only confirms receipt; the decision is sent as a command
                # After a resume, the request is not accompanied by the usual notification.
                self._on_event("approval/requested" if method == "approval/request" else "userInput/requested", params)
            case {"id": request_id, "method": method}:
                self._rpc.reply_with_error(request_id, f"Cockpit cannot answer {method}.")
            case {"method": "view/gap", "params": gap} if gap["sessionId"] == self._session:
                if not self._stream.gaps:
                    self.in_background(self._fill_gaps())
                self._stream.gaps.append(gap)
            case {"method": _, "params": params} if params.get("sessionId") == self._session:
                self._stream.receive(cast(schema.UnframedViewNotification, message))
            case {"id": _}:
                self._rpc.on_response(message)

    async def _fill_gaps(self) -> None:
        try:
            await self._stream.fill_gaps()
        except AgentError as error:
            self.emit(events.Noted(f"Some of Muse Code's output is missing: {error}"))
        finally:
            self.turns.settle()

    def _on_event(self, method: schema.NotificationMethod, params: Any) -> None:
        turn = self.turns.current
        match method:
            case "turn/started":
                started: schema.TurnStartedParams = params
                self._muse_turn = started["turnId"]
                self.turns.ensure()
            case "turn/completed" if turn and params["turnId"] == self._muse_turn:
                self._muse_turn = None
                completed: schema.TurnCompletedParams = params
                turn.interrupted |= completed["terminal"] == "cancelled"
                turn.failure = None if completed["terminal"] == "completed" else _failure(completed.get("error") or {})
            case "turn/retryScheduled":
                retry: schema.TurnRetryScheduledParams = params
                self.emit(events.Noted(f"Muse Code is trying again: {retry['reason']}"))
            case "session/tokenUsage":  # the raw count of input may or may not include cached tokens
                tokens: schema.SessionTokenUsageParams = params
                used = Usage(input_tokens=tokens["promptTokens"], output_tokens=tokens["usage"]["outputTokens"])
                self.emit(events.TokensUsed(used))
            case "session/contextUsage":
                context: schema.SessionContextUsageParams = params
                use = ContextUse(tokens=context["usedTokens"], limit=context.get("windowTokens"))
                self.emit(events.ContextMeasured(use))
            case "session/todoListChanged":
                self._conversation.on_todos(params)
            case "item/started" | "item/completed":
                self._on_item(params, is_finished=method == "item/completed")
            case "item/delta" if turn:
                self._conversation.on_delta(turn.id, params)
            case "approval/requested" | "approval/updated":
                self._requests.on_approval(params)
            case "userInput/requested":
                self._requests.on_questions(params)
            case "approval/resolved" | "userInput/settled":
                self._requests.on_settled(params.get("approvalId") or params["userInputId"])
            case _ if turn:
                self.emit(events.Heartbeat())

    def _on_item(self, params: schema.ItemCompletedParams, is_finished: bool) -> None:
        item = params["item"]
        if is_finished and item["kind"] == "compaction":
            self._on_compaction(item.get("outcome"))
        elif turn := self.turns.current:
            self._conversation.on_item(turn.id, item, is_finished)

    def _on_compaction(self, outcome: schema.CompactionOutcome | None) -> None:
        was_asked_for, self._is_compacting = self._is_compacting, False
        if outcome == "compacted":
            self._preface = startup.as_preface(self.launch.system_prompt)
            self.emit(events.Compacted())
        elif was_asked_for and outcome == "noop":
            self.emit(events.Noted("Muse Code found nothing to compact."))
        elif was_asked_for and self.turns.current:
            self.turns.current.failure = _failure({"message": "Muse Code did not compact its conversation."})


def _model_choices(listed: list[schema.ModelCatalogEntry]) -> list[ModelChoice]:
    """A contributor model is never the default while there is another: only a person may choose one."""
    ordinary = [model["modelId"] for model in listed if not model["modelId"].endswith(MUSE_CONTRIBUTOR)]
    own = next((model["modelId"].removesuffix(MUSE_CONTRIBUTOR) for model in listed if model.get("isDefault")), None)
    default = own if own in ordinary else next(iter(ordinary), None)
    return [
        ModelChoice(
            id=model["modelId"],
            label=model.get("displayLabel") or model["modelId"],
            description=model.get("description") or "",
            is_default=model["modelId"] == default,
            efforts=variants if isinstance(variants := model.get("variants"), list) else [],
            context_tokens=model.get("contextLimit"),
        )
        for model in listed
    ]


def _resolve_model(selection: Selection, models: list[ModelChoice]) -> events.ModelResolved:
    """An effort that the model is not known to have is left to Muse Code."""
    name = selection.model or next((model.id for model in models if model.is_default), None)
    is_offered = any(model.id == name and selection.effort in model.efforts for model in models)
    return events.ModelResolved(name, selection.effort if is_offered else None)


def _model_note(name: str, models: list[ModelChoice]) -> str | None:
    """What the user should be told when a conversation switches to this model."""
    if name.endswith(MUSE_CONTRIBUTOR):
        return f"{name} is a contributor model. See Meta's terms for how it may use this conversation."
    if all(model.id != name for model in models):
        return f"Muse Code does not list the model {name}. It is asked for as it was entered."
    return None


def _config_trusted_by_muse(launch: Launch) -> Path | None:
    """A file that Muse Code would load without the flag, because it already trusts this folder or a parent."""
    settings = launch.process_group.environment.get("XDG_CONFIG_HOME") or startup.home_of(launch) / ".config"
    listed, directory = (
        json.dumps(startup.read_settings(Path(settings, "muse/trust.json"))),
        launch.process_group.directory,
    )
    is_listed = any(json.dumps(str(folder)) in listed for folder in (directory, *directory.resolve().parents))
    return next(iter(startup.in_repository(launch, _FOLDER_CONFIGURATION)), None) if is_listed else None


def _command_id() -> str:
    """Muse Code requires a version 7 UUID: the time in milliseconds, the version and variant, and random bits."""
    bits = time.time_ns() // 1_000_000 << 80 | 0x7 << 76 | secrets.randbits(12) << 64 | 0b10 << 62
    return str(uuid.UUID(int=bits | secrets.randbits(62)))


def _input_parts(preface: str, prompt: Prompt) -> list[schema.TurnInputPart]:
    images = [
        schema.TurnInputPart(type="image", mediaType=media_type, base64Data=data)
        for media_type, data in map(encoded_image, prompt.images)
    ]
    texts = [schema.TurnInputPart(type="text", text=text) for text in (preface, prompt.whole_text) if text]
    return [*images, *texts]


def _failure(error: schema.TurnError) -> events.Failure:
    message = error.get("message") or "Muse Code reported an error."
    reason = ErrorReason.SIGNED_OUT if error.get("kind") == "authRequired" else classify_error(message)
    return events.Failure(reason or ErrorReason.PROVIDER_ERROR, message)
