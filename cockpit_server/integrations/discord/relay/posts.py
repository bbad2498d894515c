"""The relay's stored state. A new field needs a default."""

import secrets

from pydantic import Field

from cockpit_server.core.store.store import Store
from cockpit_server.protocol.asks import Ask
from cockpit_server.protocol.model import Model


class Route(Model):
    channel_id: str
    allowed_user_id: str
    forward_media: bool = False


class Reply(Model):
    """What has been chosen or written for one question, and not yet submitted."""

    choices: list[int] = []  # from 0
    text: str = ""

    def __bool__(self) -> bool:
        return bool(self.choices or self.text)


class Post(Model):
    ask: Ask
    channel_id: str
    nonce: str = Field(default_factory=lambda: secrets.token_hex(12))  # Discord ignores a quick repeat of it
    was_attempted: bool = False  # stored before the request is sent, since the post may exist without a `message_id`
    message_id: str | None = None
    page: int = 0  # the question that it shows
    replies: dict[int, Reply] = {}  # by question
    revision: int = 1
    shown_revision: int = 0

    @property
    def is_due(self) -> bool:
        return self.shown_revision != self.revision


class PostStore:
    def __init__(self, store: Store) -> None:
        self.route: Route | None = None  # None while the relay is off
        self.by_ask: dict[str, Post] = {}  # oldest first
        self._store = store

    async def load(self) -> None:
        for (body,) in await self._store.read("SELECT body FROM relays"):
            self.route = Route.model_validate_json(body)
        for ask_id, body in await self._store.read("SELECT ask_id, body FROM relay_posts ORDER BY rowid"):
            self.by_ask[ask_id] = Post.model_validate_json(body)

    def set_route(self, route: Route | None) -> None:
        self.route = route
        self._store.write("DELETE FROM relays")
        if route:
            self._store.write("INSERT INTO relays VALUES ('discord', ?)", route.model_dump_json())

    def add(self, post: Post) -> None:
        self.by_ask[post.ask.id] = post
        self._store.write("INSERT INTO relay_posts VALUES (?, ?)", post.ask.id, post.model_dump_json())

    def save(self, post: Post) -> None:
        if self.contains(post):
            self._store.write("UPDATE relay_posts SET body = ? WHERE ask_id = ?", post.model_dump_json(), post.ask.id)

    def remove(self, post: Post) -> None:
        if self.contains(post):
            del self.by_ask[post.ask.id]
            self._store.write("DELETE FROM relay_posts WHERE ask_id = ?", post.ask.id)

    def contains(self, post: Post) -> bool:
        """A post may have been removed while a request was under way."""
        return self.by_ask.get(post.ask.id) is post
