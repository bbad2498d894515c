"""One way to one machine."""

import json
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any

from cockpit_server.protocol.devices import host_unreachable
from cockpit_server.protocol.errors import CockpitError

CONNECT_SECONDS = 10
NO_SERVER = b"0"


class LinkCutError(Exception):
    """The call was sent, and its answer did not come."""


@dataclass(frozen=True)
class Request:
    path: str
    fields: dict[str, Any] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)


class Link(ABC):
    def __init__(self, name: str) -> None:
        self.name = name
        self.is_open = True

    @abstractmethod
    def _exchange(self, request: Request) -> AsyncGenerator[bytes, None]:
        """The HTTP status, then each line of the answer. They just end if the link is cut."""

    @abstractmethod
    async def close(self) -> None: ...

    async def call(self, request: Request) -> Any:
        async with aclosing(await self._begin(request)) as lines:
            return (await _next_json(lines))["data"]

    async def follow(self, request: Request) -> AsyncGenerator[Any, None]:
        return _items(await self._begin(request))

    async def _begin(self, request: Request) -> AsyncGenerator[bytes, None]:
        lines = self._exchange(request)
        if (status := await anext(lines, None)) == b"200":
            return lines
        async with aclosing(lines):
            if status == NO_SERVER:
                raise host_unreachable(self.name, "Cockpit is not running there. Run `cockpit serve --detach` on it")
            refusal = await _next_json(lines)
        raise CockpitError.from_json(refusal)


async def _next_json(lines: AsyncGenerator[bytes, None]) -> Any:
    try:
        return json.loads(await anext(lines, b""))
    except ValueError:
        raise LinkCutError from None


async def _items(lines: AsyncGenerator[bytes, None]) -> AsyncGenerator[Any, None]:
    async with aclosing(lines):
        while True:
            try:
                yield await _next_json(lines)
            except LinkCutError:
                return
