"""One run of Muse Code."""

import asyncio
import json
import secrets
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from cockpit_server import __version__
from cockpit_server.host.agents import events
from cockpit_server.host.agents.events import ModelResolved
from cockpit_server.host.agents.history import encoded_image
from cockpit_server.host.agents.known.muse import CONTRIBUTOR
from cockpit_server.host.agents.muse.conversation import Conversation, View
from cockpit_server.host.agents.muse.requests import Asking
from cockpit_server.host.agents.runtime import AgentError, Emit, Launch, Prompt, Selection
from cockpit_server.host.agents.wire import startup
from cockpit_server.host.agents.wire.process import Json, RefusedError, classify_error
from cockpit_server.host.agents.wire.rpc import Rpc
from cockpit_server.host.agents.wire.runtime import WireRuntime
from cockpit_server.protocol.agents import ModelChoice
from cockpit_server.protocol.tasks import ErrorReason, Usage

_VERSION = 1
_ASKING_MODE = "promptUnmatched"
_SESSION_NOT_FOUND = -32020
_FOLDER_CONFIGURATION = (".muse", ".mcp.json")


class MuseRuntime(WireRuntime):
    """It asks about all that it can in every mode, and Cockpit answers what the task's mode allows."""

    label = "Muse Code"

    def __init__(self, launch: Launch, emit: Emit) -> None:
        super().__init__(launch := startup.with_instructions(launch, ("AGENTS.md", "CLAUDE.md")), emit)
        self._rpc = Rpc(self.process)
        self._conversation = Conversation(emit)
        self._view = View(self._rpc, self._on_event)
        self._asking = Asking(self.turns, launch.gate, self._command, self.in_background)
        self._session = launch.session_id or ""
        self._models: list[ModelChoice] = []
        self._model: str | None = None
        self._preface = "" if launch.session_id else startup.as_preface(launch.system_prompt)
        self._run: str | None = None  # the id of its own turn
        self._is_compacting = False
        self._starting = asyncio.Lock()  # a cancel waits for the turn that it is to stop

    async def open(self) -> None:
        launch = self.launch
        if not launch.trusts_folder and (planted := _trusted_by_muse(launch)):
            raise startup.untrusted_file_error(self.label, planted, launch)
        trust = ["--trust-workspace"] if launch.trusts_folder else []  # for this run only
        await self.process.start(launch.family, [*launch.program, "serve", *trust])
        hello = await self._rpc.call("initialize", clientInfo={"name": "cockpit", "version": __version__})
        if (version := hello["schema"]["version"]) != _VERSION:
            raise AgentError(f"Muse Code speaks version {version} of its protocol, and Cockpit {_VERSION}.")
        self._rpc.notify("initialized")
        self._models = catalogue((await self._rpc.call("model/list"))["models"])
        self.emit(events.ModelsListed(self._models))
        session = await self._open_session()
        self._session, self._model = session["sessionId"], session.get("modelId") if launch.session_id else None
        await self._command("session/setApprovalMode", mode=_ASKING_MODE)
        await self._select(launch.selection)
        if launch.mcp_server and not launch.session_id:
            self.emit(events.Noted("Muse Code is not given Cockpit's MCP tools."))

    async def _open_session(self) -> Json:
        try:
            if self._session:
                opened = await self._command("session/resume", excludeItems=True)
                self.emit(events.SessionOpened(self._session))
            else:
                folder = str(self.launch.family.directory)
                opened = await self._rpc.call("session/start", commandId=_command_id(), workspaceRoot=folder)
        except RefusedError as refusal:
            is_lost = refusal.error.get("code") == _SESSION_NOT_FOUND
            reason = ErrorReason.SESSION_LOST if is_lost else _failure(refusal.error).reason
            raise AgentError(refusal.failure.message, reason) from refusal
        session: Json = opened["session"]
        return session

    async def send(self, turn: str, prompt: Prompt, selection: Selection) -> bool:
        with self.turns.beginning(turn) as begun:
            async with self._starting:
                effort = await self._select(selection)
                if begun.interrupted:
                    return False
                parts = _parts(self._preface, prompt)
                self._run = run = _command_id()  # as a rule the turn's id too, and events may overtake the answer
                try:
                    options = {"reasoningEffort": effort} if effort else {}
                    started = await self._command("turn/start", commandId=run, input=parts, **options)
                except AgentError:
                    self._run = None
                    raise
                if self._run == run:
                    self._run = started["turnId"]
                self._preface = ""
                self.emit(events.SessionOpened(self._session))
                return True

    async def compact(self, turn: str) -> None:
        with self.turns.beginning(turn) as begun:
            self._is_compacting = not begun.interrupted
            try:
                if self._is_compacting and (await self._command("session/compact"))["status"] == "noop":
                    self._on_compaction({"outcome": "noop"})
            except AgentError:
                self._is_compacting = False
                raise

    async def cancel(self, turn: str) -> None:
        if stopped := self.turns.interrupt(turn):
            with self.turns.holding(stopped), suppress(RefusedError):  # it has ended meanwhile
                async with self._starting:
                    if self._run:
                        await self._command("turn/interrupt", turnId=self._run)

    def is_working(self) -> bool:
        return bool(self._run or self._view.gaps) or self._is_compacting

    async def _select(self, selection: Selection) -> str | None:
        """Returns the effort, which goes with each turn."""
        resolved = resolve(selection, self._models)
        if resolved.model and resolved.model != self._model:
            await self._command("session/setModel", model={"modelId": resolved.model})
            self._model = resolved.model
            if note := remark(resolved.model, self._models):
                self.emit(events.Noted(note))
        self.emit(resolved)
        return resolved.effort

    async def _command(self, method: str, **params: Any) -> Json:
        return await self._rpc.call(method, **{"commandId": _command_id(), "sessionId": self._session, **params})

    def receive(self, message: Json) -> None:
        match message:
            case {"id": request_id, "method": "approval/request" | "userInput/request" as method, "params": params}:
                self._rpc.reply(request_id, {})  # only a receipt: the decision is a command
                self._on_event(f"{method}ed", params)  # after a resume, no notification tells the same
            case {"id": request_id, "method": method}:
                self._rpc.reply_with_error(request_id, f"Cockpit cannot answer {method}.")
            case {"method": "view/gap", "params": gap} if gap["sessionId"] == self._session:
                if not self._view.gaps:
                    self.in_background(self._fill_gaps())
                self._view.gaps.append(gap)
            case {"method": _, "params": params} if params.get("sessionId") == self._session:
                self._view.take(message)
            case {"id": _}:
                self._rpc.on_response(message)

    async def _fill_gaps(self) -> None:
        try:
            await self._view.fill_gaps()
        except AgentError as error:
            self.emit(events.Noted(f"Some of Muse Code's output is missing: {error}"))
        finally:
            self.turns.settle()

    def _on_event(self, method: str, params: Json) -> None:
        turn = self.turns.current
        match method:
            case "turn/started":
                self._run = params["turnId"]
                self.turns.ensure()
            case "turn/completed" if turn and params["turnId"] == self._run:
                self._run = None
                turn.interrupted |= params["terminal"] == "cancelled"
                turn.failure = None if params["terminal"] == "completed" else _failure(params.get("error") or {})
            case "turn/retryScheduled":
                self.emit(events.Noted(f"Muse Code is trying again: {params['reason']}"))
            case "session/tokenUsage":  # the raw count of input may or may not include cached tokens
                used = Usage(input_tokens=params["promptTokens"], output_tokens=params["usage"]["outputTokens"])
                self.emit(events.TokensUsed(used))
            case "item/completed" if params["item"]["kind"] == "compaction":
                self._on_compaction(params["item"])
            case "item/started" | "item/completed" if turn:
                self._conversation.on_item(turn.id, params["item"], is_over=method == "item/completed")
            case "item/delta" if turn:
                self._conversation.on_delta(turn.id, params)
            case "approval/requested" | "approval/updated":
                self._asking.on_approval(params)
            case "userInput/requested":
                self._asking.on_questions(params)
            case "approval/resolved" | "userInput/settled":
                self._asking.on_settled(params.get("approvalId") or params["userInputId"])
            case _ if turn:
                self.emit(events.Heartbeat())

    def _on_compaction(self, item: Json) -> None:
        was_asked_for, self._is_compacting = self._is_compacting, False
        if item.get("outcome") == "compacted":
            self._preface = startup.as_preface(self.launch.system_prompt)
            self.emit(events.Compacted())
        elif was_asked_for and item.get("outcome") == "noop":
            self.emit(events.Noted("Muse Code found nothing to compact."))
        elif was_asked_for and self.turns.current:
            self.turns.current.failure = _failure({"message": "Muse Code did not compact its conversation."})


def catalogue(listed: list[Json]) -> list[ModelChoice]:
    """A contributor model is never the default while there is another: only a person may choose one."""
    ordinary = [model["modelId"] for model in listed if not model["modelId"].endswith(CONTRIBUTOR)]
    own = next((model["modelId"].removesuffix(CONTRIBUTOR) for model in listed if model.get("isDefault")), None)
    default = own if own in ordinary else next(iter(ordinary), None)
    return [
        ModelChoice(
            id=model["modelId"],
            label=model.get("displayLabel") or model["modelId"],
            description=model.get("description") or "",
            is_default=model["modelId"] == default,
            efforts=model["variants"] if isinstance(model.get("variants"), list) else [],
            context_tokens=model.get("contextLimit"),
        )
        for model in listed
    ]


def resolve(selection: Selection, models: list[ModelChoice]) -> ModelResolved:
    """An effort that the model is not known to have is left to Muse Code."""
    name = selection.model or next((model.id for model in models if model.is_default), None)
    is_offered = any(model.id == name and selection.effort in model.efforts for model in models)
    return ModelResolved(name, selection.effort if is_offered else None)


def remark(name: str, models: list[ModelChoice]) -> str | None:
    """What a person should know when a conversation takes up this model."""
    if name.endswith(CONTRIBUTOR):
        return f"{name} is a contributor model. See Meta's terms for how it may use this conversation."
    if all(model.id != name for model in models):
        return f"Muse Code does not list the model {name}. It is asked for as it was entered."
    return None


def _trusted_by_muse(launch: Launch) -> Path | None:
    """Configuration that it may load without the flag, because its own list of folders names this one or one above."""
    settings = launch.family.environment.get("XDG_CONFIG_HOME") or startup.home_of(launch) / ".config"
    listed, directory = json.dumps(startup.read_settings(Path(settings, "muse/trust.json"))), launch.family.directory
    is_listed = any(json.dumps(str(folder)) in listed for folder in (directory, *directory.resolve().parents))
    return next(iter(startup.in_repository(launch, _FOLDER_CONFIGURATION)), None) if is_listed else None


def _command_id() -> str:
    """It takes only a UUID of version 7: the time in milliseconds, the version and variant, and random bits."""
    bits = time.time_ns() // 1_000_000 << 80 | 0x7 << 76 | secrets.randbits(12) << 64 | 0b10 << 62
    return str(uuid.UUID(int=bits | secrets.randbits(62)))


def _parts(preface: str, prompt: Prompt) -> list[Json]:
    images = [
        {"type": "image", "mediaType": media_type, "base64Data": data}
        for media_type, data in map(encoded_image, prompt.images)
    ]
    return [*images, *({"type": "text", "text": text} for text in (preface, prompt.whole_text) if text)]


def _failure(error: Json) -> events.Failure:
    message = error.get("message") or "Muse Code reported an error."
    reason = ErrorReason.SIGNED_OUT if error.get("kind") == "authRequired" else classify_error(message)
    return events.Failure(reason or ErrorReason.PROVIDER_ERROR, message)
