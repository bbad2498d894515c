"""The mode, model and environment of a thread, as Codex's settings. They last for one run, and none is saved."""

import tomlkit

from cockpit_server.host.agents.codex import hook, messages, sandbox, tools, trust
from cockpit_server.host.agents.codex.runs import Access
from cockpit_server.host.agents.events import ModelResolved
from cockpit_server.host.agents.runtime import AgentError, Launch, Selection
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.protocol.agents import ApprovalMode, ModelChoice

_COCKPIT_VARIABLES = ("COCKPIT_", "AGI_COCKPIT_")
_STANDARD_TIER = "standard"
_TIER_NAMES = {"default": _STANDARD_TIER, "priority": "fast"}  # Codex reports the API's names for them
_MCP_START_SECONDS = 30
_MCP_CALL_SECONDS = 24 * 60 * 60  # a call may wait for the owner to agree


def command_line(launch: Launch) -> list[str]:
    """What is in argv also holds for the calls that come before there is a thread."""
    overrides = tomlkit.inline_table()
    overrides.update({"projects": trust.trust_levels(launch), "hooks.PreToolUse": [hook.definition()]})
    flags = [f"--config={name}={value.as_string()}" for name, value in overrides.items()]
    return [*launch.program, *flags, "app-server"]


class Settings:
    def __init__(self, launch: Launch, read: messages.ConfigResult, catalogue: list[messages.Model]) -> None:
        self.launch = launch
        self.config = config = read["config"]  # the user's own, which is added to and never replaced
        self._layers = [layer["config"] for layer in read.get("layers") or () if not layer.get("disabledReason")]
        self.catalogue = catalogue
        self.profiles = sandbox.Profiles(launch, config)
        self.instructions = "\n\n".join(filter(None, (launch.system_prompt, trust.instructions(launch, config))))
        self.asks_always = False  # a managed configuration may force the policy `untrusted`

    def models(self) -> list[ModelChoice]:
        return [
            ModelChoice(
                id=model["model"],
                label=model["displayName"],
                description=model.get("description") or "",
                is_default=model["model"] == self._default_model(),
                efforts=[option["reasoningEffort"] for option in model["supportedReasoningEfforts"]],
                default_effort=model.get("defaultReasoningEffort"),
                service_tiers=[_STANDARD_TIER, *(_tier_name(tier["id"]) for tier in model.get("serviceTiers") or ())],
            )
            for model in self.catalogue
        ]

    def for_opening(
        self, access: Access, selection: Selection, hooks: list[messages.Hook], gate_server: Json
    ) -> messages.StartParams:
        """The parameters that start a thread. A resume or a fork needs all of them again."""
        selected = self.for_selection(selection, access.is_planning)
        effort = selected["effort"]
        instructions = (self.config.get("developer_instructions"), self.instructions)
        trusted = trust.reviews_of_linked_hooks(self.config, hooks) | {
            one["key"]: {"trusted_hash": one["currentHash"]}
            for one in hooks
            if trust.has_trusted_hook(self.launch, one)
        }
        trusted |= {
            one["key"]: {"trusted_hash": one["currentHash"], "enabled": True} for one in hooks if hook.is_ours(one)
        }
        return {
            "cwd": str(self.launch.process_group.directory),
            "developerInstructions": "\n\n".join(filter(None, instructions)) or None,
            "config": {
                "features.default_mode_request_user_input": True,
                "suppress_unstable_features_warning": True,  # about those that Cockpit turns on
                "features.unified_exec_tty": False,  # what the model types into a terminal passes no hook
                # A sandbox that hides files is never left, so the model needs this way to ask for the network.
                **({"features.exec_permission_approvals": True} if self.profiles.denied else {}),
                "hooks.state": trusted,
                f"mcp_servers.{hook.SERVER}": gate_server,
                **self.profiles.definitions(),
                "default_permissions": self.profiles.name_for(access),  # or Codex fails to reload its configuration
                **({"model_reasoning_effort": effort} if effort else {}),
                **self._todo_tool(),
                **self._shell_environment(),
                **self._mcp_server(),
            },
            **self.for_access(access),
            "model": selected["model"],
            "serviceTier": selected["serviceTier"],
        }

    def for_access(self, access: Access) -> messages.ModeSettings:
        """The hook enforces `supervised`, since Codex's `untrusted` policy lets approved commands leave the sandbox."""
        profile = self.profiles.name_for(access)
        return {
            "permissions": profile,
            "approvalPolicy": "never" if profile == sandbox.NONE else "on-request",
            "approvalsReviewer": "auto_review"
            if access.mode is ApprovalMode.AUTO and not access.is_planning
            else "user",
        }

    def allows_too_much(self, run: Access, wanted: Access) -> bool:
        return run.rank > wanted.rank and self.for_access(run) != self.for_access(wanted)

    def require_applied(self, opened: messages.OpenedThread, access: Access, features: dict[str, bool]) -> None:
        """A managed configuration wins over Cockpit's choices, without an error."""
        if features.get("unified_exec_tty"):
            raise AgentError("Codex's configuration forces `unified_exec_tty`, with which commands pass Cockpit by.")
        if self.profiles.denied and _active_profile(opened) != self.profiles.name_for(access):
            raise AgentError("Codex's configuration refuses the permission profile that hides what your rules deny.")

    def is_cockpits_tool(self, name: str) -> bool:
        return bool(self.launch.mcp_server) and name.startswith("mcp__cockpit__")

    def prompts_for(self, name: str) -> bool:
        """Whether the user's configuration says explicitly that Codex must ask about an MCP tool."""
        for server, entry in (self.config.get("mcp_servers") or {}).items():
            if name.startswith(tools.mcp_name(server, "")):
                modes = {
                    tools.mcp_name(server, tool): one.get("approval_mode")
                    for tool, one in (entry.get("tools") or {}).items()
                }
                return bool((modes.get(name) or entry.get("default_tools_approval_mode")) == "prompt")
        return False

    def for_selection(self, selection: Selection, is_planning: bool) -> messages.ModelSettings:
        """Defaults are spelled out, because a thread keeps what it was last given."""
        model = selection.model or self._default_model()
        usual = next((entry.get("defaultReasoningEffort") for entry in self.catalogue if entry["model"] == model), None)
        plan_effort = self.config.get("plan_mode_reasoning_effort") if is_planning else None
        effort = selection.effort or plan_effort or self.config.get("model_reasoning_effort") or usual
        tier = selection.service_tier or self.config.get("service_tier")
        selected: messages.ModelSettings = {
            "model": model,
            "effort": effort,
            "serviceTier": None if tier == _STANDARD_TIER else tier,
        }
        if model:  # This only instructs the model, and is what lets it propose a plan.
            selected["collaborationMode"] = {
                "mode": "plan" if is_planning else "default",
                "settings": {"model": model, "reasoning_effort": effort},
            }
        return selected

    def missing_key(self) -> str | None:
        """The variable that a provider of the user's own needs, if the environment lacks it."""
        provider = (self.config.get("model_providers") or {}).get(self.config.get("model_provider")) or {}
        variable: str | None = provider.get("env_key")
        return None if self.launch.process_group.environment.get(variable or "") else variable

    def _default_model(self) -> str | None:
        listed = next((model["model"] for model in self.catalogue if model.get("isDefault")), None)
        return self.config.get("model") or listed

    def _todo_tool(self) -> Json:
        """Codex keeps no to-do list unless it is told to. The merged configuration leaves that setting out."""
        is_chosen = any("enabled" in layer.get("tools", {}).get("update_plan", {}) for layer in self._layers)
        return {} if is_chosen else {"tools.update_plan.enabled": True}

    def _shell_environment(self) -> Json:
        """A login shell resets PATH, and the user's policy may filter out the task's identity."""
        needed = {
            name: value
            for name, value in self.launch.process_group.environment.items()
            if name == "PATH" or name.startswith(_COCKPIT_VARIABLES)
        }
        overrides: Json = {f"shell_environment_policy.set.{name}": value for name, value in needed.items()}
        if allowed := (self.config.get("shell_environment_policy") or {}).get("include_only"):
            overrides["shell_environment_policy.include_only"] = [*allowed, *needed]
        return overrides

    def _mcp_server(self) -> Json:
        if not (command := self.launch.mcp_server):
            return {}
        server = {
            "command": command[0],
            "args": command[1:],
            "env_vars": [name for name in self.launch.process_group.environment if name.startswith(_COCKPIT_VARIABLES)],
            "required": True,  # or the first turn may begin without its tools
            "default_tools_approval_mode": "approve",  # each call passes the gate, and the server judges it
            "startup_timeout_sec": _MCP_START_SECONDS,
            "tool_timeout_sec": _MCP_CALL_SECONDS,
        }
        return {"mcp_servers.cockpit": server}


def resolved(model: str | None, effort: str | None, tier: str | None) -> ModelResolved:
    return ModelResolved(model, effort, _tier_name(tier or "default"))


def _tier_name(tier: str) -> str:
    return _TIER_NAMES.get(tier, tier)


def _active_profile(opened: messages.OpenedThread) -> str | None:
    return profile.get("id") if (profile := opened.get("activePermissionProfile")) else None


def mode_of(opened: messages.OpenedThread, wanted: ApprovalMode) -> ApprovalMode:
    """The mode that a thread really has, which a managed configuration may constrain."""
    asks_user = opened["approvalsReviewer"] == "user"
    if opened["approvalPolicy"] == "untrusted":
        return ApprovalMode.SUPERVISED if asks_user else ApprovalMode.AUTO
    is_wide = _active_profile(opened) == sandbox.WIDE
    if is_wide or opened["sandbox"]["type"] not in ("readOnly", "workspaceWrite"):
        return ApprovalMode.FULL_ACCESS
    if not asks_user:
        return ApprovalMode.AUTO
    return wanted if wanted is ApprovalMode.SUPERVISED else ApprovalMode.ACCEPT_EDITS
