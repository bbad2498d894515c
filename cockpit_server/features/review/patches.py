"""The output of `git diff --raw --patch -z`, as files."""

import re

from cockpit_server.protocol.review import ChangedFile, FileStatus

_STATUSES: dict[bytes, FileStatus] = {b"A": "added", b"D": "deleted", b"R": "renamed"}
_RECORD = re.compile(rb":[^\0]* (?:(R)\d*\0([^\0]*)|([A-Z])\d*)\0([^\0]*)\0")
_HEADER = b"diff --git "
_UNUSUAL = re.compile(rb'[^ -~]|["\\]')
_ESCAPES = dict(zip(b'\a\b\t\n\v\f\r"\\', b'abtnvfr"\\', strict=True))


def parse(output: bytes, *, is_cut: bool) -> list[ChangedFile]:
    """The records that name the files come first, so even output that `is_cut` short lists them all."""
    records, position = [], 0
    while record := _RECORD.match(output, position):
        records.append(record)
        position = record.end()
    sections = output[position + 1 + len(_HEADER) :].split(b"\n" + _HEADER)
    patches: dict[bytes, list[bytes]] = {}  # a file that became a link has two
    for section in sections[:-1] if is_cut else [*sections[:-1], sections[-1].removesuffix(b"\n")]:
        patches.setdefault(section[: section.find(b"\n")], []).append(section)

    files = []
    for renamed, old_path, letter, path in (record.groups() for record in records):
        parts = patches.get(_quoted(b"a/" + (old_path or path)) + b" " + _quoted(b"b/" + path), [])
        file = ChangedFile(
            path=path.decode(errors="backslashreplace"),
            old_path=old_path.decode(errors="backslashreplace") if renamed else None,
            status=_STATUSES.get(renamed or letter, "modified"),
            omitted=None if parts else "too_large",
            patch=b"".join(_HEADER + part + b"\n" for part in parts).decode(errors="replace"),
        )
        for part in parts:
            if (hunks := part.find(b"\n@@ ")) > 0:
                file.added += part.count(b"\n+", hunks)
                file.removed += part.count(b"\n-", hunks)
            elif b"\nBinary files " in part:
                file.omitted = "binary"
        if parts or is_cut:
            files.append(file)
    return files


def _quoted(path: bytes) -> bytes:
    """As git writes a path in a header."""
    escaped = _UNUSUAL.sub(lambda found: _escaped(found[0][0]), path)
    return path if escaped == path else b'"%s"' % escaped


def _escaped(byte: int) -> bytes:
    return b"\\%c" % _ESCAPES[byte] if byte in _ESCAPES else b"\\%03o" % byte
