"""Opens one conversation with the agent, and sets its mode, model and effort."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

from cockpit_server import __version__
from cockpit_server.host.agents.acp import failures, schema
from cockpit_server.host.agents.acp.quirks import Quirks
from cockpit_server.host.agents.events import ModelResolved
from cockpit_server.host.agents.runtime import AgentError, Launch, Selection
from cockpit_server.host.agents.wire.process import RefusedError
from cockpit_server.host.agents.wire.rpc import Rpc
from cockpit_server.protocol.agents import AgentCommand, ModelChoice, UiMode
from cockpit_server.protocol.tasks import ErrorReason

PLAN_MODE = "plan"

_EFFORT_NAMES = {"extra-high": "xhigh", "default": None}
_COCKPIT_VARIABLES = ("COCKPIT_", "AGI_COCKPIT_")


class Session:
    def __init__(self, rpc: Rpc, launch: Launch, quirks: Quirks) -> None:
        self._rpc = rpc
        self._launch = launch
        self._quirks = quirks
        self.id = launch.session_id or ""
        self.capabilities: schema.AgentCapabilities = {}
        self.mcp_environment: Mapping[str, str] = {}  # for Cockpit's MCP server, in addition to the task's identity
        self.options: list[schema.SessionConfigOptionSelect] = []
        self.is_planning = launch.is_planning
        self._usual_mode = quirks.asking_mode
        self._model_state: schema.SessionModelState = {}
        self._default_model: str | None = None
        self._default_efforts: dict[str | None, str] = {}  # by model

    async def initialize(self) -> None:
        request = schema.InitializeRequest(
            protocolVersion=schema.PROTOCOL_VERSION,
            clientInfo={"name": "cockpit", "title": "Cockpit", "version": __version__},
            clientCapabilities={"_meta": self._quirks.client_meta},
        )
        response: schema.InitializeResponse = await self._call("initialize", request)
        if (version := response["protocolVersion"]) != schema.PROTOCOL_VERSION:
            raise AgentError(f"The agent speaks version {version} of ACP, and Cockpit {schema.PROTOCOL_VERSION}.")
        self.capabilities = response.get("agentCapabilities") or {}
        if self._quirks.takes_images:
            self.capabilities["promptCapabilities"] = {
                **(self.capabilities.get("promptCapabilities") or {}),
                "image": True,
            }

    async def open(self, meta: schema.Meta) -> None:
        try:
            opened = await self._open(meta)
        except AgentError as refusal:
            if refusal.failure.reason is not ErrorReason.SIGNED_OUT or not self._quirks.sign_in_method:
                raise
            try:
                await self._call("authenticate", schema.AuthenticateRequest(methodId=self._quirks.sign_in_method))
            except AgentError:
                raise refusal from None
            opened = await self._open(meta)
        self.id = self.id or opened["sessionId"]
        self.options, self._model_state = opened.get("configOptions") or [], opened.get("models") or {}
        self._default_model = self._default_model or self._model()
        if self._quirks.can_plan and not self._usual_mode:
            modes = (self.mode(), *(choice["value"] for choice in _choices(self._option("mode"))))
            self._usual_mode = next((mode for mode in modes if mode != PLAN_MODE), None)
        await self.set_mode()

    @property
    def wanted_mode(self) -> str | None:
        return PLAN_MODE if self.is_planning else self._usual_mode

    async def set_mode(self) -> None:
        if mode := self.wanted_mode:
            await self._call("session/set_mode", schema.SetSessionModeRequest(sessionId=self.id, modeId=mode))

    async def select(self, selection: Selection) -> ModelResolved:
        """A model or effort that is not given, or an effort that the model lacks, returns to its initial value."""
        selection = self._quirks.adjust_selection(selection, [model.id for model in self.models()])
        model = selection.model or self._default_model
        if model and model != self._model():
            if option := self._option("model"):
                await self._set(option, model)
            else:
                await self._call("session/set_model", schema.SetSessionModelRequest(sessionId=self.id, modelId=model))
                self._model_state["currentModelId"] = model
        if option := self._option("thought_level"):
            default = self._default_efforts.setdefault(model, option["currentValue"])
            value = _efforts(option).get(selection.effort or "", default)
            if value != option["currentValue"]:
                await self._set(option, value)
        return self.resolved()

    def resolved(self) -> ModelResolved:
        return ModelResolved(self._model(), _current_effort(self._option("thought_level")))

    def mode(self) -> str | None:
        """The session mode, if the agent reports it as an option and not through the protocol's older modes."""
        return option["currentValue"] if (option := self._option("mode")) else None

    def models(self) -> list[ModelChoice]:
        listed: dict[str, schema.ChoiceFields] = {
            model["modelId"]: model for model in self._model_state.get("availableModels") or ()
        }
        offered: dict[str, schema.ChoiceFields] = {
            choice["value"]: choice for choice in _choices(self._option("model"))
        } or listed
        if self._default_model and self._default_model not in offered:
            offered = {self._default_model: {}, **offered}
        return [self._describe(name, listed.get(name, {}) | model) for name, model in offered.items()]

    def _describe(self, name: str, model: schema.ChoiceFields) -> ModelChoice:
        """Most agents list efforts only for the model in use. For other models, every effort may be tried."""
        meta, option, spec = model.get("_meta") or {}, self._option("thought_level"), self._quirks.spec
        listed = self._model_state.get("availableModels", ())
        efforts, default = list(spec.interfaces[UiMode.VISUAL].efforts if spec else ()), None
        if "reasoningEfforts" in meta:
            efforts, default = [effort["value"] for effort in meta["reasoningEfforts"]], meta.get("reasoningEffort")
        elif name == self._model():
            efforts, default = list(_efforts(option)), _current_effort(option)
        elif any("reasoningEfforts" in (other.get("_meta") or {}) for other in listed):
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

    async def _open(self, meta: schema.Meta) -> schema.NewSessionResponse:
        offered = self.capabilities.get("sessionCapabilities") or {}
        can_resume = offered.get("resume") is not None
        request = schema.NewSessionRequest(
            cwd=str(self._launch.process_group.directory), mcpServers=self._mcp_servers(), _meta=meta
        )
        if offered.get("additionalDirectories") is not None:
            request["additionalDirectories"] = [str(folder) for folder in self._launch.extra_folders]
        if not self.id:
            return cast(schema.NewSessionResponse, await self._call("session/new", request))
        if not self.capabilities.get("loadSession") and not can_resume:
            raise AgentError("This agent cannot resume a conversation.", ErrorReason.SESSION_LOST)
        # Resuming is preferred, because loading replays the whole conversation.
        method: schema.AgentMethod = "session/resume" if can_resume else "session/load"
        load: schema.LoadSessionRequest = {"sessionId": self.id, **request}
        try:
            return cast(schema.NewSessionResponse, await self._rpc.call(method, **load))
        except RefusedError as refusal:
            failure = failures.failure(refusal.error)
            is_lost = re.search(self._quirks.lost_session_pattern, json.dumps(refusal.error), re.IGNORECASE)
            if is_lost or refusal.error.get("code") == failures.RESOURCE_NOT_FOUND:
                message = f"The conversation {self.id} could not be loaded: {failure.message}"
                failure = replace(failure, reason=ErrorReason.SESSION_LOST, message=message)
            raise AgentError(failure.message, failure.reason) from refusal

    def _mcp_servers(self) -> list[schema.McpServerStdio]:
        if not (command := self._launch.mcp_server):
            return []
        variables = self._launch.process_group.environment.items()
        identity = {name: value for name, value in variables if name.startswith(_COCKPIT_VARIABLES)}
        environment = {**identity, **self.mcp_environment}
        listed = [schema.EnvVariable(name=name, value=value) for name, value in environment.items()]
        return [{"name": "cockpit", "command": command[0], "args": command[1:], "env": listed}]

    def _model(self) -> str | None:
        option = self._option("model")
        return option["currentValue"] if option else self._model_state.get("currentModelId")

    def _option(self, category: schema.ConfigCategory) -> schema.SessionConfigOptionSelect | None:
        """On/off options are skipped, since one may share its category with the list of efforts."""
        for option in self.options:
            is_choice = option.get("category") == category and option.get("type", "select") == "select"
            if is_choice and str(option["currentValue"]).lower() not in ("true", "false"):
                return option
        return None

    async def _set(self, option: schema.SessionConfigOptionSelect, value: str) -> None:
        request = schema.SetSessionConfigOptionSelectRequest(sessionId=self.id, configId=option["id"], value=value)
        response: schema.SetSessionConfigOptionResponse = await self._call("session/set_config_option", request)
        option["currentValue"] = value
        self.options = response.get("configOptions") or self.options

    async def _call(self, method: schema.AgentMethod, params: Mapping[str, object]) -> Any:
        try:
            return await self._rpc.call(method, **params)
        except RefusedError as refusal:
            failure = failures.failure(refusal.error)
            raise AgentError(failure.message, failure.reason) from refusal


def agent_command(command: schema.AvailableCommand) -> AgentCommand:
    hint = (command.get("input") or {}).get("hint") or ""
    return AgentCommand(name=command["name"], description=command.get("description") or "", hint=hint)


def _choices(option: schema.SessionConfigOptionSelect | None) -> list[schema.SessionConfigSelectOption]:
    """The values of an option, which may be arranged in groups."""
    entries = (option.get("options") or ()) if option else ()
    choices: list[schema.SessionConfigSelectOption] = []
    for entry in entries:
        if "options" in entry:
            choices += entry["options"]
        else:
            choices.append(entry)
    return choices


def _efforts(option: schema.SessionConfigOptionSelect | None) -> dict[str, str]:
    """Maps Cockpit's name for each effort to the agent's value."""
    values = (choice["value"] for choice in _choices(option))
    return {name: value for value in values if (name := _EFFORT_NAMES.get(value, value))}


def _current_effort(option: schema.SessionConfigOptionSelect | None) -> str | None:
    return _EFFORT_NAMES.get(option["currentValue"], option["currentValue"]) if option else None
