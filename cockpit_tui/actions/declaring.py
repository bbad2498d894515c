"""The functions with which the tables declare an action."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from cockpit_tui.actions.context import Context
from cockpit_tui.keymap import Action, KeyTiming
from cockpit_tui.scope import Job

Target = TypeVar("Target")


def action(
    action_id: str,
    title: str,
    run: Callable[[Context], Awaitable[None] | None],
    *keys: str,
    when: Callable[[Context], object] = lambda _: True,
    hint: str = "",
    in_palette: bool = True,
    timing: KeyTiming = KeyTiming.AFTER_PAUSE,
    words: str = "",
    job: Job | None = None,
) -> Action[Context]:
    return Action(action_id, title, run, keys, when, hint, in_palette, timing, words, job)


# `key` declares an action that makes sense only as a key, so the palette leaves it out.
key = partial(action, in_palette=False)
# `motion` declares a key that only moves a cursor or a view, so it takes effect at once.
motion = partial(key, timing=KeyTiming.IMMEDIATE)


def action_on(
    find: Callable[[Context], Target | None],
    action_id: str,
    title: str,
    run: Callable[[Context, Target], Awaitable[None] | None],
    *keys: str,
    only: Callable[[Target], object] = lambda _: True,
    when: Callable[[Context], object] = lambda _: True,
    hint: str = "",
    in_palette: bool = True,
    timing: KeyTiming = KeyTiming.AFTER_PAUSE,
    words: str = "",
    job: Job | None = None,
) -> Action[Context]:
    """Declare an action that applies while `find` returns a target for which `only` is true."""

    def applies(context: Context) -> object:
        return (target := find(context)) is not None and only(target) and when(context)

    def run_on_target(context: Context) -> Awaitable[None] | None:
        return None if (target := find(context)) is None else run(context, target)

    return Action(action_id, title, run_on_target, keys, applies, hint, in_palette, timing, words, job)
