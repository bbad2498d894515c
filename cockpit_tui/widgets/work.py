"""Work that goes on beside a widget, and ends with it."""

from collections.abc import Awaitable, Callable
from typing import TypeVarTuple, cast

from textual.dom import DOMNode

Arguments = TypeVarTuple("Arguments")


def start(
    owner: DOMNode, work: Callable[[*Arguments], Awaitable[None]], *arguments: *Arguments, group: str = ""
) -> None:
    """Work in a `group` replaces the owner's earlier work in it."""

    async def run() -> None:
        await work(*arguments)

    # A function, not a coroutine, which would warn if it were cancelled before it began. Textual takes either.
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
