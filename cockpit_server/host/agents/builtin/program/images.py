"""Fits a prompt's images to what providers accept, and takes refused ones out of the conversation."""

import io
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic_ai.messages import BinaryContent, ModelMessage, ModelRequest, ModelResponse, UserPromptPart

# Anthropic's limits, which are the tightest: for a request with many images, and 5 MB once encoded.
_LONGEST_SIDE = 2000
_LARGEST_BYTES = 3_750_000
_REFUSED = "[An image was here. The provider refused the request, so it was removed.]"


def load(path: Path) -> BinaryContent:
    from PIL import Image, ImageOps  # most conversations have no image

    data, kind = path.read_bytes(), path.suffix[1:].replace("jpg", "jpeg")
    # The provider may yet read what Pillow cannot, and otherwise says what is wrong with it.
    with suppress(OSError, ValueError, Image.DecompressionBombError), Image.open(io.BytesIO(data)) as original:
        if max(original.size) > _LONGEST_SIDE or len(data) > _LARGEST_BYTES:
            image = ImageOps.exif_transpose(original).convert("RGBA")
            image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
            image.save(encoded := io.BytesIO(), kind := "png")
            if encoded.tell() > _LARGEST_BYTES:
                opaque = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
                opaque.save(encoded := io.BytesIO(), kind := "jpeg")
            data = encoded.getvalue()
    return BinaryContent(data, media_type=f"image/{kind}")


def without_unanswered(messages: list[ModelMessage]) -> list[ModelMessage]:
    """The conversation without the images that came after the model's last reply."""
    answered = max((number for number, each in enumerate(messages, 1) if isinstance(each, ModelResponse)), default=0)
    return [*messages[:answered], *map(_without_images, messages[answered:])]


def _without_images(message: ModelMessage) -> ModelMessage:
    match message:
        case ModelRequest(parts=[UserPromptPart(content=list(content)) as prompt]):
            text = [_REFUSED if isinstance(each, BinaryContent) else each for each in content]
            return replace(message, parts=[replace(prompt, content=text)])
    return message
