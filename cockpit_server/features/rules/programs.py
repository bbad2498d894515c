"""What some well-known programs do with their arguments. Of any other, Cockpit knows only the command line."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from cockpit_server.features.rules.deeds import Deed, Depth, Word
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
# Programs that change nothing, each with a pattern for the options with which it would, or would follow links.
_LOOKING = {
    **dict.fromkeys(("cat", "cd", "cmp", "cut", "diff", "head", "ls", "nl", "stat", "tail", "test", "which"), ""),
    **dict.fromkeys(("grep", "egrep", "fgrep"), r"-\w*R.*|--der.*"),
    **dict.fromkeys(("du", "wc"), "--files0.*"),
    "find": r"-(delete|exec.*|ok.*|fls|fprint.*|files0.*|follow|L)",
    "jq": "",
    "rg": r"--(pre|hostname-bin|follow).*|-\w*L.*",
    "sort": r"-\w*o.*|--(o|co|files0).*",
    "git": r"--(ou|op|ext|textc).*|-\w*O.*",
}
_LOOKING_GIT = ("blame", "diff", "grep", "log", "ls-files", "rev-parse", "show", "status")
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


def implied(deed: Deed) -> Iterator[Deed]:
    """The reads and edits that a command plainly is, as `cat FILE` and `rm FILE` are."""
    if not (deed.words and deed.words[0]):
        return
    name, arguments = deed.words[0].rpartition("/")[2], deed.words[1:]
    if name == "git" and subcommand(name, arguments) in ("mv", "rm"):
        name = subcommand(name, arguments) or name
        arguments = arguments[arguments.index(name) + 1 :]
    elif name == "git":
        yield from _read_by_git(deed, arguments)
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
        yield replace(deed, tool=READ, words=(), paths=read, depth=depth)
    if files and (name in _WRITERS or (name == "sed" and _has(options, r"-\w*i\S*|--in\S*"))):
        # What `mv` is given last only gains a file.
        yield replace(deed, tool=EDIT, words=(), paths=read if name == "mv" else files, depth=depth)
    if name in ("cp", "mv") and files:
        yield replace(deed, tool=EDIT, words=(), paths=files[-1:])


def _read_by_git(deed: Deed, arguments: Sequence[Word]) -> Iterator[Deed]:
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
    yield replace(deed, tool=READ, words=(), paths=(*named, *([] if names_its_files else ["."])), depth=depth)


def subcommand(program: str, arguments: Sequence[Word]) -> Word:
    """None if the program has none, or it cannot be told."""
    while program == "git" and arguments[:1] in (("-C",), ("-c",), ("--no-pager",)):
        arguments = arguments[1 if arguments[0] == "--no-pager" else 2 :]
    first = arguments[0] if arguments and program in _WITH_SUBCOMMANDS else None
    return first if first and not first.startswith("-") else None


def searches(words: Sequence[Word]) -> bool:
    """Whether `implied` has every file that the command reads, so that its pattern need not pass for a path."""
    return words[0] in _SEARCHERS and not any(re.match(r"-[a-zA-Z]*f.|--[\w-]*(file|from)=", w or "") for w in words)


def only_looks(words: Sequence[Word]) -> bool:
    """Whether a command changes nothing, going by its known words."""
    name, *arguments = [word for word in words if word is not None] or [""]
    if name == "sed":
        return bool(_PRINTING_SED.fullmatch(" ".join(arguments)))
    if name == "git" and not (arguments[:1] and arguments[0] in _LOOKING_GIT):
        return bool(_LISTING_GIT.fullmatch(" ".join(arguments)))
    if name in _LOOKING:
        return not any(word and re.fullmatch(_LOOKING[name], word) for word in arguments)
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
