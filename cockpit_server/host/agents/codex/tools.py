"""Converts Codex's tool items to Cockpit's tool calls, and splits shell commands into words."""

import json
import re
from collections.abc import Iterator

from cockpit_server.host.agents.codex import messages
from cockpit_server.host.agents.wire import diffs
from cockpit_server.protocol.transcript import FileChange, ToolCall, ToolStatus

# One piece of a quoted word. `shlex` takes quadratic time, and a command may hold a whole file.
_WORD_PART = re.compile(r"""'([^']*+)'|"((?:[^"\\]|\\.)*+)"|([^\s'"\\]++)""", re.DOTALL)
_ESCAPE = re.compile(r'\\([$`"\\])')
_SHELL_COMMAND = re.compile(
    rf"(?:/usr|/usr/local|/opt/homebrew)?/bin/(?:ba|z)?sh -l?c (?P<script>(?:{_WORD_PART.pattern})++)", re.DOTALL
)
_TOKEN = re.compile(r"""(?P<word>(?:'[^']*+'|"(?:[^"\\]|\\.)*+"|\\.|[^\s'"\\;&|()])++)|[;&|()\n]""", re.DOTALL)
_STATUSES = {"failed": ToolStatus.FAILED, "declined": ToolStatus.DENIED, "interrupted": ToolStatus.INTERRUPTED}


def tool_call(item: messages.Item) -> ToolCall | None:
    """None for an item that is no tool call."""
    match item["type"]:
        case "commandExecution":
            return ToolCall(name="Run", subject=script(item["command"]))
        case "fileChange":
            return editing(file_changes(item))
        case "mcpToolCall" | "dynamicToolCall":
            name = mcp_name(item["server"], item["tool"]) if item["type"] == "mcpToolCall" else item["tool"]
            return ToolCall(name=name, subject="", input=json.dumps(item["arguments"], ensure_ascii=False))
        case "collabAgentToolCall":
            return ToolCall(name="Delegate", subject=item.get("prompt") or item["tool"])
        case "subAgentActivity":
            return ToolCall(name="Delegate", subject=f"{item['agentPath']} {item['kind']}")
        case "webSearch":
            return ToolCall(name="Search", subject=item.get("query") or "")
        case "imageView":
            return ToolCall(name="View", subject=item["path"])
        case "imageGeneration":
            return ToolCall(name="Draw", subject=item.get("revisedPrompt") or "")
        case "sleep":
            return ToolCall(name="Wait", subject="")
    return None


def editing(changes: list[FileChange]) -> ToolCall:
    verb = "Write" if all(change.kind == "add" for change in changes) else "Edit"
    return ToolCall(name=verb, subject=", ".join(change.path for change in changes), changes=changes)


def mcp_name(server: str, tool: str) -> str:
    """An MCP tool's name as the model and the hook know it."""
    return re.sub(r"\W", "_", f"mcp__{server}__{tool}", flags=re.ASCII)


def status(item: messages.Item) -> ToolStatus:
    if item["type"] == "imageGeneration" and item.get("failure"):
        return ToolStatus.FAILED
    return _STATUSES.get(str(item.get("status")), ToolStatus.DONE)


def output(item: messages.Item) -> str:
    if item["type"] == "mcpToolCall":
        if error := item.get("error"):
            return str(error["message"])
        parts = result.get("content", []) if (result := item.get("result")) else []
        return "\n".join(part["text"] for part in parts if "text" in part)
    if item["type"] == "imageGeneration":
        return "The usage limit for images is reached." if item.get("failure") else item.get("savedPath") or ""
    return (item.get("aggregatedOutput") or "") if item["type"] == "commandExecution" else ""


def exit_code(item: messages.Item) -> int | None:
    return item.get("exitCode") if item["type"] == "commandExecution" else None


def script(command: str) -> str:
    """The script inside `/bin/bash -lc '…'`. The model may choose the shell, so any other stays in view."""
    wrapped = _SHELL_COMMAND.fullmatch(command)
    return _WORD_PART.sub(_unquoted, wrapped["script"]) if wrapped else command


def simple_commands(script: str) -> Iterator[tuple[str, ...]]:
    """Each command's words, roughly as Codex splits a script for its rules. It stops at a here-document."""
    words: list[str] = []
    has_document = False
    for token in _TOKEN.finditer(script.replace("\\\n", "") + "\n"):
        if word := token["word"]:
            words.append(_WORD_PART.sub(_unquoted, word))
            has_document |= word.startswith("<<")
        elif words:
            yield tuple(words)
            words = []
        if has_document and token[0] == "\n":
            return


def _unquoted(piece: re.Match[str]) -> str:
    single, double, bare = piece.groups()
    return single or bare or _ESCAPE.sub(r"\1", double or "")


def file_changes(item: messages.Patch) -> list[FileChange]:
    changes = []
    for change in item.get("changes") or ():
        path, kind, text = change["path"], change["kind"], change["diff"]
        if kind["type"] == "add":  # for a whole file, Codex sends its content
            changes.append(FileChange(path=path, kind="add", diff=diffs.unified("", text)))
        elif kind["type"] == "delete":
            changes.append(FileChange(path=path, kind="delete", diff=diffs.unified(text, "")))
        elif target := kind.get("move_path"):
            changes.append(FileChange(path=path, kind="delete", diff=""))
            changes.append(FileChange(path=target, kind="add", diff=text.removesuffix(f"\n\nMoved to: {target}")))
        else:
            changes.append(FileChange(path=path, kind="update", diff=text))
    return changes
