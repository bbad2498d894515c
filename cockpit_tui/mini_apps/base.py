"""The base class of the monitor and the inbox, and the part of the action table that they use."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from cockpit_tui.actions.context import Context
from cockpit_tui.actions.table import TABLE
from cockpit_tui.app import CockpitApp
from cockpit_tui.keymap import Action
from cockpit_tui.scope import Scope

# These are enough to read a task, write to it, answer it and recover it from a failure.
_SCOPES = (Scope.MENU, Scope.COMPOSER, Scope.REQUESTS, Scope.ASKS, Scope.TERMINAL)
_ACTIONS = (
    *("cursor.up", "cursor.down", "cursor.first", "cursor.last", "page.up", "page.down", "server.start"),
    *("task.retry-start", "task.recover", "task.signed-in", "task.resume"),
)


class MiniApp(CockpitApp):
    CSS_PATH: ClassVar[Any] = ["../cockpit.tcss", "mini.tcss"]
    IS_MINI = True


def close(context: Context) -> None:
    """Quit without asking, since only the main app stops the server."""
    context.app.exit()


def table_with(changes: Mapping[str, Mapping[str, Any]]) -> dict[Scope, Sequence[Action[Context]]]:
    """The app's table with these actions added or changed, by id.

    The other actions stay in it but never apply, so that a person's key settings resolve as they do in the main app.
    """
    changes = {"app.quit": {"run": close}, **{action_id: {} for action_id in _ACTIONS}, **changes}

    def adapted(action: Action[Context], scope: Scope) -> Action[Context]:
        is_kept = scope in _SCOPES or action.id in changes
        return replace(action, **changes.get(action.id, {})) if is_kept else replace(action, when=never)

    return {scope: [adapted(action, scope) for action in actions] for scope, actions in TABLE.items()}


def always(_: Context) -> bool:
    return True


def never(_: Context) -> bool:
    return False
