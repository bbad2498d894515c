"""Text and images as Claude Code takes them."""

from collections.abc import Iterable
from pathlib import Path

from cockpit_server.host.agents.history import encoded_image
from cockpit_server.host.agents.runtime import AgentError, Prompt
from cockpit_server.host.agents.wire.process import Json


def user_message(prompt: Prompt, may_read: bool) -> Json:
    content = content_blocks(prompt.text, prompt.images) if prompt.images else prompt.text
    message: Json = {"type": "user", "message": {"role": "user", "content": content}}
    # Claude Code reads any file named after an "@", unasked. To forbid that also turns off its commands and
    # puts off its list of skills, so it is done only where needed.
    if "@" in prompt.text and not may_read:
        message["client_composed"] = True
    return message


def content_blocks(text: str, images: Iterable[Path]) -> list[Json]:
    try:
        sources = [{"type": "base64", "media_type": kind, "data": data} for kind, data in map(encoded_image, images)]
    except OSError as error:
        raise AgentError(f"An image could not be read: {error}") from error
    words = [{"type": "text", "text": text}] if text else []
    return [*({"type": "image", "source": source} for source in sources), *words]
