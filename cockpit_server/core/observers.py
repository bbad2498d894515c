"""Tell features what has happened, so that a fault in one reaches neither the others nor the cause."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Generic, ParamSpec

log = logging.getLogger(__name__)

P = ParamSpec("P")


class Observers(Generic[P]):
    """None may count on running before or after another. Steps that need an order belong in one observer."""

    def __init__(self) -> None:
        self._observers: list[Callable[P, object]] = []

    def add(self, observer: Callable[P, object]) -> None:
        self._observers.append(observer)

    @contextmanager
    def added(self, observer: Callable[P, object]) -> Iterator[None]:
        self.add(observer)
        try:
            yield
        finally:
            self._observers.remove(observer)

    def notify(self, *args: P.args, **kwargs: P.kwargs) -> None:
        for observer in self._observers:
            try:
                observer(*args, **kwargs)
            except Exception:
                log.exception("Unexpected error in %r. The rest of Cockpit goes on.", observer)
