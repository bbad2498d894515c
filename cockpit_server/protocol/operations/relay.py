"""Have open Asks posted to a chat channel, and answered there."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operation import Change, Query
from cockpit_server.protocol.rights import ForTask, Rights

Platform = Literal["discord"]
ChatId = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[1-9][0-9]{0,19}$")]


class RelayedAsk(Model):
    ask_id: str
    channel_id: str
    message_id: str | None  # None until it is known to be posted


class RelayProblem(Model):
    code: str
    message: str


class RelayStatus(Model):
    platform: Platform = "discord"
    state: Literal["off", "connecting", "connected", "error"]
    error: RelayProblem | None = None  # of the connection, or else of the last attempt to post
    account: str | None = None
    invite_url: str | None = None
    channel_id: str | None = None
    allowed_user_id: str | None = None
    forward_media: bool = False
    waiting: int = 0  # posts and updates that Discord does not have yet
    posts: list[RelayedAsk] | None = Field(default=None, exclude_if=lambda posts: posts is None)


class GetRelay(Query[RelayStatus]):
    op = "relay.status"
    rights = Rights(task=ForTask.ALLOWED)
    verbose: bool = False


class ConnectRelay(Change[RelayStatus]):
    """The first call needs a token, a channel and a user. Later, None leaves a field as it is."""

    op = "relay.connect"
    token: str | None = Field(default=None, repr=False)
    channel_id: ChatId | None = None
    allowed_user_id: ChatId | None = None
    forward_media: bool | None = None


class DisconnectRelay(Change[RelayStatus]):
    """Turn it off, and delete its token."""

    op = "relay.disconnect"


class SentTrial(Model):
    channel_id: str
    message_id: str


class TryRelay(Change[SentTrial]):
    op = "relay.test"
