"""The operations of the guided set-up: read the guide, enter a token, invite the bot and name the owner."""

from cockpit_server.core.dispatch import Caller, Handlers
from cockpit_server.integrations.discord.crew_chat import audience
from cockpit_server.integrations.discord.crew_chat.record import ConnectionRecord
from cockpit_server.integrations.discord.crew_chat.service import CrewChats
from cockpit_server.protocol.chats import Step
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations import chats as operations
from cockpit_server.protocol.operations.chats import Cancelled, ConnectionDetail, Disconnected, Invite

handlers = Handlers[CrewChats]()


@handlers.operation
async def begin(chats: CrewChats, call: operations.BeginSetup, caller: Caller) -> ConnectionDetail:
    crew = chats.crews.store.find(call.crew, caller)
    connection = chats.connections.get(crew.id) or chats.add(crew, ConnectionRecord())
    chats.token_changes.pop(crew.id, None)
    connection.go_to_step(Step.GUIDE)
    return connection.detail()


@handlers.operation
async def advance(chats: CrewChats, call: operations.AdvanceSetup, caller: Caller) -> ConnectionDetail:
    connection = chats.find(call, caller)
    match step := connection.record.step:
        case Step.TOKEN if not connection.account:
            raise CockpitError(Code.CREDENTIALS_REQUIRED, "Enter the bot's token first, with `cockpit crew connect`.")
        case Step.INVITE if not connection.servers:
            raise CockpitError(Code.SETUP_STEP_INVALID, "Add the bot to a server first. See `cockpit crew invite-url`.")
        case Step.INVITE | Step.GUIDE | Step.TOKEN:
            connection.go_to_step(Step(step + 1))
        case Step.OWNER:
            audience.finish_setup(connection)
        case Step.DONE:
            raise CockpitError(Code.SETUP_STEP_INVALID, "The set-up is finished.")
    return connection.detail()


@handlers.operation
async def redo(chats: CrewChats, call: operations.RedoSetup, caller: Caller) -> ConnectionDetail:
    connection = chats.find(call, caller)
    if not Step.GUIDE <= call.step <= (reached := min(connection.record.step, Step.OWNER)):
        raise CockpitError(Code.SETUP_STEP_INVALID, f"The set-up can go back to the steps 1 to {reached}.")
    if call.step <= Step.TOKEN:
        chats.token_changes.pop(connection.crew.id, None)
    connection.go_to_step(Step(call.step))
    connection.record.earlier_servers = [server.id for server in connection.servers]
    connection.save()
    return connection.detail()


@handlers.operation
async def connect(chats: CrewChats, call: operations.ConnectChat, caller: Caller) -> ConnectionDetail:
    crew = chats.crews.store.find(call.crew, caller)
    change = chats.token_changes[crew.id] = object()

    def is_wanted() -> bool:
        return chats.token_changes.get(crew.id) is change

    try:
        await chats.logins.sign_in(crew.id, call.token, reads_messages=True, is_wanted=is_wanted)
    finally:
        if is_wanted():
            del chats.token_changes[crew.id]
    connection = chats.connections.get(crew.id) or chats.add(crew, ConnectionRecord())
    connection.gateway.stop()
    connection.forget_avatar()
    connection.go_to_step(Step.DONE if connection.record.step is Step.DONE else Step.INVITE)
    return connection.detail()


@handlers.operation
async def cancel_token_change(chats: CrewChats, call: operations.CancelTokenChange, caller: Caller) -> Cancelled:
    if chats.token_changes.pop(chats.crews.store.find(call.crew, caller).id, None):
        return Cancelled(cancelled=True)
    chats.find(call, caller)
    return Cancelled(cancelled=False)


@handlers.operation
async def disconnect(chats: CrewChats, call: operations.DisconnectChat, caller: Caller) -> Disconnected:
    crew = chats.crews.store.find(call.crew, caller)
    if crew.id not in chats.token_changes:
        chats.find(call, caller)
    chats.remove(crew)
    chats.crews.store.save(crew)
    return Disconnected(crew_id=crew.id)


@handlers.operation
async def invite_url(chats: CrewChats, call: operations.GetInviteUrl, caller: Caller) -> Invite:
    return Invite(url=chats.logins.invite_url(chats.find(call, caller).crew.id))


@handlers.operation
async def answer_owner_step(chats: CrewChats, call: operations.AnswerOwnerStep, caller: Caller) -> ConnectionDetail:
    connection = chats.find(call, caller)
    record = connection.record
    if record.step is not Step.OWNER:
        raise CockpitError(Code.SETUP_STEP_INVALID, "The set-up is not at its owner step.")
    audience.check_pending(connection, call.user_id)
    if call.is_owner:
        audience.make_owner(connection, call.user_id)
    else:
        record.rejected_ids.append(call.user_id)
        record.candidate_id = None if record.candidate_id == call.user_id else record.candidate_id
        connection.save()
    return connection.detail()
