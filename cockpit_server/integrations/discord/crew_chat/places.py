"""Where a Crew listens."""

from cockpit_server.core.dispatch.callers import Caller
from cockpit_server.core.dispatch.handlers import Handlers
from cockpit_server.integrations.discord.crew_chat.connection import Connection
from cockpit_server.integrations.discord.crew_chat.service import CrewChats
from cockpit_server.protocol.chats import Channel, Listed
from cockpit_server.protocol.operations import chats as operations
from cockpit_server.protocol.operations.chats import Channels, ConnectionDetail, SetChannel

handlers = Handlers[CrewChats]()


@handlers.operation
async def set_channel(chats: CrewChats, call: SetChannel, caller: Caller) -> ConnectionDetail:
    connection = chats.of(call, caller)
    record, channel = connection.record, channel_after(connection, call)
    record.places.channels = list(({one.id: one for one in record.places.channels} | {channel.id: channel}).values())
    if call.mode != "off":
        record.removed_channel_ids = [other for other in record.removed_channel_ids if other != channel.id]
    connection.save()
    return connection.detail()


@handlers.operation
async def remove_channel(chats: CrewChats, call: operations.RemoveChannel, caller: Caller) -> ConnectionDetail:
    connection = chats.of(call, caller)
    connection.record.places.channels.remove(connection.record.listed_channel(call.channel_id))
    connection.record.removed_channel_ids.append(call.channel_id)
    connection.save()
    return connection.detail()


@handlers.operation
async def set_direct_mode(chats: CrewChats, call: operations.SetDirectMode, caller: Caller) -> ConnectionDetail:
    connection = chats.of(call, caller)
    connection.record.places.dm = call.mode
    connection.save()
    return connection.detail()


@handlers.operation
async def set_other_mode(chats: CrewChats, call: operations.SetOtherMode, caller: Caller) -> ConnectionDetail:
    connection = chats.of(call, caller)
    connection.record.places.other = call.mode
    connection.save()
    return connection.detail()


@handlers.operation
async def list_channels(chats: CrewChats, call: operations.ListChannels, caller: Caller) -> Channels:
    return Channels(channels=_in_servers(chats.of(call, caller)))


def channel_after(connection: Connection, call: SetChannel) -> Channel:
    """The channel as the call would leave it."""
    channel = connection.record.channel(call.channel_id) or Channel(
        id=call.channel_id, name=call.channel_id, mode="off"
    )
    visible = _in_servers(connection) if connection.link.is_usable else []
    known = next((one for one in visible if one.id == channel.id), None)
    return Channel(
        id=channel.id,
        name=known.name if known else call.name or channel.name,
        workspace_id=known.workspace_id if known else call.workspace_id or channel.workspace_id,
        mode=call.mode,
        people=channel.people,
    )


def _in_servers(connection: Connection) -> list[Listed]:
    return [
        Listed(id=place.id, name=place.name, workspace_id=place.server.id, workspace=place.server.name)
        for place in connection.api.channels()
        if place.server
    ]
