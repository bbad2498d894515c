"""An action is declared once. Keys, footer, help, palette and the key reference all follow from that."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from cockpit_tui.actions.keys import label_of
from cockpit_tui.state.pace import Pace

if TYPE_CHECKING:
    from cockpit_tui.actions.context import Context

Target = TypeVar("Target")


@dataclass(frozen=True)
class Action:
    id: str  # stable, so that a keymap or a hint can name it
    title: str
    run: Callable[["Context"], Awaitable[None] | None]
    keys: tuple[str, ...]  # Textual's names, but a printable key is its character
    when: Callable[["Context"], object]
    hint: str  # its label in the footer; without one it is not shown there
    in_palette: bool  # which offers it in any scope
    pace: Pace  # of a key that is a character
    first: Callable[["Context"], str] = lambda _: ""  # the hint, while its key would only prepare for it

    @property
    def key_labels(self) -> list[str]:
        return [label_of(name) for name in self.keys]


def action(
    action_id: str,
    title: str,
    run: Callable[["Context"], Awaitable[None] | None],
    *keys: str,
    when: Callable[["Context"], object] = lambda _: True,
    hint: str = "",
    in_palette: bool = True,
    pace: Pace = Pace.AFTER_PAUSE,
) -> Action:
    return Action(action_id, title, run, keys, when, hint, in_palette, pace)


# An action that makes sense only as a key, and so is left out of the palette.
key = partial(action, in_palette=False)
# One that only moves a cursor or a view.
motion = partial(key, pace=Pace.AT_ONCE)


def action_on(
    find: Callable[["Context"], Target | None],
    action_id: str,
    title: str,
    run: Callable[["Context", Target], Awaitable[None] | None],
    *keys: str,
    only: Callable[[Target], object] = lambda _: True,
    when: Callable[["Context"], object] = lambda _: True,
    hint: str = "",
    in_palette: bool = True,
    pace: Pace = Pace.AFTER_PAUSE,
) -> Action:
    """An action that applies while `find` gives a target for which `only` holds."""

    def applies(context: "Context") -> object:
        return (target := find(context)) is not None and only(target) and when(context)

    def run_on_target(context: "Context") -> Awaitable[None] | None:
        return None if (target := find(context)) is None else run(context, target)

    return Action(action_id, title, run_on_target, keys, applies, hint, in_palette, pace)
