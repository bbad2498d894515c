"""Exports page images as a PDF and a fixed-layout EPUB. One page is in memory at a time."""

import tempfile
import uuid
import zipfile
from datetime import datetime
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.studio import Artifact

if TYPE_CHECKING:
    from PIL.Image import Image

MOST_PIXELS = 40_000_000
_DOTS_PER_INCH = 150
_QUALITY = 92
_CONTAINER = """\
<container version="1.0" xmlns="urn:oasis:names:tc:opendocument:xmlns:container"><rootfiles>
<rootfile full-path="book.opf" media-type="application/oebps-package+xml"/>
</rootfiles></container>"""


def export(book: Artifact, language: str, now: datetime, pdf: Path, epub: Path) -> None:
    """A failure leaves the earlier export as it was."""
    pages = [file for file in book.files if file.kind == "image"]
    if not pages:
        raise _failed(f"Version {book.version} of {book.name} lists no page image.")
    for missing in (Path(page.path) for page in pages if page.is_missing):
        raise _failed(f"The page {missing.name!r} is missing.")
    try:
        pdf.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=pdf.parent) as folder:
            pdf_draft, epub_draft = Path(folder, pdf.name), Path(folder, epub.name)
            with zipfile.ZipFile(epub_draft, "w") as archive:
                archive.writestr("mimetype", "application/epub+zip")  # first and not compressed, by the standard
                for number, page in enumerate(pages, 1):
                    image = _read(Path(page.path))
                    image.save(
                        pdf_draft, append=number > 1, title=book.title, resolution=_DOTS_PER_INCH, quality=_QUALITY
                    )
                    _add_page(archive, number, image, book.title)
                _add_index(archive, book, len(pages), language, now)
            pdf_draft.replace(pdf)
            epub_draft.replace(epub)
    except OSError as error:
        raise _failed(f"Cannot write to {pdf.parent}: {error.strerror}.") from None


def _read(path: Path) -> "Image":
    from PIL import Image, ImageOps  # slow to import, and seldom needed

    too_big = _failed(f"The page {path.name!r} has over {MOST_PIXELS:,} pixels.")
    try:
        with Image.open(path, formats=("PNG", "JPEG", "WEBP")) as image:
            if image.width * image.height > MOST_PIXELS:
                raise too_big
            upright = ImageOps.exif_transpose(image)
            if upright.mode.startswith("I"):  # 16-bit grey, which a conversion would clip to white
                upright = upright.point(lambda level: level / 256)
            upright = upright.convert("RGBA")
    except Image.DecompressionBombError:
        raise too_big from None
    except (OSError, ValueError, SyntaxError):
        raise _failed(f"The page {path.name!r} cannot be read as PNG, JPEG or WebP.") from None
    paper = Image.new("RGB", upright.size, "white")
    paper.paste(upright, mask=upright)
    return paper


def _add_page(archive: zipfile.ZipFile, number: int, image: "Image", title: str) -> None:
    with archive.open(f"{number}.jpg", "w") as file:
        image.save(file, "JPEG", quality=_QUALITY)
    viewport = f'<meta name="viewport" content="width={image.width}, height={image.height}"/>'
    picture = f'<img src="{number}.jpg" alt="Page {number}" style="position: absolute; top: 0; left: 0"/>'
    archive.writestr(f"{number}.xhtml", _xhtml(title, viewport, picture))


def _add_index(archive: zipfile.ZipFile, book: Artifact, pages: int, language: str, now: datetime) -> None:
    numbers = range(1, pages + 1)
    cover = {1: ' properties="cover-image"'}
    items = "\n".join(
        f'<item id="page{n}" href="{n}.xhtml" media-type="application/xhtml+xml"/>'
        f'<item id="image{n}" href="{n}.jpg" media-type="image/jpeg"{cover.get(n, "")}/>'
        for n in numbers
    )
    package = f"""\
<package xmlns="http://www.idpf.org/2007/opf" version="3.0" unique-identifier="id">
<metadata xmlns:dc="http://purl.org/dc/elements/1.1/">
<dc:identifier id="id">{uuid.uuid5(uuid.NAMESPACE_URL, f"{book.studio_id}/{book.name}").urn}</dc:identifier>
<dc:title>{escape(book.title)}</dc:title><dc:language>{language}</dc:language>
<meta property="dcterms:modified">{now:%Y-%m-%dT%H:%M:%SZ}</meta><meta property="rendition:layout">pre-paginated</meta>
</metadata>
<manifest><item id="nav" href="nav.xhtml" media-type="application/xhtml+xml" properties="nav"/>{items}</manifest>
<spine>{"".join(f'<itemref idref="page{n}"/>' for n in numbers)}</spine>
</package>"""
    contents = f'<nav epub:type="toc"><ol><li><a href="1.xhtml">{escape(book.title)}</a></li></ol></nav>'
    archive.writestr("META-INF/container.xml", _CONTAINER)
    archive.writestr("book.opf", package)
    archive.writestr("nav.xhtml", _xhtml(book.title, "", contents))


def _xhtml(title: str, head: str, body: str) -> str:
    return (
        '<!DOCTYPE html>\n<html xmlns="http://www.w3.org/1999/xhtml" xmlns:epub="http://www.idpf.org/2007/ops">'
        f"<head><title>{escape(title)}</title>{head}</head><body>{body}</body></html>"
    )


def _failed(message: str) -> CockpitError:
    return CockpitError(Code.PICTUREBOOK_EXPORT_FAILED, message)
