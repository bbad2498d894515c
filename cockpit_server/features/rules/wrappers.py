"""Programs that run other programs, and how to tell which."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile

from cockpit_server.features.rules.deeds import Word

Words = tuple[Word, ...]

_SYSTEM_FOLDERS = ("", "/bin/", "/usr/bin/", "/usr/local/bin/", "/opt/homebrew/bin/")
SHELLS = ("sh", "bash", "zsh", "dash", "ksh")
_FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")
# These run text later, or change what a later word means.
_INSCRUTABLE = (
    *("alias", "compgen", "coproc", "declare", "enable", "export", "fc", "getopts", "hash", "let", "local", "mapfile"),
    *("parallel", "popd", "pushd", "read", "readarray", "readonly", "shopt", "su", "trap", "typeset", "unset", "watch"),
)
# After `time`, the parser takes these for programs.
_KEYWORDS = ("!", "{", "[[", "case", "for", "function", "if", "select", "until", "while")
# With this option, these run a command or take a variable's name, whose subscript is run: `test -v 'a[$(…)]'`.
_INSCRUTABLE_OPTIONS = {"[": "v", "jobs": "x", "test": "v", "wait": "p"}


class UnknownError(Exception):
    """What a wrapper would run cannot be told."""


@dataclass(frozen=True)
class Wrapped:
    commands: list[Words] = field(default_factory=list)
    variables: list[str] = field(default_factory=list)  # as NAME=value
    script: str | None = None
    is_neutral: bool = False


@dataclass(frozen=True)
class _Syntax:
    flags: str = ""  # a pattern for the options that stand alone
    valued: tuple[str, ...] = ()  # options whose value is the next word
    operands: int = 0  # words between the options and the command
    is_neutral: bool = True


_PREFIXES = {
    "builtin": _Syntax(),
    "command": _Syntax(),
    "doas": _Syntax("-n", ("-u",), is_neutral=False),
    "env": _Syntax(),
    "exec": _Syntax(),
    "nice": _Syntax(r"-n?\d+", ("-n",)),
    "nohup": _Syntax(),
    "setsid": _Syntax("-[fw]"),
    "stdbuf": _Syntax(r"-[ioe]\w+", ("-i", "-o", "-e")),
    "sudo": _Syntax("-[EHn]", ("-u", "-g"), is_neutral=False),
    "time": _Syntax("-p"),
    "timeout": _Syntax(r"--foreground|--preserve-status|--(signal|kill-after)=\w+", ("-s", "-k"), operands=1),
    "xargs": _Syntax(r"-[0rt]+|-[nPL]\d+|-I.+|--null|--no-run-if-empty", ("-n", "-P", "-L", "-d", "-I")),
}


def unwrap(program: str, arguments: Words) -> Wrapped:
    """What the program would run in its turn: for most, nothing."""
    name = program.rpartition("/")[2]
    is_genuine = program.removesuffix(name) in _SYSTEM_FOLDERS
    if name in _INSCRUTABLE or program in _KEYWORDS:
        raise UnknownError
    if (name == "printf" and _may_begin_with(arguments, "-v")) or (name == "eval" and _may_begin_with(arguments, "-")):
        raise UnknownError
    if name == "printf" and any(re.search(r"%[^a-zA-Z%]*[hlLjzt]*n", word or "") for word in arguments[:2]):
        raise UnknownError  # it sets a variable
    if (letter := _INSCRUTABLE_OPTIONS.get(name)) and _may_have_option(arguments, letter):
        raise UnknownError
    if name in SHELLS:
        script = _script(arguments)
        return Wrapped(script=script, is_neutral=is_genuine and script is not None)
    if name == "eval":
        return Wrapped(script=" ".join(_known(arguments)), is_neutral=program == name)
    if name == "find":
        return Wrapped(list(_run_by_find(_known(arguments))))
    if name not in _PREFIXES or (name == "command" and arguments[:1] in (("-v",), ("-V",))):
        return Wrapped()
    options, command = _split(_PREFIXES[name], arguments)
    if name == "xargs" and command:
        command = _fed_by_xargs(options, command)
    # Most wrappers would take `CI=x/run` for the path of a program.
    variable = re.compile("[^=]*=.*" if name in ("env", "sudo") else "[^/=]*=[^/]*", re.DOTALL)
    variables = _known(tuple(takewhile(lambda word: word and variable.fullmatch(word), command)))
    if command := command[len(variables) :]:
        return Wrapped([command], variables, is_neutral=is_genuine and _PREFIXES[name].is_neutral)
    return Wrapped(variables=variables)


def _may_have_option(words: Words, letter: str) -> bool:
    return any(word is None or (word.startswith("-") and letter in word) for word in words)


def _may_begin_with(words: Words, start: str) -> bool:
    return any(word is None or word.startswith(start) for word in words[:1])


def _known(words: Words) -> list[str]:
    if None in words:
        raise UnknownError
    return [word for word in words if word is not None]


def _script(arguments: Words) -> str | None:
    """None where the shell is given a file, which a rule can name."""
    if arguments and not (_may_begin_with(arguments, "-") or _may_begin_with(arguments, "+")):
        return None
    options = _known(tuple(takewhile(lambda word: word and re.fullmatch("-[celux]+", word), arguments)))
    rest = arguments[len(options) :]
    if "c" not in "".join(options) or not rest or _may_begin_with(rest, "-") or _may_begin_with(rest, "+"):
        raise UnknownError
    return rest[0]


def _split(syntax: _Syntax, arguments: Words) -> tuple[list[str], Words]:
    """The wrapper's own words, and the command."""
    count = 0
    while _may_begin_with(arguments[count:], "-"):
        [option] = _known(arguments[count : count + 1])
        if option != "--" and option not in syntax.valued and not re.fullmatch(syntax.flags, option):
            raise UnknownError
        count += 2 if option in syntax.valued else 1
        if option == "--":
            break
    count += syntax.operands
    return _known(arguments[:count]), arguments[count:]


def _fed_by_xargs(options: list[str], command: Words) -> Words:
    marks = [
        option[2:] or following
        for option, following in zip(options, [*options[1:], ""], strict=False)
        if option[:2] == "-I"
    ]
    return (*(None if word is None or any(mark in word for mark in marks) else word for word in command), None)


def _run_by_find(arguments: list[str]) -> Iterator[Words]:
    for index, word in enumerate(arguments):
        if word in _FIND_ACTIONS:
            rest = arguments[index + 1 :]
            ends = (end for end, last in enumerate(rest) if last == ";" or (last == "+" and rest[end - 1] == "{}"))
            if word.endswith("dir") or not (end := next(ends, None)):  # in folders that cannot be told, or with no end
                raise UnknownError
            yield tuple(None if "{}" in word else word for word in rest[:end])
