"""A Crew's own picture."""

import io
from pathlib import Path

from cockpit_server.core import attachments
from cockpit_server.protocol.errors import CockpitError, Code

_SIDE = 256


def square(path: str) -> bytes:
    """The centre of the image, as a PNG."""
    from PIL import Image, ImageOps  # slow to import, and seldom needed

    attachments.examine([path], attachments.FOR_PROMPT)
    drawn = io.BytesIO()
    try:
        with Image.open(path) as image:
            ImageOps.fit(ImageOps.exif_transpose(image).convert("RGBA"), (_SIDE, _SIDE)).save(drawn, "PNG")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise CockpitError(Code.MEDIA_INVALID, f"Cannot use {path} as an icon: {error}.") from None
    return drawn.getvalue()


def keep(place: Path, picture: bytes | None) -> None:
    if picture is None:
        place.unlink(missing_ok=True)
    else:
        place.parent.mkdir(parents=True, exist_ok=True)
        place.write_bytes(picture)
