"""`crew`: who may talk to a Crew, and where it listens."""

from typing import Annotated, Any

from typer import Argument, Option

from cockpit_cli.commands.crew_options import CrewName, Platform, one_of, only_one
from cockpit_cli.commands.parsing import Family, with_options
from cockpit_server.protocol.chats import PLATFORM
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations import chats

people_app = Family()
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


def _leaving(
    crew: CrewName = None, platform: Platform = PLATFORM, user: _User = None, group: _Group = None, bot: _Bot = None
) -> dict[str, Any]:
    return {"crew": crew, "platform": platform, "id": only_one(user=user, group=group, crew=bot)[1]}


def _joining(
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
@with_options(person=_joining)
def add(person: dict[str, Any]) -> chats.AddPerson:
    """Let a person, a role or a bot talk to it."""
    return chats.AddPerson(**person)


@people.verb("remove")
@with_options(person=_leaving)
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
@with_options(person=_joining)
def add_in_channel(channel: _Channel, person: dict[str, Any]) -> chats.AddPerson:
    """Let a person, a role or a bot talk to it in a listed channel."""
    return chats.AddPerson(**person, channel_id=channel)


@place_people.verb("remove")
@with_options(person=_leaving)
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
