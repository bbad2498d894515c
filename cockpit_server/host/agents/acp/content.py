"""Content blocks: a prompt as such blocks, and one of the agent's as words."""

from cockpit_server.host.agents.history import encoded_image
from cockpit_server.host.agents.runtime import AgentError, Prompt
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.host.agents.wire.startup import as_preface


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
