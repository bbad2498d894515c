import asyncio

from cockpit_server.core.dispatch.callers import Caller
from cockpit_server.core.dispatch.handlers import Handlers
from cockpit_server.integrations.discord.client.logins import ASK_RELAY
from cockpit_server.integrations.discord.relay.posts import Route
from cockpit_server.integrations.discord.relay.service import Relay
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations.relay import (
    ConnectRelay,
    DisconnectRelay,
    GetRelay,
    RelayedAsk,
    RelayProblem,
    RelayStatus,
    SentTrial,
    TryRelay,
)

handlers = Handlers[Relay]()


@handlers.operation
async def get_relay(relay: Relay, get: GetRelay, caller: Caller) -> RelayStatus:
    return _status(relay, get.verbose)


@handlers.operation
async def connect_relay(relay: Relay, connect: ConnectRelay, caller: Caller) -> RelayStatus:
    async with _changing(relay):
        old, account = relay.posts.route, relay.chat.account(ASK_RELAY)
        if not (old or (connect.token is not None and connect.channel_id and connect.allowed_user_id)):
            raise CockpitError(Code.OPTION_REQUIRED, "The relay needs a bot's token, --channel and --allowed-user.")
        route = Route(**dict(old or {}) | connect.model_dump(by_alias=False, exclude_none=True, exclude={"token"}))
        if connect.token is not None:
            signed_in = await relay.chat.sign_in(ASK_RELAY, connect.token, reads_messages=False)
            relay.link.stop()
            if account and account.application_id != signed_in.application_id:
                relay.forget_posts()  # a bot can neither edit another's posts nor hear of their use
        relay.connect(route)
    return _status(relay)


@handlers.operation
async def disconnect_relay(relay: Relay, _: DisconnectRelay, caller: Caller) -> RelayStatus:
    async with _changing(relay):
        relay.posts.set_route(None)
        relay.chat.sign_out(ASK_RELAY)
        await relay.withdraw()
        relay.link.stop()
    return _status(relay)


@handlers.operation
async def try_relay(relay: Relay, _: TryRelay, caller: Caller) -> SentTrial:
    if not (route := relay.posts.route):
        raise CockpitError(Code.RELAY_NOT_CONNECTED, "The relay is off. See `cockpit ask relay connect --help`.")
    text = f"<@{route.allowed_user_id}> Cockpit will post its Asks here."
    return SentTrial(channel_id=route.channel_id, message_id=await relay.link.bot.api.send(route.channel_id, text))


def _changing(relay: Relay) -> asyncio.Lock:
    return relay.asks.tasks.lock("relay")


def _status(relay: Relay, verbose: bool = False) -> RelayStatus:
    route, account, link = relay.posts.route, relay.chat.account(ASK_RELAY), relay.link
    if not (route and account) or link.state == "disconnected":
        return RelayStatus(state="off")
    error, posts = link.error or relay.problem, relay.posts.by_ask.values()
    listed = [RelayedAsk(ask_id=post.ask.id, channel_id=post.channel_id, message_id=post.message_id) for post in posts]
    return RelayStatus(
        **dict(route),
        state=link.state,
        error=RelayProblem(code=error.code, message=error.message) if error else None,
        account=account.name,
        invite_url=relay.chat.invite_url(ASK_RELAY),
        waiting=sum(post.is_due for post in posts),
        posts=listed if verbose else None,
    )
