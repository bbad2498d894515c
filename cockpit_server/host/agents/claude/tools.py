"""Converts Claude Code's tool calls to Cockpit's, with the diff of an edit."""

import json
from pathlib import Path

from cockpit_server.host.agents.claude import messages
from cockpit_server.host.agents.wire import diffs
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.protocol.transcript import FileChange, ToolCall

# A verb, and the argument that names what it acts on.
_VERBS = {
    "Bash": ("Run", "command"),
    "Monitor": ("Watch", "command"),
    "Read": ("Read", "file_path"),
    "Write": ("Write", "file_path"),
    "Edit": ("Edit", "file_path"),
    "NotebookEdit": ("Edit", "notebook_path"),
    "Glob": ("Find", "pattern"),
    "Grep": ("Search", "pattern"),
    "WebSearch": ("Search", "query"),
    "WebFetch": ("Fetch", "url"),
    "Agent": ("Delegate", "description"),
    "Task": ("Delegate", "description"),
    "Skill": ("Skill", "skill"),
    "AskUserQuestion": ("Ask", ""),
    "ExitPlanMode": ("Plan", ""),
    "TaskGet": ("To-do", ""),
    "TaskList": ("To-do", ""),
    "TaskCreate": ("To-do", "subject"),
    "TaskUpdate": ("To-do", "status"),
    "TodoWrite": ("To-do", ""),
}


def tool_call(name: str, arguments: Json, directory: Path | None) -> ToolCall:
    """Without a directory, the call is long past and the files no longer show what it changed."""
    if name == "EnterPlanMode":
        return ToolCall(name="Start", subject="planning")
    verb, subject_argument = _VERBS.get(name, (name, ""))
    changes = proposed_changes(name, arguments, directory)
    needs_no_input = changes or not arguments.keys() - {subject_argument, "description"}
    return ToolCall(
        name=verb,
        subject=str(arguments.get(subject_argument, "")),
        input="" if needs_no_input else json.dumps(arguments, ensure_ascii=False),
        changes=changes,
        is_bookkeeping=name in _VERBS and verb in ("Plan", "To-do"),
    )


def verb_of(name: str) -> str:
    return _VERBS.get(name, (name,))[0]


def proposed_changes(name: str, arguments: Json, directory: Path | None) -> list[FileChange]:
    """Claude Code sends no diff before an edit, so it is worked out from the file."""
    if name not in ("Write", "Edit") or not isinstance(path := arguments.get("file_path"), str):
        return []
    current = diffs.current_text(directory / path) if directory else None
    match arguments:
        case {"content": str(after)}:
            before = current or ""
        case {"old_string": str(old), "new_string": str(new)} if current and old and old in current:
            before, after = current, current.replace(old, new, -1 if arguments.get("replace_all") else 1)
        case {"old_string": str(before), "new_string": str(after)}:
            pass
        case _:
            return []
    return [
        FileChange(
            path=path, kind="add" if current is None and not before else "update", diff=diffs.unified(before, after)
        )
    ]


def output(content: str | list[messages.ResultPart] | None) -> str:
    if not content:
        return ""
    return content if isinstance(content, str) else "\n".join(part["text"] for part in content if "text" in part)


def applied_changes(result: object) -> list[FileChange]:
    if not (isinstance(result, dict) and (hunks := result.get("structuredPatch")) and "filePath" in result):
        return []
    diff = "".join(
        "@@ -{oldStart},{oldLines} +{newStart},{newLines} @@\n".format_map(hunk) + "\n".join(hunk["lines"]) + "\n"
        for hunk in hunks
    )
    return [FileChange(path=result["filePath"], kind="update", diff=diff)]
