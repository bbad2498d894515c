"""What a Crew may do to its own chat connection: these rows join the table in `crews`."""

from cockpit_server.core.dispatch.callers import Caller
from cockpit_server.features.crews.record import CrewRecord
from cockpit_server.features.crews.table import Confirmation, Need
from cockpit_server.integrations.discord.crew_chat import people, places
from cockpit_server.integrations.discord.crew_chat.service import CrewChats
from cockpit_server.protocol.chats import Step
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations import chats as calls
from cockpit_server.tasks.permission_checks import Guard
from cockpit_server.tasks.record import TaskRecord

_KINDS = {"group": "the role", "crew": "the bot or webhook"}


def declare(chats: CrewChats, guard: Guard) -> None:
    table, judges = chats.crews.table, _Judges(chats)
    table.needs(Need.READING, calls.ListPending, calls.ListChannels, calls.ListGroups, calls.GetInviteUrl)
    table.needs(Need.OWN_SESSION, calls.Reply, calls.Post, calls.StartThread, calls.ReadHistory)
    table.needs(Need.ANY_TURN, calls.RemovePerson, calls.DenyPending, calls.RemoveChannel)
    table.judges(calls.AddPerson, judges.add_person)
    table.judges(calls.ApprovePending, judges.approve)
    table.judges(calls.SetChannel, judges.set_channel)
    table.judges(calls.SetDirectMode, lambda call, _: _unless_off(call.mode, "Listen to direct messages"))
    table.judges(calls.SetOtherMode, lambda call, _: _unless_off(call.mode, "Answer mentions in unlisted channels"))
    table.needs(Need.NEVER, calls.ConnectChat, calls.DisconnectChat, calls.MarkOwner, calls.AnswerOwnerStep)
    table.needs(Need.NEVER, calls.BeginSetup, calls.AdvanceSetup, calls.RedoSetup, calls.CancelTokenChange)
    guard.directs(calls.ConnectChat, _refuse_token)


class _Judges:
    """Without a connection there is nothing to widen, and the handler says so."""

    def __init__(self, chats: CrewChats) -> None:
        self._connections = chats.connections

    def add_person(self, call: calls.AddPerson, crew: CrewRecord) -> Need | Confirmation:
        if not (connection := self._connections.get(crew.id)):
            return Need.PERSON
        if call.kind == "user":
            return Need.NEVER if people.names_the_owner(connection, call) else Need.PERSON
        warning = people.checked_warning(connection, call)
        where = f" in #{connection.record.listed_channel(call.channel_id).name}" if call.channel_id else ""
        change = f"Let {_KINDS[call.kind]} {people.known_name(connection, call.id)} ({call.id}) talk to it{where}"
        return Confirmation([change, *filter(None, [warning])])

    def approve(self, call: calls.ApprovePending, crew: CrewRecord) -> Need:
        connection = self._connections.get(crew.id)
        return Need.NEVER if connection and connection.record.step is Step.OWNER else Need.PERSON

    def set_channel(self, call: calls.SetChannel, crew: CrewRecord) -> Need | Confirmation:
        if call.mode == "off":
            return Need.ANY_TURN
        if not (connection := self._connections.get(crew.id)):
            return Need.PERSON
        channel = f"#{places.channel_after(connection, call).name} ({call.channel_id})"
        if call.mode == "all":
            return Confirmation([f"Listen to every message in {channel}"])
        is_removed = call.channel_id in connection.record.removed_channel_ids
        return Confirmation([f"Put the removed channel {channel} back"]) if is_removed else Need.PERSON


def _unless_off(mode: str, change: str) -> Need | Confirmation:
    return Need.ANY_TURN if mode == "off" else Confirmation([change])


def _refuse_token(call: calls.ConnectChat, caller: Caller) -> list[TaskRecord]:
    """It cannot wait for the owner like other calls: a request is stored with the call's fields."""
    raise CockpitError(Code.FORBIDDEN, "Only the owner may enter a bot's token, not a task.")
