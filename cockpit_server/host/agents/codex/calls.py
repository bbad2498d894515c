"""A call that the hook shows, in Cockpit's words."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path

from cockpit_server.host.agents.codex import tools
from cockpit_server.host.agents.wire import diffs, looking
from cockpit_server.host.agents.wire.process import Json, parse_line
from cockpit_server.protocol import limits
from cockpit_server.protocol.requests import RequestContent, RequestKind, RequestType, Sandbox
from cockpit_server.protocol.rules import READ, SEARCH
from cockpit_server.protocol.transcript import FileChange, ToolCall

# The hook writes a tool's namespace before its name, with nothing in between.
_DELEGATING = re.compile(r"(?:collaboration|multi_agent\w*?)?(?:spawn_agent|resume_agent|followup_task|send_input)")
_MESSAGING = re.compile(
    r"(?:collaboration|multi_agent\w*?)?(?:(?:wait|close|interrupt)_agent|list_agents|send_message)"
    r"|(?:clock_*)?(?:sleep|curr_time)|wait|(?:create|get|update)_goal|update_plan|tool_search"
    r"|request_user_input(?:_async)?|send_message_to_user_async|request_permissions|list_mcp_resource(?:_template)?s"
)
_ESCALATION = re.compile(r"require_escalated|with_additional_permissions")
_JUSTIFICATION = re.compile(r"""justification"?\s*:\s*("(?:[^"\\]|\\.)*")""")


def _command_request(script: str, directory: Path, sandbox: Sandbox) -> RequestContent:
    return RequestContent(
        kind=RequestKind.APPROVAL,
        request_type=RequestType.COMMAND_EXECUTION_APPROVAL,
        action="run",
        detail=script,
        directory=str(directory),
        sandbox=sandbox,
    )


def file_change_request(changes: list[FileChange], directory: Path | None, sandbox: Sandbox) -> RequestContent:
    return RequestContent(
        kind=RequestKind.APPROVAL,
        request_type=RequestType.FILE_CHANGE_APPROVAL,
        action=diffs.summary(changes),
        detail="\n".join(change.path for change in changes),
        directory=str(directory) if directory else None,
        sandbox=sandbox,
        changes=changes,
    )


def _tool_request(name: str, arguments: Json, directory: Path) -> RequestContent:
    if name == "view_image":
        content = looking.request(READ, Path(os.path.normpath(directory / arguments["path"])))
        return content.model_copy(update={"directory": str(directory)})
    tool = "Delegate" if _DELEGATING.fullmatch(name) else SEARCH if re.fullmatch(r"web_*run", name) else name
    return RequestContent(
        kind=RequestKind.APPROVAL,
        request_type=RequestType.TOOL_APPROVAL,
        action=f"use {tool}",
        detail=json.dumps(arguments, ensure_ascii=False, indent=2),
        directory=str(directory),
        tool=tool,
    )


def _is_messaging(name: str) -> bool:
    return bool(_MESSAGING.fullmatch(name))


def _is_harmless(name: str) -> bool:
    """It changes nothing itself. A sub-agent's calls come to the gate one by one."""
    return _is_messaging(name) or bool(_DELEGATING.fullmatch(name))


def _as_tool_call(content: RequestContent) -> ToolCall:
    """Codex announces a call only once the hook has let it through."""
    if content.request_type is RequestType.COMMAND_EXECUTION_APPROVAL:
        return ToolCall(name="Run", subject=content.detail)
    if content.request_type is RequestType.FILE_CHANGE_APPROVAL:
        return tools.editing(content.changes)
    if content.paths:
        return ToolCall(name="View", subject=content.paths[0])
    return ToolCall(name=content.tool, subject="", input=content.detail)


def _is_forced_removal(script: str) -> bool:
    """Codex asks about these itself, in a request that looks the same as one to leave the sandbox."""
    removals = (words for words in tools.simple_commands(script) if "rm" in (Path(word).name for word in words[:2]))
    return any(re.fullmatch(r"--force|-[a-zA-Z]*f[a-zA-Z]*", word) for words in removals for word in words)


def _escalation_reason(call: Json) -> str | None:
    """Why the model wants to leave the sandbox, if it seems to. The hook is not told, but the session's log has it.

    This only saves a second request: where it is wrong, Codex still asks.
    """
    source = _source_of(call)
    pieces, script = source.split("exec_command("), call["tool_input"]["command"]
    spellings = (json.dumps(script), json.dumps(script, ensure_ascii=False), f"'{script}'", f"`{script}`")
    own = "".join(piece for piece in pieces if any(spelling in piece for spelling in spellings)) or source
    if not _ESCALATION.search(own):
        return None
    with suppress(ValueError):
        if reason := _JUSTIFICATION.search(own):
            return str(json.loads(reason[1]))
    return ""


def _source_of(call: Json) -> str:
    """The call's arguments, or else the latest JavaScript, which will have made it."""
    lines: list[bytes] = []
    with suppress(OSError), Path(call["transcript_path"] or "").open("rb") as log:
        log.seek(max(0, log.seek(0, os.SEEK_END) - limits.MIB // 4))
        lines = log.readlines()
    for line in reversed(lines):
        if b'_call"' in line:
            match (parse_line(line) or {}).get("payload"):
                case {"type": "function_call", "call_id": item, "arguments": str(text)} if item == call["tool_use_id"]:
                    return text
                case {"type": "custom_tool_call", "name": "exec", "input": str(text)}:
                    return text
    return ""
