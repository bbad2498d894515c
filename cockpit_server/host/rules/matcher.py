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
from cockpit_server.host.agents.gate import RUN_FROM
from cockpit_server.host.rules import programs
from cockpit_server.host.rules.actions import Action, Depth, Word, canonical_tool
from cockpit_server.protocol import limits
from cockpit_server.protocol.rules import KNOWN_TOOLS, READ, RUN, Terms

NOTEBOOK_EDIT = "notebookedit"
SHELL_TOOLS = ("bash", "shell", "run_shell_command", "exec_command", "monitor", "powershell")
_MOST_PATHS = 2_000  # for one request, since each is looked up on the disk
_OPTION_VALUE = re.compile(r"[^=]*=(.*)|-\w(.+)|@(.+)", re.DOTALL)


class Match(IntEnum):
    NO = 0
    MAYBE = 1
    YES = 2


@dataclass
class PathResolver:
    """Resolves paths for one request. What is in a task's worktree also counts as in the original folder."""

    worktree_and_source: tuple[Path, Path] | None = None  # a folder of the worktree, and its original
    _resolved: dict[Path, Path | None] = field(default_factory=dict)

    def match(self, directory: Path, path: Word, folder: str, excepted: Set[str] = frozenset()) -> Match:
        """Whether the path is in the folder. It only might be if it is below a subfolder named in `excepted`."""
        if path is None or not (names := self._names(directory / path)):
            return Match.MAYBE
        if inner := [name.relative_to(folder) for name in names if name.is_relative_to(folder)]:
            return Match.YES if excepted.isdisjoint(map(str.lower, inner[-1].parts)) else Match.MAYBE
        # Some file systems ignore letter case.
        return (
            Match.MAYBE if any(Path(str(n).casefold()).is_relative_to(folder.casefold()) for n in names) else Match.NO
        )

    def match_broadly(self, directory: Path, path: Word, folder: str, depth: Depth) -> Match:
        """Like `match`, for a deny or ask rule.

        Such a rule also covers a link by the link's own name, and might cover an action on a folder above its own.
        """
        if (match := self.match(directory, path, folder)) is Match.YES or path is None:
            return match
        parent, name = os.path.split(os.path.normpath(directory / path))
        if any((above / name).is_relative_to(folder) for above in self._names(Path(parent))):
            return Match.YES
        names = self._names(directory / path)
        if is_pattern(folder) and any(place.match(Path(folder).name) for one in names for place in (one, *one.parents)):
            return Match.MAYBE
        below = [Path(folder).relative_to(one) for one in names if depth and Path(folder).is_relative_to(one)]
        return Match.MAYBE if any(_reaches(depth, names[0], inner) for inner in below) else match

    def with_worktree_path(self, folder: str) -> list[Path]:
        """Return a folder of the original checkout, and the same folder in the worktree."""
        if self.worktree_and_source and Path(folder).is_relative_to(self.worktree_and_source[1]):
            return [Path(folder), self.worktree_and_source[0] / Path(folder).relative_to(self.worktree_and_source[1])]
        is_above = self.worktree_and_source and self.worktree_and_source[1].is_relative_to(folder)
        return [Path(folder), *(self.worktree_and_source[:1] if self.worktree_and_source and is_above else ())]

    def resolve(self, path: Path) -> Path | None:
        if path not in self._resolved:
            if len(self._resolved) >= _MOST_PATHS or "\0" in str(path):
                return None
            self._resolved[path] = Path(os.path.realpath(path))
        return self._resolved[path]

    def _names(self, path: Path) -> list[Path]:
        if (real := self.resolve(path)) is None:
            return []
        if self.worktree_and_source and real.is_relative_to(self.worktree_and_source[0]):
            return [real, self.worktree_and_source[1] / real.relative_to(self.worktree_and_source[0])]
        return [real]


def _reaches(depth: Depth, top: Path, inner: Path) -> bool:
    if not os.path.lexists(top / inner):
        return False
    if depth is not Depth.TRACKED:
        return depth is Depth.ALL or "/." not in f"/{inner}"
    return git_may_show(top, inner)


def allows(rule: Terms, action: Action, resolver: PathResolver) -> bool:
    pattern = pattern_of(rule.command or "", rule.exact)
    if rule.exact:
        is_named = action.words == pattern
    else:
        is_named = len(action.words) >= len(pattern) and all(map(_is_named, action.words, pattern))
    is_known_read = action.is_read and not action.is_guessed and _is_about(rule, READ)
    # The rule names less than the Edit that the tool counts as.
    is_narrower = (rule.tool or "").casefold() == NOTEBOOK_EDIT
    if not (is_named and (is_known_read or _covers_tool(rule, action))) or is_narrower:
        return False
    return rule.folder is None or is_inside(action, rule.folder, resolver, pattern)


def is_inside(action: Action, folder: str, resolver: PathResolver, named: Sequence[str] = ()) -> bool:
    """Whether all that the action touches is in the folder, apart from the words that the rule spells out."""
    excepted = RUN_FROM if action.is_edit else frozenset()
    pairs = product(action.directories, paths_of(action, named))
    return all(resolver.match(directory, path, folder, excepted) is Match.YES for directory, path in pairs)


def restricts(rule: Terms, action: Action, resolver: PathResolver, needs_mention: bool = False) -> Match:
    """Whether a deny or ask rule covers the action.

    With `needs_mention`, an unknown word or an uncertain action counts only if the line contains the rule's words.
    """
    if meant := meant_by(rule):  # an older version accepted such a rule
        return min(max(restricts(each, action, resolver, needs_mention) for each in meant), Match.MAYBE)
    action, is_mentioned = action.with_current_matches, bool(action.line) and _mentions(action.line, rule)
    counts_unknown = is_mentioned or not (needs_mention and action.line)
    match = _match(rule, action, resolver, counts_unknown) if _covers_tool(rule, action) else Match.NO
    if action.uncertainty and (is_mentioned or (not needs_mention and _is_about(rule, RUN))):
        match = max(match, Match.MAYBE)
    for other in [replace(action, tool=READ)] if action.is_read else programs.implied_actions(action):
        if rule.tool and _is_about(rule, other.tool):
            if other.is_read and not counts_unknown:  # what a search finds below a folder cannot be told
                other = replace(other, depth=Depth.NONE)
            match = max(match, _match(rule, other, resolver, counts_unknown=is_mentioned or not action.line))
    return match


def meant_by(rule: Terms) -> list[Terms]:
    """Return the rules that were meant by one with an invalid tool, such as `Edti`, `Edit,Write` or `Bash(rm:*)`."""
    if not (rule.tool and (misspelt_tool(rule.tool) or is_invalid_tool_name(rule.tool))):
        return []
    meant = []
    for name, inner in re.findall(r"([\w*.-]+)(?:\((.*?)\))?", rule.tool):
        is_shell = name.casefold() in SHELL_TOOLS
        command = inner if is_shell and re.fullmatch(r"[\w*:./ -]*\w[\w*:./ -]*", inner) else None
        tool = RUN if is_shell else misspelt_tool(name) or name
        meant.append(Terms(effect=rule.effect, tool=None if command else tool, command=command, folder=rule.folder))
    return meant


def is_invalid_tool_name(name: str) -> bool:
    return name.casefold() in SHELL_TOOLS or bool(re.search(r"[\s(),|]", name))


def governs_reading(rule: Terms) -> bool:
    return _is_about(rule, READ)


def is_pattern(folder: str) -> bool:
    return bool(re.search(r"[*?]", folder)) and not os.path.lexists(folder)


@lru_cache(limits.RULES)
def misspelt_tool(name: str) -> str | None:
    """The known tool that was probably meant. Any other name may be that of an extension's tool."""
    known, given = {tool.casefold(): tool for tool in KNOWN_TOOLS}, canonical_tool(name).casefold()
    if given in known or "*" in given:
        return None
    close = [tool for tool in known if sorted(tool) == sorted(given)] or get_close_matches(given, known, 1, 0.8)
    return known[close[0]] if close else None


def _covers_tool(rule: Terms, action: Action) -> bool:
    """Cockpit's Search covers files and the web, but a rule that names Grep or WebSearch means only that one."""
    has_paths = {"grep": True, "websearch": False}.get((rule.tool or "").casefold())
    return _is_about(rule, action.tool) and has_paths in (None, bool(action.paths))


def _is_about(rule: Terms, tool: str) -> bool:
    wanted = (RUN if rule.command else canonical_tool(rule.tool or "*")).casefold()
    return any(_glob_matches(name, wanted.replace("-", "_")) for name in _names_of(tool))


@lru_cache(limits.RULES)
def _names_of(tool: str) -> list[str]:
    """An MCP tool also goes by its server's name and by `SERVER.TOOL`. Codex writes `_` for `-` in both."""
    name = tool.casefold().replace("-", "_")
    if not (parts := re.fullmatch("mcp__(.+?)__(.+)", name)):
        return [name]
    own = [canonical_tool(parts[2]).casefold()] if parts[1] == "cockpit" else []  # `task` is how any agent delegates
    return [name, f"mcp__{parts[1]}", f"{parts[1]}.{parts[2]}", *own]


def _is_named(word: Word, wanted: str) -> bool:
    """A `*` must not lead out of the folder that the pattern names."""
    return word == wanted or (word is not None and _glob_matches(word, wanted) and ".." not in word.split("/"))


def _match(rule: Terms, action: Action, resolver: PathResolver, counts_unknown: bool) -> Match:
    match = _match_command(pattern_of(rule.command), action.words, counts_unknown) if rule.command else Match.YES
    if match is Match.NO or rule.folder is None:
        return match
    named = replace(action, words=()) if programs.takes_no_paths(action.words) else action
    paths = [path for path in paths_of(named) if path is not None or counts_unknown]
    *earlier, likeliest = (
        max((resolver.match_broadly(directory, path, rule.folder, action.depth) for path in paths), default=Match.NO)
        for directory in action.directories
    )
    return min(match, max(likeliest, Match.MAYBE if any(earlier) else Match.NO))


def _match_command(pattern: Sequence[str], words: Sequence[Word], counts_unknown: bool) -> Match:
    """The program may be in any folder, and its options in any place and order."""
    if not pattern:
        return Match.YES
    program = _program(words[0] or "") if words else ""
    if not (words and _glob_matches(program, _program(pattern[0]))):
        inner = (words[start:] for start in range(1, len(words)) if words[start] not in programs.RUNNERS)
        return (
            Match.MAYBE
            if program in programs.RUNNERS and any(_match_command(pattern, one, False) for one in inner)
            else Match.NO
        )
    wanted_options, wanted = _split_options(pattern[1:])
    options, operands = _split_options([word for word in words[1:] if word is not None])
    has_options = all(any(_glob_matches(option, wanted_word) for option in options) for wanted_word in wanted_options)
    if has_options and len(operands) >= len(wanted) and all(map(_glob_matches, operands, wanted)):
        return Match.YES
    verb = programs.subcommand(program, words[1:])
    is_other_verb = verb and wanted and not _glob_matches(verb, wanted[0])
    if is_other_verb and program == "git" and verb not in programs.GIT_RUNNERS:
        return Match.NO
    if _may_contain(program, pattern[1:], [word for word in words[1:] if word is not None]):
        return Match.MAYBE
    return Match.MAYBE if None in words and counts_unknown and not is_other_verb else Match.NO


def _may_contain(program: str, pattern: Sequence[str], words: Sequence[str]) -> bool:
    """Whether each word of the pattern is among these, in some spelling."""
    (wanted_options, wanted), (options, operands) = _split_options(pattern), _split_options(words)
    return all(
        any(
            _glob_matches(word, wanted_word) or programs.may_mean(program, word, wanted_word)
            for word in (*options, *operands)
        )
        for wanted_word in wanted_options
    ) and all(any(_glob_matches(word.removeprefix("+"), wanted_word) for word in operands) for wanted_word in wanted)


def _mentions(line: str, rule: Terms) -> bool:
    """Whether the line holds the words of the rule's command, or else the name of its folder."""
    words = _words_in(line)
    if rule.command:
        program, *others = pattern_of(rule.command) or ("*",)
        wanted = [word if word.startswith("-") else Path(word).name for word in (_program(program), *others)]
        return _may_contain(_program(program), [word.casefold() for word in wanted if word], list(words))
    name = Path(rule.folder).name.casefold() if rule.folder else ""
    patterns = (word for word in words if word.strip("*?.") and word.startswith(".") == name.startswith("."))
    return bool(name) and (
        any(_glob_matches(word, name) for word in words) or any(fnmatchcase(name, one) for one in patterns)
    )


@lru_cache(1)
def _words_in(line: str) -> set[str]:
    unquoted = re.sub(r"""\\\n|['"\\]""", "", line).casefold()
    return {
        *re.findall(r"[\w.*?+-]+", f"{unquoted} {line.casefold()}"),
        *re.findall(r"(?<![\w-])\w+|(?<=:-)\w+", unquoted),
    }


def _program(word: str) -> str:
    return word if "=" in word else word.rpartition("/")[2].casefold()


def _split_options(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """Split words into options and normalised operands. `-rf` gives `-r` and `-f`, and `--a=b` also gives `--a`."""
    options: list[str] = []
    for word in words:
        if re.fullmatch(r"-(?=\d*[A-Za-z])[A-Za-z\d]+", word):
            options += (f"-{letter}" for letter in word[1:])
        elif word.startswith("-"):
            options += (word, word.partition("=")[0])
    return options, [os.path.normpath(word) for word in words if not word.startswith("-")]


def paths_of(action: Action, named: Sequence[str] = ()) -> Iterator[Word]:
    """Any argument of a command may be a path, or hold one as in `--output=PATH`."""
    yield from action.paths or ["."]
    for word in action.words[1:]:
        if word not in named and word != "/dev/null":
            yield word
            if word and (value := _OPTION_VALUE.fullmatch(word)):
                yield "".join(value.groups(""))


@lru_cache(2 * limits.RULES)
def pattern_of(command: str, exact: bool = False) -> tuple[str, ...]:
    """Unless it is exact, any words may follow a pattern, so a `*` at its end adds nothing."""
    words = [str(Path.home()) + word[1:] if re.match("~(/|$)", word) else word for word in shlex.split(command)]
    return tuple(words[:-1] if words[-1:] == ["*"] and not exact else words)


def _glob_matches(text: str, pattern: str) -> bool:
    """Only `*` is special. As in Claude Code's rules, `rm:*` also covers `rm`."""
    if "*" not in pattern:
        return text == pattern
    return f"{text}:*" == pattern or fnmatchcase(text, re.sub(r"[\[?]", r"[\g<0>]", pattern))
