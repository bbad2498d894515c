"""Converts an agent's request for permission to an approval, and the user's response to a reply."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from cockpit_server.host.agents.acp import schema
from cockpit_server.host.agents.acp.conversation import FILE_KINDS, Call
from cockpit_server.host.agents.wire import diffs, reads
from cockpit_server.host.agents.wire.turns import Denied, UserResponse
from cockpit_server.protocol.requests import RequestContent, RequestKind, RequestType
from cockpit_server.protocol.rules import EDIT, FIND, LIST, PLAN, READ, RUN, SEARCH

# A request as the user sees it, and the function that makes the agent's reply from the user's response.
ParsedRequest = tuple[RequestContent, Callable[[UserResponse], Mapping[str, object]]]

CANCELLED: schema.RequestPermissionResponse = {"outcome": {"outcome": "cancelled"}}


@dataclass(frozen=True)
class Tool:
    """One of an agent's tools, as the gate needs to know it."""

    name: str  # the name that rules use for it
    path_argument: str = ""  # for a command, the arguments that may hold its working folder, separated by spaces
    is_harmless: bool = False  # it needs no approval in any mode, unless a rule says so


_BY_KIND: dict[schema.ToolKind, Tool] = {
    **dict.fromkeys(FILE_KINDS, Tool(EDIT)),
    "execute": Tool(RUN, "workdir directory dir_path cwd"),
    "read": Tool(READ, "path"),
    "search": Tool(SEARCH),
    "fetch": Tool("Fetch"),
    "switch_mode": Tool(PLAN),
}


def tool_of_kind(call: Call) -> Tool:
    """The tool, judged only by the kind that the protocol gives the call."""
    return _BY_KIND.get(call.kind) or Tool(call.name)


def mcp_tool(server: str, name: str) -> Tool:
    return Tool(f"mcp__{server}__{name}")


def approval(call: Call, tool: Tool, options: list[schema.PermissionOption], folders: Sequence[Path]) -> RequestContent:
    """A search that names no folder is taken to look in `folders`."""
    if tool.name == PLAN:
        return plan(str(call.arguments.get("plan") or call.text or call.title))
    content = RequestContent(kind=RequestKind.APPROVAL, request_type=RequestType.TOOL_APPROVAL, action="")
    named = list(dict.fromkeys(filter(None, (call.path_in(tool.path_argument), *call.paths))))
    if tool.name == RUN:
        content.request_type, content.action = RequestType.COMMAND_EXECUTION_APPROVAL, "run"
        content.detail, content.directory = (
            call.command,
            call.path_in(*tool.path_argument.split()) or str(call.directory),
        )
        content.reason = str(call.arguments.get("description") or call.text)
    elif tool.name == EDIT and (edited := call.paths or named):
        content.request_type, content.changes = RequestType.FILE_CHANGE_APPROVAL, call.changes
        verb = call.kind if call.kind in FILE_KINDS else "edit"
        content.action, content.detail = (
            diffs.summary(call.changes) if call.changes else f"{verb} files",
            "\n".join(edited),
        )
    elif tool.name in (READ, SEARCH, FIND, LIST) and (paths := _paths_read(call, tool, named, folders)):
        content = reads.request(tool.name, Path(paths[0]))
        content.paths = paths
        content.detail = "\n".join([*paths, call.title] if tool.name in (SEARCH, FIND) else paths)
    else:
        content.tool, content.action = tool.name, f"use {tool.name or 'a tool'}"
        content.detail = "\n".join(filter(None, (call.title, call.input(indent=2) or call.text)))
    if (option := _allow_option(options)) and option.get("kind") != "allow_once":
        content.reason = f"{content.reason}\nThe agent offers only: {option.get('name')}".strip()
    return content


def permission_response(
    options: list[schema.PermissionOption], decision: UserResponse
) -> schema.RequestPermissionResponse:
    """Allow only once where possible, because an agent's own "always" is broad, and many agents save it."""
    option = _of_kind(options, "reject_once") if isinstance(decision, Denied) else _allow_option(options)
    return {"outcome": {"outcome": "selected", "optionId": option["optionId"]}} if option else CANCELLED


def plan(markdown: str) -> RequestContent:
    return RequestContent(
        kind=RequestKind.APPROVAL, request_type=RequestType.PLAN_APPROVAL, action="carry out a plan", detail=markdown
    )


def _paths_read(call: Call, tool: Tool, named: list[str], folders: Sequence[Path]) -> list[str]:
    """A search tool that has no argument for a path searches the web."""
    if tool.name in (READ, LIST) or not tool.path_argument:
        return named
    paths = named or list(map(str, folders))
    pattern = call.arguments.get("pattern") if tool.name == FIND else None
    if isinstance(pattern, str) and (pattern.startswith(("/", "~")) or ".." in pattern):
        # The pattern itself can lead out of the folder.
        return [*paths, call.absolute(str(Path(paths[0], re.split(r"[*?\[{]", pattern)[0])))]
    return paths


def _allow_option(options: list[schema.PermissionOption]) -> schema.PermissionOption | None:
    return _of_kind(options, "allow_once") or _of_kind(options, "allow_always")


def _of_kind(
    options: list[schema.PermissionOption], kind: schema.PermissionOptionKind
) -> schema.PermissionOption | None:
    return next((option for option in options if option.get("kind") == kind), None)
