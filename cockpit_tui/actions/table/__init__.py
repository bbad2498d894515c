"""Every action, under the scope in which its keys work. The footer and the palette keep this order.

`docs/reference/keys.md` is generated from this table. In its lambdas, `c` is the context.
"""

from cockpit_tui.actions.table import anywhere, centre, composer, left, right
from cockpit_tui.scope import Scope

TABLE = {
    Scope.REQUESTS: right.REQUESTS,
    Scope.ASKS: right.ASKS,
    Scope.QUEUE: centre.QUEUE,
    Scope.DIFF: centre.DIFF,
    Scope.FLEET: centre.FLEET,
    Scope.READER: centre.READER,
    Scope.ANYWHERE: anywhere.ANYWHERE,
    Scope.TASKS: left.TASKS,
    Scope.CONVERSATION: centre.CONVERSATION,
    Scope.TALK: right.TALK,
    Scope.ROOM: right.ROOM,
    Scope.MENU: composer.MENU,
    Scope.COMPOSER: composer.COMPOSER,
    Scope.PANES: left.PANES,
    Scope.FILTER: left.FILTER,
    Scope.TERMINAL: centre.TERMINAL,
}
