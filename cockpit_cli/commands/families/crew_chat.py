"""`crew`: connect a chat, speak in it, and choose who may talk to a Crew and where it listens."""

from typing import Annotated, Any

from typer import Argument, Option

from cockpit_cli.commands import options
from cockpit_cli.commands.families.crew import CrewName, Platform, message_text, one_of, only_one, whole_number
from cockpit_cli.commands.invocation import invocation
from cockpit_cli.commands.parsing import Family, with_options
from cockpit_cli.commands.results import WithFields
from cockpit_server.protocol.chats import PLATFORM
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operation import Operation, Result
from cockpit_server.protocol.operations import chats

app = Family()
setup = Family("Connect a chat step by step: guide, token, invite, owner.")
app.add_typer(setup, name="setup")
_Place = Annotated[str, Option(metavar="PLACE_ID", help="A channel, a thread or a direct conversation.")]


def _message_options(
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
    return chats.RedoSetup(crew=crew, platform=platform, step=whole_number("--step", step))


@app.verb("connect")
def connect(
    crew: CrewName = None,
    platform: Platform = PLATFORM,
    token_stdin: Annotated[bool, Option("--token-stdin", help="Read the bot's token from standard input.")] = False,
) -> chats.ConnectChat:
    """Check a bot's token and keep it. People and places stay as they are."""
    if not token_stdin:
        raise CockpitError(Code.OPTION_REQUIRED, "Pipe the token in, and give --token-stdin.")
    return chats.ConnectChat(crew=crew, platform=platform, token=invocation().read_stdin())


@app.verb("invite-url")
def invite_url(crew: CrewName = None, platform: Platform = PLATFORM) -> chats.GetInviteUrl:
    """Show the address at which its bot is added to a server."""
    return chats.GetInviteUrl(crew=crew, platform=platform)


@app.verb("disconnect")
def disconnect(crew: CrewName = None, platform: Platform = PLATFORM) -> chats.DisconnectChat:
    """Remove the connection with its people and places, and delete its token."""
    return chats.DisconnectChat(crew=crew, platform=platform)


@app.verb("reply")
@with_options(content=_message_options)
async def reply(
    message: Annotated[str, Option(metavar="MESSAGE_ID", help="The message_id that it came with.")],
    content: dict[str, Any],
) -> WithFields:
    """In a Crew's session: answer a chat message."""
    return await _at_top_level(chats.Reply(message_id=message, **content))


@app.verb("post")
@with_options(content=_message_options)
async def post(place: _Place, content: dict[str, Any]) -> WithFields:
    """In a Crew's session: write in a place of its chat."""
    return await _at_top_level(chats.Post(place_id=place, **content))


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
    return await _at_top_level(chats.ReadHistory(place_id=place, limit=whole_number("--limit", limit)))


async def _at_top_level(operation: Operation[Result]) -> WithFields:
    result = await invocation().call(operation)
    assert isinstance(result, Model)
    return WithFields(result, result.model_dump(mode="json"))


people_app = Family()
app.add_typer(people_app)
people = Family("Who may talk to it.")
pending = Family("Who has sent it a DM, and waits for your approval.")
place = Family("Where it listens.")
place_people = Family("Who may talk to it in one channel only.")
people_app.add_typer(people, name="people")
people_app.add_typer(pending, name="pending")
people_app.add_typer(place, name="place")
place.add_typer(place_people, name="people")

_User = Annotated[str | None, Option("--user", metavar="ID", help="A person.")]
_Group = Annotated[str | None, Option("--group", metavar="ID", help="A role, or with a server's id everyone in it.")]
_Bot = Annotated[str | None, Option("--crew", metavar="ID", help="Another bot, or a webhook.")]
_Channel = Annotated[str, Option("--channel", metavar="ID", help="See `cockpit crew channels`.")]
_UserId = Annotated[str | None, Argument(metavar="USER_ID", help="See `cockpit crew pending list`.")]


def _remove_person_options(
    crew: CrewName = None, platform: Platform = PLATFORM, user: _User = None, group: _Group = None, bot: _Bot = None
) -> dict[str, Any]:
    return {"crew": crew, "platform": platform, "id": only_one(user=user, group=group, crew=bot)[1]}


def _add_person_options(
    crew: CrewName = None,
    platform: Platform = PLATFORM,
    user: _User = None,
    group: _Group = None,
    bot: _Bot = None,
    label: Annotated[str | None, Option("--label", metavar="NAME", help="The name to show.")] = None,
    confirm: Annotated[bool, Option("--confirm", help="Needed for everyone in a server, and for a bot.")] = False,
) -> dict[str, Any]:
    kind, chat_id = only_one(user=user, group=group, crew=bot)
    return {"crew": crew, "platform": platform, "id": chat_id, "kind": kind, "label": label, "confirm": confirm}


@people.verb("add")
@with_options(person=_add_person_options)
def add(person: dict[str, Any]) -> chats.AddPerson:
    """Let a person, a role or a bot talk to it."""
    return chats.AddPerson(**person)


@people.verb("remove")
@with_options(person=_remove_person_options)
def remove(person: dict[str, Any]) -> chats.RemovePerson:
    """Take one off the list, and off the owners."""
    return chats.RemovePerson(**person)


@people.verb("owner")
def mark_owner(
    crew: CrewName = None,
    platform: Platform = PLATFORM,
    user: _User = None,
    remove: Annotated[bool, Option("--remove", help="Keep them as a member.")] = False,
) -> chats.MarkOwner:
    """Have a person's messages count as yours."""
    return chats.MarkOwner(crew=crew, platform=platform, user_id=only_one(user=user)[1], is_owner=not remove)


@pending.verb("list")
def list_pending(crew: CrewName = None, platform: Platform = PLATFORM) -> chats.ListPending:
    """List those who wait."""
    return chats.ListPending(crew=crew, platform=platform)


@pending.verb("approve")
def approve(crew: CrewName = None, user_id: _UserId = None, platform: Platform = PLATFORM) -> chats.ApprovePending:
    """Let a person's next message through. Their earlier ones are not delivered."""
    crew, user_id = _crew_and_user(crew, user_id)
    return chats.ApprovePending(crew=crew, platform=platform, user_id=user_id)


@pending.verb("deny")
def deny(crew: CrewName = None, user_id: _UserId = None, platform: Platform = PLATFORM) -> chats.DenyPending:
    """Drop a person's request. They are not told."""
    crew, user_id = _crew_and_user(crew, user_id)
    return chats.DenyPending(crew=crew, platform=platform, user_id=user_id)


@place.verb("set")
def set_channel(
    channel: _Channel,
    mode: Annotated[str, Option(metavar="mention|all|off", help="Which messages reach it.")],
    crew: CrewName = None,
    platform: Platform = PLATFORM,
    name: Annotated[str | None, Option("--name", metavar="NAME", help="For when Discord cannot be asked.")] = None,
    workspace: Annotated[str | None, Option(metavar="ID", help="Its server, likewise.")] = None,
) -> chats.SetChannel:
    """List a channel, or change its mode. Its threads follow it."""
    return chats.SetChannel(
        crew=crew,
        platform=platform,
        channel_id=channel,
        mode=one_of("--mode", mode, "mention", "all", "off"),
        name=name,
        workspace_id=workspace,
    )


@place.verb("remove")
def remove_channel(channel: _Channel, crew: CrewName = None, platform: Platform = PLATFORM) -> chats.RemoveChannel:
    """Take a channel off the list. It then follows `place other`."""
    return chats.RemoveChannel(crew=crew, platform=platform, channel_id=channel)


@place.verb("dm")
def set_direct(
    mode: Annotated[str, Option(metavar="all|off", help="Which messages reach it.")],
    crew: CrewName = None,
    platform: Platform = PLATFORM,
) -> chats.SetDirectMode:
    """Turn direct messages on or off."""
    return chats.SetDirectMode(crew=crew, platform=platform, mode=one_of("--mode", mode, "all", "off"))


@place.verb("other")
def set_other(
    mode: Annotated[str, Option(metavar="mention|off", help="Which messages reach it.")],
    crew: CrewName = None,
    platform: Platform = PLATFORM,
) -> chats.SetOtherMode:
    """Set the mode of the channels that are not listed."""
    return chats.SetOtherMode(crew=crew, platform=platform, mode=one_of("--mode", mode, "mention", "off"))


@place_people.verb("add")
@with_options(person=_add_person_options)
def add_in_channel(channel: _Channel, person: dict[str, Any]) -> chats.AddPerson:
    """Let a person, a role or a bot talk to it in a listed channel."""
    return chats.AddPerson(**person, channel_id=channel)


@place_people.verb("remove")
@with_options(person=_remove_person_options)
def remove_in_channel(channel: _Channel, person: dict[str, Any]) -> chats.RemovePerson:
    """Take one off a channel's list."""
    return chats.RemovePerson(**person, channel_id=channel)


@people_app.verb("channels")
def channels(crew: CrewName = None, platform: Platform = PLATFORM) -> chats.ListChannels:
    """List the channels of the servers that it has joined."""
    return chats.ListChannels(crew=crew, platform=platform)


@people_app.verb("groups")
def groups(crew: CrewName = None, platform: Platform = PLATFORM) -> chats.ListGroups:
    """List the roles of those servers."""
    return chats.ListGroups(crew=crew, platform=platform)


def _crew_and_user(first: str | None, second: str | None) -> tuple[str | None, str]:
    """A Crew's session may leave out its own name."""
    if second is not None:
        return first, second
    if first and first.removeprefix(f"{PLATFORM}:").isdecimal():
        return None, first
    raise CockpitError(Code.INVALID_ARGUMENTS, "Name the Crew, and then the person's id.")
