"""The modules that carry actions out, for those who only name their functions.

Each loads, with its dialogs and operations, when one of its functions is first called, and so after the first paint.
"""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any

# fmt: off
__all__ = [
    "answering", "asks", "autoruns", "composing", "crews", "editor", "fleets", "general", "hotkeys", "lifecycle",
    "panes", "policy", "requests", "reviewing", "showing", "studio", "switching", "talk", "task_control", "tracking",
    "trust", "tuning",
]
# fmt: on


class _Deferred:
    def __init__(self, module: str) -> None:
        self._module = f"{__package__}.{module}"

    def __getattr__(self, function: str) -> Callable[..., Any]:
        return lambda *arguments, **named: getattr(import_module(self._module), function)(*arguments, **named)


if TYPE_CHECKING:
    from cockpit_tui.actions import (
        answering,
        asks,
        autoruns,
        composing,
        crews,
        editor,
        fleets,
        general,
        hotkeys,
        lifecycle,
        panes,
        policy,
        requests,
        reviewing,
        showing,
        studio,
        switching,
        talk,
        task_control,
        tracking,
        trust,
        tuning,
    )
else:
    globals().update({module: _Deferred(module) for module in __all__})
