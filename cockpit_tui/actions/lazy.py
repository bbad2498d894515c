"""`from cockpit_tui.actions.lazy import tasks` gives a stand-in for the module `cockpit_tui.actions.tasks`.

The real module loads, with its dialogs and operations, when one of its functions is first called. That keeps it off the
way to the first frame. Import the real module under `TYPE_CHECKING` too, so that mypy checks the calls.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any


class _LazyModule:
    def __init__(self, name: str) -> None:
        self._name = f"{__package__}.{name}"

    def __getattr__(self, function: str) -> Callable[..., Any]:
        return lambda *arguments, **named: getattr(import_module(self._name), function)(*arguments, **named)


def __getattr__(name: str) -> _LazyModule:
    if name.startswith("_"):  # the import system asks for names such as `__path__`
        raise AttributeError(name)
    return _LazyModule(name)
