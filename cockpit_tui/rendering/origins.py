"""Captions and readable text for the messages to a task that the person did not type."""

import re
from html import unescape

from cockpit_server.protocol.mailbox import Origin, OriginKind
from cockpit_tui.rendering.asks import answers_in_words
from cockpit_tui.state.server_state import ServerState

_WRAPPED = re.compile(r"<(\w+)((?: \w+=\"[^\"]*\")*)(?: />|>(.*?)</\1>)", re.DOTALL)
_TASK_NAME = re.compile(r' task_id="([^"]*)" task="([^"]*)"')
_QUOTED = re.compile(r"^#\d+ (.+):((?:\n> .*)+)", re.MULTILINE)


def unwrapped(text: str) -> str:
    """Remove the tags that tell the agent who is speaking. The person gets a caption instead."""
    parts = list(_WRAPPED.finditer(text))
    if not parts or _WRAPPED.sub("", text).strip():
        return text
    words = "\n".join(part[3] for part in parts if part[3])
    if parts[0][1] == "cockpit_notice" and (task := _TASK_NAME.search(parts[-1][2])):
        return words.replace(f"Child task {task[1]}", unescape(task[2]), 1)
    return "Anything to see to?" if parts[0][1] == "heartbeat" else words


def caption_of(origin: Origin | None, state: ServerState) -> str:
    if origin is None or origin.kind is OriginKind.USER:
        return ""
    if origin.label:
        return f"from {origin.label}"
    sender = state.name_of(origin.task_id) if origin.task_id else None
    match origin.kind:
        case OriginKind.ASK:
            return f"answer to its Ask, from {sender}" if sender else "answer to its Ask"
        case OriginKind.TALK:
            room = state.rooms.get(origin.source_id or "")
            return f"from the room {room.topic}" if room else "from a room"
        case OriginKind.HEARTBEAT:
            return "periodic check"
        case OriginKind.NOTICE | OriginKind.RESTART:
            return "from Cockpit"
        case OriginKind.AUTORUN:
            return f"from {origin.label}"
    return f"from {sender}" if sender else ""


def in_words(text: str, origin: Origin | None) -> str:
    match origin and origin.kind:
        case OriginKind.ASK:
            return answers_in_words(text)
        case OriginKind.TALK:
            return _messages_in(unwrapped(text))
    return unwrapped(text) if origin and origin.speaker else text


def _messages_in(wake: str) -> str:
    """The quoted room messages, without the instructions for the agent around them."""
    said = [author + ": " + quote.replace("\n> ", "\n").strip() for author, quote in _QUOTED.findall(wake)]
    return "\n".join(said) or wake.partition("\n")[0]
