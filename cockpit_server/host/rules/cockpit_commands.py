"""Recognises a task's uses of the `cockpit` command and of Cockpit's MCP tools.

The gate lets these through without approval, because the server judges the resulting call itself. The server must then
know that no person has seen the call. A call from a program that the owner has approved looks the same, so the host
remembers which verbs and tools have passed the gate, for as long as the task's agent runs.
"""

import re
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import cockpit_server
from cockpit_server.host.agents.gate import RUN_FROM
from cockpit_server.host.rules.actions import Action
from cockpit_server.host.rules.programs import SHELLS
from cockpit_server.protocol.home import PORT_VARIABLE, TASK_ID_VARIABLE
from cockpit_server.protocol.rules import RUN

_PROGRAM = "cockpit"
STARTING_TOOLS = ("mcp__cockpit__cockpit_task", "mcp__cockpit__task")
TOOLS = (*STARTING_TOOLS, "mcp__cockpit__cockpit_ask", "mcp__cockpit__cockpit_talk")
# After or under these, `cockpit` may be another program, or run in another environment or with hidden arguments.
_REDIRECTING = {*SHELLS, ".", "autoload", "doas", "env", "eval", "set", "setopt", "source", "sudo", "xargs"}
# Any other variable may hold a secret, which the command would pass on.
_HARMLESS_VARIABLES = {TASK_ID_VARIABLE, PORT_VARIABLE, "HOME", "PWD", "USER", "?", "$", *"0123456789"}
_OWN_CODE = (Path(sys.prefix).resolve(), Path(cockpit_server.__file__).parent.resolve())


@dataclass(frozen=True)
class CommandTable:
    """The CLI's commands. A command is named by its words, such as "task create", and the top one by ""."""

    commands: frozenset[str] = frozenset()
    groups: frozenset[str] = frozenset()
    groups_with_default: frozenset[str] = frozenset()
    local: frozenset[str] = frozenset()  # they run in the caller's process, so the server never judges them
    prefix: tuple[str, ...] = ()  # words that may come first, and mean nothing
    host_options: tuple[str, ...] = ()

    def verb_of(self, argv: Sequence[str | None]) -> str | None:
        """Such as "task create", if the server would judge the command or it only prints help.

        A word that is None could be anything, so none may stand before the verb.
        """
        words = list(argv[len(self.prefix) :] if tuple(argv[: len(self.prefix)]) == self.prefix else argv)
        is_about_usage = words[-1:] == ["--help"] and all(map(_is_name, words[:-1]))
        is_help = is_about_usage or words[:1] == ["help"] or words == ["--version"]
        return self._forwarded_verb(words) or ("help" if is_help else None)

    def verb_of_action(self, action: Action) -> str | None:
        return self.verb_of(action.words[1:]) if action.words else action.tool

    def _forwarded_verb(self, argv: list[str | None]) -> str | None:
        path, words = "", iter(argv)
        while path in self.groups:
            word = next(words, "")
            longer = f"{path} {word}" if path else word
            if word is None or longer in self.local:
                return None
            if word in self.host_options:
                if (next(words, None) or "-").startswith("-"):
                    return None
            elif longer in self.commands and _is_name(word):
                path = longer
            elif word != "--json" and word.partition("=")[0] not in self.host_options:
                # A verb that is misspelt or missing gets the server's usage error.
                return path if path in self.groups_with_default or not word or _is_name(word) else None
        return path


def _is_name(word: str | None) -> bool:
    return bool(word and re.fullmatch(r"[a-z][a-z-]*", word))


@dataclass(frozen=True)
class Recogniser:
    commands: CommandTable
    program: Path  # the `cockpit` that is first on the task's PATH
    has_tools: bool
    editable: tuple[Path, ...]  # the folders that the task may edit unasked

    def calls_cockpit(self, action: Action, line: Sequence[Action]) -> bool:
        if action.tool in TOOLS:  # an MCP server of that name may be anybody's, unless Cockpit added it
            return self.has_tools
        if not (action.words and action.words[0] in (_PROGRAM, str(self.program))):
            return False
        if self.commands.verb_of_action(action) is None or any(map(_may_redirect, line)) or self._may_edit_program():
            return False
        from cockpit_server.host.rules.shell import variables_in  # the parser is slow to load

        return variables_in(action.line) <= _HARMLESS_VARIABLES

    def _may_edit_program(self) -> bool:
        """As in a checkout of Cockpit, or in a folder above its installation."""
        return any(
            folder.is_relative_to(part)
            or (part.is_relative_to(folder) and RUN_FROM.isdisjoint(part.relative_to(folder).parts))
            for folder in self.editable
            for part in (self.program.parent.resolve(), *_OWN_CODE)
        )


def _may_redirect(action: Action) -> bool:
    program = (action.words[0] if action.words else None) or ""
    name = program.rpartition("/")[2]
    is_finding_to_run = name == "find" and not {"-exec", "-ok"}.isdisjoint(action.words)
    return bool(action.uncertainty) or "=" in program or name in _REDIRECTING or is_finding_to_run


def actions_of_call(
    verbs: Collection[str], commands: CommandTable, argv: Sequence[str] | None, at: Path
) -> list[Action]:
    """The actions with one of these verbs that may have made a call. `argv` is None for the call of a tool."""
    if argv is None:
        return [Action(tool, "", (at,)) for tool in TOOLS if tool in verbs]
    words = (_PROGRAM, *argv)
    return [Action(RUN, " ".join(words), (at,), words)] if commands.verb_of(argv) in verbs else []
