"""How a rule for Crews is declared. A feature adds the rows for its own operations; `rights` has the first ones.

An operation without a row is safe. One on a Crew is refused to every Crew and child. One on a Crew's internal task
is refused to everybody. Any other is judged as for an ordinary task, but refused where that task would wait.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from itertools import product
from typing import Any

from cockpit_server.features.crews.record import CrewRecord
from cockpit_server.protocol.operation import OWNER, Call, Role


class Need(Enum):
    """What it takes for a Crew's own session to make a call. Its children may make only the first two kinds."""

    NOTHING = auto()  # on any Crew, or on none
    READING = auto()  # always on its own Crew; the session reads another in a person's turn
    OWN_SESSION = auto()  # always, and nobody else may, not even the owner
    ANY_TURN = auto()
    PERSON = auto()  # a turn that a person started
    OWNER = auto()  # a turn that the owner started
    NEVER = auto()


@dataclass(frozen=True)
class Confirmation:
    """Asked for in a turn that meets the need, and made only once the owner has agreed to these lines."""

    changes: list[str]
    need: Need = Need.PERSON


# Given the call, and the Crew that makes it. It may also refuse, by raising.
Judge = Callable[[Any, CrewRecord], Need | Confirmation]


class Table:
    def __init__(self) -> None:
        self.rows: dict[type[Call[Any]], Need | Judge] = {}
        self.session_only: set[type[Call[Any]]] = set()
        self.task_rows: dict[type[Call[Any]], Need] = {}
        self.owner_rows: set[tuple[Role, type[Call[Any]]]] = set()

    def needs(self, need: Need, *calls: type[Call[Any]]) -> None:
        self.rows.update(dict.fromkeys(calls, need))
        if need is Need.OWN_SESSION:
            self.session_only.update(calls)

    def judges(self, call: type[Call[Any]], judge: Judge) -> None:
        """For a call that only the session may make, on its own Crew, and whose need depends on its fields."""
        self.rows[call] = judge

    def on_own_task(self, need: Need, *calls: type[Call[Any]]) -> None:
        """What the session may do to its internal task."""
        self.task_rows.update(dict.fromkeys(calls, need))

    def for_owner(self, *calls: type[Call[Any]]) -> None:
        """What the owner may do to a Crew's internal task, in the app or from a shell."""
        self.owner_rows.update(product(OWNER, calls))

    def in_app(self, *calls: type[Call[Any]]) -> None:
        """What the owner may do to a Crew's internal task, but only in the app."""
        self.owner_rows.update(product([Role.APP], calls))

    def on_any_screen(self, *calls: type[Call[Any]]) -> None:
        """What the owner may do to it in the app, and from a paired device."""
        self.owner_rows.update(product([Role.APP, Role.DEVICE], calls))
