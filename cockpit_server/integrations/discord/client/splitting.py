"""A long text as several messages: cut at line breaks, with a code block closed and opened again around each cut."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

MESSAGE_CHARACTERS = 2_000
_FENCE_CHARACTERS = 100  # a longer line neither opens nor closes a block
_OPENING = re.compile(r"\s*(`{3,10})[^`]*")


@dataclass(frozen=True)
class Part:
    text: str
    start: int  # in the whole text
    reopening: str  # what stands before that, inside a code block

    def onward(self, whole: str) -> str:
        """All that is unsent if this part is the first to fail."""
        return self.reopening + whole[self.start :]


def split(text: str) -> Iterator[Part]:
    """Only the line break at a cut is left out, and any part that would be blank, which Discord refuses."""
    start, fence = 0, ""
    while start < len(text):
        reopening = _reopening(fence)
        room = MESSAGE_CHARACTERS - len(reopening)
        end, fence = (len(text), "") if len(text) - start <= room else _cut(text, start, fence, start + room)
        if text[start:end].strip():
            yield Part(reopening + text[start:end] + _closing(fence), start, reopening)
        start = end + text.startswith("\n", end)


def _cut(text: str, start: int, fence: str, limit: int) -> tuple[int, str]:
    """Where the part ends, and the line that opened the block which is open there."""
    best, position = (start, fence), start
    while True:
        line_end = found if (found := text.find("\n", position)) >= 0 else len(text)
        after = _fence_after(text[position:line_end], fence)
        if line_end + len(_closing(after)) > limit:
            break
        if fence or not after:  # a part never ends on the line that opens a block
            best = line_end, after
        fence, position = after, line_end + 1
    fits_alone = len(_reopening(fence)) + line_end - position + len(_closing(after)) <= MESSAGE_CHARACTERS
    # Both pieces of a cut line stay too long to pass for a fence.
    end = min(limit - len(_closing(fence)), line_end - _FENCE_CHARACTERS - 1)
    return best if fits_alone or end - position <= _FENCE_CHARACTERS else (end, fence)


def _fence_after(line: str, fence: str) -> str:
    if len(line) > _FENCE_CHARACTERS:
        return fence
    if fence:
        return "" if line.rstrip().endswith(_closing(fence).strip()) else fence
    return line if _OPENING.fullmatch(line) else ""


def _reopening(fence: str) -> str:
    return f"{fence}\n" if fence else ""


def _closing(fence: str) -> str:
    opening = _OPENING.fullmatch(fence)
    return f"\n{opening[1]}" if opening else ""
