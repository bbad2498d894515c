"""Takes a call from any transport through the policies to its handler, and answers once its change is on disk."""

import asyncio
import hashlib
import logging
import secrets
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from inspect import signature
from typing import Any, Generic, TypeVar, cast

from cockpit_server.core.background import Background
from cockpit_server.core.journal import Journal
from cockpit_server.core.store.files import naming_disk_errors
from cockpit_server.core.store.store import Store
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.mailbox import Origin, OriginKind
from cockpit_server.protocol.operation import Call, Change, Operation, Result, Role, Subscription


@dataclass(frozen=True)
class Caller:
    role: Role
    task_id: str | None = None
    device: str | None = None  # set if the call comes from another machine, and tells one such caller from the next
    is_command: bool = False  # a paired device calls for a `--host` command, and not for its screen
    # Of the command line that the call comes from, if the launcher forwarded one.
    argv: tuple[str, ...] | None = field(default=None, compare=False, repr=False)
    directory: str | None = field(default=None, compare=False, repr=False)

    @property
    def origin(self) -> Origin:
        return Origin(kind=OriginKind.AGENT if self.task_id else OriginKind.USER, task_id=self.task_id)

    def acting_task(self, named: str | None) -> str:
        """The task that a call is made for. The owner may name any; a task is always itself."""
        if self.task_id and named not in (None, self.task_id):
            raise CockpitError(Code.FORBIDDEN, f"{self.task_id} cannot act in the name of {named}.")
        if task_id := self.task_id or named:
            return task_id
        raise CockpitError(Code.TASK_CONTEXT_REQUIRED, "This shell is not inside a Cockpit task, and none was named.")


def keyed_id(prefix: str, scope: object, key: str | None) -> str:
    """Return the same id for the same scope and key, or a random id without a key."""
    seed = f"{scope} {key}".encode() if key else secrets.token_bytes()
    return f"{prefix}_{hashlib.sha256(seed).hexdigest()[:12]}"


Service = TypeVar("Service")
Served = TypeVar("Served", bound=Call[Any])


class Handlers(Generic[Service]):
    """A module's handlers. The type of a handler's second parameter says which operation it serves.

    handlers = Handlers[Settings]()

    @handlers.operation
    async def get_setting(settings: Settings, get: GetSetting, caller: Caller) -> Setting: ...
    """

    def __init__(self) -> None:
        self.by_call: dict[type[Call[Any]], Callable[[Service, Any, Caller], Awaitable[Any]]] = {}

    def operation(self, handler: Callable[[Service, Served, Caller], Awaitable[object]]) -> None:
        served = list(signature(handler).parameters.values())[1].annotation
        self.by_call[served] = handler

    def subscription(
        self, handler: Callable[[Service, Served, Caller], Awaitable[AsyncGenerator[object, None]]]
    ) -> None:
        """The handler refuses, or returns the generator: so a refusal comes before the stream has begun."""
        self.operation(handler)


log = logging.getLogger(__name__)
RETRY_WINDOW_SECONDS = 60

# Runs before the handler. It may refuse the call, or hold it until the owner has agreed.
Policy = Callable[[Call[Any], Caller], Awaitable[None]]


class Dispatcher:
    def __init__(self, store: Store, check_caller: Callable[[type[Call[Any]], Caller], None]) -> None:
        self.calls: dict[str, type[Call[Any]]] = {}
        self.policies: list[Policy] = []
        self.check_caller = check_caller  # refuses a caller whose role may never make the call
        # Like a policy, but for the path of a file that the launcher reads or that a policy has found by name.
        self.check_input: Callable[[str, Caller], Awaitable[None]] = lambda *_: asyncio.sleep(0)
        self._store = store
        self._journal = Journal(store)
        self._handlers: dict[str, Callable[[Any, Caller], Awaitable[Any]]] = {}
        self._recent_changes: dict[str | None, asyncio.Task[Any]] = {}
        self._background = Background()

    def mount(self, service: Service, *declared: Handlers[Service]) -> None:
        for handlers in declared:
            for call, handler in handlers.by_call.items():
                self.calls[call.op] = call
                self._handlers[call.op] = partial(handler, service)

    async def call(
        self,
        operation: Operation[Result],
        caller: Caller,
        request_id: str | None = None,
        first_sent_at: float | None = None,
    ) -> Result:
        """A client that repeats a call, because it got no answer, says when it first sent it."""
        if not isinstance(operation, Change):
            await self._admit(operation, caller)
            return cast(Result, await self._settle(self._handle(operation, caller)))
        # A keyed change recognises a repeat itself.
        key = _change_key(operation, caller, request_id) if request_id and not operation.is_keyed else None
        is_inherited = first_sent_at is not None and first_sent_at < self._journal.started_at
        if key and is_inherited and key not in self._recent_changes:
            earlier: Result | None = await self._journal.earlier_result(key, operation)
            if earlier is not None:
                return earlier
        if key not in self._recent_changes:
            await self._admit(operation, caller)
        # Once admitted, a change runs to its end even if its client leaves, and a retry joins it.
        job = self._recent_changes.get(key) or self._start(operation, caller, key)
        return cast(Result, await asyncio.shield(job))

    async def follow(self, subscription: Subscription[Result], caller: Caller) -> AsyncGenerator[Result, None]:
        await self._admit(subscription, caller)
        return cast(AsyncGenerator[Result, None], await self._settle(self._handle(subscription, caller)))

    async def finish_changes(self) -> None:
        await self._background.join()

    async def close(self) -> None:
        await self._background.cancel()

    def _start(self, change: Change[Any], caller: Caller, key: str | None) -> asyncio.Task[Any]:
        async def run() -> object:
            return await self._settle(self._journal.run(key, change, partial(self._handle, change, caller)))

        job = self._background.start(run())
        if key:
            self._recent_changes[key] = job
            job.add_done_callback(lambda _: job.get_loop().call_later(RETRY_WINDOW_SECONDS, self._forget, key))
        return job

    def _forget(self, key: str) -> None:
        del self._recent_changes[key]
        self._journal.unmark(key)

    async def _admit(self, call: Call[Any], caller: Caller) -> None:
        self.check_caller(type(call), caller)
        with _naming_failures(call):
            for policy in self.policies:
                await policy(call, caller)

    async def _handle(self, call: Call[Any], caller: Caller) -> object:
        with _naming_failures(call):
            return await self._handlers[call.op](call, caller)

    async def _settle(self, handling: Awaitable[object]) -> object:
        try:
            return await handling
        finally:
            await self._store.settled()


def _change_key(change: Change[Any], caller: Caller, request_id: str) -> str:
    return hashlib.sha256(
        ascii((caller.role, caller.task_id, caller.device, caller.is_command, change.op, request_id)).encode()
    ).hexdigest()


@contextmanager
def _naming_failures(call: Call[Any]) -> Iterator[None]:
    try:
        with naming_disk_errors(Code.DISK_ERROR):
            yield
    except CockpitError:
        raise
    except Exception as error:
        log.exception("Unexpected error in %s", call.op)
        raise CockpitError(Code.INTERNAL_ERROR, f"{call.op} failed: {error!r}. See server.log.") from error
