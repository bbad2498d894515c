"""Turns a request and a profile into ordinary task operations.

Planning changes nothing, so a refusal leaves nothing behind.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from cockpit_server.core.dispatch import Caller
from cockpit_server.features.specialists import env_settings, profile_file, prompts
from cockpit_server.features.specialists.profiles import (
    CallerContext,
    caller_context,
    find_profile,
    find_skills,
    skill_warnings,
    untrusted_overrides,
)
from cockpit_server.features.specialists.store import SpecialistRecord, SpecialistStore
from cockpit_server.host.agents.registry import AGENTS, FOR_SPECIALISTS
from cockpit_server.host.agents.spec import AgentSpec
from cockpit_server.protocol.agents import ApprovalMode, Capability, Equipment, UiMode
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations.lifecycle import CreateTask
from cockpit_server.protocol.operations.messages import SendMessage
from cockpit_server.protocol.operations.specialists import Delegate
from cockpit_server.protocol.specialists import Profile, ProfileModel, Thinking
from cockpit_server.protocol.studio import MASTER
from cockpit_server.protocol.text import one_line
from cockpit_server.settings import environment
from cockpit_server.settings.file import Settings
from cockpit_server.tasks import option_checks
from cockpit_server.tasks.interface import Tasks, require_started
from cockpit_server.tasks.record import TaskRecord

_FAST_TIER = "fast"
_DELEGATION_TOOLS = ["task"]
_WRITE_TOOLS = ["write", "edit", "apply_patch"]
_READ_ONLY_TOOLS = ("read", "grep", "find", "ls", "websearch", "webfetch", "web_search", "web_fetch", "codesearch")
_REVIEWER = "reviewer"
_NAME_WIDTH = 50
_CONFLICTING_OPTIONS = ("command", "smart_routing", "branch_from", "studio")
_USED_WHEN_RESUMING = {"instruction", "name", "media", "create_key", "environment"}


@dataclass
class Plan:
    profile: Profile
    context: CallerContext
    max_turns: int | None
    resumed: SpecialistRecord | None
    equipment: Equipment = field(default_factory=Equipment)
    creations: list[CreateTask] = field(default_factory=list)
    follow_up: SendMessage | None = None
    warnings: list[str] = field(default_factory=list)


def plan_delegation(tasks: Tasks, store: SpecialistStore, call: Delegate, caller: Caller) -> Plan:
    tasks.require_may_delegate(caller)
    context = _context_of(tasks, call, caller)
    profile = find_profile(context, call.profile)
    _check_request(call, profile)
    max_turns = env_settings.max_turns(profile, context.environment, tasks.settings) if call.background else None
    plan = Plan(profile, context, max_turns, specialist_to_resume(store, call, context))
    if plan.resumed:
        _plan_follow_up(tasks, store, call, plan, plan.resumed)
        return plan
    plan.equipment = _equipment(profile, context)
    unused = (each for each in untrusted_overrides(context) if each.name.casefold() == profile.name.casefold())
    plan.warnings += [*(f"{each.path}: {each.problem}" for each in unused), *skill_warnings(context, profile)]
    if call.compare:
        _require_comparable(profile, plan.equipment)
    for model in profile.models[:2] if call.compare else [_first_model(profile)]:
        plan.creations.append(_plan_creation(tasks, call, caller, plan, model))
    return plan


def specialist_to_resume(store: SpecialistStore, call: Delegate, context: CallerContext) -> SpecialistRecord | None:
    by_conversation = store.in_conversation(call.conversation_id, context.project) if call.conversation_id else None
    if call.task_id is None:
        return by_conversation
    by_id = store.find(call.task_id, context.project)
    if call.conversation_id and by_id is not by_conversation:
        raise CockpitError(Code.OPTION_CONFLICT, f"{by_id.task_id} is not the conversation {call.conversation_id!r}.")
    return by_id


def new_task(tasks: Tasks, create: CreateTask, caller: Caller, plan: Plan) -> TaskRecord:
    record = tasks.plan(create, caller)
    record.profile, record.equipment, record.max_turns = plan.profile.name, plan.equipment, plan.max_turns
    if record.can(Capability.SYSTEM_PROMPT):
        record.role = prompts.role(plan.profile)
    return record


def _context_of(tasks: Tasks, call: Delegate, caller: Caller) -> CallerContext:
    if call.task.directory == MASTER:
        raise CockpitError(Code.OPTION_CONFLICT, "A specialist cannot be a Master task.")
    folder, project = call.folder, call.task.project
    if folder is None and caller.task_id is None:
        folder = call.task.directory or (tasks.projects.find(project).folders[0] if project else None)
    return caller_context(tasks, caller, folder, call.task.environment)


def _check_request(call: Delegate, profile: Profile) -> None:
    if profile.hidden:
        raise CockpitError(Code.PROFILE_HIDDEN, f"The profile {profile.name} is hidden, and cannot be delegated to.")
    if not call.task.instruction.strip():
        raise CockpitError(Code.OPTION_REQUIRED, "A specialist needs a prompt: --instruction, --stdin or a file.")
    CreateTask(instruction=prompts.prompt(call))  # raises if the added context makes the prompt too long
    if not all(map(str.strip, call.proposed_changes)):
        raise CockpitError(Code.INVALID_OPTION, "A proposed change cannot be blank.")
    if profile.name.casefold() == _REVIEWER and not (call.parent_context.strip() and call.proposed_changes):
        raise CockpitError(
            Code.REVIEW_CONTEXT_REQUIRED,
            "A review needs parent_context (--parent-context) and proposed_changes (--proposed-change)."
            " If the design does not change, say so in one item.",
        )
    for option in _CONFLICTING_OPTIONS:
        if getattr(call.task, option):
            raise CockpitError(Code.OPTION_CONFLICT, f"A specialist takes no {option.replace('_', ' ')}.")
    if call.task.ui_mode is UiMode.TERMINAL:
        raise CockpitError(Code.OPTION_CONFLICT, "A specialist runs in visual UI mode.")
    if call.compare and (call.task_id or call.conversation_id):
        raise CockpitError(Code.RESUME_UNSUPPORTED_FOR_COMPARE, "A comparison has no conversation to keep or resume.")
    if call.compare and (call.task.model or call.task.worktree is not None):
        raise CockpitError(Code.OPTION_CONFLICT, "A comparison takes its models from the profile, and no worktree.")


def _plan_follow_up(
    tasks: Tasks, store: SpecialistStore, call: Delegate, plan: Plan, specialist: SpecialistRecord
) -> None:
    task = store.task(specialist)
    if specialist.compared_with:
        raise CockpitError(Code.RESUME_UNSUPPORTED_FOR_COMPARE, f"{task.id} is one half of a comparison.")
    if str(task.profile).casefold() != plan.profile.name.casefold():
        raise CockpitError(Code.PROFILE_MISMATCH, f"{task.id} is a {task.profile}, not a {plan.profile.name}.")
    require_started(task)
    option_checks.check_equipment(tasks.as_next_prompted(task).model_copy(update={"max_turns": plan.max_turns}))
    plan.follow_up = SendMessage(task_id=task.id, text=prompts.prompt(call), media=call.task.media)
    unused = call.task.model_dump(by_alias=False, exclude_defaults=True, exclude=_USED_WHEN_RESUMING)
    unused |= call.model_dump(by_alias=False, exclude_defaults=True, include={"thinking", "fast", "workspace_group"})
    if changed := [name.replace("_", " ") for name, value in unused.items() if value != getattr(task, name, None)]:
        plan.warnings.append(f"A resumed specialist keeps its {', '.join(changed)}.")


def _first_model(profile: Profile) -> ProfileModel | None:
    return ProfileModel(model=profile.model) if profile.model else next(iter(profile.models), None)


def _plan_creation(tasks: Tasks, call: Delegate, caller: Caller, plan: Plan, model: ProfileModel | None) -> CreateTask:
    """Every option that affects the task's rights is set here, so the permission checks see what will be created."""
    profile, asked = plan.profile, call.task
    default_agent = _default_agent(asked.agent_type, tasks.settings, plan.context)
    spec = tasks.settings.agent(profile.runtime) if profile.runtime else default_agent
    if asked.agent_type and spec is not default_agent:
        plan.warnings.append(f"The profile runs on {spec.label}, not on {default_agent.label}.")
    mode = _approval_mode(profile, spec, default_agent, tasks.settings)
    if not asked.approval_mode and profile.permission_mode and profile.permission_mode.exceeds(mode):
        plan.warnings.append(f"A project's profile cannot raise the approval mode, which stays {mode}.")
    parent = tasks.by_id.get(caller.task_id or "")

    create = asked.model_copy()
    create.instruction = prompts.prompt(call)
    create.name = asked.name or one_line(asked.instruction, _NAME_WIDTH)
    create.agent_type, create.approval_mode = spec.name, asked.approval_mode or mode
    if not (asked.directory or asked.project):
        create.directory = call.folder or (parent.directory if parent else None)
    if model and not asked.model:
        create.model = _model_name(model.model, spec)
    elif parent and parent.agent_type == spec.name:
        create.model = asked.model or parent.model

    trial = new_task(tasks, create, caller, plan)
    if trial.ui_mode is UiMode.TERMINAL:
        raise option_checks.cannot_enforce(trial, "visual UI mode")
    option_checks.check_equipment(trial)
    if not trial.role:
        create.instruction = f"{prompts.role(profile)}\n\n{create.instruction}"

    offered = option_checks.offers(trial, trial.model, tasks.catalogues.known.get(spec.name, []))
    if not asked.effort and (thinking := (model and model.thinking) or profile.thinking or call.thinking):
        create.effort = _nearest_effort(thinking, offered["effort"])
        if _thinking_level(create.effort or "") != thinking:
            plan.warnings.append(
                f"{spec.label} has no thinking level {thinking}: it uses {create.effort or 'its own'}."
            )
    inherited = parent is not None and parent.service_tier == _FAST_TIER
    is_fast = next(choice for choice in (profile.fast, call.fast, inherited) if choice is not None)
    if is_fast and not asked.service_tier:
        if _FAST_TIER in offered["service_tier"]:
            create.service_tier = _FAST_TIER
        else:
            plan.warnings.append(f"{spec.label} has no fast tier for this model.")
    return create


# Applying a profile to an agent. A preference adapts to what the agent offers, but a restriction is never dropped.


def _default_agent(named: str | None, settings: Settings, context: CallerContext) -> AgentSpec:
    """The agent of a profile that names none."""
    if named:
        return settings.agent(named)
    agents = [AGENTS[name] for name in FOR_SPECIALISTS]
    return next((spec for spec in agents if environment.is_installed(spec, settings, context.environment)), agents[-1])


def _equipment(profile: Profile, context: CallerContext) -> Equipment:
    named = [spelling for name in profile.disallowed_tools for spelling in profile_file.tool_spellings(name)]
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
    """Why the agent that the profile names can never run it, or None if it can."""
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
    """Compared specialists share one folder, so both must be read-only."""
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
    """A project's profile comes with its repository, so its choice of mode or agent must not gain it any rights."""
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
    """The nearest effort that the agent offers. Of two that are equally near, the lower is chosen."""
    levels, names = list(Thinking), {_thinking_level(name): name for name in offered}
    nearest = sorted(levels, key=lambda level: abs(levels.index(level) - levels.index(thinking)))
    return next((names[level] for level in nearest if level in names), None)


def _thinking_level(effort: str) -> str:
    """Pi's name for an effort."""
    return Thinking.OFF if effort == "none" else effort


def _default_mode(spec: AgentSpec, settings: Settings) -> ApprovalMode:
    if (mode := option_checks.default_mode(settings, spec)) is None:
        raise CockpitError(Code.OPTION_UNSUPPORTED, f"A specialist cannot run on {spec.label}.")
    return mode
