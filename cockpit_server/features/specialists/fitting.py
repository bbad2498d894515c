"""Fit a profile to an agent. A preference gives way to what the agent offers; a restriction never does."""

from collections.abc import Sequence

from cockpit_server.features.specialists import env_settings, restrictions
from cockpit_server.features.specialists.profiles import CallerContext
from cockpit_server.features.specialists.skills import find_skills
from cockpit_server.host.agents.registry import AGENTS, FOR_SPECIALISTS
from cockpit_server.host.agents.spec import AgentSpec
from cockpit_server.protocol.agents import ApprovalMode, Capability, Equipment
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.specialists import Profile, Thinking
from cockpit_server.settings import environment
from cockpit_server.settings.file import Settings
from cockpit_server.tasks import option_checks

_FAST_TIER = "fast"
_DELEGATION_TOOLS = ["task"]
_WRITE_TOOLS = ["write", "edit", "apply_patch"]
_READ_ONLY_TOOLS = ("read", "grep", "find", "ls", "websearch", "webfetch", "web_search", "web_fetch", "codesearch")


def _default_agent(named: str | None, settings: Settings, context: CallerContext) -> AgentSpec:
    """The agent of a profile that names none."""
    if named:
        return settings.agent(named)
    agents = [AGENTS[name] for name in FOR_SPECIALISTS]
    return next((spec for spec in agents if environment.is_installed(spec, settings, context.environment)), agents[-1])


def _equipment(profile: Profile, context: CallerContext) -> Equipment:
    named = [spelling for name in profile.disallowed_tools for spelling in restrictions.tool_spellings(name)]
    denied = list(dict.fromkeys([*named, *(_WRITE_TOOLS if profile.readonly else []), *_DELEGATION_TOOLS]))
    allowed = None if profile.tools is None else [tool for tool in profile.tools if tool not in denied]
    if allowed == []:
        raise CockpitError(Code.PROFILE_INVALID, f"{profile.path} leaves its specialist no tool.", path=profile.path)
    return Equipment(
        tools=allowed,
        denied_tools=denied,
        skills=find_skills(context, profile),
        extensions=env_settings.loads_extensions(context.environment),
    )


def agent_problem(profile: Profile, settings: Settings) -> str | None:
    """Why the agent that it names can never run it."""
    if profile.runtime is None:
        return None
    try:
        spec = settings.agent(profile.runtime)
    except CockpitError as error:
        return error.message
    interface, mode = spec.interface, profile.permission_mode
    restricts = profile.tools is not None or profile.readonly or set(profile.disallowed_tools) - set(_DELEGATION_TOOLS)
    if restricts and Capability.TOOL_LISTS not in interface.capabilities:
        return f"{spec.label} cannot keep to `tools`, `disallowed_tools` or `readonly`. Choose another `runtime`."
    may_lower = mode and profile.source == "project" and any(map(mode.exceeds, interface.approval_modes))
    if mode and mode not in interface.approval_modes and not may_lower:
        return f"{spec.label} has no {mode} mode. Change `permission_mode`, or choose another `runtime`."
    return None


def _require_comparable(profile: Profile, equipment: Equipment) -> None:
    """Both work in one folder, where neither may change what the other sees."""
    if equipment.tools is None or not set(equipment.tools).issubset(_READ_ONLY_TOOLS):
        raise CockpitError(
            Code.COMPARE_DISALLOWED_FOR_AGENT,
            f"To be compared, {profile.name} needs a `tools` list of only these: {', '.join(_READ_ONLY_TOOLS)}.",
        )
    if len(profile.models) < 2 or profile.models[0] == profile.models[1]:
        raise CockpitError(
            Code.INSUFFICIENT_MODELS_FOR_COMPARE, f"To be compared, {profile.name} needs two different `models`."
        )


def _approval_mode(profile: Profile, spec: AgentSpec, default_agent: AgentSpec, settings: Settings) -> ApprovalMode:
    """A project's profile came with its repository. Neither by a mode nor by an agent may it gain anything."""
    own = _default_mode(spec, settings)
    wanted = profile.permission_mode or own
    if profile.source != "project":
        return wanted
    default_agent_mode = _default_mode(default_agent, settings)
    within = [
        mode for mode in spec.interface.approval_modes if not any(map(mode.exceeds, (wanted, own, default_agent_mode)))
    ]
    return max(within, key=list(ApprovalMode).index, default=ApprovalMode.SUPERVISED)


def _model_name(model: str, spec: AgentSpec) -> str:
    """Pi writes `provider/name`. An agent that has only one provider knows only the name."""
    provider, _, name = model.partition("/")
    return name if name and spec.provider and spec.provider == provider.partition("-")[0] else model


def _nearest_effort(thinking: Thinking, offered: Sequence[str]) -> str | None:
    """The nearest level that is offered; of two, the lower."""
    levels, names = list(Thinking), {_thinking_level(name): name for name in offered}
    nearest = sorted(levels, key=lambda level: abs(levels.index(level) - levels.index(thinking)))
    return next((names[level] for level in nearest if level in names), None)


def _thinking_level(effort: str) -> str:
    """Pi's name for it."""
    return Thinking.OFF if effort == "none" else effort


def _default_mode(spec: AgentSpec, settings: Settings) -> ApprovalMode:
    if (mode := option_checks.default_mode(settings, spec)) is None:
        raise CockpitError(Code.OPTION_UNSUPPORTED, f"A specialist cannot run on {spec.label}.")
    return mode
