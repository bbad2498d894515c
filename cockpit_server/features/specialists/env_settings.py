"""Settings that the caller's environment can override, under the variable names of Pi's pi-task extension.

A variable that is missing or invalid is ignored.
"""

import re
from collections.abc import Mapping

from cockpit_server.protocol.specialists import DeliveryMode, Profile
from cockpit_server.settings import environment
from cockpit_server.settings.file import Settings

_PREFIX = "PI_SUBAGENT_FORWARD_"
_MORE_PREFIXES = "PI_TASK_SUBAGENT_FORWARD_PREFIXES"
CHILD_CONTROL = {"PI_TASK_TOOL_DISABLED": "1"}  # keeps pi-task itself, if the user has it, from offering its tool
_VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_DELIVERY_MODES = {mode.replace("-", ""): mode for mode in DeliveryMode}


def timeout_seconds(variables: Mapping[str, str], settings: Settings) -> float | None:
    minutes = _number(variables, "PI_TASK_HARD_TIMEOUT_MINUTES")
    seconds = settings.value("specialists.timeoutSeconds") if minutes is None else minutes * 60
    return float(seconds) if seconds else None


def max_turns(profile: Profile, variables: Mapping[str, str], settings: Settings) -> int | None:
    given = (
        profile.max_turns,
        _number(variables, "PI_TASK_MAX_TURNS"),
        settings.value("specialists.maxTurns"),
    )
    return int(next((limit for limit in given if limit is not None), 0)) or None


def delivery_mode(variables: Mapping[str, str], settings: Settings) -> DeliveryMode:
    given = variables.get("PI_TASK_COMPLETION_DELIVERY", "").strip().lower().replace("-", "")
    return _DELIVERY_MODES.get(given) or DeliveryMode(str(settings.read_last_good()["specialists.delivery"]))


def loads_extensions(variables: Mapping[str, str]) -> bool:
    return variables.get("PI_TASK_CHILD_NO_EXTENSIONS") != "1"


def forwarded(variables: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """The variables to add to a specialist's environment, and warnings, which never include a variable's value."""
    prefixes = {_PREFIX, *filter(None, map(str.strip, variables.get(_MORE_PREFIXES, "").split(",")))}
    longest = {
        source: max(matching, key=len)
        for source in variables
        if source != _MORE_PREFIXES and (matching := list(filter(source.startswith, prefixes)))
    }
    gained, warnings = dict(CHILD_CONTROL), []
    for source in sorted(longest, key=lambda source: (-len(longest[source]), source)):
        name = source.removeprefix(longest[source])
        if not _VARIABLE_NAME.fullmatch(name) or environment.is_reserved(name):
            warnings.append(f"{source} was not forwarded: a specialist cannot be given {name!r}.")
        elif name in gained:
            warnings.append(f"{source} was not forwarded: {name} is set already.")
        else:
            gained[name] = variables[source]
    return gained, warnings


def _number(variables: Mapping[str, str], name: str) -> float | None:
    given = variables.get(name, "").strip()
    return float(given) if re.fullmatch(r"\d{0,9}\.?\d{1,9}", given) else None
