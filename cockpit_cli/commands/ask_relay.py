"""`ask relay`: have open Asks posted to Discord."""

from typing import Annotated, Literal

from typer import Argument, Option

from cockpit_cli.commands import options
from cockpit_cli.commands.parsing import Family
from cockpit_server.protocol.operations import relay

relay_app = Family("Answer Asks in a Discord channel.")
# There is one so far, so the operations do not name it.
Platform = Annotated[relay.Platform, Argument(metavar="[PLATFORM]", help="Only discord.")]


@relay_app.verb("connect")
def connect(
    platform: Platform = "discord",
    channel: Annotated[str | None, Option(metavar="ID", help="Where Asks are posted.")] = None,
    allowed_user: Annotated[str | None, Option(metavar="ID", help="The one person who may answer.")] = None,
    token_file: Annotated[str | None, Option(metavar="PATH", help="Read the bot's token from a file.")] = None,
    token_stdin: Annotated[bool, Option("--token-stdin", help="Read it from standard input.")] = False,
    forward_media: Annotated[Literal["true", "false"] | None, Option(help="Upload an Ask's media too.")] = None,
) -> relay.ConnectRelay:
    """Turn the relay on. Later, change only what is given."""
    return relay.ConnectRelay(
        token=options.optional_text(None, token_file, token_stdin),
        channel_id=channel,
        allowed_user_id=allowed_user,
        forward_media=None if forward_media is None else forward_media == "true",
    )


@relay_app.verb("status")
def status(
    platform: Platform = "discord", verbose: Annotated[bool, Option("--verbose", help="List the posts too.")] = False
) -> relay.GetRelay:
    """Show the connection, and what has yet to be posted."""
    return relay.GetRelay(verbose=verbose)


@relay_app.verb("test")
def try_relay(platform: Platform = "discord") -> relay.TryRelay:
    """Post one message, which pings the allowed user."""
    return relay.TryRelay()


@relay_app.verb("disconnect")
def disconnect(platform: Platform = "discord") -> relay.DisconnectRelay:
    """Turn the relay off, and delete its token."""
    return relay.DisconnectRelay()
