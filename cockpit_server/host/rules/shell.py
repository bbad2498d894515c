"""Parses a command line into actions.

tree-sitter is made for editors, and accepts text that bash reads differently. So only the listed kinds of node are
trusted, and the text between nodes is checked too. Anything else becomes an uncertain action, which no rule can allow.
Commands inside it are still collected, so that a rule can deny them.
"""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, pairwise
from pathlib import Path

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from cockpit_server.host.rules.actions import Action, Word
from cockpit_server.host.rules.programs import UnknownCommandError, Words, unwrap
from cockpit_server.protocol import limits
from cockpit_server.protocol.rules import EDIT, READ, RUN

_PIECE = re.compile(
    r"""'(?P<single>[^']*+)'"""
    r"""|"(?P<double>(?:[^"\\$`]|\\.|\$(?=["\s]))*+)\""""
    r"""|\\(?P<escaped>[^\n])"""
    r"""|(?P<bare>[^ \t\n'"\\$`*?\[()<>|&;]++)""",
    re.DOTALL,
)
_LITERAL = re.compile(f"(?:{_PIECE.pattern})++", re.DOTALL)
_ESCAPE = re.compile(r'\\([$`"\\])|\\\n')
# Braces with a list or a range, another user's home folder, or what zsh takes for the path of a program.
_EXPANDING = re.compile(r"^[^{]*+\{.*(?:,|\.\.)|^~[^/]|[=:]~|^=[^=]", re.DOTALL)
_PATTERN = re.compile(r"(?:~/)?[\w./*?\[\]{},+@%:-]+")
_LIST = re.compile(r"([^{}]*)\{([^{}]*,[^{}]*)\}([^{}]*)")
_MOST_MATCHES = 200
_MOST_LEVELS = 2  # of wildcards in one path; an agent waits while the disk is searched


def literal_value(text: str) -> Word:
    """Return what the shell makes of one word, or None if that cannot be told without running anything."""
    if not _LITERAL.fullmatch(text):
        return None
    unquoted = _PIECE.sub(lambda piece: piece["bare"] or "_", text)
    if _EXPANDING.search(unquoted):
        return None
    value = _PIECE.sub(_unquoted, text)
    return str(Path.home()) + value[1:] if text.startswith("~") else value


def glob_matches(text: str, directories: Sequence[Path]) -> list[str] | None:
    """Return the files that a simple glob such as `src/*.{c,h}` matches now, or None for any other word."""
    listed = _LIST.fullmatch(text)
    patterns = [listed[1] + choice + listed[3] for choice in listed[2].split(",")] if listed else [text]
    levels = sum(bool(re.search(r"[*?\[]", part)) for part in text.split("/"))
    if not _PATTERN.fullmatch(text) or re.search(r"[{}]|\*\*", "".join(patterns)) or levels > _MOST_LEVELS:
        return None
    found = list(islice(_expand_patterns(patterns, directories), _MOST_MATCHES + 1))
    return list(dict.fromkeys(found)) if len(found) <= _MOST_MATCHES else None


def _expand_patterns(patterns: list[str], directories: Sequence[Path]) -> Iterator[str]:
    for pattern in (re.sub("^~", lambda _: glob.escape(str(Path.home())), each) for each in patterns):
        for directory in directories:
            names = glob.iglob(pattern, root_dir=directory)  # noqa: PTH207 - pathlib's also finds hidden files
            yield next(names, pattern)  # the shell leaves a pattern that matches nothing as it is
            yield from names


def _unquoted(piece: re.Match[str]) -> str:
    if piece["double"] is not None:
        return _ESCAPE.sub(r"\1", piece["double"])
    return piece["single"] or piece["escaped"] or piece["bare"] or ""


_BASH = Language(tree_sitter_bash.language())
# The parser's C code crashes the process on some characters. To bash, all beyond ASCII are as ordinary as `%`.
_AS_ASCII = bytes(range(128)) + b"%" * 128
_MAX_ACTIONS = 200
_MOST_WORDS = 1_000
_MOST_DIRECTORIES = 8
_UNREADABLE = "Cockpit cannot tell what this would do"

_GROUPS = (
    *("program", "list", "pipeline", "subshell", "compound_statement", "negated_command", "variable_assignments"),
    *("if_statement", "elif_clause", "else_clause", "command_substitution", "process_substitution"),
)
_KEYWORDS = ("!", "{", "if", "then", "elif", "else")
_REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")
_OTHER_SYNTAX = ("`", "``", "$`", "((")  # backquotes are misread, and arithmetic can run what a variable holds
_HARMLESS_FILES = ("/dev/null", "/dev/stdout", "/dev/stderr")

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff\ufeff]")
_BETWEEN_COMMANDS = re.compile(r"(?:[ \t\n]|\\\n)*+")
_BETWEEN_WORDS = re.compile(r"(?:\\\n)*+[ \t](?:[ \t]|\\\n)*+")
_VARIABLE = re.compile(r"\$(?:\w+|[?$!#@*]|\{\w+\})", re.ASCII)
_INERT = {
    "word": re.compile(r"""(?:[^ \t\n'"\\$`()<>|&;]|\\[^\n])*+"""),
    "number": re.compile(r"-?\w+"),
    "raw_string": re.compile(r"'[^']*+'"),
    "string_content": re.compile(r'(?:[^"\\$`]|\\.)*+', re.DOTALL),
    "simple_expansion": _VARIABLE,
    "expansion": _VARIABLE,
    "brace_expression": re.compile(r"\{\d+\.\.\d+\}"),
}
_DELIMITER = re.compile(r"""(?P<quote>['"]?)(?P<name>\w+)(?P=quote)""", re.ASCII)


class _TooComplexError(Exception):
    pass


def parse(source: bytes) -> Node:
    return Parser(_BASH).parse(source.translate(_AS_ASCII)).root_node


def parse_actions(command: str, directory: Path) -> list[Action]:
    actions: list[Action] = []
    try:
        if len(command) > limits.JUDGED_COMMAND_CHARACTERS:
            raise _TooComplexError
        _Reader(command, actions, [directory]).read()
    except (_TooComplexError, RecursionError):
        actions.append(Action(RUN, command, (directory,), uncertainty="it is too long or too deeply nested to judge"))
    return actions or [Action(RUN, command, (directory,), uncertainty="it holds no command")]


class _Reader:
    def __init__(self, script: str, actions: list[Action], directories: list[Path]) -> None:
        self._script = script
        self._source = script.encode(errors="replace")
        self._actions = actions
        self._directories = directories  # a `cd` may fail or be undone, so none is ever ruled out

    def read(self) -> None:
        root = parse(self._source)
        margins = self._between(0, root.start_byte) + self._between(root.end_byte, len(self._source))
        if root.has_error or _CONTROL.search(self._script) or margins.strip(" \t\n"):
            self._add(RUN, self._script, uncertainty="it cannot be parsed")
        self._statement(root)

    def _statement(self, node: Node) -> None:
        match node.type:
            case "command":
                self._command(node, [])
            case "redirected_statement":
                self._redirected(node)
            case "variable_assignment":
                self._assignment(node)
            case "declaration_command" if {part.type for part in node.children} == {"export", "variable_assignment"}:
                self._check_gaps(node, _BETWEEN_WORDS)
                for assignment in node.named_children:
                    self._assignment(assignment)
            case "comment" if re.search(r"(?:^|(?<!\\)[ \t\n])\Z", self._before(node)):
                pass
            case kind if kind in _REDIRECTS:
                self._redirect(node)
            case kind if kind in _GROUPS and not any(part.type in _OTHER_SYNTAX for part in node.children):
                self._check_gaps(node, _BETWEEN_COMMANDS)
                for part in node.named_children:
                    self._statement(part)
            case _:
                self._add_uncertain(node)

    def _redirected(self, node: Node) -> None:
        self._check_gaps(node, _BETWEEN_WORDS)
        body, *redirects = node.children
        if body.type == "command":
            self._command(body, redirects)
        else:
            for part in node.children:
                self._statement(part)

    def _command(self, node: Node, redirects: list[Node]) -> None:
        self._check_gaps(node, _BETWEEN_WORDS)
        words: list[Word] = []
        patterns = 0
        for part in node.children:
            if part.type in (*_REDIRECTS, "variable_assignment"):
                self._statement(part)
            else:
                words.append(word := self._word(part))
                if word is None and (matches := glob_matches(self._text(part), self._directories)):
                    words += matches  # after the unknown word, which stays, since the files may yet change
                    patterns += 1
        self._run(tuple(words), self._text(node), patterns)
        for redirect in redirects:
            self._statement(redirect)

    def _run(self, words: Words, text: str, patterns: int) -> None:
        if len(words) > _MOST_WORDS:
            raise _TooComplexError
        program, *arguments = words or (None,)
        if program is None:
            self._add(RUN, text, uncertainty="the program is known only once it runs")
            return
        if "=" in program:  # such as `'CI=x/run'`, which a rule for that variable would fit
            self._add(RUN, text, words, uncertainty="its program is named like a variable")
            return
        if program == "cd":
            self._change_directory(words, text)
            return
        try:
            wrapped = unwrap(program, tuple(arguments))
        except UnknownCommandError:
            self._add(RUN, text, words, uncertainty=_UNREADABLE)
            return
        self._add(RUN, text, words, is_wrapper=wrapped.is_wrapper)
        self._actions[-1] = replace(self._actions[-1], is_expanded=words.count(None) == patterns)
        for variable in wrapped.variables:
            self._add(RUN, variable, (variable,))
        for command in wrapped.commands:
            self._run(command, " ".join("…" if word is None else word for word in command), patterns)
        if wrapped.script is not None:
            _Reader(wrapped.script, self._actions, self._directories).read()

    def _change_directory(self, words: Words, text: str) -> None:
        target = words[1] if len(words) == 2 else None
        if not target or target.startswith(("-", "+")) or len(self._directories) > _MOST_DIRECTORIES:
            self._add(RUN, text, words, uncertainty="the folder that it leads to cannot be told")
            return
        self._add(RUN, text, words, is_wrapper=True)
        # The shell takes `..` back out of a link, unless that leads nowhere.
        paths = [directory / target for directory in self._directories]
        reached = dict.fromkeys(form for path in paths for form in (path, Path(os.path.normpath(path))))
        self._directories[:] = [*(known for known in self._directories if known not in reached), *reached]

    def _assignment(self, node: Node) -> None:
        """A variable such as PATH or GIT_PAGER changes what runs, so setting one needs a rule like a command."""
        self._check_gaps(node, None)
        name, sign, *values = node.children
        known = [self._word(value) for value in values]
        if not re.fullmatch(r"[A-Za-z_]\w*=", self._text(name) + self._text(sign), re.ASCII):
            self._add_uncertain(node)
        elif None in known:
            self._add(RUN, self._text(node), uncertainty="the value is known only once it runs")
        else:
            self._add(RUN, self._text(node), (f"{self._text(name)}={''.join(filter(None, known))}",))

    def _redirect(self, node: Node) -> None:
        parts = [part for part in node.children if part.type != "file_descriptor"]
        sign = parts[0].type
        is_plain = re.fullmatch(f"[0-9]*{re.escape(sign)}", self._between(node.start_byte, parts[0].end_byte))
        if not is_plain or self._before(node).endswith("}"):  # `{PATH}>file` sets that variable
            self._add_uncertain(node)
            return
        if node.type == "heredoc_redirect":
            self._heredoc(node, parts)
            return
        closes = sign in (">&-", "<&-")
        if len(parts) != (1 if closes else 2):  # the parser takes the arguments after a redirection for more files
            self._add_uncertain(node)
            return
        if closes:
            return
        self._check_gaps(node, _BETWEEN_WORDS)
        path = self._word(parts[1])
        is_descriptor = sign in (">&", "<&") and re.fullmatch("[0-9]+", path or "")
        if sign == "<<<" or is_descriptor or path in _HARMLESS_FILES:
            return
        is_file = path is not None and not path.startswith("/dev/")
        uncertainty = "" if is_file else "the file is a device, or known only once it runs"
        self._add(READ if sign == "<" else EDIT, self._text(node), paths=(path,), uncertainty=uncertainty)

    def _heredoc(self, node: Node, parts: list[Node]) -> None:
        if len(parts) < 4 or not self._is_inert_heredoc(parts):
            self._add_uncertain(node)
            return
        for part in parts[2:-2]:  # the rest of the line that it begins on
            if part.is_named:
                self._statement(part)

    def _is_inert_heredoc(self, parts: list[Node]) -> bool:
        """Whether bash would end it where the parser does, and run nothing in it."""
        sign, start, *_, body, end = parts
        if not (delimiter := _DELIMITER.fullmatch(self._text(start))) or body.type != "heredoc_body":
            return False
        first, *lines = self._between(start.start_byte, end.end_byte).split("\n")
        lines = [line.lstrip("\t") if sign.type == "<<-" else line for line in lines]
        first_end = start.start_byte + len(first.encode())
        is_delimited = lines[-1:] == [delimiter["name"]] and delimiter["name"] not in lines[:-1]
        ends_line = self._source[end.end_byte : end.end_byte + 1] in (b"", b"\n")
        is_all_parsed = parts[-3].end_byte == first_end
        is_data = delimiter["quote"] or not re.search(r"[$`\\]", _VARIABLE.sub("", "\n".join(lines)))
        return bool(is_delimited and ends_line and is_all_parsed and is_data)

    def _word(self, node: Node) -> Word:
        value = literal_value(self._text(node))
        if value is None:
            self._expansion(node)
        return value

    def _expansion(self, node: Node) -> None:
        if node.type in ("command_substitution", "process_substitution"):
            self._statement(node)
        elif node.type in ("command_name", "concatenation", "string"):
            self._check_gaps(node, _BETWEEN_COMMANDS if node.type == "string" else None)
            for part in node.children:
                if part.type != '"':
                    self._expansion(part)
        elif not (node.type in _INERT and _INERT[node.type].fullmatch(self._text(node).lstrip(" "))):
            self._add_uncertain(node)

    def _check_gaps(self, node: Node, gap: re.Pattern[str] | None) -> None:
        for left, right in pairwise(node.children):
            text = self._between(left.end_byte, right.start_byte)
            may_touch = gap is not _BETWEEN_WORDS or right.type in _REDIRECTS or node.type in _REDIRECTS
            is_glued = left.type in _KEYWORDS and not text.startswith((" ", "\t", "\n"))
            if is_glued or not ((gap and gap.fullmatch(text)) or (may_touch and not text)):
                self._add(RUN, self._text(node), uncertainty="it cannot be parsed")
                return

    def _add_uncertain(self, node: Node) -> None:
        self._add(RUN, self._text(node), uncertainty=_UNREADABLE)
        inside = node.named_children[::-1]
        while inside:
            if (part := inside.pop()).type in ("command", "file_redirect"):
                self._statement(part)
            else:
                inside += part.named_children[::-1]

    def _add(
        self,
        tool: str,
        text: str,
        words: Words = (),
        paths: Words = (),
        uncertainty: str = "",
        is_wrapper: bool = False,
    ) -> None:
        if len(self._actions) >= _MAX_ACTIONS:
            raise _TooComplexError
        self._actions.append(Action(tool, text, tuple(self._directories), words, paths, uncertainty, is_wrapper))

    def _text(self, node: Node) -> str:
        return self._between(node.start_byte, node.end_byte)

    def _before(self, node: Node) -> str:
        return self._between(max(0, node.start_byte - 2), node.start_byte)

    def _between(self, start: int, end: int) -> str:
        return self._source[start:end].decode(errors="replace")


_EXPANSION = re.compile(rb"\\.|\$\{?([A-Za-z_]\w*|[\d?$!#@*-])", re.DOTALL)


def variables_in(line: str) -> set[str]:
    """Return the variables that a line expands.

    The parser overlooks some in here-documents, so it is trusted only to say which text is quoted.
    """
    if "$" not in line:
        return set()
    source = line.encode(errors="replace")
    unquoted, inside = bytearray(source), [parse(source)]
    while inside:
        if _is_quoted(node := inside.pop()):
            unquoted[node.start_byte : node.end_byte] = b" " * (node.end_byte - node.start_byte)
        else:
            inside += node.named_children
    return {name.decode() for name in _EXPANSION.findall(bytes(unquoted)) if name}


def _is_quoted(node: Node) -> bool:
    if node.type != "heredoc_body" or node.parent is None:
        return node.type == "raw_string"
    starts = (part.text or b"" for part in node.parent.children if part.type == "heredoc_start")
    return next(starts, b"").startswith((b"'", b'"'))
