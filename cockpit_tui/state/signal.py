"""Tell listeners that something has changed."""

import asyncio
from collections.abc import Callable
from typing import Generic, ParamSpec

Arguments = ParamSpec("Arguments")


class Signal(Generic[Arguments]):
    """Listeners run at once, in the order in which they subscribed."""

    def __init__(self) -> None:
        self._listeners: list[Callable[Arguments, object]] = []

    def subscribe(self, listener: Callable[Arguments, object]) -> None:
        self._listeners.append(listener)

    def unsubscribe(self, listener: Callable[Arguments, object]) -> None:
        self._listeners = [other for other in self._listeners if other != listener]

    async def until(self, condition: Callable[[], object]) -> None:
        """Wait for a condition that can come true only with this signal."""
        emitted = asyncio.Event()

        def wake(*_: Arguments.args, **__: Arguments.kwargs) -> None:
            emitted.set()

        self.subscribe(wake)
        try:
            while not condition():
                await emitted.wait()
                emitted.clear()
        finally:
            self.unsubscribe(wake)

    def emit(self, *arguments: Arguments.args, **named: Arguments.kwargs) -> None:
        for listener in self._listeners:
            listener(*arguments, **named)
