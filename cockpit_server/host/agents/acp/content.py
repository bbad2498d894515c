"""Content blocks: a prompt as such blocks, and one of the agent's as words."""

import os
import re

from cockpit_server.host.agents.history import encoded_image
from cockpit_server.host.agents.runtime import AgentError, Launch, Prompt
from cockpit_server.host.agents.wire import looking, startup
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.host.agents.wire.startup import as_preface
from cockpit_server.protocol.rules import READ


def text_block(words: str) -> Json:
    return {"type": "text", "text": words}


def prompt_blocks(prompt: Prompt, instructions: str, capabilities: Json, embeds_history: bool) -> list[Json]:
    """`capabilities` are the agent's `promptCapabilities`."""
    if prompt.images and not capabilities.get("image"):
        raise AgentError("This agent takes no images.")
    found = [text_block(as_preface(instructions))] if instructions else []
    words = prompt.whole_text
    if prompt.history and embeds_history and capabilities.get("embeddedContext"):
        resource = {"uri": "cockpit://history", "mimeType": "text/plain", "text": prompt.history}
        found.append({"type": "resource", "resource": resource})
        words = prompt.text
    found += [{"type": "image", "mimeType": kind, "data": data} for kind, data in map(encoded_image, prompt.images)]
    return [*found, text_block(words)] if words else found


def words_of(block: Json) -> str:
    """What cannot be shown is at least named."""
    match block:
        case {"text": str(text)} | {"resource": {"text": str(text)}}:
            return text
        case {"type": "resource_link", "uri": str(uri)} | {"resource": {"uri": str(uri)}}:
            return f"<{uri}>"
        case {"type": str(kind)}:
            return f"[{kind}]"
    return ""


_MENTION = re.compile(r"(?<!\w)@[@\s]*(?=(\S+))")
_LINES = re.compile(r":L?\d+-L?\d+$")


def without_held(text: str, launch: Launch, rules_only: bool) -> str:
    """A file that may not be read unasked loses its `@`. The agent can then ask to read it."""
    folders, home = startup.repository_folders(launch), str(startup.home_of(launch))

    def is_held(word: str) -> bool:
        names = {word, _LINES.sub("", word), re.split(r"[,`]", word)[0].rstrip(".")}
        names |= {home + name[1:] for name in names if name.startswith("~/")}
        paths = {folder / name for folder in (folders[0], folders[-1]) for name in names if name}
        calls = (looking.request(READ, path) for path in paths if os.path.exists(path))  # noqa: PTH110
        return any(launch.gate.check(call, rules_only=rules_only).needs_request for call in calls)

    return _MENTION.sub(lambda found: found[0].replace("@", "") if is_held(found[1]) else found[0], text)
