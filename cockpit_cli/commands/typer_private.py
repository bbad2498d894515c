"""The only module that imports private parts of Typer, so that an upgrade can break only this one.

Typer bundles Click as `typer._click`, and has no public names for these:

- the base classes `Command` and `Context`, which annotate the methods that `parsing` overrides;
- the kinds of usage error, which become different error codes;
- shell completion, without the `--install-completion` and `--show-completion` options that come with the public way.
"""

from typer._click import Command, Context
from typer._click.exceptions import BadOptionUsage, MissingParameter, NoSuchOption, UsageError
from typer._completion_classes import completion_init
from typer._completion_shared import get_completion_script
from typer.completion import shell_complete

__all__ = [
    "BadOptionUsage",
    "Command",
    "Context",
    "MissingParameter",
    "NoSuchOption",
    "UsageError",
    "completion_init",
    "get_completion_script",
    "shell_complete",
]
