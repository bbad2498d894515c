"""The rules in an agent's own settings that ask.

An agent that is made to ask about everything does not say when it would have asked anyway. Without these, a mode of
Cockpit's would answer what the user has kept for themselves.
"""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from cockpit_server.host.agents.wire.process import Json
from cockpit_server.protocol.requests import RequestContent, RequestType
from cockpit_server.protocol.rules import EDIT, FIND, LIST, READ, RUN, SEARCH

_WRITTEN = re.compile(r"\s*([^(\s]+)(?:\((.*)\))?\s*", re.DOTALL)
_BETWEEN_COMMANDS = re.compile(r"[;&|\n()`]")
_NAMES = {
    **dict.fromkeys(("bash", "shell"), RUN),
    **dict.fromkeys(("edit", "write", "writefile"), EDIT),
    **dict.fromkeys(("read", "readfile"), READ),
    **dict.fromkeys(("agent", "task"), "Delegate"),
    **dict.fromkeys(("mcp", "mcptool"), "mcp__*"),
    "grep": SEARCH,
    "glob": FIND,
    "webfetch": "Fetch",
}


@dataclass(frozen=True)
class OwnRule:
    tool: str  # a pattern for Cockpit's name
    subject: str = "*"  # a pattern for the command, path or address
    asks: bool = True  # False: an exception to those before it
    is_default: bool = False  # the agent's own, which nobody has chosen

    def is_replaced_by_mode(self, is_full_access: bool) -> bool:
        """To ask about every command or edit is to choose a mode, and the task's mode is the later choice."""
        if self.subject == "*" and self.tool in (RUN, EDIT):
            return True
        return is_full_access and (self.is_default or self.subject == "*")


def listed(settings: Iterable[Json], effect: str, section: str = "permissions") -> list[str]:
    """The rules of one effect, which are written as `Tool(subject)`."""
    lists = (found.get(effect) for one in settings if isinstance(found := one.get(section), dict))
    return [rule for rules in lists if isinstance(rules, list) for rule in rules if isinstance(rule, str)]


def parse(written: Iterable[str], more_names: Mapping[str, str]) -> list[OwnRule]:
    rules = []
    for name, subject in (found.groups() for found in map(_WRITTEN.fullmatch, written) if found):
        tool = more_names.get(name) or _NAMES.get(name.lower(), name)
        if tool == "mcp__*" and subject:
            tool, subject = f"mcp__{subject}", None
        rules.append(OwnRule(f"{tool}__*" if re.fullmatch(r"mcp__(?!.*__)[^*]+", tool) else tool, subject or "*"))
    return rules


def ask_about(rules: Sequence[OwnRule], call: RequestContent, is_full_access: bool) -> bool:
    """For each command or file of the call, the last rule that matches decides."""
    if call.request_type is RequestType.COMMAND_EXECUTION_APPROVAL:
        tools, fits = [RUN], _fits_command
        subjects = [part.strip() for part in _BETWEEN_COMMANDS.split(call.detail) if part.strip()]
    elif call.request_type is RequestType.FILE_CHANGE_APPROVAL:
        tools, fits, subjects = [EDIT], _fits_path, call.detail.split("\n")
    elif call.paths:
        tools, fits, subjects = [call.tool, *[READ] * (call.tool in (SEARCH, FIND, LIST))], _fits_path, call.paths
    else:
        tools, fits, subjects = [call.tool], _fits_text, [call.detail]
    about_it = [rule for rule in reversed(rules) if any(fnmatchcase(tool, rule.tool) for tool in tools)]
    deciding = (next((rule for rule in about_it if fits(rule.subject, one)), None) for one in subjects)
    return any(rule and rule.asks and not rule.is_replaced_by_mode(is_full_access) for rule in deciding)


def _fits_command(pattern: str, subject: str) -> bool:
    return fnmatchcase(subject, re.sub(r"[: ]?\*$", "", pattern) + "*")


def _fits_path(pattern: str, subject: str) -> bool:
    """A pattern may begin at the top, the home, the task's folder or any other, and covers all below a folder."""
    pattern = re.sub(r"^(?:\*\*/|~/|\./|/)+|/\*\*$|/$", "", pattern).replace("**/", "*")
    return any(fnmatchcase(f"{known}/", f"*/{pattern}/*") for known in (subject, os.path.realpath(subject)))


def _fits_text(pattern: str, subject: str) -> bool:
    return fnmatchcase(subject, f"*{pattern.removeprefix('domain:')}*")
