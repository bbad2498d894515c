"""Declare handlers. The type of a handler's second parameter says which operation it serves.

handlers = Handlers[Settings]()

@handlers.operation
async def get_setting(settings: Settings, get: GetSetting, caller: Caller) -> Setting: ...
"""

from collections.abc import AsyncGenerator, Awaitable, Callable
from inspect import signature
from typing import Any, Generic, TypeVar

from cockpit_server.core.dispatch.callers import Caller
from cockpit_server.protocol.operation import Call

Service = TypeVar("Service")
Served = TypeVar("Served", bound=Call[Any])


class Handlers(Generic[Service]):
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
