"""Files that go with a prompt, an Ask or an answer.

A file is taken only if its content is of a listed kind, whatever its name claims. It is copied, because the
original may change, and never read into memory.
"""

import codecs
import secrets
import shutil
import zipfile
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cockpit_server.protocol import limits
from cockpit_server.protocol.attachments import Attachment, AttachmentKind
from cockpit_server.protocol.errors import CockpitError, Code

_HEAD_BYTES = 8192
_IMAGES = {"image/png": ".png", "image/jpeg": ".jpg", "image/gif": ".gif", "image/webp": ".webp"}
_PLAYABLE: dict[str, tuple[AttachmentKind, str]] = {
    ".mp3": ("audio", "audio/mpeg"),
    ".wav": ("audio", "audio/wav"),
    ".ogg": ("audio", "audio/ogg"),
    ".aac": ("audio", "audio/aac"),
    ".m4a": ("audio", "audio/mp4"),
    ".flac": ("audio", "audio/flac"),
    ".mp4": ("video", "video/mp4"),
    ".webm": ("video", "video/webm"),
    ".mov": ("video", "video/quicktime"),
}
_OOXML, _ODF = "application/vnd.openxmlformats-officedocument.", "application/vnd.oasis.opendocument."
# An office file is a zip archive with a certain member.
_ZIPPED_DOCUMENTS = {
    ".docx": (f"{_OOXML}wordprocessingml.document", "[Content_Types].xml"),
    ".xlsx": (f"{_OOXML}spreadsheetml.sheet", "[Content_Types].xml"),
    ".pptx": (f"{_OOXML}presentationml.presentation", "[Content_Types].xml"),
    ".odt": (f"{_ODF}text", "content.xml"),
    ".ods": (f"{_ODF}spreadsheet", "content.xml"),
    ".odp": (f"{_ODF}presentation", "content.xml"),
}
_OLD_DOCUMENTS = {
    ".doc": "application/msword",
    ".xls": "application/vnd.ms-excel",
    ".ppt": "application/vnd.ms-powerpoint",
}
_TEXT_TYPES = {".json": "application/json", ".csv": "text/csv", ".md": "text/markdown"}
_ARCHIVES_AND_PROGRAMS = (".a", ".ar", ".shar", ".tar", ".zip", ".bat", ".cmd", ".com", ".exe")
_NEVER_TEXT = {
    *_ARCHIVES_AND_PROGRAMS,
    *_IMAGES.values(),
    ".jpeg",
    ".pdf",
    *_PLAYABLE,
    *_ZIPPED_DOCUMENTS,
    *_OLD_DOCUMENTS,
}


@dataclass(frozen=True)
class AllowedFiles:
    kinds: Collection[AttachmentKind]
    described: str
    file_bytes: int = limits.ATTACHMENT_BYTES


FOR_PROMPT = AllowedFiles({"image"}, "a PNG, JPEG, GIF or WebP image", limits.IMAGE_BYTES)
FOR_ASK = AllowedFiles({"image", "audio", "video"}, f"a PNG, JPEG, GIF or WebP image, or one of {' '.join(_PLAYABLE)}")
FOR_ANSWER = AllowedFiles(
    {"image", "audio", "video", "pdf", "document", "text"}, "an image, audio, video, PDF, office or text file"
)


def examine(paths: Sequence[str], allowed: AllowedFiles) -> list[Attachment]:
    """Validate the files and describe them, without copying anything."""
    if len(paths) > limits.ATTACHMENTS:
        raise CockpitError(Code.MEDIA_TOO_LARGE, f"At most {limits.ATTACHMENTS} files can be attached.")
    found = [_examine(Path(path), allowed) for path in paths]
    if sum(attachment.size for attachment in found) > limits.ATTACHMENTS_BYTES:
        raise CockpitError(Code.MEDIA_TOO_LARGE, "Together the files are over the limit of 1 GiB.")
    return found


def keep(examined: Sequence[Attachment], folder: Path) -> list[Attachment]:
    """Copy all the files, or none."""
    kept = []
    try:
        for original in examined:
            suffix = _IMAGES.get(original.mime) or Path(original.name).suffix.lower()[:16]
            kept.append(original.model_copy(update={"path": str(folder / f"{original.id}{suffix}")}))
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(original.path, kept[-1].path)
    except OSError as error:
        discard(kept)
        code = Code.DISK_ERROR if Path(original.path).exists() else Code.MEDIA_INVALID
        raise CockpitError(code, f"Cannot copy {original.path} to {folder}: {error.strerror}.") from None
    return kept


def discard(kept: Sequence[Attachment]) -> None:
    for attachment in kept:
        with suppress(OSError):
            Path(attachment.path).unlink()


def _examine(path: Path, allowed: AllowedFiles) -> Attachment:
    try:
        if not path.is_file() or (size := path.stat().st_size) == 0:
            raise CockpitError(Code.MEDIA_INVALID, f"Cannot attach {path}: it is missing, empty or not a file.")
        if size > allowed.file_bytes:
            limit = allowed.file_bytes // limits.MIB
            raise CockpitError(Code.MEDIA_TOO_LARGE, f"Cannot attach {path}: it is over the limit of {limit} MiB.")
        identified = _identify(path)
    except OSError as error:
        raise CockpitError(Code.MEDIA_INVALID, f"Cannot attach {path}: {error.strerror}.") from None
    if identified is None or identified[0] not in allowed.kinds:
        message = f"Cannot attach {path}: by name and content it must be {allowed.described}."
        raise CockpitError(Code.MEDIA_TYPE_UNSUPPORTED, message)
    kind, mime = identified
    return Attachment(
        id=f"upload_{secrets.token_hex(6)}", path=str(path), name=path.name, mime=mime, size=size, kind=kind
    )


def _identify(path: Path) -> tuple[AttachmentKind, str] | None:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    suffix, guesses = path.suffix.lower(), _guess_types(head)
    if guesses and guesses[0] in _IMAGES:
        return "image", guesses[0]
    if suffix in _PLAYABLE and (
        _is_mpeg_audio(head) or any(guess.startswith(("audio/", "video/")) for guess in guesses)
    ):
        return _PLAYABLE[suffix]
    if suffix == ".pdf" and "application/pdf" in guesses:
        return "pdf", "application/pdf"
    if suffix in _OLD_DOCUMENTS and "application/msword" in guesses:  # all three share one container
        return "document", _OLD_DOCUMENTS[suffix]
    if suffix in _ZIPPED_DOCUMENTS:
        mime, member = _ZIPPED_DOCUMENTS[suffix]
        with suppress(zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError), zipfile.ZipFile(path) as archive:
            return ("document", mime) if member in archive.namelist() else None
    is_text = b"\0" not in head or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return ("text", _TEXT_TYPES.get(suffix, "text/plain")) if is_text and suffix not in _NEVER_TEXT else None


def _guess_types(head: bytes) -> list[str]:
    import puremagic  # slow to import, and seldom needed

    try:
        return [match.mime_type for match in puremagic.magic_string(head)]
    except puremagic.PureError:
        return []


def _is_mpeg_audio(head: bytes) -> bool:
    """An MP3 without tags begins with a frame's eleven set bits, of which puremagic knows only some forms."""
    return int.from_bytes(head[:2]) >> 5 == 0x7FF
