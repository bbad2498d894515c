"""Codex's stored threads, and a history to add to one."""

import json
import uuid
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from cockpit_server.host.agents import history
from cockpit_server.host.agents.codex import tools
from cockpit_server.host.agents.known.codex import CODEX
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.protocol.agents import FoundConversation
from cockpit_server.protocol.transcript import Entry


def as_found(thread: Json) -> FoundConversation:
    return FoundConversation(
        agent_type=CODEX.name,
        session_id=thread["id"],
        title=thread.get("name") or thread["preview"],
        directory=thread["cwd"],
        model=thread.get("model"),
        updated_at=datetime.fromtimestamp(thread["updatedAt"], UTC),
    )


def entries(turns: list[Json]) -> Iterator[Entry]:
    for turn in turns:
        at = datetime.fromtimestamp(turn["startedAt"], UTC) if turn.get("startedAt") else datetime.now(UTC)
        for item in turn["items"]:
            if call := tools.tool_call(item):
                call.status, call.output, call.exit_code = tools.status(item), tools.output(item), item.get("exitCode")
                yield history.entry("tool", at, tool=call)
            elif item["type"] == "userMessage":
                yield history.entry("user", at, "\n".join(part["text"] for part in item["content"] if "text" in part))
            elif item["type"] in ("agentMessage", "plan"):
                yield history.entry("assistant", at, item["text"])
            elif item["type"] == "contextCompaction":
                yield history.entry("system", at, "Conversation compacted")


def history_items(carried: Sequence[Entry]) -> Iterator[Json]:
    """In the form of the Responses API."""
    for said in carried:
        if said.tool:
            call_id, arguments = f"call_{uuid.uuid4().hex}", json.dumps(history.arguments(said.tool))
            yield {"type": "function_call", "call_id": call_id, "name": history.TOOL_NAME, "arguments": arguments}
            yield {"type": "function_call_output", "call_id": call_id, "output": history.result(said.tool)}
        elif said.role == "assistant":
            yield {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": said.text}]}
        else:
            content = [*map(_image, said.media), {"type": "input_text", "text": history.words(said)}]
            yield {"type": "message", "role": "user", "content": content}


def _image(path: str) -> Json:
    return {"type": "input_image", "image_url": "data:{};base64,{}".format(*history.encoded_image(Path(path)))}
