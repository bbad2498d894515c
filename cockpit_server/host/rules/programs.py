"""What well-known programs do with their arguments: which files they read or edit, and which commands they run.

Of any other program, Cockpit knows only the command line.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise, takewhile

from cockpit_server.host.rules.actions import Action, Depth, Word
from cockpit_server.protocol.rules import EDIT, READ

_SEARCHERS = ("grep", "egrep", "fgrep", "rg")
_TAKE_A_SCRIPT = (*_SEARCHERS, "awk", "jq", "sed")  # as their first operand
# The options of a search whose value is the next word, and no file.
_VALUED = r"-[a-zA-Z]*[ABCMdegjmtT]|--(regexp|i?glob|type(-not)?|(in|ex)clude(-dir)?|max-\w+|(after-|before-)?context)"
_READERS = (
    *_TAKE_A_SCRIPT,
    *(".", "base64", "bat", "cat", "cmp", "cp", "cut", "diff", "head", "hexdump", "less", "more", "mv", "nl", "od"),
    *("paste", "sort", "source", "strings", "tac", "tail", "uniq", "wc", "xxd"),
)
_WRITERS = ("chmod", "chown", "ln", "mkdir", "mv", "rm", "rmdir", "shred", "tee", "touch", "truncate", "unlink")

_TAKE_NO_PATHS = ("basename", "dirname", "echo", "false", "printf", "pwd", "sleep", "tr", "true", "uname", "whoami")
# Read-only programs, each with a pattern for the options that would make it write or follow links.
_READ_ONLY = {
    **dict.fromkeys(("cat", "cd", "cmp", "cut", "diff", "head", "ls", "nl", "stat", "tail", "test", "which"), ""),
    **dict.fromkeys(("grep", "egrep", "fgrep"), r"-\w*R.*|--der.*"),
    **dict.fromkeys(("du", "wc"), "--files0.*"),
    "find": r"-(delete|exec.*|ok.*|fls|fprint.*|files0.*|follow|L)",
    "jq": "",
    "rg": r"--(pre|hostname-bin|follow).*|-\w*L.*",
    "sort": r"-\w*o.*|--(o|co|files0).*",
    "git": r"--(ou|op|ext|textc).*|-\w*O.*",
}
_READ_ONLY_GIT = ("blame", "diff", "grep", "log", "ls-files", "rev-parse", "show", "status")
_LISTING_GIT = re.compile(r"(branch|remote|tag)( (-a|-r|-vv?|--all|--list|--show-current))*|(stash|worktree) list")
_PRINTING_SED = re.compile(r"-n [\d,$]+p( [^-\s]\S*)*")

# These run a command that stands somewhere among their arguments.
RUNNERS = (
    *("bundle", "bunx", "busybox", "caffeinate", "chroot", "chrt", "direnv", "flock", "ionice", "mise", "npx"),
    *("pipenv", "pnpm", "poetry", "script", "strace", "taskset", "unbuffer", "unshare", "uv", "uvx", "yarn"),
)
GIT_RUNNERS = ("bisect", "rebase", "submodule")
_WITH_SUBCOMMANDS = ("cargo", "cockpit", "docker", "gh", "git", "go", "kubectl", "npm", "pip", "terraform")
# These run the project's own code whatever follows, so further words add no danger.
_PROJECT_COMMAND = re.compile(
    r"(npm|pnpm|yarn|bun) (test|run [\w:.-]+)|(uv run |python3? -m )?pytest"
    r"|cargo (build|check|clippy|test)|go (test|vet)"
)

# Of these programs, a short option is the first letter of the long one, and the rest is listed here.
_OTHER_SPELLINGS = {
    "git": {"f": r"\+.*|--mirror|-[DMCB]", "d": r":.*|--mirror|--prune"},
    "rm": {},
}


def implied_actions(action: Action) -> Iterator[Action]:
    """Yield the reads and edits that a command obviously performs, as `cat FILE` and `rm FILE` do."""
    if not (action.words and action.words[0]):
        return
    name, arguments = action.words[0].rpartition("/")[2], action.words[1:]
    if name == "git" and subcommand(name, arguments) in ("mv", "rm"):
        name = subcommand(name, arguments) or name
        arguments = arguments[arguments.index(name) + 1 :]
    elif name == "git":
        yield from _read_by_git(action, arguments)
    options = " ".join(word for word in arguments if word and word.startswith("-"))
    valued = _VALUED if name in _SEARCHERS else ""
    files = tuple(
        word
        for before, word in pairwise(("-", *arguments))
        if not (word and word.startswith("-")) and not (before and valued and re.fullmatch(valued, before))
    )
    if name in _TAKE_A_SCRIPT and not _has(options, r"-[a-zA-Z]*[ef]\S*|--(regexp|file|expression)(=\S*)?"):
        files = files[1:]
    if name in ("cp", "mv") and _has(options, r"-\w*t\S*|--t\S*"):  # the folder comes first
        files += files[:1]
    goes_down = _has(options, r"-\w*[rRa]\w*|--(recursive|archive)") and name in (*_SEARCHERS, "cp", "diff", "rm")
    depth = Depth.ALL if goes_down or name == "mv" else Depth.NONE
    if name == "rg":
        depth = Depth.ALL if _has(options, r"-\w*[u.]\w*|--(hidden|unrestricted)") else Depth.VISIBLE
    read = files[:-1] if name in ("cp", "mv") else files or ((".",) if depth else ())
    if name in _READERS and read:
        yield replace(action, tool=READ, words=(), paths=read, depth=depth)
    if files and (name in _WRITERS or (name == "sed" and _has(options, r"-\w*i\S*|--in\S*"))):
        # The last operand of `mv` only gains a file.
        yield replace(action, tool=EDIT, words=(), paths=read if name == "mv" else files, depth=depth)
    if name in ("cp", "mv") and files:
        yield replace(action, tool=EDIT, words=(), paths=files[-1:])


def _read_by_git(action: Action, arguments: Sequence[Word]) -> Iterator[Action]:
    if (verb := subcommand("git", arguments)) not in ("blame", "cat-file", "diff", "grep", "log", "show"):
        return
    rest = [word for word in arguments[arguments.index(verb) + 1 :] if word is not None]
    options = " ".join(word for word in rest if word.startswith("-"))
    is_summary = verb == "log" or _has(options, r"--(\w*stat|name-only|name-status|no-patch|quiet)\S*")
    if is_summary and not _has(options, r"-\w*[puUL]\S*|--(patch|unified)\S*"):
        return
    limited = rest[rest.index("--") + 1 :] if "--" in rest else []
    operands = [word for word in rest if not word.startswith("-")][verb == "grep" :]
    named = limited or [word.rpartition(":")[2] for word in operands]  # as in `HEAD:app.py`
    names_its_files = limited or verb in ("blame", "cat-file") or any(":" in word for word in operands)
    depth = Depth.ALL if _has(options, "--(no-index|untracked)") else Depth.TRACKED
    yield replace(action, tool=READ, words=(), paths=(*named, *([] if names_its_files else ["."])), depth=depth)


def subcommand(program: str, arguments: Sequence[Word]) -> Word:
    """None if the program has none, or it cannot be told."""
    while program == "git" and arguments[:1] in (("-C",), ("-c",), ("--no-pager",)):
        arguments = arguments[1 if arguments[0] == "--no-pager" else 2 :]
    first = arguments[0] if arguments and program in _WITH_SUBCOMMANDS else None
    return first if first and not first.startswith("-") else None


def searches(words: Sequence[Word]) -> bool:
    """Whether `implied_actions` names every file that this search reads, so that its pattern is no path."""
    return words[0] in _SEARCHERS and not any(re.match(r"-[a-zA-Z]*f.|--[\w-]*(file|from)=", w or "") for w in words)


def is_read_only(words: Sequence[Word]) -> bool:
    """Whether a command changes nothing, going by its known words."""
    name, *arguments = [word for word in words if word is not None] or [""]
    if name == "sed":
        return bool(_PRINTING_SED.fullmatch(" ".join(arguments)))
    if name == "git" and not (arguments[:1] and arguments[0] in _READ_ONLY_GIT):
        return bool(_LISTING_GIT.fullmatch(" ".join(arguments)))
    if name in _READ_ONLY:
        return not any(word and re.fullmatch(_READ_ONLY[name], word) for word in arguments)
    return takes_no_paths(words)


def takes_no_paths(words: Sequence[Word]) -> bool:
    return bool(words) and words[0] in _TAKE_NO_PATHS


def project_command(words: Sequence[str]) -> list[str] | None:
    """The first words, if they run the project's tests or one of its scripts."""
    starts = (list(words[:count]) for count in (1, 2, 3))
    return next((start for start in starts if _PROJECT_COMMAND.fullmatch(" ".join(start))), None)


def may_mean(program: str, word: str, option: str) -> bool:
    """Whether a word of a command might be another way to give a rule's option, as `-f` and `+main` give `--force`."""
    is_long, letter = option.startswith("--"), option.lstrip("-")[:1].lower()
    if is_long and word.startswith("--") and len(word) > 2:
        return option.startswith(word) or word.startswith(option) or _is_listed(program, word, letter)
    if program not in _OTHER_SPELLINGS:  # any short option may stand for any long one
        return word.startswith("-") and word.strip("-") != "" and word.startswith("--") != is_long
    return (word.startswith("-") and word.lstrip("-")[:1].lower() == letter) or _is_listed(program, word, letter)


def _is_listed(program: str, word: str, letter: str) -> bool:
    pattern = _OTHER_SPELLINGS.get(program, {}).get(letter)
    return bool(pattern and re.fullmatch(pattern, word))


def _has(options: str, pattern: str) -> bool:
    return any(re.fullmatch(pattern, option) for option in options.split())


Words = tuple[Word, ...]

_SYSTEM_FOLDERS = ("", "/bin/", "/usr/bin/", "/usr/local/bin/", "/opt/homebrew/bin/")
SHELLS = ("sh", "bash", "zsh", "dash", "ksh")
_FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")
# These run text later, or change what a later word means.
_OPAQUE = (
    *("alias", "compgen", "coproc", "declare", "enable", "export", "fc", "getopts", "hash", "let", "local", "mapfile"),
    *("parallel", "popd", "pushd", "read", "readarray", "readonly", "shopt", "su", "trap", "typeset", "unset", "watch"),
)
# After `time`, the parser takes these for programs.
_KEYWORDS = ("!", "{", "[[", "case", "for", "function", "if", "select", "until", "while")
# With this option, these run a command or take a variable's name, whose subscript is run: `test -v 'a[$(…)]'`.
_OPAQUE_OPTIONS = {"[": "v", "jobs": "x", "test": "v", "wait": "p"}


class UnknownCommandError(Exception):
    """What a wrapper would run cannot be told."""


@dataclass(frozen=True)
class Wrapped:
    commands: list[Words] = field(default_factory=list)
    variables: list[str] = field(default_factory=list)  # as NAME=value
    script: str | None = None
    is_wrapper: bool = False


@dataclass(frozen=True)
class _Syntax:
    flags: str = ""  # a pattern for the options that stand alone
    valued: tuple[str, ...] = ()  # options whose value is the next word
    operands: int = 0  # words between the options and the command
    is_wrapper: bool = True


_PREFIXES = {
    "builtin": _Syntax(),
    "command": _Syntax(),
    "doas": _Syntax("-n", ("-u",), is_wrapper=False),
    "env": _Syntax(),
    "exec": _Syntax(),
    "nice": _Syntax(r"-n?\d+", ("-n",)),
    "nohup": _Syntax(),
    "setsid": _Syntax("-[fw]"),
    "stdbuf": _Syntax(r"-[ioe]\w+", ("-i", "-o", "-e")),
    "sudo": _Syntax("-[EHn]", ("-u", "-g"), is_wrapper=False),
    "time": _Syntax("-p"),
    "timeout": _Syntax(r"--foreground|--preserve-status|--(signal|kill-after)=\w+", ("-s", "-k"), operands=1),
    "xargs": _Syntax(r"-[0rt]+|-[nPL]\d+|-I.+|--null|--no-run-if-empty", ("-n", "-P", "-L", "-d", "-I")),
}


def unwrap(program: str, arguments: Words) -> Wrapped:
    """Return the commands that the program would itself run. Most programs run none."""
    name = program.rpartition("/")[2]
    is_genuine = program.removesuffix(name) in _SYSTEM_FOLDERS
    if name in _OPAQUE or program in _KEYWORDS:
        raise UnknownCommandError
    if (name == "printf" and _may_begin_with(arguments, "-v")) or (name == "eval" and _may_begin_with(arguments, "-")):
        raise UnknownCommandError
    if name == "printf" and any(re.search(r"%[^a-zA-Z%]*[hlLjzt]*n", word or "") for word in arguments[:2]):
        raise UnknownCommandError  # it sets a variable
    if (letter := _OPAQUE_OPTIONS.get(name)) and _may_have_option(arguments, letter):
        raise UnknownCommandError
    if name in SHELLS:
        script = _script(arguments)
        return Wrapped(script=script, is_wrapper=is_genuine and script is not None)
    if name == "eval":
        return Wrapped(script=" ".join(_known(arguments)), is_wrapper=program == name)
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
        return Wrapped([command], variables, is_wrapper=is_genuine and _PREFIXES[name].is_wrapper)
    return Wrapped(variables=variables)


def _may_have_option(words: Words, letter: str) -> bool:
    return any(word is None or (word.startswith("-") and letter in word) for word in words)


def _may_begin_with(words: Words, start: str) -> bool:
    return any(word is None or word.startswith(start) for word in words[:1])


def _known(words: Words) -> list[str]:
    if None in words:
        raise UnknownCommandError
    return [word for word in words if word is not None]


def _script(arguments: Words) -> str | None:
    """Return the script after `-c`, or None if the shell is given a file, which a rule can name."""
    if arguments and not (_may_begin_with(arguments, "-") or _may_begin_with(arguments, "+")):
        return None
    options = _known(tuple(takewhile(lambda word: word and re.fullmatch("-[celux]+", word), arguments)))
    rest = arguments[len(options) :]
    if "c" not in "".join(options) or not rest or _may_begin_with(rest, "-") or _may_begin_with(rest, "+"):
        raise UnknownCommandError
    return rest[0]


def _split(syntax: _Syntax, arguments: Words) -> tuple[list[str], Words]:
    """The wrapper's own words, and the command."""
    count = 0
    while _may_begin_with(arguments[count:], "-"):
        [option] = _known(arguments[count : count + 1])
        if option != "--" and option not in syntax.valued and not re.fullmatch(syntax.flags, option):
            raise UnknownCommandError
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
                raise UnknownCommandError
            yield tuple(None if "{}" in word else word for word in rest[:end])
