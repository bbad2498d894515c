"""`crew`: connect a chat, and speak in it. `crew_people` has the verbs for people and places."""

from typing import Annotated, Any

from typer import Option

from cockpit_cli.commands import crew_people, options
from cockpit_cli.commands.crew_options import CrewName, Platform, count, message_text, only_one
from cockpit_cli.commands.output import WithFields
from cockpit_cli.commands.parsing import Family, with_options
from cockpit_cli.commands.session import session
from cockpit_server.protocol.chats import PLATFORM
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operation import Operation, Result
from cockpit_server.protocol.operations import chats

app = Family()
setup = Family("Connect a chat step by step: guide, token, invite, owner.")
app.add_typer(setup, name="setup")
app.add_typer(crew_people.people_app)
_Place = Annotated[str, Option(metavar="PLACE_ID", help="A channel, a thread or a direct conversation.")]


def _speech(
    text: options.Text = None,
    text_file: options.TextFile = None,
    stdin: options.Stdin = False,
    files: Annotated[list[str] | None, Option("--file", metavar="PATH", help="Attach a file. Can be repeated.")] = None,
) -> dict[str, Any]:
    if (given := message_text(text, text_file, stdin)) is None and not files:
        raise CockpitError(Code.OPTION_REQUIRED, "Give --text, --text-file, --stdin or --file.")
    return {"text": given or "", "files": options.paths(files)}


@setup.verb("begin")
def begin(crew: CrewName = None, platform: Platform = PLATFORM) -> chats.BeginSetup:
    """Add the connection. Then create an application in Discord's Developer Portal, with the Message Content Intent."""
    return chats.BeginSetup(crew=crew, platform=platform)


@setup.verb("next")
def advance(crew: CrewName = None, platform: Platform = PLATFORM) -> chats.AdvanceSetup:
    """Go to the next step. At the owner step, finish without an owner."""
    return chats.AdvanceSetup(crew=crew, platform=platform)


@setup.verb("cancel")
def cancel(crew: CrewName = None, platform: Platform = PLATFORM) -> chats.CancelTokenChange:
    """Cancel a token change that `connect` is still checking or saving."""
    return chats.CancelTokenChange(crew=crew, platform=platform)


@setup.verb("owner")
def owner(
    crew: CrewName = None,
    platform: Platform = PLATFORM,
    yes: Annotated[str | None, Option(metavar="USER_ID", help="That is me. Check the id first.")] = None,
    no: Annotated[str | None, Option(metavar="USER_ID", help="That is somebody else.")] = None,
) -> chats.AnswerOwnerStep:
    """Say whether the person who has sent the Crew a DM is you."""
    option, user_id = only_one(yes=yes, no=no)
    return chats.AnswerOwnerStep(crew=crew, platform=platform, user_id=user_id, is_owner=option == "yes")


@setup.verb("redo")
def redo(
    step: Annotated[str, Option(metavar="N", help="1 guide, 2 token, 3 invite, 4 owner.")],
    crew: CrewName = None,
    platform: Platform = PLATFORM,
) -> chats.RedoSetup:
    """Go back to an earlier step."""
    return chats.RedoSetup(crew=crew, platform=platform, step=count("--step", step))


@app.verb("connect")
def connect(
    crew: CrewName = None,
    platform: Platform = PLATFORM,
    token_stdin: Annotated[bool, Option("--token-stdin", help="Read the bot's token from standard input.")] = False,
) -> chats.ConnectChat:
    """Check a bot's token and keep it. People and places stay as they are."""
    if not token_stdin:
        raise CockpitError(Code.OPTION_REQUIRED, "Pipe the token in, and give --token-stdin.")
    return chats.ConnectChat(crew=crew, platform=platform, token=session().read_stdin())


@app.verb("invite-url")
def invite_url(crew: CrewName = None, platform: Platform = PLATFORM) -> chats.GetInviteUrl:
    """Show the address at which its bot is added to a server."""
    return chats.GetInviteUrl(crew=crew, platform=platform)


@app.verb("disconnect")
def disconnect(crew: CrewName = None, platform: Platform = PLATFORM) -> chats.DisconnectChat:
    """Remove the connection with its people and places, and delete its token."""
    return chats.DisconnectChat(crew=crew, platform=platform)


@app.verb("reply")
@with_options(speech=_speech)
async def reply(
    message: Annotated[str, Option(metavar="MESSAGE_ID", help="The message_id that it came with.")],
    speech: dict[str, Any],
) -> WithFields:
    """In a Crew's session: answer a chat message."""
    return await _at_top_level(chats.Reply(message_id=message, **speech))


@app.verb("post")
@with_options(speech=_speech)
async def post(place: _Place, speech: dict[str, Any]) -> WithFields:
    """In a Crew's session: write in a place of its chat."""
    return await _at_top_level(chats.Post(place_id=place, **speech))


@app.verb("thread")
async def thread(
    channel: Annotated[str, Option(metavar="PLACE_ID", help="The channel.")],
    name: Annotated[str, Option("--name", metavar="NAME", help="The first 100 characters are used.")],
) -> WithFields:
    """In a Crew's session: start a thread, and join it."""
    return await _at_top_level(chats.StartThread(channel_id=channel, name=name))


@app.verb("history")
async def history(
    place: _Place, limit: Annotated[str, Option(metavar="N", help="How many, up to 500.")] = "50"
) -> WithFields:
    """In a Crew's session: read the latest messages of a place."""
    return await _at_top_level(chats.ReadHistory(place_id=place, limit=count("--limit", limit)))


async def _at_top_level(operation: Operation[Result]) -> WithFields:
    result = await session().call(operation)
    assert isinstance(result, Model)
    return WithFields(result, result.model_dump(mode="json"))
