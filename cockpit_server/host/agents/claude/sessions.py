"""Claude Code's session files: JSON lines, in which each message names the one before it."""

import json
import os
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

from cockpit_server.host.agents import history
from cockpit_server.host.agents.claude import messages, todos, tools
from cockpit_server.host.agents.claude.client import content_blocks
from cockpit_server.host.agents.registry import CLAUDE, CLAUDE_HOME
from cockpit_server.host.agents.runtime import AgentError, Launch
from cockpit_server.host.agents.wire.process import Json, parse_line
from cockpit_server.protocol import limits
from cockpit_server.protocol.agents import FoundConversation
from cockpit_server.protocol.model import format_time
from cockpit_server.protocol.tasks import ErrorReason, Goal
from cockpit_server.protocol.transcript import Entry, ToolCall, ToolStatus

_HEAD_ROWS = 200
_TAIL_BYTES = 64 * 1024  # Claude Code repeats a title within this much of the end
_MALFORMED = (AttributeError, KeyError, TypeError, ValueError)
_OWN_MARKUP = re.compile(
    r"<(local-command|command-name|command-message|system-reminder|task-notification|session-start-hook|tick>|goal>)"
    r"|\s*<ide_(opened_file|selection)>|\[Request interrupted by user|\[Cockpit: "
)


def folder(launch: Launch) -> Path:
    return CLAUDE_HOME.find(launch.process_group.environment) / CLAUDE_HOME.conversations


def locate(projects: Path, session_id: str) -> Path | None:
    return next(projects.glob(f"*/{session_id}.jsonl"), None)


def write_continuation(launch: Launch) -> Path:
    """Write a new session: a copy of the launch's session, if it has one, followed by the launch's history."""
    projects, session_id = folder(launch), str(uuid.uuid4())
    earlier = list(_rows(_require(projects, launch.session_id))) if launch.session_id else []
    rows = [row | {"sessionId": session_id} for row in earlier if "uuid" in row]
    if launch.fork_before:
        rows = _up_to(launch.fork_before, rows)
    todos.restore(launch, session_id, rows)
    parent = next((row["uuid"] for row in reversed(rows) if not row.get("isSidechain")), None)
    for said in launch.history:
        for role, content in _messages(said):
            message = {
                "type": role,
                "message": {"role": role, "content": content},
                "cwd": str(launch.process_group.directory),
            }
            place = {"uuid": str(uuid.uuid4()), "parentUuid": parent, "sessionId": session_id}
            rows.append(message | place | {"timestamp": format_time(datetime.now(UTC))})
            parent = place["uuid"]
    path = projects / re.sub(r"[^A-Za-z0-9]", "-", str(launch.process_group.directory))[:200] / f"{session_id}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o600)
    path.write_text("".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows))
    return path


def _up_to(mark: str, rows: list[Json]) -> list[Json]:
    for count, row in enumerate(rows, 1):
        if row["uuid"] == mark:
            return rows[:count]
    raise AgentError("Claude Code's conversation no longer has the turn to go back to.", ErrorReason.SESSION_LOST)


def last_message(path: Path) -> Json:
    """Empty if there is none near the end. Its `uuid` marks the session as it is now, and its `slug` names the plan."""
    for size in (_TAIL_BYTES, limits.MIB):
        for row in reversed(_last_rows(path, size, b'"parentUuid"')):
            if "uuid" in row and not row.get("isSidechain"):
                return row
    return {}


def latest_goal_status(path: Path) -> Json | None:
    for row in reversed(_last_rows(path, limits.MIB, b"goal_status")):
        match row:
            case {"attachment": {"type": "goal_status"} as status}:
                return dict(status)
    return None


def find(projects: Path) -> list[FoundConversation]:
    found = []
    for path in projects.glob("*/*.jsonl"):
        with suppress(OSError, *_MALFORMED):  # One unreadable file must not hide the others.
            if row := next((row for row in islice(_rows(path), _HEAD_ROWS) if prompt_of(row)), None):
                stamps = _last_rows(path, _TAIL_BYTES, b'Title"', b'"relocatedCwd"')
                latest = {name: value for stamp in stamps for name, value in stamp.items()}
                found.append(
                    FoundConversation(
                        agent_type=CLAUDE.name,
                        session_id=path.stem,
                        title=latest.get("customTitle") or latest.get("aiTitle") or prompt_of(row),
                        directory=latest.get("relocatedCwd") or row["cwd"],
                        updated_at=datetime.fromtimestamp(path.stat().st_mtime, UTC),
                    )
                )
    return found


def read(projects: Path, session_id: str) -> list[Entry]:
    path = _require(projects, session_id)
    try:
        return _entries(_main_branch(path))
    except _MALFORMED as error:
        raise AgentError(f"{path} has a form that Cockpit does not know: {error!r}") from error


def _entries(rows: list[Json]) -> list[Entry]:
    entries: list[Entry] = []
    calls: dict[str, ToolCall] = {}
    for row in rows:
        at = datetime.fromisoformat(row["timestamp"])
        if row.get("subtype") == "compact_boundary":
            entries.append(history.entry("system", at, "Conversation compacted"))
        elif prompt := prompt_of(row):
            entries.append(history.entry("user", at, prompt))
        for block in _content(row):
            match block:
                case {"type": "text", "text": text} if row["type"] == "assistant":
                    entries.append(history.entry("assistant", at, text))
                case {"type": "tool_use"}:
                    call = calls[block["id"]] = tools.tool_call(block["name"], block["input"], directory=None)
                    call.status = ToolStatus.INTERRUPTED  # unless a result follows
                    entries.append(history.entry("tool", at, tool=call))
                case {"type": "tool_result", "tool_use_id": call_id} if call_id in calls:
                    calls[call_id].status = ToolStatus.FAILED if block.get("is_error") else ToolStatus.DONE
                    calls[call_id].output = tools.output(block.get("content"))
    return entries


def _require(projects: Path, session_id: str) -> Path:
    if path := locate(projects, session_id):
        return path
    raise AgentError(f"Claude Code has no conversation {session_id}.", ErrorReason.SESSION_LOST)


def _rows(path: Path) -> Iterator[Json]:
    with path.open("rb") as file:
        yield from _parsed(file)


def _last_rows(path: Path, size: int, *words: bytes) -> list[Json]:
    """The rows in the last `size` bytes that hold one of the words."""
    with suppress(OSError), path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - size))
        return list(_parsed(line for line in file if any(word in line for word in words)))
    return []


def _parsed(lines: Iterable[bytes]) -> Iterator[Json]:
    return filter(None, map(parse_line, lines))  # A crash may have left a partial line.


def _main_branch(path: Path) -> list[Json]:
    """The rows of the conversation itself, without what a rewind undid and what sub-agents did."""
    rows = {row["uuid"]: row for row in _rows(path) if "uuid" in row and not row.get("isSidechain")}
    line, link = set(), next(reversed(rows), None)
    while link in rows and link not in line:
        line.add(link)
        link = rows[link].get("parentUuid") or rows[link].get("logicalParentUuid")
    # Parallel calls are rows of one response that branch off that line, and their results branch off them.
    responses = {_response_id(rows[key]) for key in line} - {None}
    line |= {key for key, row in rows.items() if _response_id(row) in responses}
    return [row for key, row in rows.items() if key in line or row.get("sourceToolAssistantUUID") in line]


def _response_id(row: Json) -> str | None:
    return row["message"].get("id") if row.get("type") == "assistant" else None


def _content(row: Json) -> list[Json]:
    match row:
        case (
            {"type": "user" | "assistant", "message": {"content": content}}
            # A prompt that joined a running turn.
            | {"attachment": {"type": "queued_command", "commandMode": "prompt", "prompt": content}}
        ):
            return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)
    return []


def prompt_of(row: Json) -> str:
    """What a person said in this row, if anything."""
    if row.get("type") == "assistant" or any(map(row.get, ("isMeta", "isCompactSummary", "isSidechain"))):
        return ""
    texts = (block["text"] for block in _content(row) if block["type"] == "text")
    return "\n".join(text for text in texts if not _OWN_MARKUP.match(text))


def _messages(said: Entry) -> list[tuple[str, list[messages.Block]]]:
    if not said.tool:
        role = "assistant" if said.role == "assistant" else "user"
        return [(role, content_blocks(history.words(said), map(Path, said.media)))]
    call_id = f"toolu_{uuid.uuid4().hex}"
    call: messages.Block = {
        "type": "tool_use",
        "id": call_id,
        "name": history.TOOL_NAME,
        "input": history.arguments(said.tool),
    }
    result: messages.Block = {"type": "tool_result", "tool_use_id": call_id, "content": history.result(said.tool)}
    return [("assistant", [call]), ("user", [result])]


def parse_goal(status: Json) -> Goal | None:
    """None for a goal that was cleared. Only the session's file tells a goal that was met from one given up."""
    if status.get("met") and status.get("sentinel"):
        return None
    duration = status.get("durationMs")
    return Goal(
        objective=status["condition"],
        state="complete" if status.get("met") else "blocked" if status.get("failed") else "active",
        tokens_used=status.get("tokens"),
        time_used_seconds=None if duration is None else round(duration / 1000),
    )
