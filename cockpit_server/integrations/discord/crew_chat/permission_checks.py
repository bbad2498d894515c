"""Which changes to its own chat connection a Crew may make in which turn, and which the owner must confirm."""

from typing import NoReturn

from cockpit_server.core.dispatch import Caller
from cockpit_server.integrations.discord.crew_chat import audience
from cockpit_server.integrations.discord.crew_chat.connection import Connection
from cockpit_server.integrations.discord.crew_chat.service import CrewChats
from cockpit_server.protocol.chats import Step
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations import chats as calls
from cockpit_server.protocol.rights import ForCrew
from cockpit_server.tasks.permission_checks import Checks, Confirmation

_KINDS = {"group": "the role", "crew": "the bot or webhook"}


def register(checks: Checks, chats: CrewChats) -> None:
    of_crew = _CrewChecks(chats)
    checks.crew[calls.AddPerson] = of_crew.add_person
    checks.crew[calls.ApprovePending] = of_crew.approve
    checks.crew[calls.SetChannel] = of_crew.set_channel
    checks.crew[calls.SetDirectMode] = lambda call, _: _unless_off(call.mode, "Listen to direct messages")
    checks.crew[calls.SetOtherMode] = lambda call, _: _unless_off(call.mode, "Answer mentions in unlisted channels")
    checks.escalation[calls.ConnectChat] = _refuse_token


class _CrewChecks:
    """If the Crew has no connection, a call passes these checks, and its handler reports the error."""

    def __init__(self, chats: CrewChats) -> None:
        self._chats = chats

    def _connection(self, caller: Caller) -> Connection | None:
        return self._chats.connections.get(self._chats.crews.store.find(None, caller).id)

    def add_person(self, call: calls.AddPerson, caller: Caller) -> ForCrew | Confirmation:
        if not (connection := self._connection(caller)):
            return ForCrew.PERSONS_TURN
        if call.kind == "user":
            return ForCrew.NEVER if audience.names_the_owner(connection, call) else ForCrew.PERSONS_TURN
        warning = audience.checked_warning(connection, call)
        where = f" in #{connection.record.listed_channel(call.channel_id).name}" if call.channel_id else ""
        change = f"Let {_KINDS[call.kind]} {audience.known_name(connection, call.id)} ({call.id}) talk to it{where}"
        return Confirmation([change, *filter(None, [warning])])

    def approve(self, call: calls.ApprovePending, caller: Caller) -> ForCrew:
        connection = self._connection(caller)
        return ForCrew.NEVER if connection and connection.record.step is Step.OWNER else ForCrew.PERSONS_TURN

    def set_channel(self, call: calls.SetChannel, caller: Caller) -> ForCrew | Confirmation:
        if call.mode == "off":
            return ForCrew.ANY_TURN
        if not (connection := self._connection(caller)):
            return ForCrew.PERSONS_TURN
        channel = f"#{audience.channel_after(connection, call).name} ({call.channel_id})"
        if call.mode == "all":
            return Confirmation([f"Listen to every message in {channel}"])
        is_removed = call.channel_id in connection.record.removed_channel_ids
        return Confirmation([f"Put the removed channel {channel} back"]) if is_removed else ForCrew.PERSONS_TURN


def _unless_off(mode: str, change: str) -> ForCrew | Confirmation:
    return ForCrew.ANY_TURN if mode == "off" else Confirmation([change])


def _refuse_token(call: calls.ConnectChat, caller: Caller) -> NoReturn:
    """This call cannot wait for approval like others, because a request is stored with its fields, and so the token."""
    raise CockpitError(Code.FORBIDDEN, "Only the owner may enter a bot's token, not a task.")
