"""An action is one thing that a tool call would do, such as one command of a line or one edit. Each is judged alone."""

from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path

from cockpit_server.protocol.rules import EDIT, FIND, LIST, PLAN, READ, SEARCH

Word = str | None  # None: it is known only once the command runs

# The agents' own names for the tools that Cockpit knows, in lower case.
_CANONICAL_TOOLS = {
    **dict.fromkeys(("write", "multiedit", "notebookedit", "apply_patch", "write_file"), EDIT),
    **dict.fromkeys(("view", "read_file"), READ),
    **dict.fromkeys(("grep", "websearch"), SEARCH),
    **dict.fromkeys(("agent", "task"), "Delegate"),
    "glob": FIND,
    "ls": LIST,
    "webfetch": "Fetch",
    "exitplanmode": PLAN,
}


class Depth(IntEnum):
    """How much a deed takes in of what lies below a folder that it names."""

    NONE = 0
    VISIBLE = 1  # all but names that begin with a dot
    TRACKED = 2  # what git has
    ALL = 3


@dataclass(frozen=True)
class Action:
    tool: str
    text: str
    directories: tuple[Path, ...]  # where it may happen; after a `cd`, the likeliest is last
    words: tuple[Word, ...] = ()  # of a command
    paths: tuple[Word, ...] = ()  # that another tool acts on
    uncertainty: str = ""  # why no rule can allow it
    is_wrapper: bool = False  # it only leads to other deeds, and needs no rule of its own
    is_expanded: bool = False  # each unknown word is a pattern, and is followed by the files that it matches now
    is_guessed: bool = False  # from the name and arguments of a tool that could do anything
    depth: Depth = Depth.NONE
    line: str = ""  # the whole command line that it is part of

    @property
    def with_current_matches(self) -> "Action":
        return replace(self, words=tuple(word for word in self.words if word is not None)) if self.is_expanded else self

    @property
    def is_edit(self) -> bool:
        return self.tool.casefold() == EDIT.casefold()

    @property
    def is_read(self) -> bool:
        """Whether it reads, searches or lists files."""
        return bool(self.paths) and self.tool.capitalize() in (READ, SEARCH, FIND, LIST)


def canonical_tool(tool: str) -> str:
    return _CANONICAL_TOOLS.get(tool.casefold(), tool)
