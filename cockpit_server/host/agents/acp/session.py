"""One conversation with the agent: opening it, and its model and effort."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace

from cockpit_server import __version__
from cockpit_server.host.agents.acp import failures
from cockpit_server.host.agents.acp.quirks import Quirks
from cockpit_server.host.agents.events import ModelResolved
from cockpit_server.host.agents.runtime import AgentError, Launch, Selection
from cockpit_server.host.agents.wire.process import Json, RefusedError
from cockpit_server.host.agents.wire.rpc import Rpc
from cockpit_server.protocol.agents import AgentCommand, ModelChoice, UiMode
from cockpit_server.protocol.tasks import ErrorReason

_VERSION = 1
_MODE, _MODEL, _EFFORT = "mode", "model", "thought_level"
_EFFORT_NAMES = {"extra-high": "xhigh", "default": None}
_COCKPIT_VARIABLES = ("COCKPIT_", "AGI_COCKPIT_")


class Session:
    def __init__(self, rpc: Rpc, launch: Launch, quirks: Quirks) -> None:
        self._rpc = rpc
        self._launch = launch
        self._quirks = quirks
        self.id = launch.session_id or ""
        self.capabilities: Json = {}
        self.variables: Mapping[str, str] = {}  # for Cockpit's MCP server, beside the task's identity
        self.options: list[Json] = []
        self._listed: Json = {}  # the protocol's older list of models, which some agents have instead
        self._default_model: str | None = None
        self._default_efforts: dict[str | None, str] = {}  # by model

    async def shake_hands(self) -> None:
        hello = await self._call(
            "initialize",
            protocolVersion=_VERSION,
            clientInfo={"name": "cockpit", "title": "Cockpit", "version": __version__},
            clientCapabilities={"_meta": self._quirks.client_meta},
        )
        if hello["protocolVersion"] != _VERSION:
            raise AgentError(f"The agent speaks version {hello['protocolVersion']} of ACP, and Cockpit {_VERSION}.")
        self.capabilities = hello.get("agentCapabilities") or {}

    async def open(self, meta: Json) -> None:
        try:
            opened = await self._open(meta)
        except AgentError as refusal:
            if refusal.failure.reason is not ErrorReason.SIGNED_OUT or not self._quirks.sign_in_method:
                raise
            try:
                await self._call("authenticate", methodId=self._quirks.sign_in_method)
            except AgentError:
                raise refusal from None
            opened = await self._open(meta)
        self.id = self.id or opened["sessionId"]
        self.options, self._listed = opened.get("configOptions") or [], opened.get("models") or {}
        self._default_model = self._default_model or self._model()
        await self.make_it_ask()

    async def make_it_ask(self) -> None:
        if self._quirks.asking_mode:
            await self._call("session/set_mode", sessionId=self.id, modeId=self._quirks.asking_mode)

    async def select(self, selection: Selection) -> ModelResolved:
        """What is not chosen goes back to how the conversation opened, as does an effort that the model lacks."""
        selection = self._quirks.selection(selection, [model.id for model in self.models()])
        model = selection.model or self._default_model
        if model and model != self._model():
            if option := self._option(_MODEL):
                await self._set(option, model)
            else:
                await self._call("session/set_model", sessionId=self.id, modelId=model)
                self._listed["currentModelId"] = model
        if option := self._option(_EFFORT):
            default = self._default_efforts.setdefault(model, option["currentValue"])
            value = _efforts(option).get(selection.effort or "", default)
            if value != option["currentValue"]:
                await self._set(option, value)
        return self.resolved()

    def resolved(self) -> ModelResolved:
        return ModelResolved(self._model(), _current_effort(self._option(_EFFORT)))

    def mode(self) -> str | None:
        """Where it is one of the options, which supersede the protocol's older modes."""
        return option["currentValue"] if (option := self._option(_MODE)) else None

    def models(self) -> list[ModelChoice]:
        listed = {model["modelId"]: model for model in self._listed.get("availableModels") or ()}
        offered = {choice["value"]: choice for choice in _choices(self._option(_MODEL))} or listed
        if self._default_model and self._default_model not in offered:
            offered = {self._default_model: {}, **offered}
        return [self._describe(name, listed.get(name, {}) | model) for name, model in offered.items()]

    def _describe(self, name: str, model: Json) -> ModelChoice:
        """Most agents tell only the efforts of the model in use, so for the others any may be tried."""
        meta, option, spec = model.get("_meta") or {}, self._option(_EFFORT), self._quirks.spec
        efforts, default = list(spec.interfaces[UiMode.VISUAL].efforts if spec else ()), None
        if "reasoningEfforts" in meta:
            efforts, default = [effort["value"] for effort in meta["reasoningEfforts"]], meta.get("reasoningEffort")
        elif name == self._model():
            efforts, default = list(_efforts(option)), _current_effort(option)
        elif any("reasoningEfforts" in (other.get("_meta") or {}) for other in self._listed.get("availableModels", ())):
            efforts = []
        return ModelChoice(
            id=name,
            label=model.get("name") or name,
            description=model.get("description") or "",
            is_default=name == self._default_model,
            efforts=efforts,
            default_effort=default,
            context_tokens=meta.get("totalContextTokens") or meta.get("contextLimit"),
        )

    async def _open(self, meta: Json) -> Json:
        offered = self.capabilities.get("sessionCapabilities") or {}
        extras = {name for name, details in offered.items() if details is not None}
        params = {"cwd": str(self._launch.family.directory), "mcpServers": self._mcp_servers(), "_meta": meta}
        if "additionalDirectories" in extras:
            params["additionalDirectories"] = [str(folder) for folder in self._launch.extra_folders]
        if not self.id:
            return await self._call("session/new", **params)
        if not self.capabilities.get("loadSession") and "resume" not in extras:
            raise AgentError("This agent cannot resume a conversation.", ErrorReason.SESSION_LOST)
        try:
            method = "session/resume" if "resume" in extras else "session/load"  # which replays all of it
            return await self._rpc.call(method, sessionId=self.id, **params)
        except RefusedError as refusal:
            failure = failures.failure(refusal.error)
            is_lost = re.search(self._quirks.lost_session, json.dumps(refusal.error), re.IGNORECASE)
            if is_lost or refusal.error.get("code") == failures.RESOURCE_NOT_FOUND:
                message = f"The conversation {self.id} could not be loaded: {failure.message}"
                failure = replace(failure, reason=ErrorReason.SESSION_LOST, message=message)
            raise AgentError(failure.message, failure.reason) from refusal

    def _mcp_servers(self) -> list[Json]:
        if not (command := self._launch.mcp_server):
            return []
        variables = self._launch.family.environment.items()
        identity = {name: value for name, value in variables if name.startswith(_COCKPIT_VARIABLES)}
        listed = [{"name": name, "value": value} for name, value in {**identity, **self.variables}.items()]
        return [{"name": "cockpit", "command": command[0], "args": command[1:], "env": listed}]

    def _model(self) -> str | None:
        option = self._option(_MODEL)
        model: str | None = option["currentValue"] if option else self._listed.get("currentModelId")
        return model

    def _option(self, category: str) -> Json | None:
        """A switch between true and false may share its category with the ladder of efforts."""
        for option in self.options:
            is_choice = option.get("category") == category and option.get("type", "select") == "select"
            if is_choice and str(option["currentValue"]).lower() not in ("true", "false"):
                return option
        return None

    async def _set(self, option: Json, value: str) -> None:
        result = await self._call("session/set_config_option", sessionId=self.id, configId=option["id"], value=value)
        option["currentValue"] = value
        self.options = result.get("configOptions") or self.options

    async def _call(self, method: str, **params: object) -> Json:
        try:
            return await self._rpc.call(method, **params)
        except RefusedError as refusal:
            failure = failures.failure(refusal.error)
            raise AgentError(failure.message, failure.reason) from refusal


def command_of(listed: Json) -> AgentCommand:
    hint = (listed.get("input") or {}).get("hint") or ""
    return AgentCommand(name=listed["name"], description=listed.get("description") or "", hint=hint)


def _choices(option: Json | None) -> list[Json]:
    """They may come in groups."""
    return [choice for entry in (option or {}).get("options") or () for choice in entry.get("options", [entry])]


def _efforts(option: Json | None) -> dict[str, str]:
    """The agent's values, by Cockpit's names for them."""
    values = (choice["value"] for choice in _choices(option))
    return {name: value for value in values if (name := _EFFORT_NAMES.get(value, value))}


def _current_effort(option: Json | None) -> str | None:
    return _EFFORT_NAMES.get(option["currentValue"], option["currentValue"]) if option else None
