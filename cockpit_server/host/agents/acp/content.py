"""Converts prompts to content blocks, and content blocks to text."""

import os
import re

from cockpit_server.host.agents.acp import schema
from cockpit_server.host.agents.history import encoded_image
from cockpit_server.host.agents.runtime import AgentError, Launch, Prompt
from cockpit_server.host.agents.wire import reads, startup
from cockpit_server.protocol.rules import READ

_MENTION = re.compile(r"(?<!\w)@[@\s]*(?=(\S+))")
_LINE_RANGE = re.compile(r":L?\d+-L?\d+$")


def text_block(text: str) -> schema.TextContentBlock:
    return {"type": "text", "text": text}


def prompt_blocks(
    prompt: Prompt, instructions: str, capabilities: schema.PromptCapabilities, embeds_history: bool
) -> list[schema.ContentBlock]:
    if prompt.images and not capabilities.get("image"):
        raise AgentError("This agent takes no images.")
    blocks: list[schema.ContentBlock] = [text_block(startup.as_preface(instructions))] if instructions else []
    text = prompt.whole_text
    if prompt.history and embeds_history and capabilities.get("embeddedContext"):
        resource = schema.TextResourceContents(uri="cockpit://history", mimeType="text/plain", text=prompt.history)
        blocks.append(schema.EmbeddedResourceContentBlock(type="resource", resource=resource))
        text = prompt.text
    for media_type, data in map(encoded_image, prompt.images):
        blocks.append(schema.ImageContentBlock(type="image", mimeType=media_type, data=data))
    return [*blocks, text_block(text)] if text else blocks


def block_text(block: schema.ContentBlock) -> str:
    """A block that has no text is represented by its address or its type."""
    match block:
        case {"text": str(text)} | {"resource": {"text": str(text)}}:
            return text
        case {"type": "resource_link", "uri": str(uri)} | {"resource": {"uri": str(uri)}}:
            return f"<{uri}>"
        case {"type": str(kind)}:
            return f"[{kind}]"
    return ""


def strip_restricted_mentions(text: str, launch: Launch, rules_only: bool) -> str:
    """Remove the `@` from each `@path` that may not be read without approval.

    Some agents attach a mentioned file without any tool call. Given only the path, they have to ask to read it.
    """
    folders, home = startup.repository_folders(launch), str(startup.home_of(launch))

    def is_restricted(word: str) -> bool:
        names = {word, _LINE_RANGE.sub("", word), re.split(r"[,`]", word)[0].rstrip(".")}
        names |= {home + name[1:] for name in names if name.startswith("~/")}
        paths = {folder / name for folder in (folders[0], folders[-1]) for name in names if name}
        calls = (reads.request(READ, path) for path in paths if os.path.exists(path))  # noqa: PTH110
        return any(launch.gate.check(call, rules_only=rules_only).needs_request for call in calls)

    return _MENTION.sub(lambda found: found[0].replace("@", "") if is_restricted(found[1]) else found[0], text)
