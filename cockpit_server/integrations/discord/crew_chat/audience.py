"""The operations that say who may talk to a Crew (its people, its owners and those who wait), and in which places."""

from cockpit_server.core.dispatch import Caller, Handlers
from cockpit_server.features.crews import sessions
from cockpit_server.integrations.discord.crew_chat.connection import Connection
from cockpit_server.integrations.discord.crew_chat.service import CrewChats
from cockpit_server.protocol.chats import Channel, Listed, Person, PersonKind, Step
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations import chats as operations
from cockpit_server.protocol.operations.chats import (
    AddPerson,
    Channels,
    ConnectionDetail,
    Groups,
    PendingPeople,
    SetChannel,
)

handlers = Handlers[CrewChats]()
_ACCESS_WARNING = (
    "can give the Crew requests. In full-access these run commands and edit files on this computer unasked."
)


@handlers.operation
async def add(chats: CrewChats, call: AddPerson, caller: Caller) -> ConnectionDetail:
    connection = chats.find(call, caller)
    warning = checked_warning(connection, call)
    _add(connection, call.id, call.kind, call.label, call.channel_id)
    if names_the_owner(connection, call):
        make_owner(connection, call.id)
    connection.save()
    return connection.detail(warning)


@handlers.operation
async def remove(chats: CrewChats, call: operations.RemovePerson, caller: Caller) -> ConnectionDetail:
    connection = chats.find(call, caller)
    people = _people(connection, call.channel_id)
    people[:] = [person for person in people if person.id != call.id]
    if not call.channel_id:
        _unmark_owner(connection, call.id)
    connection.save()
    return connection.detail()


@handlers.operation
async def mark_owner(chats: CrewChats, call: operations.MarkOwner, caller: Caller) -> ConnectionDetail:
    connection = chats.find(call, caller)
    (make_owner if call.is_owner else _unmark_owner)(connection, call.user_id)
    connection.save()
    return connection.detail()


@handlers.operation
async def list_pending(chats: CrewChats, call: operations.ListPending, caller: Caller) -> PendingPeople:
    return PendingPeople(pending=list(chats.find(call, caller).record.pending))


@handlers.operation
async def approve(chats: CrewChats, call: operations.ApprovePending, caller: Caller) -> ConnectionDetail:
    connection = chats.find(call, caller)
    check_pending(connection, call.user_id)
    if call.user_id == connection.record.candidate_id:
        make_owner(connection, call.user_id)
    else:
        _add(connection, call.user_id, "user")
        connection.save()
    return connection.detail()


@handlers.operation
async def deny(chats: CrewChats, call: operations.DenyPending, caller: Caller) -> ConnectionDetail:
    connection = chats.find(call, caller)
    check_pending(connection, call.user_id)
    connection.record.drop_pending(call.user_id)
    connection.save()
    return connection.detail()


@handlers.operation
async def list_groups(chats: CrewChats, call: operations.ListGroups, caller: Caller) -> Groups:
    roles = chats.find(call, caller).api.roles()
    return Groups(
        groups=[
            Listed(id=one.id, name=one.name, workspace_id=one.server.id, workspace=one.server.name) for one in roles
        ]
    )


def check_pending(connection: Connection, user_id: str) -> None:
    if not connection.record.find_pending(user_id):
        raise CockpitError(Code.PENDING_NOT_FOUND, f"{user_id} is not waiting. See `cockpit crew pending list`.")


def names_the_owner(connection: Connection, call: AddPerson) -> bool:
    return connection.record.step is Step.OWNER and call.kind == "user" and not call.channel_id


def make_owner(connection: Connection, user_id: str) -> None:
    _add(connection, user_id, "user")
    _unmark_owner(connection, user_id)
    connection.record.owner_ids.append(user_id)
    if connection.record.step is Step.OWNER:
        finish_setup(connection)


def finish_setup(connection: Connection) -> None:
    if not connection.crew.running:
        sessions.start(connection.crews, connection.crew)
    connection.go_to_step(Step.DONE)


def checked_warning(connection: Connection, call: AddPerson) -> str | None:
    """The warning for an addition that admits people whom the owner has never seen. It raises unless confirmed."""
    _people(connection, call.channel_id)
    if call.kind == "crew":
        audience, who = "crew", "Anyone who can make that bot or webhook post"
    elif call.kind == "group" and not _is_known_role(connection, call.id):
        audience, who = "everyone", "If that is a server's id, everyone in it, including those who join later,"
        if server := next((server for server in connection.servers if server.id == call.id), None):
            who = f"Everyone in {server.name}, including those who join later,"
    else:
        return None
    if not call.confirm:
        message = f"{who} {_ACCESS_WARNING} To go ahead, confirm it (--confirm)."
        raise CockpitError(Code.AUDIENCE_CONFIRMATION_REQUIRED, message, audience=audience)
    return f"{who} {_ACCESS_WARNING}"


def known_name(connection: Connection, chat_id: str) -> str:
    record = connection.record
    listed = [*record.people, *(person for channel in record.places.channels for person in channel.people)]
    names = {pending.id: pending.name for pending in record.pending}
    if connection.gateway.is_usable:
        names |= {role.id: f"{role.name} in {role.server.name}" for role in connection.api.roles()}
    names |= {person.id: person.label for person in listed if person.label != person.id}
    return names.get(chat_id, chat_id)


def _is_known_role(connection: Connection, role_id: str) -> bool:
    """A server's id is also the id of its @everyone role. Only Discord can confirm that an id is another role."""
    roles = connection.api.roles() if connection.gateway.is_usable else []
    return any(role.id == role_id != role.server.id for role in roles)


def _people(connection: Connection, channel_id: str | None) -> list[Person]:
    return connection.record.listed_channel(channel_id).people if channel_id else connection.record.people


def _add(
    connection: Connection, chat_id: str, kind: PersonKind, label: str | None = None, channel_id: str | None = None
) -> None:
    person = Person(id=chat_id, kind=kind, label=label or known_name(connection, chat_id))
    people = _people(connection, channel_id)
    people[:] = ({other.id: other for other in people} | {chat_id: person}).values()
    if not channel_id:
        connection.record.drop_pending(chat_id)


def _unmark_owner(connection: Connection, user_id: str) -> None:
    connection.record.owner_ids = [other for other in connection.record.owner_ids if other != user_id]


@handlers.operation
async def set_channel(chats: CrewChats, call: SetChannel, caller: Caller) -> ConnectionDetail:
    connection = chats.find(call, caller)
    record, channel = connection.record, channel_after(connection, call)
    record.places.channels = list(({one.id: one for one in record.places.channels} | {channel.id: channel}).values())
    if call.mode != "off":
        record.removed_channel_ids = [other for other in record.removed_channel_ids if other != channel.id]
    connection.save()
    return connection.detail()


@handlers.operation
async def remove_channel(chats: CrewChats, call: operations.RemoveChannel, caller: Caller) -> ConnectionDetail:
    connection = chats.find(call, caller)
    connection.record.places.channels.remove(connection.record.listed_channel(call.channel_id))
    connection.record.removed_channel_ids.append(call.channel_id)
    connection.save()
    return connection.detail()


@handlers.operation
async def set_direct_mode(chats: CrewChats, call: operations.SetDirectMode, caller: Caller) -> ConnectionDetail:
    connection = chats.find(call, caller)
    connection.record.places.dm = call.mode
    connection.save()
    return connection.detail()


@handlers.operation
async def set_other_mode(chats: CrewChats, call: operations.SetOtherMode, caller: Caller) -> ConnectionDetail:
    connection = chats.find(call, caller)
    connection.record.places.other = call.mode
    connection.save()
    return connection.detail()


@handlers.operation
async def list_channels(chats: CrewChats, call: operations.ListChannels, caller: Caller) -> Channels:
    return Channels(channels=_visible_channels(chats.find(call, caller)))


def channel_after(connection: Connection, call: SetChannel) -> Channel:
    """The channel as the call would leave it."""
    channel = connection.record.channel(call.channel_id) or Channel(
        id=call.channel_id, name=call.channel_id, mode="off"
    )
    visible = _visible_channels(connection) if connection.gateway.is_usable else []
    known = next((one for one in visible if one.id == channel.id), None)
    return Channel(
        id=channel.id,
        name=known.name if known else call.name or channel.name,
        workspace_id=known.workspace_id if known else call.workspace_id or channel.workspace_id,
        mode=call.mode,
        people=channel.people,
    )


def _visible_channels(connection: Connection) -> list[Listed]:
    return [
        Listed(id=place.id, name=place.name, workspace_id=place.server.id, workspace=place.server.name)
        for place in connection.api.channels()
        if place.server
    ]
