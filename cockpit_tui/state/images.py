"""Finds the images that a person means: on the clipboard, by a pasted path, or after "@"."""

import asyncio
import io
import os
import re
import shlex
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from cockpit_server.protocol import limits
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_tui.state.drafts import Draft, Image, Piece, split

CLIPBOARD_SECONDS = 5
SCALED_PIXELS = 2_000  # of the longer side. Models look at no more than about this
_LONGEST_PATHS = 4096 * limits.ATTACHMENTS
_SUFFIX = r"\.(?:png|jpe?g|gif|webp)"
_IS_IMAGE = re.compile(rf"{_SUFFIX}\Z", re.IGNORECASE).search
_MENTION = re.compile(rf'(?<![^\s(])@(?:"([^"\n]+{_SUFFIX})"|([^\s"]+{_SUFFIX})(?![\w/]|\.\w))', re.IGNORECASE)
_PNG_SIGNATURE = b"\x89PNG"
_PNG_AS_HEX = re.compile(rb"data PNGf([0-9A-F]+)")
# Each with the variable without which it has no clipboard to read.
_CLIPBOARD_READERS = (
    ("WAYLAND_DISPLAY", ("wl-paste", "--no-newline", "--type", "image/png")),
    ("DISPLAY", ("xclip", "-selection", "clipboard", "-target", "image/png", "-out")),
    ("PATH", ("pngpaste", "-")),
    ("PATH", ("osascript", "-e", "the clipboard as «class PNGf»")),
)


def pasted_paths(text: str, resolve: Callable[[str], str]) -> list[str]:
    """The image files that a paste names, if it holds nothing else.

    Terminals drop a file as it is, quoted, with backslashes or as a URL, and several with spaces or on lines.
    """
    if len(text) > _LONGEST_PATHS:
        return []
    readings = [[line.strip() for line in text.strip().splitlines()]]
    with suppress(ValueError):
        readings.append(shlex.split(text))
    for words in readings:
        paths = [_path_of(word) for word in words]
        if paths and all(path.startswith(("/", "~/")) and _is_image_file(resolve(path)) for path in paths):
            return list(map(resolve, paths))
    return []


def with_mentioned(draft: Draft, resolve: Callable[[str], str]) -> Draft:
    """The draft, with an image in the place of each "@" that names one. Folded pastes are left as they are."""

    def image_for(mention: re.Match[str]) -> Image | None:
        named = mention[1] or mention[2]
        return Image(path=resolve(named), source=named) if _is_image_file(resolve(named)) else None

    def parts_of(piece: Piece) -> list[Piece]:
        return split(piece, _MENTION, image_for) if isinstance(piece, str) else [piece]

    return Draft.of(*(part for piece in draft.pieces for part in parts_of(piece)))


async def read_clipboard(environment: Mapping[str, str]) -> bytes:
    """The image on this machine's clipboard, as a PNG."""
    readers = [
        (program, *arguments)
        for variable, (name, *arguments) in _CLIPBOARD_READERS
        if environment.get(variable) and (program := shutil.which(name, path=environment.get("PATH")))
    ]
    if not readers:
        message = "No clipboard can be read here: that needs a desktop, with wl-paste or xclip. Paste the image's path."
        raise CockpitError(Code.INVALID_REQUEST, message)
    for argv in readers:
        output = await _output_of(argv, environment)
        content = bytes.fromhex(found[1].decode()) if (found := _PNG_AS_HEX.search(output)) else output
        if content.startswith(_PNG_SIGNATURE):
            return content
    raise CockpitError(Code.INVALID_REQUEST, "The clipboard holds no image. Paste text with your terminal's own key.")


def within_limit(content: bytes, suffix: str) -> tuple[bytes, str]:
    """Scale down an image that no prompt could take, such as a screenshot of a large display."""
    if len(content) <= limits.IMAGE_BYTES:
        return content, suffix
    from PIL import Image as Picture  # slow to import, and seldom needed
    from PIL import ImageOps

    try:
        with Picture.open(io.BytesIO(content)) as original:
            picture = ImageOps.exif_transpose(original).convert("RGB")
    except (OSError, ValueError, SyntaxError, Picture.DecompressionBombError):
        raise CockpitError(Code.MEDIA_TOO_LARGE, "The image is over 5 MiB, and cannot be scaled down.") from None
    picture.thumbnail((SCALED_PIXELS, SCALED_PIXELS))
    picture.save(scaled := io.BytesIO(), "JPEG", quality=85)
    return scaled.getvalue(), ".jpg"


def _path_of(word: str) -> str:
    with suppress(ValueError):
        if word.startswith("file://"):
            return unquote(urlsplit(word).path)
    return word


def _is_image_file(path: str) -> bool:
    return bool(_IS_IMAGE(path)) and os.path.isfile(path)  # noqa: PTH113, as `Path` raises for a name that is too long


async def _output_of(argv: tuple[str, ...], environment: Mapping[str, str]) -> bytes:
    pipe, nothing = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL
    with suppress(OSError):
        process = await asyncio.create_subprocess_exec(
            *argv, stdin=nothing, stdout=pipe, stderr=nothing, env=environment
        )
        try:
            return (await asyncio.wait_for(process.communicate(), CLIPBOARD_SECONDS))[0]
        except TimeoutError:
            process.kill()
            await process.wait()
    return b""
