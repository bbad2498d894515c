"""Reads Codex's stored threads, and converts another agent's history into items to add to one."""

import json
import uuid
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from cockpit_server.host.agents import history
from cockpit_server.host.agents.codex import messages, tools
from cockpit_server.host.agents.registry import CODEX
from cockpit_server.protocol.agents import FoundConversation
from cockpit_server.protocol.transcript import Entry


def as_found(thread: messages.Thread) -> FoundConversation:
    return FoundConversation(
        agent_type=CODEX.name,
        session_id=thread["id"],
        title=thread.get("name") or thread["preview"],
        directory=thread["cwd"],
        model=thread.get("model"),
        updated_at=datetime.fromtimestamp(thread["updatedAt"], UTC),
    )


def entries(turns: list[messages.Run]) -> Iterator[Entry]:
    for turn in turns:
        at = datetime.fromtimestamp(started, UTC) if (started := turn.get("startedAt")) else datetime.now(UTC)
        for item in turn["items"]:
            if call := tools.tool_call(item):
                call.status, call.output = tools.status(item), tools.output(item)
                call.exit_code = tools.exit_code(item)
                yield history.entry("tool", at, tool=call)
            elif item["type"] == "userMessage":
                yield history.entry("user", at, "\n".join(part["text"] for part in item["content"] if "text" in part))
            elif item["type"] in ("agentMessage", "plan"):
                yield history.entry("assistant", at, item["text"])
            elif item["type"] == "contextCompaction":
                yield history.entry("system", at, "Conversation compacted")


def history_items(carried: Sequence[Entry]) -> Iterator[messages.HistoryItem]:
    for said in carried:
        if said.tool:
            call_id, arguments = f"call_{uuid.uuid4().hex}", json.dumps(history.arguments(said.tool))
            yield {"type": "function_call", "call_id": call_id, "name": history.TOOL_NAME, "arguments": arguments}
            yield {"type": "function_call_output", "call_id": call_id, "output": history.result(said.tool)}
        elif said.role == "assistant":
            yield {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": said.text}]}
        else:
            content: list[messages.HistoryPart] = list(map(_image, said.media))
            content.append({"type": "input_text", "text": history.words(said)})
            yield {"type": "message", "role": "user", "content": content}


def _image(path: str) -> messages.HistoryImage:
    return {"type": "input_image", "image_url": "data:{};base64,{}".format(*history.encoded_image(Path(path)))}
