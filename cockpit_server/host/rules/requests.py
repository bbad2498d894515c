"""Splits a request into the actions that it would perform."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cockpit_server.host.rules.actions import Action, Depth, canonical_tool
from cockpit_server.protocol.requests import RequestContent, RequestKind, RequestType
from cockpit_server.protocol.rules import EDIT, FIND, LIST, PLAN, READ, SEARCH

_PATH_ARGUMENTS = ("path", "file", "dir", "directory", "folder")  # the endings of argument names


def is_for_rules(content: RequestContent) -> bool:
    return content.kind is RequestKind.APPROVAL and content.request_type is not RequestType.COCKPIT_APPROVAL


def tool_of(content: RequestContent) -> str:
    return canonical_tool(content.tool or content.action.removeprefix("use "))


def changed_paths(content: RequestContent) -> list[str]:
    """An agent may name a file without giving a diff for it."""
    return list(
        dict.fromkeys([*(change.path for change in content.changes), *filter(None, content.detail.split("\n"))])
    )


def actions_of_request(content: RequestContent, directory: Path) -> list[Action]:
    directory /= content.directory or ""
    match content.request_type:
        case RequestType.COMMAND_EXECUTION_APPROVAL:
            actions = actions_of_command(content.detail, directory)
            if not content.action.startswith("run"):  # for example, to reach a host or to type into the command
                actions = [
                    replace(action, uncertainty=f"the agent wants to {content.action}, not to run it")
                    for action in actions
                ]
            return actions
        case RequestType.FILE_CHANGE_APPROVAL:
            return _actions_of_tool(EDIT, changed_paths(content), directory)
        case RequestType.PLAN_APPROVAL:
            return _actions_of_tool(PLAN, [], directory)
    found = _actions_of_tool(tool_of(content), content.paths or _named_paths(content), directory)
    return [replace(action, is_guessed=not content.paths) for action in found]


def actions_of_command(command: str, directory: Path) -> list[Action]:
    from cockpit_server.host.rules import shell

    return [replace(action, line=command) for action in shell.parse_actions(command, directory)]


def _actions_of_tool(tool: str, paths: list[str], directory: Path) -> list[Action]:
    tool = canonical_tool(tool)
    depth = Depth.ALL if tool.capitalize() == SEARCH else Depth.NONE
    if paths:
        # Agents differ on whether `~` is the home folder.
        known = {path: None if path.startswith("~") else path for path in paths}
        return [Action(tool, path, (directory,), paths=(word,), depth=depth) for path, word in known.items()]
    # A search that names no path is one of the web.
    return [Action(tool, "", (directory,), paths=(None,) if tool.capitalize() in (EDIT, READ, FIND, LIST) else ())]


def _named_paths(content: RequestContent) -> list[str]:
    with suppress(ValueError, RecursionError):
        if isinstance(arguments := json.loads(content.detail), dict):
            values = (value for name, value in arguments.items() if name.lower().endswith(_PATH_ARGUMENTS))
            if named := [value for value in values if value and isinstance(value, str)]:
                return named
    if content.detail.startswith("/"):
        return content.detail.split("\n")
    return [content.subject] if content.subject and tool_of(content) in (READ, EDIT) else []
