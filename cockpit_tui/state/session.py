"""The state of one run of the app, which every pane and action receives, and its outbox for prompts."""

import asyncio
import uuid
import zlib
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import aclosing, suppress
from pathlib import Path

from cockpit_server.protocol.client import Client
from cockpit_server.protocol.errors import UNREACHABLE, CockpitError, Code
from cockpit_server.protocol.operation import Operation, Result, Subscription
from cockpit_server.protocol.operations.lifecycle import CreatedTask, CreateTask
from cockpit_server.protocol.operations.messages import SendMessage, SentMessage
from cockpit_server.protocol.operations.reading import GetTask
from cockpit_server.protocol.operations.specialists import Delegate
from cockpit_server.protocol.operations.talk import Said, Say
from cockpit_tui.state.connection import Connection, ServerStarter
from cockpit_tui.state.drafts import Drafts, PromptHistory
from cockpit_tui.state.guard import Clock, KeyGuard
from cockpit_tui.state.hosts import Hosts
from cockpit_tui.state.modes import Modes
from cockpit_tui.state.navigation import LastOpen, Navigation
from cockpit_tui.state.saved import SavedState
from cockpit_tui.state.server_state import ServerState
from cockpit_tui.state.signal import Signal

REWATCH_SECONDS = 0.25


class Outbox:
    """Sends prompts in the order typed, and never twice.

    A call may have taken effect even though the connection broke, so repeating it reuses its idempotency key.
    """

    def __init__(self, client: Client) -> None:
        self._client = client
        # One lock for each task or room, so that a slow one delays no other.
        self._locks = defaultdict[str | None, asyncio.Lock](asyncio.Lock)
        self._unconfirmed_keys: dict[str, str] = {}

    async def create(self, create: CreateTask, client: Client | None = None) -> CreatedTask:
        """Give `client` to create the task on another machine."""
        return await self._deliver(None, lambda key: create.model_copy(update={"create_key": key}), client)

    async def delegate(self, delegate: Delegate) -> CreatedTask:
        def keyed(key: str) -> Delegate:
            return delegate.model_copy(update={"task": delegate.task.model_copy(update={"create_key": key})})

        return await self._deliver(None, keyed)

    async def send(self, send: SendMessage) -> SentMessage:
        return await self._deliver(send.task_id, lambda key: send.model_copy(update={"send_key": key}))

    async def say(self, say: Say) -> Said:
        return await self._deliver(say.room_id, lambda key: say.model_copy(update={"send_key": key}))

    async def _deliver(
        self, target_id: str | None, keyed: Callable[[str], Operation[Result]], client: Client | None = None
    ) -> Result:
        async with self._locks[target_id]:
            contents = keyed("any").model_dump_json()
            key = self._unconfirmed_keys.pop(contents, uuid.uuid4().hex)
            try:
                return await (client or self._client).call(keyed(key))
            except CockpitError as error:
                if error.code in UNREACHABLE:
                    self._unconfirmed_keys[contents] = key
                raise


class Session:
    def __init__(
        self,
        client: Client,
        starter: ServerStarter,
        directory: Path,
        environment: Mapping[str, str],
        clock: Clock,
        keys: Mapping[str, str],
    ) -> None:
        self.client = client
        self.directory = directory
        self.environment = dict(environment)
        self.clock = clock
        self.keys = keys  # by action id, the key to name in a hint
        self.key_problems: list[str] = []  # problems with the `keys.*` settings
        self.keys_changed = Signal[[]]()
        self.state = ServerState()
        self.connection = Connection(client, starter, self.state)
        self.navigation = Navigation(self.state)
        self.hosts = Hosts(client, self.state, self.navigation, environment)
        self.outbox = Outbox(client)
        self.guard = KeyGuard(clock)
        self.modes = Modes(client, self.state)
        self.saved = SavedState(client.home)
        self.drafts = Drafts(self.saved)
        self.history = PromptHistory()
        # What belongs to no task is saved for the app's folder, so that it never turns up in another project.
        self.folder_subject = f"folder_{zlib.crc32(bytes(directory)):08x}"

    def subject_of(self, target_id: str | None) -> str:
        return target_id or self.folder_subject

    def last_open(self) -> LastOpen:
        return LastOpen(self.navigation, self.state, self.saved, self.folder_subject)

    def close(self) -> None:
        self.saved.close()
        self.drafts.delete_unused_images()

    async def watch(self, subscription: Subscription[Result]) -> AsyncIterator[Result]:
        """Follow a task's channel, and subscribe again if it drops this client. It ends with the task or the server."""
        with suppress(CockpitError):
            while True:
                async with aclosing(self.client.follow(subscription)) as items:
                    async for item in items:
                        yield item
                await asyncio.sleep(REWATCH_SECONDS)

    def shorten(self, path: str) -> str:
        """A path as a person would type it."""
        home = self.environment.get("HOME")
        return str("~" / Path(path).relative_to(home)) if home and Path(path).is_relative_to(home) else path

    def resolve(self, typed: str, folder: Path | None = None) -> str:
        """The absolute path that a person means by `typed`, in `folder` or else in the app's own."""
        first, _, rest = typed.partition("/")
        home = self.environment.get("HOME")
        return str(Path(home, rest) if home and first == "~" else (folder or self.directory) / typed)

    async def forget_if_removed(self, task_id: str) -> None:
        """Delete what is saved for a task, unless it has only left the list because its machine is out of reach."""
        try:
            await self.client.call(GetTask(task_id=task_id, turns=0))
        except CockpitError as error:
            if error.code == Code.TASK_NOT_FOUND:
                self.saved.forget(task_id)
