"""An action is one thing that a tool call would do, such as one command of a line or one edit. Each is judged alone."""

from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path

from cockpit_server.protocol.rules import EDIT, FIND, LIST, PLAN, READ, SEARCH

Word = str | None  # None if it is known only once the command runs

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
    """How far an action reaches below a folder that it names."""

    NONE = 0
    VISIBLE = 1  # all but names that begin with a dot
    TRACKED = 2  # what git has
    ALL = 3


@dataclass(frozen=True)
class Action:
    tool: str
    text: str
    directories: tuple[Path, ...]  # where it may happen; after a `cd`, the likeliest is last
    words: tuple[Word, ...] = ()  # the program and its arguments, if it is a command
    paths: tuple[Word, ...] = ()  # the files, if it is another tool
    uncertainty: str = ""  # why Cockpit cannot tell what it does; no rule can allow it then
    is_wrapper: bool = False  # it only leads to other actions, as `cd` does, and needs no rule of its own
    is_expanded: bool = False  # each unknown word is a glob, and is followed by the files that it matches now
    is_guessed: bool = False  # guessed from the name and arguments of a tool that could do anything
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
