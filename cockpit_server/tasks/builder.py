"""What each feature's `wire_*` function is given, to add the feature to a server that is starting."""

from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager
from enum import Enum, auto

from cockpit_server.core.dispatch import Dispatcher, Policy
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.permission_checks import Checks

Activity = AbstractAsyncContextManager[object]


class Stage(Enum):
    """When a policy sees a call."""

    ARRIVED = auto()  # as it was sent
    RESOLVING = auto()  # fills in what is meant, so that the call which is judged is the one which runs
    JUDGING = auto()  # may refuse it. The permissions come last, so that the owner is not asked in vain
    ADMITTED = auto()  # just before its handler


class ServerBuilder:
    def __init__(self, tasks: Tasks, dispatcher: Dispatcher) -> None:
        self.tasks, self.dispatcher = tasks, dispatcher
        self.mount = dispatcher.mount
        self.checks = Checks()
        self.activities: list[Activity] = []
        # What a stop would silently end, in words, and whether it is in use now.
        self.services: dict[str, Callable[[], bool]] = {}
        self._policies: dict[Stage, list[Policy]] = {stage: [] for stage in Stage}

    def add_policy(self, stage: Stage, policy: Policy) -> None:
        """Within a stage, policies run in the order in which they were added."""
        self._policies[stage].append(policy)

    def run(self, activity: Activity) -> None:
        """What a feature does by itself. It is entered once agents may start, and left before they are stopped."""
        self.activities.append(activity)

    def policies(self) -> Iterator[Policy]:
        for policies in self._policies.values():
            yield from policies
