"""Validates a rule, and drafts the rules that would allow a request."""

import os
import shlex
from pathlib import Path

from cockpit_server.host.rules import programs
from cockpit_server.host.rules.actions import Action
from cockpit_server.host.rules.matcher import (
    NOTEBOOK_EDIT,
    SHELL_TOOLS,
    PathResolver,
    allows,
    is_inside,
    is_invalid_tool_name,
    is_pattern,
    misspelt_tool,
    pattern_of,
)
from cockpit_server.host.rules.requests import actions_of_command
from cockpit_server.protocol import limits
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations.rules import Draft
from cockpit_server.protocol.rules import PATTERN_CHARACTERS, RUN, Effect, Terms, Verdict


def validate(terms: Terms) -> Terms:
    """Return the terms as they are to be stored. A rule that could never apply is refused, since it would mislead."""
    if not (terms.tool or terms.command) and (terms.effect is Effect.ALLOW or not terms.folder):
        raise _invalid("Name a tool or a command. The tool '*' is every tool.")
    if terms.command:
        if (terms.tool or RUN).casefold() != RUN.casefold():
            raise _invalid(f"A command belongs to the tool {RUN}, not to {terms.tool}.")
        _check_command(terms.command, terms.effect)
    if terms.exact and not (terms.command and terms.effect is Effect.ALLOW):
        raise _invalid("Only a rule that allows a command can be exact.")
    if terms.tool:
        _check_tool(terms.tool, terms.effect)
    if terms.folder and is_pattern(terms.folder):
        raise _invalid(f"The folder {Path(terms.folder).name!r} is a pattern. Name one file or folder in each rule.")
    return Terms(
        effect=terms.effect,
        tool=None if terms.command else terms.tool,
        command=terms.command,
        exact=terms.exact,
        folder=terms.folder and os.path.realpath(terms.folder),
    )


def problem(stored: Terms) -> str | None:
    try:
        validate(stored)
    except CockpitError as error:
        return error.message
    return None


def _check_tool(tool: str, effect: Effect) -> None:
    if tool.casefold() in SHELL_TOOLS:
        raise _invalid(f"Every agent's shell is the tool {RUN}, not {tool}.")
    if is_invalid_tool_name(tool):
        raise _invalid(f"{tool!r} is no tool's name. Name one tool, and give a command or a path its own option.")
    if tool.casefold() == NOTEBOOK_EDIT and effect is Effect.ALLOW:
        raise _invalid(f"{tool} counts as Edit, which covers every file. Allow Edit in a folder instead.")
    if meant := misspelt_tool(tool):
        raise _invalid(f"There is no tool {tool!r}. Did you mean {meant}? For another of that name, write '{tool}*'.")


def _check_command(command: str, effect: Effect) -> None:
    try:
        pattern = pattern_of(command)
    except ValueError as error:
        raise _invalid(f"The command cannot be read: {str(error).lower()}.") from None
    if not pattern:
        return
    first, *others = actions_of_command(command.replace("*", "x"), Path("/"))
    is_whole = len(first.words) == len(shlex.split(command)) and None not in first.words
    if not is_whole or (others and first.text != command.replace("*", "x")):
        raise _invalid("Give the first words of one command, without operators, redirections or expansions.")
    if effect is Effect.ALLOW and first.is_wrapper and others:
        raise _invalid(f"{pattern[0]} only runs another command. Write the rule for that one.")


def draft(request: list[Action], verdict: Verdict, folder: Path, resolver: PathResolver) -> Draft:
    """Draft a rule for each action that lacks one, limited to the task's folder where that still covers the action."""
    rules: list[Terms] = []
    obstacles = []
    for action, finding in zip(request, verdict.parts, strict=True):
        if finding.effect is Effect.ALLOW:
            continue
        if action.uncertainty or finding.rule_id:
            obstacles.append(f"{finding.text or finding.tool}: {finding.reason}")
        elif (terms := _allowing(action, folder, resolver)) is None:
            obstacles.append(f"{finding.text or finding.tool}: no rule could cover this and nothing worse")
        elif terms not in rules:
            rules.append(terms)
    return Draft(rules=rules, obstacles=obstacles)


def _allowing(action: Action, folder: Path, resolver: PathResolver) -> Terms | None:
    """One more word can make a harmless command destructive, so most commands are drafted as exact matches."""
    if not action.words:
        path = str(folder) if is_inside(action, str(folder), resolver) else next(iter(action.paths), ".")
        scope = resolver.resolve(action.directories[-1] / path) if path else None
        terms = Terms(effect=Effect.ALLOW, tool=action.tool[: limits.NAME_CHARACTERS], folder=str(scope or folder))
        return terms if scope and "*" not in action.tool and not problem(terms) else None
    known = [word for word in action.words[: (*action.words, None).index(None)] if word is not None]
    start = programs.project_command(known)
    if start and is_inside(action, str(folder), resolver, start):
        return Terms(effect=Effect.ALLOW, command=shlex.join(start), folder=str(folder))
    where = folder if is_inside(action, str(folder), resolver, known) else resolver.resolve(action.directories[-1])
    if None in action.words or len(command := shlex.join(known)) > PATTERN_CHARACTERS or where is None:
        return None
    terms = Terms(effect=Effect.ALLOW, command=command, exact=True, folder=str(where))
    return terms if allows(terms, action, resolver) and not problem(terms) else None


def _invalid(message: str) -> CockpitError:
    return CockpitError(Code.RULE_INVALID, message)
