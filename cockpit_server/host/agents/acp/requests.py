"""An agent's requests for permission as approvals, and a decision as the reply."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from cockpit_server.host.agents.acp.conversation import FILE_KINDS, Call, Tool
from cockpit_server.host.agents.wire import diffs, looking
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.host.agents.wire.turns import Denied, UserResponse
from cockpit_server.protocol.requests import RequestContent, RequestKind, RequestType
from cockpit_server.protocol.rules import EDIT, FIND, LIST, PLAN, READ, RUN, SEARCH

Understood = tuple[RequestContent, Callable[[UserResponse], Json]]

CANCELLED = {"outcome": {"outcome": "cancelled"}}

_BY_KIND = {
    **dict.fromkeys(FILE_KINDS, Tool(EDIT)),
    "execute": Tool(RUN, "workdir directory dir_path cwd"),
    "read": Tool(READ, "path"),
    "search": Tool(SEARCH),
    "fetch": Tool("Fetch"),
    "switch_mode": Tool(PLAN),
}


def tool_of_kind(call: Call) -> Tool:
    """All that the protocol itself says."""
    return _BY_KIND.get(call.kind) or Tool(call.name)


def mcp_tool(server: str, name: str) -> Tool:
    return Tool(f"mcp__{server}__{name}")


def approval(call: Call, tool: Tool, options: list[Json], folders: Sequence[Path]) -> RequestContent:
    """`folders` are where a search looks that names none."""
    if tool.name == PLAN:
        return plan(str(call.arguments.get("plan") or call.text or call.title))
    content = RequestContent(kind=RequestKind.APPROVAL, request_type=RequestType.TOOL_APPROVAL, action="")
    named = list(dict.fromkeys(filter(None, (call.place(tool.place), *call.paths))))
    if tool.name == RUN:
        content.request_type, content.action = RequestType.COMMAND_EXECUTION_APPROVAL, "run"
        content.detail, content.directory = call.command, call.place(*tool.place.split()) or str(call.directory)
        content.reason = str(call.arguments.get("description") or call.text)
    elif tool.name == EDIT and (edited := call.paths or named):
        content.request_type, content.changes = RequestType.FILE_CHANGE_APPROVAL, call.changes
        verb = call.kind if call.kind in FILE_KINDS else "edit"
        content.action, content.detail = (
            diffs.summary(call.changes) if call.changes else f"{verb} files",
            "\n".join(edited),
        )
    elif tool.name in (READ, SEARCH, FIND, LIST) and (paths := _looked_at(call, tool, named, folders)):
        content = looking.request(tool.name, Path(paths[0]))
        content.paths = paths
        content.detail = "\n".join([*paths, call.title] if tool.name in (SEARCH, FIND) else paths)
    else:
        content.tool, content.action = tool.name, f"use {tool.name or 'a tool'}"
        content.detail = "\n".join(filter(None, (call.title, call.input(indent=2) or call.text)))
    if (option := _allowing(options)) and option["kind"] != "allow_once":
        content.reason = f"{content.reason}\nThe agent offers only: {option.get('name')}".strip()
    return content


def verdict(options: list[Json], decision: UserResponse) -> Json:
    """Always for this once, where that is on offer: an agent's own `always` is wide, and many save it."""
    option = _of_kind(options, "reject_once") if isinstance(decision, Denied) else _allowing(options)
    return {"outcome": {"outcome": "selected", "optionId": option["optionId"]}} if option else CANCELLED


def plan(markdown: str) -> RequestContent:
    return RequestContent(
        kind=RequestKind.APPROVAL, request_type=RequestType.PLAN_APPROVAL, action="carry out a plan", detail=markdown
    )


def _looked_at(call: Call, tool: Tool, named: list[str], folders: Sequence[Path]) -> list[str]:
    """A search without an argument for a place is one of the web."""
    if tool.name in (READ, LIST) or not tool.place:
        return named
    paths = named or list(map(str, folders))
    pattern = call.arguments.get("pattern") if tool.name == FIND else None
    if isinstance(pattern, str) and (pattern.startswith(("/", "~")) or ".." in pattern):  # it leads elsewhere itself
        return [*paths, call.absolute(str(Path(paths[0], re.split(r"[*?\[{]", pattern)[0])))]
    return paths


def _allowing(options: list[Json]) -> Json | None:
    return _of_kind(options, "allow_once") or _of_kind(options, "allow_always")


def _of_kind(options: list[Json], kind: str) -> Json | None:
    return next((option for option in options if option.get("kind") == kind), None)
