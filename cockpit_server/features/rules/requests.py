"""Splits a request into the actions that it would perform."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cockpit_server.features.rules.actions import Deed, Depth, common_name
from cockpit_server.protocol.requests import RequestContent, RequestKind, RequestType
from cockpit_server.protocol.rules import EDIT, FIND, LIST, PLAN, READ, SEARCH

_PATH_ARGUMENTS = ("path", "file", "dir", "directory", "folder")  # how their names end


def is_for_rules(content: RequestContent) -> bool:
    return content.kind is RequestKind.APPROVAL and content.request_type is not RequestType.COCKPIT_APPROVAL


def tool_of(content: RequestContent) -> str:
    return common_name(content.tool or content.action.removeprefix("use "))


def changed_paths(content: RequestContent) -> list[str]:
    """An agent may name a file without giving a diff for it."""
    return list(
        dict.fromkeys([*(change.path for change in content.changes), *filter(None, content.detail.split("\n"))])
    )


def of_request(content: RequestContent, directory: Path) -> list[Deed]:
    directory /= content.directory or ""
    match content.request_type:
        case RequestType.COMMAND_EXECUTION_APPROVAL:
            deeds = of_command(content.detail, directory)
            if not content.action.startswith("run"):  # as to reach a host, or to type into the command
                deeds = [replace(deed, doubt=f"the agent wants to {content.action}, not to run it") for deed in deeds]
            return deeds
        case RequestType.FILE_CHANGE_APPROVAL:
            return of_tool(EDIT, changed_paths(content), directory)
        case RequestType.PLAN_APPROVAL:
            return of_tool(PLAN, [], directory)
    found = of_tool(tool_of(content), content.paths or _named_paths(content), directory)
    return [replace(deed, is_guessed=not content.paths) for deed in found]


def of_command(command: str, directory: Path) -> list[Deed]:
    from cockpit_server.features.rules import shell

    return [replace(deed, line=command) for deed in shell.deeds_of(command, directory)]


def of_tool(tool: str, paths: list[str], directory: Path) -> list[Deed]:
    tool = common_name(tool)
    depth = Depth.ALL if tool.capitalize() == SEARCH else Depth.NONE
    if paths:
        # Agents differ on whether `~` is the home folder.
        known = {path: None if path.startswith("~") else path for path in paths}
        return [Deed(tool, path, (directory,), paths=(word,), depth=depth) for path, word in known.items()]
    # A search that names no path is one of the web.
    return [Deed(tool, "", (directory,), paths=(None,) if tool.capitalize() in (EDIT, READ, FIND, LIST) else ())]


def _named_paths(content: RequestContent) -> list[str]:
    with suppress(ValueError, RecursionError):
        if isinstance(arguments := json.loads(content.detail), dict):
            values = (value for name, value in arguments.items() if name.lower().endswith(_PATH_ARGUMENTS))
            if named := [value for value in values if value and isinstance(value, str)]:
                return named
    if content.detail.startswith("/"):
        return content.detail.split("\n")
    return [content.subject] if content.subject and tool_of(content) in (READ, EDIT) else []
