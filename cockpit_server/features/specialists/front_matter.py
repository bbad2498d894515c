"""Front matter as people write it. Pi reads it line by line, so as a whole it is often not valid YAML."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

from cockpit_server.protocol import limits

_KEY = re.compile(r"""["']?([A-Za-z_][\w.-]*)["']?[ \t]*:(.*)""")
_INVALID_CHARACTER = re.compile("[\0\ud800-\udfff]")  # which an escape within quotes can make


class LineError(Exception):
    def __init__(self, line: int, problem: str) -> None:
        self.line, self.problem = line, problem


@dataclass
class Entry:
    key: str
    line: int
    source: str  # all after the colon, up to the next key
    earlier_line: int | None = None  # of the same key, which this one replaces

    def value(self) -> str | list[str]:
        """YAML where that gives text or a list of texts, else the words as they stand."""
        import yaml  # slow to load, and seldom needed

        try:
            value = yaml.load(f"key: {self.source.expandtabs(2)}\n", yaml.BaseLoader)["key"]  # keeps `off` a word
        except (yaml.YAMLError, RecursionError, ValueError, OverflowError):  # the last two: a `\U` out of range
            if self.source.lstrip().startswith(("[", '"', "'", "- ")):
                raise self.error("has a list or a quotation that is not well formed") from None
            return self.words()
        texts = value if isinstance(value, list) else [value]
        if not all(isinstance(text, str) and not _INVALID_CHARACTER.search(text) for text in texts):
            raise self.error("must be a text or a list of texts")
        return texts if isinstance(value, list) else str(value).strip()

    def words(self) -> str:
        return " ".join(self.source.split())

    def error(self, problem: str) -> LineError:
        return LineError(self.line, f"`{self.key}` {problem}.")


def _normalize_key(key: str) -> str:
    """Without case and separators, so that `max_turns` and `maxTurns` are one."""
    return re.sub("[_-]", "", key).lower()


def read_front_matter(path: Path) -> tuple[dict[str, Entry], str]:
    """The entries, by their plain keys, and the body."""
    lines = _read_text(path).split("\n")
    start = next((index for index, line in enumerate(lines) if line.strip()), 0)
    if lines[start].strip() != "---":
        raise LineError(start + 1, "The file must begin with front matter between two lines of `---`.")
    indent = len(lines[start]) - len(lines[start].lstrip())
    end = next((index for index in range(start + 1, len(lines)) if lines[index][indent:].rstrip() == "---"), None)
    if end is None:
        raise LineError(start + 1, "The front matter is never closed by a line of `---`.")
    matter = textwrap.dedent("\n".join(lines[start + 1 : end])).split("\n")
    return _entries(matter, start + 2), "\n".join(lines[end + 1 :]).strip()


def _entries(lines: list[str], first_number: int) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    entry = None
    for number, line in enumerate(lines, first_number):
        if line.startswith("#"):
            continue
        if found := _KEY.fullmatch(line.rstrip()):
            earlier = entries.get(key := _normalize_key(found[1]))
            entry = entries[key] = Entry(found[1], number, found[2], earlier.line if earlier else None)
        elif entry and line[:1] in " \t-]":
            entry.source += f"\n {line}"
        elif line.strip():
            raise LineError(number, "This line is not of the form `key: value`.")
    return entries


def _read_text(path: Path) -> str:
    try:
        if path.stat().st_size > limits.PROFILE_BYTES:
            raise LineError(1, f"The file is over the limit of {limits.PROFILE_BYTES // 1024} KiB.")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise LineError(1, f"The file cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise LineError(line, "The file is not UTF-8. Save it as UTF-8.") from None
    if "\0" in text:
        raise LineError(text.count("\n", 0, text.index("\0")) + 1, "The file holds a NUL byte. Save it as UTF-8.")
    return text
