"""Every point at which a feature takes part in a task's life, as in `tasks.on.changed.add(self._follow)`.

An observer is only told. It is synchronous, so what it changes shares the transaction of its cause. If it raises,
that is logged and the task goes on. The same holds for a step that adds something to a start or to a prompt.
A check keeps a task safe, so if one raises, the turn fails with a report instead of running unchecked.
"""

import logging
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Protocol

from cockpit_server.core.observers import Observers
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.mailbox import Message
from cockpit_server.protocol.requests import RequestContent, TurnRequest
from cockpit_server.protocol.tasks import Report
from cockpit_server.tasks.record import TaskRecord, Turn
from cockpit_server.tasks.requests import Decision

log = logging.getLogger(__name__)


@dataclass
class LaunchExtras:
    """What features add to one start of a task's agent."""

    instructions: list[str] = field(default_factory=list)
    folders: list[Path] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    trusts_folder: bool = True  # whether the agent may load the configuration in the task's folders


class Supervisor(Protocol):
    """Runs the tasks that have a `kept_by`, and is asked about no other. Those cannot do without it."""

    def prepare(self, record: TaskRecord, extras: LaunchExtras) -> None: ...

    def reword(self, message: Message) -> None:
        """The message is about to be queued."""


StartStep = Callable[[TaskRecord, LaunchExtras], Awaitable[None]]


class TaskObservers:
    def __init__(self) -> None:
        # Told once for each change of a task, when all of that change has been made.
        self.changed = Observers[[TaskRecord]]()
        # Told once for each of these facts.
        self.receipt = Observers[[Message]]()  # a message has a new receipt
        self.turn_announced = Observers[[TaskRecord, Turn]]()  # the agent has begun a turn by itself
        self.agent_finished = Observers[[TaskRecord, datetime]]()  # when its turn ended, which may be long ago
        self.turn_ended = Observers[[TaskRecord, Turn]]()  # of a turn that was under way, however it ended
        self.decided = Observers[[TaskRecord, TurnRequest, Decision]]()
        self.collected = Observers[[Report, str]]()  # a wait has handed a report to the task with this id
        self.clearing = Observers[[TaskRecord]]()  # the task is about to lose its conversation
        self.removing = Observers[[TaskRecord]]()  # the last moment at which it can be looked up

        # Steps that add something.
        self.prompting = Observers[[TaskRecord, list[Message]]]()  # may post messages that go along with a prompt
        self.starting: list[StartStep] = []  # cancelled with the start
        # The agent runs, and is given the turn after these. The turn may yet be stopped or dropped.
        self.before_turn: list[Callable[[TaskRecord, Turn], Awaitable[None]]] = []
        self.removing_worktree: list[Callable[[TaskRecord], Awaitable[str | None]]] = []  # each returns any warning
        # A wait is about to return a report, and its caller may then change the task's files.
        self.before_report: list[Callable[[TaskRecord], Awaitable[None]]] = []

        # Checks.
        self.admitting: list[StartStep] = []  # after `starting`, when the task's folders are as its agent finds them
        # The task is about to be created, or its running agent to be given a turn. A check may stop that agent.
        self.checking: list[Callable[[TaskRecord], Awaitable[None]]] = []

        self.supervisor: Supervisor | None = None
        # May decide a request before it waits, and add to what it shows.
        self.decider: Callable[[TaskRecord, RequestContent], Decision | None] = lambda *_: None

    async def prepare_start(self, record: TaskRecord) -> LaunchExtras:
        extras = LaunchExtras()
        for step in self.starting:
            try:
                await step(record, extras)
            except (CockpitError, OSError):
                raise  # no bug but a reason not to start, such as a set-up command that failed
            except Exception:
                log.exception("%s: unexpected error in %r. The agent starts without that.", record.id, step)
        if record.kept_by and self.supervisor:
            self.supervisor.prepare(record, extras)
        for check in self.admitting:
            await check(record, extras)
        return extras

    async def prepare_turn(self, record: TaskRecord, turn: Turn) -> None:
        await _take_steps(self.before_turn, "The turn begins", record, turn)

    async def prepare_report(self, record: TaskRecord) -> None:
        await _take_steps(self.before_report, "The report goes out", record)

    async def check(self, record: TaskRecord) -> None:
        for check in self.checking:
            await check(record)

    def decide(self, record: TaskRecord, request: RequestContent) -> Decision | None:
        try:
            return self.decider(record, request)
        except Exception:
            log.exception("%s: the rules could not judge a request, so a person is asked", record.id)
            return None


async def _take_steps(
    steps: Iterable[Callable[..., Awaitable[None]]], sequel: str, record: TaskRecord, *details: object
) -> None:
    for step in steps:
        try:
            await step(record, *details)
        except Exception:
            log.exception("%s: unexpected error in %r. %s without that.", record.id, step, sequel)
