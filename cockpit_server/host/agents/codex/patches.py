"""The files that a patch in Codex's format would change, before Codex itself has read it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from cockpit_server.host.agents.wire import diffs
from cockpit_server.protocol.transcript import FileChange

# Codex takes an indented heading in some places. Taking it everywhere may name a file too many, but never too few.
_HEADING = re.compile(r"^[^\S\n]*+\*\*\* (Add File|Delete File|Update File|Move to): (.*)\n?", re.MULTILINE)
_MARKER = re.compile(r"^[^\S\n]*+\*\*\* End (?:Patch(?s:.*)|of File.*\n?)", re.MULTILINE)
_PROGRAM = re.compile(r"\bapply_?patch\b")
_FOLDER = r"""(?:([\w./@+-]+)|'([^']+)'|"([^"$`\\]+)")"""
_CD = re.compile(rf"\s*cd +{_FOLDER} *&& *")
_PLAIN_MOVE = re.compile(rf"\b(?:cd|pushd) +(?:-[LP-] +)?{_FOLDER} *[;&|\n]")
_ANY_MOVE = re.compile(r"\b(?:cd|pushd|popd|chdir|execdir|cwd|eval|source)\b|\s-\w*C|(?:^|[;&|(\n])\s*\. ")
_ALONE = re.compile(r"""\s*apply_?patch *<< *(['"]?)(\w+)\1\n(.*?)\n\2(?:\n|\Z)""", re.DOTALL)


def changes(patch: str, directory: Path) -> list[FileChange]:
    return list(_changes(patch.replace("\r\n", "\n"), directory))


def in_command(command: str, directory: Path) -> tuple[list[FileChange], bool]:
    """The changes that a command passes to `apply_patch`, and whether that is all the command does."""
    if not _PROGRAM.search(command):
        return [], False
    if cd := _CD.match(command):
        directory, command = directory / next(filter(None, cd.groups())), command[cd.end() :]
    alone = _ALONE.match(command)
    if alone and not command[alone.end() :].strip() and (alone[1] or not re.search(r"[$`\\]", alone[3])):
        return changes(alone[3], directory), True
    for move in _PLAIN_MOVE.finditer(command.partition("*** Begin Patch")[0]):
        directory /= next(filter(None, move.groups()))
    return changes(command.replace("\\n", "\n"), directory), False


def in_unknown_folder(command: str) -> list[str]:
    """The files of a patch whose folder `in_command` could only guess. `~+` is wherever the shell then stands."""
    rest = command[cd.end() :] if (cd := _CD.match(command)) else command
    names = [name.rstrip() for _, name in _HEADING.findall(rest.replace("\\n", "\n"))]
    return [f"~+/{name}" for name in names if not name.startswith("/")] if _ANY_MOVE.search(rest) else []


def _changes(patch: str, directory: Path) -> Iterator[FileChange]:
    _, *parts = _HEADING.split(patch)
    sections = [
        (verb, os.path.normpath(directory / name.rstrip()), _MARKER.sub("", body))
        for verb, name, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True)
    ]
    before = ""
    for (verb, path, body), following in zip(sections, [*sections[1:], None], strict=False):
        if verb != "Move to":
            before = diffs.current_text(Path(path)) or ""
        if verb == "Add File":
            added = re.sub(r"^\+", "", body, flags=re.MULTILINE)
            yield FileChange(path=path, kind="update" if before else "add", diff=diffs.unified(before, added))
        elif verb == "Delete File":
            yield FileChange(path=path, kind="delete", diff=diffs.unified(before, ""))
        elif following and following[0] == "Move to":
            yield FileChange(path=path, kind="delete", diff="")
        else:
            yield FileChange(path=path, kind="add" if verb == "Move to" else "update", diff=_numbered(body, before))


def _numbered(hunks: str, before: str) -> str:
    """A patch has no line numbers. Hunks that do not fit the file exactly are shown as they are."""
    text, position = f"\n{before.removesuffix(chr(10))}\n", 0
    _, *parts = re.split(r"^@@ ?(.*)\n", hunks if hunks.startswith("@@") else f"@@\n{hunks}", flags=re.MULTILINE)
    for anchor, hunk in zip(parts[::2], parts[1::2], strict=True):
        lines = hunk.removesuffix("\n").split("\n") if hunk else []
        old, new = ("\n" + "".join(f"{line[1:]}\n" for line in lines if line[:1] != sign) for sign in "+-")
        if (position := text.find(anchor.strip(), position)) >= 0 and lines:
            position = text.find(old, position) if old != "\n" else len(text) - 1
        if position < 0:
            return hunks
        if lines:
            text, position = text[:position] + new + text[position + len(old) :], position + len(new) - 1
    return diffs.unified(before, text[1:])
