"""Applies the rules in an agent's own settings that require a person's approval.

Once an agent is configured to ask about everything, it does not say which calls it would have asked about anyway.
Without these rules, Cockpit's approval mode would allow calls that the user wants to decide in person.
"""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from cockpit_server.host.agents.wire.process import Json
from cockpit_server.protocol.requests import RequestContent, RequestType
from cockpit_server.protocol.rules import EDIT, FIND, LIST, READ, RUN, SEARCH

_RULE_SYNTAX = re.compile(r"\s*([^(\s]+)(?:\((.*)\))?\s*", re.DOTALL)
_COMMAND_SEPARATOR = re.compile(r"[;&|\n()`]")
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
class AskRule:
    tool: str  # a pattern for Cockpit's name for the tool
    subject: str = "*"  # a pattern for the command, path or address
    asks: bool = True  # if False, this is an exception to earlier rules
    is_default: bool = False  # built into the agent, not chosen by the user

    def is_replaced_by_mode(self, is_full_access: bool) -> bool:
        """A rule that asks about every command or edit amounts to a mode, and the task's mode overrides it."""
        if self.subject == "*" and self.tool in (RUN, EDIT):
            return True
        return is_full_access and (self.is_default or self.subject == "*")


def rules_in(settings: Iterable[Json], effect: str, section: str = "permissions") -> list[str]:
    """The rules with one effect, such as "ask" or "deny". Each is written as `Tool(subject)`."""
    lists = (found.get(effect) for one in settings if isinstance(found := one.get(section), dict))
    return [rule for rules in lists if isinstance(rules, list) for rule in rules if isinstance(rule, str)]


def parse(written: Iterable[str], tool_names: Mapping[str, str]) -> list[AskRule]:
    rules = []
    for name, subject in (found.groups() for found in map(_RULE_SYNTAX.fullmatch, written) if found):
        tool = tool_names.get(name) or _NAMES.get(name.lower(), name)
        if tool == "mcp__*" and subject:
            tool, subject = f"mcp__{subject}", None
        rules.append(AskRule(f"{tool}__*" if re.fullmatch(r"mcp__(?!.*__)[^*]+", tool) else tool, subject or "*"))
    return rules


def requires_person(rules: Sequence[AskRule], call: RequestContent, is_full_access: bool) -> bool:
    """For each command or file of the call, the last rule that matches decides."""
    if call.request_type is RequestType.COMMAND_EXECUTION_APPROVAL:
        tools, matches = [RUN], _matches_command
        subjects = [part.strip() for part in _COMMAND_SEPARATOR.split(call.detail) if part.strip()]
    elif call.request_type is RequestType.FILE_CHANGE_APPROVAL:
        tools, matches, subjects = [EDIT], _matches_path, call.detail.split("\n")
    elif call.paths:
        tools, matches, subjects = [call.tool, *[READ] * (call.tool in (SEARCH, FIND, LIST))], _matches_path, call.paths
    else:
        tools, matches, subjects = [call.tool], _matches_text, [call.detail]
    candidates = [rule for rule in reversed(rules) if any(fnmatchcase(tool, rule.tool) for tool in tools)]
    deciding = (next((rule for rule in candidates if matches(rule.subject, one)), None) for one in subjects)
    return any(rule and rule.asks and not rule.is_replaced_by_mode(is_full_access) for rule in deciding)


def _matches_command(pattern: str, subject: str) -> bool:
    return fnmatchcase(subject, re.sub(r"[: ]?\*$", "", pattern) + "*")


def _matches_path(pattern: str, subject: str) -> bool:
    """A pattern may be relative to any folder, and one that matches a folder matches everything in it."""
    pattern = re.sub(r"^(?:\*\*/|~/|\./|/)+|/\*\*$|/$", "", pattern).replace("**/", "*")
    return any(fnmatchcase(f"{known}/", f"*/{pattern}/*") for known in (subject, os.path.realpath(subject)))


def _matches_text(pattern: str, subject: str) -> bool:
    return fnmatchcase(subject, f"*{pattern.removeprefix('domain:')}*")
