"""Claude Code's to-do list. It keeps one file for each item, in a folder that is named after the session."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from cockpit_server.host.agents.registry import CLAUDE_HOME
from cockpit_server.host.agents.runtime import Launch
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.protocol.tasks import Todo

CHANGING_TOOLS = ("TaskCreate", "TaskUpdate")
WHOLE_LIST_TOOL = "TodoWrite"  # offered in their place where the user has turned those off
_SHARED_LIST = "CLAUDE_CODE_TASK_LIST_ID"


def read(launch: Launch, session_id: str) -> list[Todo]:
    folder = _folder(launch, launch.process_group.environment.get(_SHARED_LIST) or session_id)
    found = []
    for path in sorted(folder.glob("*.json"), key=lambda path: (len(path.stem), path.stem)):
        with suppress(OSError, KeyError, TypeError, ValueError):  # a sub-agent may be writing or deleting it
            item = json.loads(path.read_bytes())
            found.append(Todo(text=item["subject"], status=item["status"]))
    return found


def from_whole_list(arguments: Json) -> list[Todo]:
    return [Todo(text=item["content"], status=item["status"]) for item in arguments["todos"]]


def restore(launch: Launch, session_id: str, rows: Iterable[Json]) -> None:
    """Give a copy of a session the list that its rows have made, since the model goes on to update those items."""
    items: dict[str, Json] = {}
    for row in rows:
        match row.get("toolUseResult"):
            case {"task": {"id": str(number), "subject": str()} as item} if number.isdigit():
                items[number] = {"description": "", "status": "pending", "blocks": [], "blockedBy": [], **item}
            case {"taskId": str(number), "statusChange": {"to": str(status)}} if number in items:
                items[number]["status"] = status
    folder = _folder(launch, session_id)
    for number, item in items.items():
        if item["status"] != "deleted":
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"{number}.json").write_text(json.dumps(item))


def _folder(launch: Launch, name: str) -> Path:
    return CLAUDE_HOME.find(launch.process_group.environment) / "tasks" / name
