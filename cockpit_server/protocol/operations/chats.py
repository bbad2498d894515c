"""Connect a Crew to a chat, choose its people and places, and speak there. See `crew_chat/rights.py` for who may."""

from typing import Annotated, Generic, Literal

from pydantic import AfterValidator, Field

from cockpit_server.protocol.chats import (
    PLATFORM,
    ChatId,
    ChatMessage,
    ConnectionSettings,
    ConnectionStatus,
    Listed,
    MessageId,
    Mode,
    Pending,
    PersonKind,
)
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operation import AbsolutePath, Name, PromptText, Result
from cockpit_server.protocol.operations.crews import CrewChange, CrewQuery
from cockpit_server.protocol.rights import ForCrew, ForTask, InSupervised, Rights


def _supported(name: str) -> str:
    if (platform := name.strip().lower()) == PLATFORM:
        return platform
    code = Code.PLATFORM_UNAVAILABLE if platform in ("slack", "teams", "telegram") else Code.PLATFORM_INVALID
    raise CockpitError(code, f"A Crew connects only to {PLATFORM}, not to {name[:40]!r}.")


class OnPlatform(Model):
    platform: Annotated[str, AfterValidator(_supported)] = PLATFORM


class ChatQuery(CrewQuery[Result], OnPlatform, Generic[Result]):
    pass


class ChatChange(CrewChange[Result], OnPlatform, Generic[Result]):
    pass


class ConnectionDetail(Model):
    crew_id: str
    connection: ConnectionSettings
    status: ConnectionStatus
    warning: str | None = Field(default=None, exclude_if=lambda warning: warning is None)


class BeginSetup(ChatChange[ConnectionDetail]):
    """Add the connection, or take it back to its first step."""

    op = "crew.setup.begin"
    rights = Rights(task=ForTask.WITH_APPROVAL, crew=ForCrew.NEVER)


class AdvanceSetup(ChatChange[ConnectionDetail]):
    op = "crew.setup.next"
    rights = Rights(task=ForTask.WITH_APPROVAL, crew=ForCrew.NEVER)


class RedoSetup(ChatChange[ConnectionDetail]):
    op = "crew.setup.redo"
    rights = Rights(task=ForTask.WITH_APPROVAL, crew=ForCrew.NEVER)
    step: int


class Cancelled(Model):
    cancelled: bool


class CancelTokenChange(ChatChange[Cancelled]):
    op = "crew.setup.cancel"
    rights = Rights(task=ForTask.WITH_APPROVAL, crew=ForCrew.NEVER)


class AnswerOwnerStep(ChatChange[ConnectionDetail]):
    op = "crew.setup.owner"
    rights = Rights(task=ForTask.WITH_APPROVAL, crew=ForCrew.NEVER)
    user_id: ChatId
    is_owner: bool


class ConnectChat(ChatChange[ConnectionDetail]):
    """Check a bot's token, and keep it."""

    op = "crew.connect"
    rights = Rights(task=ForTask.CHECKED, crew=ForCrew.NEVER)
    token: str = Field(repr=False)


class Disconnected(Model):
    crew_id: str
    platform: str = PLATFORM
    removed: bool = True


class DisconnectChat(ChatChange[Disconnected]):
    op = "crew.disconnect"
    rights = Rights(task=ForTask.WITH_APPROVAL, crew=ForCrew.NEVER)


class Invite(Model):
    url: str


class GetInviteUrl(ChatQuery[Invite]):
    op = "crew.invite-url"
    rights = Rights(task=ForTask.ALLOWED, crew=ForCrew.READ)


class AddPerson(ChatChange[ConnectionDetail]):
    op = "crew.people.add"
    rights = Rights(task=ForTask.WITH_APPROVAL, crew=ForCrew.CHECKED)
    id: ChatId
    kind: PersonKind = "user"
    label: Name | None = None
    channel_id: ChatId | None = None  # only there
    confirm: bool = False  # that everyone in a server, or a bot, may talk


class RemovePerson(ChatChange[ConnectionDetail]):
    op = "crew.people.remove"
    rights = Rights(task=ForTask.WITH_APPROVAL, crew=ForCrew.ANY_TURN)
    id: ChatId
    channel_id: ChatId | None = None


class MarkOwner(ChatChange[ConnectionDetail]):
    op = "crew.people.owner"
    rights = Rights(task=ForTask.WITH_APPROVAL, crew=ForCrew.NEVER)
    user_id: ChatId
    is_owner: bool = True


class PendingPeople(Model):
    pending: list[Pending]


class ListPending(ChatQuery[PendingPeople]):
    op = "crew.pending.list"
    rights = Rights(task=ForTask.ALLOWED, crew=ForCrew.READ)


class ApprovePending(ChatChange[ConnectionDetail]):
    op = "crew.pending.approve"
    rights = Rights(task=ForTask.WITH_APPROVAL, crew=ForCrew.CHECKED)
    user_id: ChatId


class DenyPending(ChatChange[ConnectionDetail]):
    op = "crew.pending.deny"
    rights = Rights(task=ForTask.WITH_APPROVAL, crew=ForCrew.ANY_TURN)
    user_id: ChatId


class SetChannel(ChatChange[ConnectionDetail]):
    op = "crew.place.set"
    rights = Rights(task=ForTask.WITH_APPROVAL, crew=ForCrew.CHECKED)
    channel_id: ChatId
    mode: Mode
    name: Name | None = None  # these two for when Discord cannot be asked
    workspace_id: ChatId | None = None


class RemoveChannel(ChatChange[ConnectionDetail]):
    op = "crew.place.remove"
    rights = Rights(task=ForTask.WITH_APPROVAL, crew=ForCrew.ANY_TURN)
    channel_id: ChatId


class SetDirectMode(ChatChange[ConnectionDetail]):
    op = "crew.place.dm"
    rights = Rights(task=ForTask.WITH_APPROVAL, crew=ForCrew.CHECKED)
    mode: Literal["all", "off"]


class SetOtherMode(ChatChange[ConnectionDetail]):
    op = "crew.place.other"
    rights = Rights(task=ForTask.WITH_APPROVAL, crew=ForCrew.CHECKED)
    mode: Literal["mention", "off"]


class Channels(Model):
    channels: list[Listed]


class ListChannels(ChatQuery[Channels]):
    op = "crew.channels"
    rights = Rights(task=ForTask.ALLOWED, crew=ForCrew.READ)


class Groups(Model):
    groups: list[Listed]


class ListGroups(ChatQuery[Groups]):
    op = "crew.groups"
    rights = Rights(task=ForTask.ALLOWED, crew=ForCrew.READ)


class Posted(Model):
    message_ids: list[MessageId]


class Speech(CrewChange[Posted]):
    """If it fails half-way, the error holds what was posted and what was not."""

    text: PromptText = ""
    files: Annotated[list[AbsolutePath], Field(max_length=100)] = []


class Reply(Speech):
    """Answer a chat message, in the thread that was started for it or else in its place."""

    op = "crew.reply"
    rights = Rights(task=ForTask.WITH_APPROVAL, supervised=InSupervised.NEVER_ASKS, crew=ForCrew.SESSION_ONLY)
    message_id: MessageId


class Post(Speech):
    op = "crew.post"
    rights = Rights(task=ForTask.WITH_APPROVAL, supervised=InSupervised.NEVER_ASKS, crew=ForCrew.SESSION_ONLY)
    place_id: ChatId


class NewThread(Model):
    place_id: ChatId


class StartThread(CrewChange[NewThread]):
    op = "crew.thread"
    rights = Rights(task=ForTask.WITH_APPROVAL, supervised=InSupervised.NEVER_ASKS, crew=ForCrew.SESSION_ONLY)
    channel_id: ChatId
    name: PromptText


class History(Model):
    messages: list[ChatMessage]


class ReadHistory(CrewQuery[History]):
    """The latest messages, oldest first."""

    op = "crew.history"
    rights = Rights(task=ForTask.ALLOWED, crew=ForCrew.SESSION_ONLY)
    place_id: ChatId
    limit: Annotated[int, Field(ge=1)] = 50
