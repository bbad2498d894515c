"""Strict parsing. A mistake on the command line fails with an error code, before anything is changed."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any, TypeVar

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

from cockpit_cli.commands.invocation import MustRunLocally, invocation
from cockpit_cli.commands.typer_private import (
    BadOptionUsage,
    Command,
    Context,
    MissingParameter,
    NoSuchOption,
    UsageError,
)
from cockpit_server.protocol.errors import CockpitError, Code

Function = TypeVar("Function", bound=Callable[..., Any])
# Under this key a command finds its options and their values in the order given, for those that form groups.
OPTION_ORDER = "cockpit.option_order"


def _command_of(function: Callable[..., Any]) -> Command:
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.command()(function)
    return typer.main.get_command(app)


def _json_option() -> TyperOption:
    """The invocation reads it from the raw arguments, so that it also holds for a usage error."""

    def _(json: bool = typer.Option(False, "--json", help="Print JSON at a terminal too.", expose_value=False)) -> None:
        pass

    option = _command_of(_).params[0]
    assert isinstance(option, TyperOption)
    return option


_JSON = _json_option()


def options_by_flag(command: Command) -> dict[str, TyperOption]:
    return {flag: option for option in command.params if isinstance(option, TyperOption) for flag in option.opts}


class StrictCommand(TyperCommand):
    """Its options are built when it is first used, which saves a server time and memory for hundreds of commands."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._get_function = vars(self).pop("callback")  # see `Family._register`
        del self.params

    @cached_property
    def _built(self) -> Command:
        return _command_of(self._get_function())

    @cached_property
    def params(self) -> list[Any]:  # type: ignore[override]
        return [*self._built.params, _JSON]

    @cached_property
    def callback(self) -> Callable[..., Any] | None:  # type: ignore[override]
        return self._built.callback

    def parse_args(self, ctx: Context, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:
            ctx.meta[OPTION_ORDER] = list(self._options_in_order(args))
        return super().parse_args(ctx, args)

    def _options_in_order(self, args: list[str]) -> Iterator[tuple[str, str]]:
        """Click would take the next option for a missing value, and the last of two values for both."""
        options = options_by_flag(self)
        seen = set()
        rest = iter(args)
        for argument in rest:
            if argument == "--":
                return
            name, equals, value = argument.partition("=")
            if (option := options.get(name)) is None:
                continue
            if not option.is_flag:
                if not equals and (value := next(rest, name)) in options:
                    raise CockpitError(Code.OPTION_REQUIRED, f"{name} needs a value.")
                if option.name in seen and not option.multiple:
                    raise CockpitError(Code.OPTION_REPEATED, f"{name} was given twice.")
                seen.add(option.name)
            yield name, value


class LocalCommand(StrictCommand):
    """A verb that needs the caller's process, in a family that is forwarded. The server hands it back."""

    def invoke(self, ctx: Context) -> Any:
        if not invocation().is_local:
            raise MustRunLocally
        return super().invoke(ctx)


class StrictGroup(TyperGroup):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params.append(_JSON)


class GroupWithDefault(StrictGroup):
    """A family whose commonest command needs no name."""


def with_default_verb(verb: str) -> type[TyperGroup]:
    class Group(GroupWithDefault):
        def parse_args(self, ctx: Context, args: list[str]) -> list[str]:
            first = next((word for word in args if word != "--json"), "")
            is_named = ctx.resilient_parsing or first in (*self.commands, "--help")
            return super().parse_args(ctx, args if is_named else [verb, *args])

        def get_help(self, ctx: Context) -> str:
            default_verb = typer.Context(self.commands[verb], ctx, info_name=f"[{verb}]")
            return f"{super().get_help(ctx)}\n\n{default_verb.get_help()}"

    return Group


class Family(typer.Typer):
    """A group of commands under one word, such as `task`. Each command in it, such as `send`, is a verb."""

    def __init__(self, help: str | None = None, cls: type[TyperGroup] = StrictGroup) -> None:
        super().__init__(cls=cls, help=help, add_completion=False, rich_markup_mode=None)

    def verb(self, name: str, hidden: bool = False) -> Callable[[Function], Function]:
        return partial(self._register, name, StrictCommand, hidden)

    def local_verb(self, name: str) -> Callable[[Function], Function]:
        return partial(self._register, name, LocalCommand, False)

    def _register(self, name: str, cls: type[StrictCommand], hidden: bool, function: Function) -> Function:
        """Typer sees only a function without options, from which the command later gets the real one."""
        self.command(name, cls=cls, hidden=hidden, help=inspect.getdoc(function))(lambda: function)
        return function


def with_options(**groups: Callable[..., object]) -> Callable[[Callable[..., object]], Callable[..., object]]:
    """Share options between commands. Each named parameter is replaced by a function's options, and gets its result."""
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    def decorate(command: Callable[..., object]) -> Callable[..., object]:
        def gather(**given: object) -> object:
            for name, group in groups.items():
                given[name] = group(**{option: given.pop(option) for option in members[name]})
            return command(**given)

        options = [
            option.replace(kind=option.KEYWORD_ONLY)
            for name, own in inspect.signature(command).parameters.items()
            for option in members.get(name, {name: own}).values()
        ]
        gather.__dict__["__signature__"] = inspect.Signature(options)  # where Typer reads them
        gather.__annotations__ = {option.name: option.annotation for option in options}
        gather.__doc__ = command.__doc__
        return gather

    return decorate


@contextmanager
def usage_errors_as_codes() -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        if isinstance(error, NoSuchOption) and error.option_name == "--help":
            raise MustRunLocally from None  # the server parses without it: help is laid out for the caller's terminal
        command = error.ctx.command_path if error.ctx else "cockpit"
        message = error.format_message().rstrip(".")
        raise CockpitError(
            _code(error), f"{message}{'' if message.endswith('?') else '.'} See `{command} --help`."
        ) from None


def _code(error: UsageError) -> Code:
    if isinstance(error, NoSuchOption):
        return Code.UNKNOWN_OPTION
    if isinstance(error, MissingParameter):
        return Code.OPTION_REQUIRED
    if isinstance(error, typer.BadParameter | BadOptionUsage):
        return Code.INVALID_OPTION
    is_group = error.ctx is not None and isinstance(error.ctx.command, TyperGroup)
    return Code.UNKNOWN_COMMAND if is_group else Code.UNEXPECTED_ARGUMENT
