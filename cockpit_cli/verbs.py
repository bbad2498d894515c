"""Which command a line names, told from its words alone. The gate asks this before the line has run."""

import re
from collections.abc import Sequence

from typer._click import Command
from typer.core import TyperGroup

from cockpit_cli.commands.parsing import GroupWithDefault
from cockpit_cli.launcher import CHANNEL, HOST_OPTIONS, LOCAL_COMMANDS

_HELP = ("help",)


def judged_verb(root: Command, argv: Sequence[str | None]) -> tuple[str, ...] | None:
    """Such as `("task", "create")`, if the server would judge the command or it only prints help.

    A word that is None could be anything, so none may stand before the verb.
    """
    words = list(argv[2:] if list(argv[:2]) == CHANNEL else argv)
    is_about_usage = words[-1:] == ["--help"] and all(map(_is_name, words[:-1]))
    is_help = is_about_usage or words[:1] == ["help"] or words == ["--version"]
    return _forwarded_verb(root, words) or (_HELP if is_help else None)


def _forwarded_verb(command: Command, argv: list[str | None]) -> tuple[str, ...] | None:
    path: tuple[str, ...] = ()
    words = iter(argv)
    while isinstance(command, TyperGroup):
        word = next(words, "")
        if word is None or " ".join((*path, word)) in LOCAL_COMMANDS:
            return None
        if word in HOST_OPTIONS:
            if (next(words, None) or "-").startswith("-"):
                return None
        elif word in command.commands:
            command, path = command.commands[word], (*path, word)
        elif word != "--json" and word.partition("=")[0] not in HOST_OPTIONS:
            # A verb that is misspelt or missing gets the server's usage error.
            return path if path and (isinstance(command, GroupWithDefault) or not word or _is_name(word)) else None
    return path


def _is_name(word: str | None) -> bool:
    return bool(word and re.fullmatch(r"[a-z][a-z-]*", word))
