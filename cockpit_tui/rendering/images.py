"""An image as half-block cells: each shows two pixels, one above the other."""

from dataclasses import dataclass
from pathlib import Path

from rich.color import Color
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from cockpit_tui.rendering.painter import Painter

MAX_FILE_BYTES = 50_000_000
MAX_PIXELS = 40_000_000
THUMBNAIL = (200, 200)
FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
BEHIND_TRANSPARENCY = "#808080"  # a grey on which both black and white are visible

TOO_BIG, BROKEN = "Too big for a preview.", "No preview: the image cannot be read."


@dataclass(frozen=True)
class Thumbnail:
    size: tuple[int, int]
    rgb: bytes


def read_thumbnail(path: str) -> Thumbnail | str:
    """Return a thumbnail, or a note on why there is none. This is slow, so call it in a thread."""
    from PIL import Image, ImageOps  # most runs of the app never show an image

    try:
        if Path(path).stat().st_size > MAX_FILE_BYTES:
            return TOO_BIG
        with Image.open(path, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                return TOO_BIG
            image.thumbnail(THUMBNAIL)
            upright = ImageOps.exif_transpose(image).convert("RGBA")
    except Image.DecompressionBombError:
        return TOO_BIG
    except (OSError, ValueError, SyntaxError):
        return BROKEN
    flat = Image.alpha_composite(Image.new("RGBA", upright.size, BEHIND_TRANSPARENCY), upright)
    return Thumbnail(flat.size, flat.convert("RGB").tobytes())


@dataclass(frozen=True)
class ImageBlock:
    thumbnail: Thumbnail
    max_lines: int

    def paint(self, painter: Painter, width: int) -> list[Strip]:
        from PIL import Image

        if not painter.has_colors:
            return []
        whole = Image.frombytes("RGB", self.thumbnail.size, self.thumbnail.rgb)
        scale = min(width / whole.width, 2 * self.max_lines / whole.height, 1)
        columns, lines = max(round(whole.width * scale), 1), max(round(whole.height * scale / 2), 1)
        rgb = whole.resize((columns, 2 * lines), Image.Resampling.BOX).tobytes()

        def color(x: int, y: int) -> Color:
            start = 3 * (y * columns + x)
            return Color.from_rgb(*rgb[start : start + 3])

        return [
            Strip([Segment("▀", Style(color=color(x, y), bgcolor=color(x, y + 1))) for x in range(columns)]).simplify()
            for y in range(0, 2 * lines, 2)
        ]
