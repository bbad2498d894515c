"""A conversation as another agent is told it."""

import base64
import json
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from cockpit_server.protocol.transcript import Entry, EntryKind, Speaker, ToolCall

# No agent has a tool of this name, so none can take an earlier call for an example of its own tools.
TOOL_NAME = "earlier_tool_call"


def entry(role: Speaker, at: datetime, text: str = "", **more: Any) -> Entry:
    """One that has no place in a transcript yet."""
    kind = {"tool": EntryKind.TOOL_CALL, "system": EntryKind.DIVIDER}.get(role, EntryKind.MESSAGE)
    return Entry(position=0, turn_id=None, role=role, kind=kind, text=text, created_at=at, **more)


def words(said: Entry) -> str:
    return f"[Cockpit: {said.text}]" if said.role == "system" else said.text


def arguments(tool: ToolCall) -> dict[str, Any]:
    changes = [change.model_dump() for change in tool.changes]
    given = {"tool": tool.name, "subject": tool.subject, "input": tool.input, "changes": changes}
    return {name: value for name, value in given.items() if value}


def result(tool: ToolCall) -> str:
    exit_code = "" if tool.exit_code is None else f", exit code {tool.exit_code}"
    return f"({tool.status}{exit_code})\n{tool.output}".rstrip()


def as_line(said: Entry) -> str:
    """JSON, so that nothing in a message or an output can pass for another speaker."""
    if said.tool:
        return json.dumps({"role": "tool", **arguments(said.tool), "result": result(said.tool)}, ensure_ascii=False)
    images = {"images": [Path(path).name for path in said.media]} if said.media else {}
    return json.dumps({"role": said.role, "text": said.text, **images}, ensure_ascii=False)


def as_text(entries: Sequence[Entry]) -> str:
    return "\n".join(["<conversation_history>", *map(as_line, entries), "</conversation_history>"])


def encoded_image(path: Path) -> tuple[str, str]:
    """Its media type and its base64."""
    return "image/" + path.suffix[1:].replace("jpg", "jpeg"), base64.b64encode(path.read_bytes()).decode()
