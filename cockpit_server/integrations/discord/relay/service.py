"""Keeps the posts in the channel up to date with the Asks, and serves the relay's operations.

What a post should show is stored in the same transaction as the change to its Ask. A single worker then updates
Discord and retries until it succeeds, so that no update overtakes another and none is lost.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from cockpit_server.core.background import Background
from cockpit_server.core.dispatch import Caller, Handlers
from cockpit_server.features.asks import Asks
from cockpit_server.integrations.discord.client.logins import ASK_RELAY, Logins
from cockpit_server.integrations.discord.client.models import Upload
from cockpit_server.integrations.discord.relay import cards
from cockpit_server.integrations.discord.relay.posts import Post, PostStore, Route
from cockpit_server.protocol import limits
from cockpit_server.protocol.asks import Ask, AskStatus
from cockpit_server.protocol.backoff import Backoff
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

if TYPE_CHECKING:
    from cockpit_server.integrations.discord.relay.channel import Channel

log = logging.getLogger(__name__)
PAUSES_SECONDS: tuple[float, ...] = (2, 5, 15, 60, 300)  # after each failed round in a row
_WITHDRAWAL_SECONDS = 10
_UPLOAD_BYTES = 10 * limits.MIB  # the limit that holds in every Discord server


class Relay:
    def __init__(self, asks: Asks, logins: Logins) -> None:
        self.asks, self.logins, self.store = asks, logins, asks.tasks.store
        self.posts = PostStore(self.store)
        self.gateway = logins.gateway(ASK_RELAY, reads_messages=False)
        self.last_error: CockpitError | None = None  # why the last round left something undone
        self._has_work = asyncio.Event()
        self._background = Background()
        self.gateway.on_change = self._has_work.set
        asks.observers.add(self._on_ask_changed)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        if self.posts.route:
            self.gateway.start()
        self._background.start(self._work())
        try:
            yield
        finally:
            await self._background.cancel()
            await self.gateway.close()

    def connect(self, route: Route) -> None:
        """Posts that have already been made stay in their old channel."""
        self.posts.set_route(route)
        for post in list(self.posts.by_ask.values()):
            if post.message_id is None and post.channel_id != route.channel_id:
                self.posts.remove(post)
        for ask in self.asks.open.values():
            self._on_ask_changed(ask)
        self.last_error = None
        self.gateway.start()
        self._has_work.set()

    async def withdraw(self) -> None:
        """Forget all posts, and try for a short time to remove their controls, which would no longer work."""
        forgotten = self.forget_posts()
        with suppress(TimeoutError):
            async with asyncio.timeout(_WITHDRAWAL_SECONDS):
                for post in forgotten:
                    is_open = post.ask.status is AskStatus.PENDING
                    with suppress(CockpitError):
                        if post.message_id:
                            card = cards.withdrawn(post.ask) if is_open else cards.card(post)
                            await self.channel(post.channel_id).update(post.message_id, card)

    def forget_posts(self) -> list[Post]:
        posts = list(self.posts.by_ask.values())
        for post in posts:
            self.posts.remove(post)
        return posts

    def revise(self, post: Post) -> None:
        post.revision += 1
        self.posts.save(post)
        self._has_work.set()

    def channel(self, channel_id: str) -> "Channel":
        bot = self.gateway.bot  # refuses unless discord.py is loaded
        from cockpit_server.integrations.discord.relay.channel import Channel

        return Channel(bot, channel_id)

    def _on_ask_changed(self, ask: Ask) -> None:
        post, is_open = self.posts.by_ask.get(ask.id), ask.status is AskStatus.PENDING
        if post and not is_open:
            post.ask = ask.model_copy()
            self.revise(post)
        elif is_open and self.posts.route and not (post or ask.owner_only):
            self.posts.add(Post(ask=ask.model_copy(), channel_id=self.posts.route.channel_id))
            self._has_work.set()

    async def _work(self) -> None:
        backoff = Backoff(PAUSES_SECONDS)
        while True:
            self._has_work.clear()
            self.last_error = await self._update_due_posts() if self.gateway.is_usable else None
            if not self.last_error:
                backoff.reset()
            pause = backoff.next_delay() if self.last_error else None
            with suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await self._has_work.wait()

    async def _update_due_posts(self) -> CockpitError | None:
        """A failure with one post does not hold up the others. Returns the last failure."""
        last_error = None
        for post in [post for post in self.posts.by_ask.values() if post.is_due]:
            try:
                await self._sync_post(post)
            except CockpitError as error:
                log.warning("The post of %s is not up to date: %s", post.ask.id, error.message)
                last_error = error
        return last_error

    async def _sync_post(self, post: Post) -> None:
        channel = self.channel(post.channel_id)
        if post.was_attempted and post.message_id is None:
            with _ignoring_lost_access():
                post.message_id = await channel.find(post.ask.id)
        if post.message_id:
            await self._update(channel, post, post.message_id)
        elif post.ask.status is AskStatus.PENDING:
            await self._post(channel, post)
        else:
            post.shown_revision = post.revision  # it ended before anybody saw it
        if post.is_due or post.ask.status is AskStatus.PENDING:
            self.posts.save(post)
        else:
            self.posts.remove(post)

    async def _post(self, channel: "Channel", post: Post) -> None:
        route = self.posts.route
        uploads = await asyncio.to_thread(_uploads, post.ask, route is not None and route.forward_media)
        post.was_attempted = True
        self.posts.save(post)
        await self.store.settled()
        if route and self.posts.contains(post) and post.ask.status is AskStatus.PENDING:
            revision = post.revision
            post.message_id = await channel.post(cards.card(post), route.allowed_user_id, uploads, post.nonce)
            post.shown_revision = revision

    async def _update(self, channel: "Channel", post: Post, message_id: str) -> None:
        revision, card = post.revision, cards.card(post)
        await self.store.settled()
        if self.posts.contains(post):
            with _ignoring_lost_access():  # a post that somebody deleted is not made again
                await channel.update(message_id, card)
        post.shown_revision = revision


@contextmanager
def _ignoring_lost_access() -> Iterator[None]:
    try:
        yield
    except CockpitError as error:
        if error.code not in (Code.NOT_FOUND, Code.MISSING_PERMISSION):
            raise


def _uploads(ask: Ask, with_media: bool) -> list[Upload]:
    """The files to attach to a post, as many as fit into one message."""
    text = cards.whole_text(ask)
    uploads = [Upload(cards.WHOLE_TEXT_FILE, text.encode())] if text else []
    for media in ask.media if with_media else ():
        if sum(len(upload.content) for upload in uploads) + media.size <= _UPLOAD_BYTES:
            with suppress(OSError):  # the file is deleted when the Ask ends
                uploads.append(Upload(media.name, Path(media.path).read_bytes()))
    return uploads


handlers = Handlers[Relay]()


@handlers.operation
async def get_relay(relay: Relay, get: GetRelay, caller: Caller) -> RelayStatus:
    return _status(relay, get.verbose)


@handlers.operation
async def connect_relay(relay: Relay, connect: ConnectRelay, caller: Caller) -> RelayStatus:
    async with _lock(relay):
        old, account = relay.posts.route, relay.logins.account(ASK_RELAY)
        if not (old or (connect.token is not None and connect.channel_id and connect.allowed_user_id)):
            raise CockpitError(Code.OPTION_REQUIRED, "The relay needs a bot's token, --channel and --allowed-user.")
        route = Route(**dict(old or {}) | connect.model_dump(by_alias=False, exclude_none=True, exclude={"token"}))
        if connect.token is not None:
            signed_in = await relay.logins.sign_in(ASK_RELAY, connect.token, reads_messages=False)
            relay.gateway.stop()
            if account and account.application_id != signed_in.application_id:
                relay.forget_posts()  # a bot can neither edit another's posts nor receive their clicks
        relay.connect(route)
    return _status(relay)


@handlers.operation
async def disconnect_relay(relay: Relay, _: DisconnectRelay, caller: Caller) -> RelayStatus:
    async with _lock(relay):
        relay.posts.set_route(None)
        relay.logins.sign_out(ASK_RELAY)
        await relay.withdraw()
        relay.gateway.stop()
    return _status(relay)


@handlers.operation
async def try_relay(relay: Relay, _: TryRelay, caller: Caller) -> SentTrial:
    if not (route := relay.posts.route):
        raise CockpitError(Code.RELAY_NOT_CONNECTED, "The relay is off. See `cockpit ask relay connect --help`.")
    text = f"<@{route.allowed_user_id}> Cockpit will post its Asks here."
    return SentTrial(channel_id=route.channel_id, message_id=await relay.gateway.bot.api.send(route.channel_id, text))


def _lock(relay: Relay) -> asyncio.Lock:
    return relay.asks.tasks.lock("relay")


def _status(relay: Relay, verbose: bool = False) -> RelayStatus:
    route, account, gateway = relay.posts.route, relay.logins.account(ASK_RELAY), relay.gateway
    state: Literal["disconnected", "connecting", "connected", "error"] = gateway.state.value
    if not (route and account) or state == "disconnected":
        return RelayStatus(state="off")
    error, posts = gateway.error or relay.last_error, relay.posts.by_ask.values()
    listed = [RelayedAsk(ask_id=post.ask.id, channel_id=post.channel_id, message_id=post.message_id) for post in posts]
    return RelayStatus(
        **dict(route),
        state=state,
        error=RelayProblem(code=error.code, message=error.message) if error else None,
        account=account.name,
        invite_url=relay.logins.invite_url(ASK_RELAY),
        waiting=sum(post.is_due for post in posts),
        posts=listed if verbose else None,
    )
