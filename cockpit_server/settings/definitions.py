"""Every setting that exists."""

import re
import shlex
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, ValidationError

from cockpit_server.host.agents.registry import AGENTS, agent_named
from cockpit_server.host.agents.spec import AgentSpec
from cockpit_server.protocol import limits
from cockpit_server.protocol.agents import Capability
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations.settings import SettingValue


def _is_command_line(text: str) -> str:
    if "\0" in text or not shlex.split(text):
        raise ValueError("it must name a program")
    return text


COMMAND_PREFIX = "agents.command."
KEYS_PREFIX = "keys."
ACTIONS = Path(__file__).with_name("actions.txt")  # the ids in the app's table, which the server may not import
_AGENT_NAME = r"[a-z][a-z0-9_-]{0,31}"
_AgentName = Annotated[str, Field(pattern=f"^{_AGENT_NAME}$"), BeforeValidator(lambda raw: str(raw).strip().lower())]
_CommandLine = Annotated[str, AfterValidator(_is_command_line)]
# Parsed as text, because `true` would otherwise count as one second.
_Seconds = Annotated[int, Field(ge=0, le=86_400), BeforeValidator(str)]
_Positive = Annotated[int, Field(ge=1, le=1_000_000), BeforeValidator(str)]


@dataclass(frozen=True)
class Definition:
    key: str
    default: SettingValue
    description: str
    takes: Any = str
    choices: tuple[str, ...] = ()

    def parse(self, raw: object) -> SettingValue:
        if len(str(raw)) > limits.SETTING_CHARACTERS:
            message = f"{self.key} is over the limit of {limits.SETTING_CHARACTERS:,} characters."
            raise CockpitError(Code.INPUT_TOO_LARGE, message, key=self.key)
        if self.choices:
            if (choice := str(raw).strip().lower()) in self.choices:
                return choice
            raise self._invalid(raw, f"choose from {', '.join(self.choices)}", _did_you_mean(choice, self.choices))
        try:
            value: SettingValue = TypeAdapter(self.takes).validate_python(raw)
        except ValidationError as error:
            raise self._invalid(raw, error.errors()[0]["msg"].removeprefix("Value error, ").lower()) from None
        return value

    def _invalid(self, raw: object, cause: str, advice: str = "") -> CockpitError:
        message = f"{self.key} cannot be {raw!r}: {cause}. {advice}"
        return CockpitError(Code.INVALID_SETTING, message.rstrip(), key=self.key)


def _for_agent(spec: AgentSpec) -> Iterator[Definition]:
    name, interface = spec.name, spec.interface
    yield Definition(COMMAND_PREFIX + name, None, f"The command that runs {spec.label}.", takes=_CommandLine)
    if modes := tuple(mode.value for mode in interface.approval_modes):
        yield Definition(
            f"agents.approvalMode.{name}", modes[0], f"Approval mode of a new {spec.label} task.", choices=modes
        )
    if Capability.MODELS in interface.capabilities:
        yield Definition(f"agents.model.{name}", None, f"Model of a new {spec.label} task. Unset: its own choice.")
    if Capability.SYSTEM_PROMPT in interface.capabilities:
        yield Definition(f"agents.systemPromptPreset.{name}", None, f"System prompt of a new {spec.label} task.")


DEFINITIONS = (
    Definition("agents.default", None, "Agent of a new task. Unset: the first one installed.", takes=_AgentName),
    *(definition for spec in AGENTS.values() for definition in _for_agent(spec)),
    Definition("agents.stallSeconds", 18 * 60, "Silence after which a turn fails. 0: never.", takes=_Seconds),
    Definition("agents.sleepSeconds", 30 * 60, "Rest after which an agent frees its memory. 0: never.", takes=_Seconds),
    Definition(
        "agents.unclaimedSeconds", 30 * 60, "How long agents go on without a server. 0: not at all.", takes=_Seconds
    ),
    Definition("agents.resumeAfterLimit", False, "Carry on by itself when a usage limit resets.", takes=bool),
    Definition("agents.mcp", False, "Give agents in visual UI mode Cockpit's MCP tools beside its CLI.", takes=bool),
    Definition("agents.museContributorModelsEnabled", False, "List Muse Code's contributor models too.", takes=bool),
    Definition("app.theme", "dark", "Colours of the app.", choices=("dark", "light")),
    Definition("app.newTaskWorktree", False, "Whether the new-task dialog starts with a worktree on.", takes=bool),
    Definition(
        "shortcuts.followUpBehavior", "queue", "What enter does during a turn, in the app.", choices=("queue", "steer")
    ),
    Definition("browser.command", None, "The command that runs Chromium. Unset: found on PATH.", takes=_CommandLine),
    Definition("browser.headless", True, "Run Chromium without a window.", takes=bool),
    Definition("checks.timeoutSeconds", 30 * 60, "Time after which a check fails. 0: never.", takes=_Seconds),
    Definition("checks.whenAtRest", False, "Check open work unasked. It runs agents' code as you.", takes=bool),
    Definition("studio.openscad", None, "The command that runs OpenSCAD. Unset: found on PATH.", takes=_CommandLine),
    Definition("notifications.bell", True, "Ring the terminal's bell when something needs you.", takes=bool),
    Definition("notifications.title", True, "Count what needs you in the terminal's title.", takes=bool),
    Definition("notifications.desktop", True, "Have the terminal show a desktop notification.", takes=bool),
    Definition("smartRouting.model", None, "The model that chooses for --smart-routing, as provider/name."),
    Definition("smartRouting.policy", None, "Your own words on which agent, model and effort suit which work."),
    Definition(
        "specialists.delivery",
        "follow-up",
        "How a background result reaches its parent.",
        choices=("follow-up", "steer", "next-turn"),
    ),
    Definition("specialists.maxTurns", None, "Model calls before a background specialist wraps up.", takes=_Positive),
    Definition("specialists.timeoutSeconds", 30 * 60, "Work after which a specialist stops. 0: never.", takes=_Seconds),
    Definition(
        "panes.split",
        "auto",
        "Where a new pane goes. horizontal: side by side.",
        choices=("auto", "horizontal", "vertical"),
    ),
    Definition("panes.specialists", False, "Show each specialist in a pane while it works.", takes=bool),
    Definition("talk.agentMessageLimit", 40, "Agent messages in a row after which waking pauses.", takes=_Positive),
    Definition("trust.confirmEscalation", True, "Ask before a task gets more than its own mode allows.", takes=bool),
)
# Like an agent's own settings, these block what they govern while they are faulty.
_BLOCKING = (
    *("agents.default", "browser.command", "studio.openscad", "smartRouting.model", "smartRouting.policy"),
    *("specialists.maxTurns", "specialists.timeoutSeconds"),
)
_BY_LOWER_KEY = {definition.key.lower(): definition for definition in DEFINITIONS}


def find_definition(key: str) -> Definition:
    if definition := _BY_LOWER_KEY.get(key.lower()):
        return definition
    if (name := key.lower().rpartition(".")[2]) not in AGENTS and re.fullmatch(_AGENT_NAME, name):
        for definition in _for_agent(agent_named(name)):
            if definition.key.lower() == key.lower():
                return definition
    if re.fullmatch(r"keys\.[a-z0-9.-]{1,60}", key.lower()):  # a retired action's line must not spoil the file
        return Definition(key.lower(), None, "Keys of an action in the app, with spaces between them.")
    raise _unknown(key, [definition.key for definition in DEFINITIONS], "`cockpit settings list` shows them all.")


def find_effective(key: str, agents: Collection[str]) -> Definition:
    """Only a command may be set under a new name, because that is what adds an agent."""
    definition = find_definition(key)
    family, _, name = definition.key.rpartition(".")
    if family.startswith("agents.") and name not in agents and f"{family}." != COMMAND_PREFIX:
        advice = _did_you_mean(name, agents, f"{family}.") or f"To add an agent, set {COMMAND_PREFIX}{name} first."
        raise CockpitError(Code.UNKNOWN_SETTING, f"{definition.key} is for no agent. {advice}", key=definition.key)
    return definition


def meant_by(key: str) -> str | None:
    """Return the setting that a misspelt key clearly stands for, if using its default instead would be unsafe."""
    name = key.lower().rpartition(".")[2]
    candidates = _for_agent(AGENTS[name]) if name in AGENTS else (it for it in DEFINITIONS if it.key.count(".") == 1)
    known = {definition.key.lower(): definition.key for definition in candidates}
    meant = next((known[similar] for similar in get_close_matches(key.lower(), known, n=1, cutoff=0.8)), None)
    return meant if name in AGENTS or meant in _BLOCKING else None


def find_settable(key: str, agents: Collection[str]) -> Definition:
    definition = find_effective(key, agents)
    if definition.key.startswith(KEYS_PREFIX):
        known = [KEYS_PREFIX + action for action in ACTIONS.read_text().split()]
        if definition.key not in known:
            raise _unknown(key, known, "The app's settings screen lists its actions.")
    return definition


def _did_you_mean(given: str, known: Collection[str], prefix: str = "") -> str:
    return "".join(f"Did you mean {prefix}{similar}?" for similar in get_close_matches(given[:100], known, n=1))


def _unknown(key: str, known: list[str], advice: str) -> CockpitError:
    advice = _did_you_mean(key, known) or advice
    return CockpitError(Code.UNKNOWN_SETTING, f"There is no setting {key[:100]!r}. {advice}")
