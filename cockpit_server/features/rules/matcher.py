"""Decides whether one rule covers one action.

An allow rule must match exactly. A deny or ask rule is read broadly, and where it only might match, a person is asked.
"""

import os
import re
import shlex
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from enum import IntEnum
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import product
from pathlib import Path

from cockpit_server.core.checkouts import git_may_show
from cockpit_server.features.rules import programs
from cockpit_server.features.rules.actions import Deed, Depth, Word, common_name
from cockpit_server.host.agents.gate import RUN_FROM
from cockpit_server.protocol import limits
from cockpit_server.protocol.rules import KNOWN_TOOLS, READ, RUN, Terms

NOTEBOOK_EDIT = "notebookedit"
SHELL_TOOLS = ("bash", "shell", "run_shell_command", "exec_command", "monitor", "powershell")
_MOST_PATHS = 2_000  # for one request, since each is looked up on the disk
_OPTION_VALUE = re.compile(r"[^=]*=(.*)|-\w(.+)|@(.+)", re.DOTALL)


class Fit(IntEnum):
    NO = 0
    MAYBE = 1
    YES = 2


@dataclass
class Places:
    """Resolves paths for one request. What is in a task's worktree also counts as in the original folder."""

    stand_in: tuple[Path, Path] | None = None  # a folder of the worktree, and its original
    _resolved: dict[Path, Path | None] = field(default_factory=dict)

    def fit(self, directory: Path, path: Word, folder: str, but_for: Set[str] = frozenset()) -> Fit:
        """`but_for` names the folders, at any depth below it, that only might count."""
        if path is None or not (names := self._names(directory / path)):
            return Fit.MAYBE
        if inner := [name.relative_to(folder) for name in names if name.is_relative_to(folder)]:
            return Fit.YES if but_for.isdisjoint(map(str.lower, inner[-1].parts)) else Fit.MAYBE
        # Some file systems ignore letter case.
        return Fit.MAYBE if any(Path(str(n).casefold()).is_relative_to(folder.casefold()) for n in names) else Fit.NO

    def holds(self, directory: Path, path: Word, folder: str, depth: Depth) -> Fit:
        """As `fit`, for a rule that holds back: it also covers a link by its own name, and may lie below the path."""
        if (fit := self.fit(directory, path, folder)) is Fit.YES or path is None:
            return fit
        parent, name = os.path.split(os.path.normpath(directory / path))
        if any((above / name).is_relative_to(folder) for above in self._names(Path(parent))):
            return Fit.YES
        names = self._names(directory / path)
        if is_pattern(folder) and any(place.match(Path(folder).name) for one in names for place in (one, *one.parents)):
            return Fit.MAYBE
        below = [Path(folder).relative_to(one) for one in names if depth and Path(folder).is_relative_to(one)]
        return Fit.MAYBE if any(_reaches(depth, names[0], inner) for inner in below) else fit

    def twins(self, folder: str) -> list[Path]:
        """A folder of the original, and the same in the worktree."""
        if self.stand_in and Path(folder).is_relative_to(self.stand_in[1]):
            return [Path(folder), self.stand_in[0] / Path(folder).relative_to(self.stand_in[1])]
        is_above = self.stand_in and self.stand_in[1].is_relative_to(folder)
        return [Path(folder), *(self.stand_in[:1] if self.stand_in and is_above else ())]

    def resolve(self, path: Path) -> Path | None:
        if path not in self._resolved:
            if len(self._resolved) >= _MOST_PATHS or "\0" in str(path):
                return None
            self._resolved[path] = Path(os.path.realpath(path))
        return self._resolved[path]

    def _names(self, path: Path) -> list[Path]:
        if (real := self.resolve(path)) is None:
            return []
        if self.stand_in and real.is_relative_to(self.stand_in[0]):
            return [real, self.stand_in[1] / real.relative_to(self.stand_in[0])]
        return [real]


def _reaches(depth: Depth, top: Path, inner: Path) -> bool:
    if not os.path.lexists(top / inner):
        return False
    if depth is not Depth.TRACKED:
        return depth is Depth.ALL or "/." not in f"/{inner}"
    return git_may_show(top, inner)


def allows(rule: Terms, deed: Deed, places: Places) -> bool:
    pattern = pattern_of(rule.command or "", rule.exact)
    if rule.exact:
        is_named = deed.words == pattern
    else:
        is_named = len(deed.words) >= len(pattern) and all(map(_is_named, deed.words, pattern))
    is_read = deed.is_look and not deed.is_guessed and _is_about(rule, READ)
    is_narrower = (rule.tool or "").casefold() == NOTEBOOK_EDIT  # than the Edit that it counts as
    if not (is_named and (is_read or _covers_tool(rule, deed))) or is_narrower:
        return False
    return rule.folder is None or is_inside(deed, rule.folder, places, pattern)


def is_inside(deed: Deed, folder: str, places: Places, named: Sequence[str] = ()) -> bool:
    """Whether all that the deed touches is in the folder, apart from the words that a rule spells out."""
    but_for = RUN_FROM if deed.is_edit else frozenset()
    spots = product(deed.directories, paths_of(deed, named))
    return all(places.fit(directory, path, folder, but_for) is Fit.YES for directory, path in spots)


def holds_back(rule: Terms, deed: Deed, places: Places, needs_mention: bool = False) -> Fit:
    """With `needs_mention`, what cannot be told counts only in a line that holds the rule's words."""
    if meant := meant_by(rule):  # stored before such a rule was refused
        return min(max(holds_back(each, deed, places, needs_mention) for each in meant), Fit.MAYBE)
    deed, is_suspect = deed.as_of_now, bool(deed.line) and _mentions(deed.line, rule)
    counts_unknown = is_suspect or not (needs_mention and deed.line)
    fit = _fit(rule, deed, places, counts_unknown) if _covers_tool(rule, deed) else Fit.NO
    if deed.doubt and (is_suspect or (not needs_mention and _is_about(rule, RUN))):
        fit = max(fit, Fit.MAYBE)
    for other in [replace(deed, tool=READ)] if deed.is_look else programs.implied(deed):
        if rule.tool and _is_about(rule, other.tool):
            if other.is_look and not counts_unknown:  # what a search finds below a folder cannot be told
                other = replace(other, depth=Depth.NONE)
            fit = max(fit, _fit(rule, other, places, counts_unknown=is_suspect or not deed.line))
    return fit


def meant_by(rule: Terms) -> list[Terms]:
    """For a rule whose tool cannot be, such as `Edti`, `Edit,Write` or `Bash(rm:*)`: the rules that were meant."""
    if not (rule.tool and (misspelt_tool(rule.tool) or is_no_tool(rule.tool))):
        return []
    meant = []
    for name, inner in re.findall(r"([\w*.-]+)(?:\((.*?)\))?", rule.tool):
        is_shell = name.casefold() in SHELL_TOOLS
        command = inner if is_shell and re.fullmatch(r"[\w*:./ -]*\w[\w*:./ -]*", inner) else None
        tool = RUN if is_shell else misspelt_tool(name) or name
        meant.append(Terms(effect=rule.effect, tool=None if command else tool, command=command, folder=rule.folder))
    return meant


def is_no_tool(name: str) -> bool:
    return name.casefold() in SHELL_TOOLS or bool(re.search(r"[\s(),|]", name))


def governs_reading(rule: Terms) -> bool:
    return _is_about(rule, READ)


def is_pattern(folder: str) -> bool:
    return bool(re.search(r"[*?]", folder)) and not os.path.lexists(folder)


@lru_cache(limits.RULES)
def misspelt_tool(name: str) -> str | None:
    """The known tool that was probably meant. Any other name may be that of an extension's tool."""
    known, given = {tool.casefold(): tool for tool in KNOWN_TOOLS}, common_name(name).casefold()
    if given in known or "*" in given:
        return None
    close = [tool for tool in known if sorted(tool) == sorted(given)] or get_close_matches(given, known, 1, 0.8)
    return known[close[0]] if close else None


def _covers_tool(rule: Terms, deed: Deed) -> bool:
    """Cockpit calls a search of files and one of the web alike. A rule that names either means only that."""
    has_paths = {"grep": True, "websearch": False}.get((rule.tool or "").casefold())
    return _is_about(rule, deed.tool) and has_paths in (None, bool(deed.paths))


def _is_about(rule: Terms, tool: str) -> bool:
    wanted = (RUN if rule.command else common_name(rule.tool or "*")).casefold()
    return any(_like(name, wanted.replace("-", "_")) for name in _names_of(tool))


@lru_cache(limits.RULES)
def _names_of(tool: str) -> list[str]:
    """An MCP tool also goes by its server's name and by `SERVER.TOOL`. Codex writes `_` for `-` in both."""
    name = tool.casefold().replace("-", "_")
    if not (parts := re.fullmatch("mcp__(.+?)__(.+)", name)):
        return [name]
    own = [common_name(parts[2]).casefold()] if parts[1] == "cockpit" else []  # `task` is how any agent delegates
    return [name, f"mcp__{parts[1]}", f"{parts[1]}.{parts[2]}", *own]


def _is_named(word: Word, wanted: str) -> bool:
    """A `*` must not lead out of the folder that the pattern names."""
    return word == wanted or (word is not None and _like(word, wanted) and ".." not in word.split("/"))


def _fit(rule: Terms, deed: Deed, places: Places, counts_unknown: bool) -> Fit:
    fit = _command_fit(pattern_of(rule.command), deed.words, counts_unknown) if rule.command else Fit.YES
    if fit is Fit.NO or rule.folder is None:
        return fit
    named = replace(deed, words=()) if programs.takes_no_paths(deed.words) else deed
    paths = [path for path in paths_of(named) if path is not None or counts_unknown]
    *earlier, likeliest = (
        max((places.holds(directory, path, rule.folder, deed.depth) for path in paths), default=Fit.NO)
        for directory in deed.directories
    )
    return min(fit, max(likeliest, Fit.MAYBE if any(earlier) else Fit.NO))


def _command_fit(pattern: Sequence[str], words: Sequence[Word], counts_unknown: bool) -> Fit:
    """The program may be in any folder, and its options in any place and order."""
    if not pattern:
        return Fit.YES
    program = _program(words[0] or "") if words else ""
    if not (words and _like(program, _program(pattern[0]))):
        inner = (words[start:] for start in range(1, len(words)) if words[start] not in programs.RUNNERS)
        return (
            Fit.MAYBE
            if program in programs.RUNNERS and any(_command_fit(pattern, one, False) for one in inner)
            else Fit.NO
        )
    wanted_options, wanted = _sorted_out(pattern[1:])
    options, operands = _sorted_out([word for word in words[1:] if word is not None])
    has_options = all(any(_like(option, wish) for option in options) for wish in wanted_options)
    if has_options and len(operands) >= len(wanted) and all(map(_like, operands, wanted)):
        return Fit.YES
    verb = programs.subcommand(program, words[1:])
    is_other_verb = verb and wanted and not _like(verb, wanted[0])
    if is_other_verb and program == "git" and verb not in programs.GIT_RUNNERS:
        return Fit.NO
    if _may_hold(program, pattern[1:], [word for word in words[1:] if word is not None]):
        return Fit.MAYBE
    return Fit.MAYBE if None in words and counts_unknown and not is_other_verb else Fit.NO


def _may_hold(program: str, pattern: Sequence[str], words: Sequence[str]) -> bool:
    """Whether each word of the pattern is among these, in some spelling."""
    (wanted_options, wanted), (options, operands) = _sorted_out(pattern), _sorted_out(words)
    return all(
        any(_like(word, wish) or programs.may_mean(program, word, wish) for word in (*options, *operands))
        for wish in wanted_options
    ) and all(any(_like(word.removeprefix("+"), wish) for word in operands) for wish in wanted)


def _mentions(line: str, rule: Terms) -> bool:
    """Whether the line holds the words of the rule's command, or else the name of its folder."""
    words = _words_in(line)
    if rule.command:
        program, *others = pattern_of(rule.command) or ("*",)
        wanted = [word if word.startswith("-") else Path(word).name for word in (_program(program), *others)]
        return _may_hold(_program(program), [word.casefold() for word in wanted if word], list(words))
    name = Path(rule.folder).name.casefold() if rule.folder else ""
    patterns = (word for word in words if word.strip("*?.") and word.startswith(".") == name.startswith("."))
    return bool(name) and (any(_like(word, name) for word in words) or any(fnmatchcase(name, one) for one in patterns))


@lru_cache(1)
def _words_in(line: str) -> set[str]:
    unquoted = re.sub(r"""\\\n|['"\\]""", "", line).casefold()
    return {
        *re.findall(r"[\w.*?+-]+", f"{unquoted} {line.casefold()}"),
        *re.findall(r"(?<![\w-])\w+|(?<=:-)\w+", unquoted),
    }


def _program(word: str) -> str:
    return word if "=" in word else word.rpartition("/")[2].casefold()


def _sorted_out(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """Options, with `-rf` as `-r` and `-f` and without a value after `=`; and the other words, as tidy paths."""
    options: list[str] = []
    for word in words:
        if re.fullmatch(r"-(?=\d*[A-Za-z])[A-Za-z\d]+", word):
            options += (f"-{letter}" for letter in word[1:])
        elif word.startswith("-"):
            options += (word, word.partition("=")[0])
    return options, [os.path.normpath(word) for word in words if not word.startswith("-")]


def paths_of(deed: Deed, named: Sequence[str] = ()) -> Iterator[Word]:
    """Any argument of a command may be a path, or hold one as in `--output=PATH`."""
    yield from deed.paths or ["."]
    for word in deed.words[1:]:
        if word not in named and word != "/dev/null":
            yield word
            if word and (value := _OPTION_VALUE.fullmatch(word)):
                yield "".join(value.groups(""))


@lru_cache(2 * limits.RULES)
def pattern_of(command: str, exact: bool = False) -> tuple[str, ...]:
    """Unless it is exact, any words may follow a pattern, so a `*` at its end adds nothing."""
    words = [str(Path.home()) + word[1:] if re.match("~(/|$)", word) else word for word in shlex.split(command)]
    return tuple(words[:-1] if words[-1:] == ["*"] and not exact else words)


def _like(text: str, pattern: str) -> bool:
    """Only `*` is special. As in Claude Code's rules, `rm:*` also covers `rm`."""
    if "*" not in pattern:
        return text == pattern
    return f"{text}:*" == pattern or fnmatchcase(text, re.sub(r"[\[?]", r"[\g<0>]", pattern))
