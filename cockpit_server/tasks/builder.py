"""A server while it is put together. Each feature's `wiring.py` is given this, and adds itself to it."""

from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager
from enum import Enum, auto

from cockpit_server.core.dispatch.dispatcher import Dispatcher, Policy
from cockpit_server.tasks.permission_checks import Guard
from cockpit_server.tasks.service import Tasks

Activity = AbstractAsyncContextManager[object]


class Stage(Enum):
    """When a policy sees a call."""

    ARRIVED = auto()  # as it was sent
    SETTLING = auto()  # fills in what is meant, so that the call which is judged is the one which runs
    JUDGING = auto()  # may refuse it. The guard comes last, so that the owner is not asked in vain
    ADMITTED = auto()


class Assembly:
    def __init__(self, tasks: Tasks, dispatcher: Dispatcher) -> None:
        self.tasks, self.dispatcher, self.guard = tasks, dispatcher, Guard(tasks)
        self.mount = dispatcher.mount
        self.activities: list[Activity] = []
        self._policies: dict[Stage, list[Policy]] = {stage: [] for stage in Stage}

    def check(self, stage: Stage, policy: Policy) -> None:
        self._policies[stage].append(policy)

    def run(self, activity: Activity) -> None:
        """What a feature does by itself. It is entered once agents may start, and left before they are stopped."""
        self.activities.append(activity)

    def policies(self) -> Iterator[Policy]:
        for stage, policies in self._policies.items():
            yield from policies
            if stage is Stage.JUDGING:
                yield self.guard.check
