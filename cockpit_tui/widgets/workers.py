"""Background workers that belong to a widget and end with it."""

from collections.abc import Awaitable, Callable
from typing import TypeVarTuple, cast

from textual.dom import DOMNode

Arguments = TypeVarTuple("Arguments")


def start(
    owner: DOMNode, work: Callable[[*Arguments], Awaitable[None]], *arguments: *Arguments, group: str = ""
) -> None:
    """Start a worker. If it has a `group`, it replaces the owner's earlier worker in that group."""

    async def run() -> None:
        await work(*arguments)

    # Textual also accepts a function. A coroutine would cause a warning if it were cancelled before it began.
    owner.run_worker(cast(Awaitable[None], run), group=group or "default", exclusive=bool(group))


class Reloader:
    """Runs one `load` at a time. However many requests arrive during a load, one more load follows it."""

    def __init__(self, owner: DOMNode, load: Callable[[], Awaitable[None]]) -> None:
        self._owner = owner
        self._load = load
        self._is_stale = self._is_loading = False

    def request(self) -> None:
        self._is_stale = True
        if not self._is_loading:
            self._is_loading = True
            start(self._owner, self._run)

    async def _run(self) -> None:
        while self._is_stale:
            self._is_stale = False
            await self._load()
        self._is_loading = False
