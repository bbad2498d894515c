"""A task gains nothing through Cockpit that its own mode withholds.

A change that would give it more waits as an approval request for the owner, and then goes on. A change that no
`wiring.py` has declared waits too, so a new operation is safe until somebody has thought about it.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from inspect import isawaitable
from pathlib import Path
from typing import Any

from cockpit_server.core.dispatch.callers import Caller
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.browsers import DEFAULT_IDENTITY
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operation import Call, Change
from cockpit_server.protocol.operations import lifecycle, messages, turns
from cockpit_server.protocol.operations.base import TaskChange
from cockpit_server.protocol.requests import RequestContent, RequestKind, RequestType, Resolution
from cockpit_server.protocol.text import one_line
from cockpit_server.tasks import choices, errands, planning
from cockpit_server.tasks.errands import Errand
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.tasks.requests import Decision, select_request
from cockpit_server.tasks.service import Tasks
from cockpit_server.tasks.waking import lacks_worktree

Directed = Callable[[Any, Caller], list[TaskRecord]]
Wish = tuple[str, str]  # what a task wants, and what the owner must see beside the call itself
Errands = Callable[[Any, Caller], list[Errand] | Awaitable[list[Errand]]]
# A task may do these unasked only to itself and to what it began.
_DESTROYING = (
    lifecycle.CompleteTask,
    lifecycle.RemoveTask,
    turns.ClearThread,
    messages.RemoveMessage,
    messages.EditMessage,
)


@dataclass(frozen=True)
class Hold:
    """Why a change waits for the owner."""

    action: str
    context: str = ""
    reason: str = ""
    because: str = ""  # the rule that asks


class Guard:
    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks
        self._directed: dict[type[Call[Any]], Directed] = {}
        self._judges: dict[type[Call[Any]], Callable[[Any, Caller], Wish | None]] = {}
        self._errands: dict[type[Call[Any]], Errands] = {}
        # Offered each change of a task first. True if it has judged the change, by rules of its own.
        self.overseer: Callable[[Change[Any], Caller], bool] = lambda *_: False
        self.before_asking: list[Callable[[TaskRecord, str], None]] = []  # may refuse a wish, rather than let it wait
        # The approval rules. They may refuse a change, or hold one that gains the task nothing.
        self.holding: Callable[[Change[Any], Caller], Awaitable[Hold | None]] = lambda *_: asyncio.sleep(0)

    def harmless(self, *changes: type[Change[Any]]) -> None:
        """These make no agent do anything."""
        for change in changes:
            self.directs(change, lambda *_: [])

    def directs(self, change: type[Change[Any]], targets: Directed) -> None:
        """This sets other tasks to work, with their rights."""
        self._directed[change] = targets

    def judges(self, change: type[Change[Any]], judge: Callable[[Any, Caller], Wish | None]) -> None:
        """For a change whose feature knows best what it would gain a task."""
        self._judges[change] = judge

    def runs(self, change: type[Change[Any]], found: Errands) -> None:
        """This has Cockpit run commands or terminals, now or later."""
        self._errands[change] = found

    def excess(self, asker: TaskRecord, target: TaskRecord) -> str | None:
        """What the target may do and the asker may not, in words that follow "runs"."""
        return _excess(self._tasks, asker, target, _rights(target))

    async def check(self, call: Call[Any], caller: Caller) -> None:
        if isinstance(call, Change):
            await self.check_together([call], caller)

    async def check_together(self, changes: Sequence[Change[Any]], caller: Caller) -> None:
        """The owner is asked once, for all of them and whatever the reasons."""
        if caller.task_id is None:
            return
        asker = self._tasks.registry.get_open(caller.task_id)
        if holds := [hold for change in changes if (hold := await self._hold(change, caller, asker))]:
            await await_consent(self._tasks, asker, _card(holds[0], changes))

    async def _hold(self, change: Change[Any], caller: Caller, asker: TaskRecord) -> Hold | None:
        if isinstance(change, TaskChange) and change.task_id == asker.id and _is_decision(change, asker):
            raise CockpitError(Code.FORBIDDEN, "A task cannot decide its own request.")
        if isinstance(change, lifecycle.CreateTask):
            # What it merely passes on may be secret, and must not be stored with a request.
            inherited = planning.environment_of(self._tasks, caller, None)
            change.extra_environment = dict(change.extra_environment.items() - inherited.items())
        is_judged = self.overseer(change, caller) or _rights(asker) is ApprovalMode.FULL_ACCESS
        hold = await self.holding(change, caller)
        if is_judged or not self._tasks.settings.read_last_good()["trust.confirmEscalation"]:
            return hold
        if (wish := self.wish(change, caller)) is None:
            return hold
        for objector in self.before_asking:
            objector(asker, wish[0])
        reason = f"That is more than its own mode, {asker.approval_mode}, allows."
        return Hold(wish[0], wish[1] or hold.context, reason, hold.because) if hold else Hold(*wish, reason)

    async def errands(self, change: Change[Any], caller: Caller) -> list[Errand]:
        tasks = self._tasks
        if declared := self._errands.get(type(change)):
            found = declared(change, caller)
            return await found if isawaitable(found) else found
        if isinstance(change, lifecycle.CreateTask):
            child = planning.plan_task(tasks, change, caller)
            setup = [] if change.worktree is None else errands.of_setup(tasks, child.project_id, child.directory)
            return [*setup, *errands.of_start(child, change.instruction)]
        text = change.text if isinstance(change, messages.SendMessage | messages.EditMessage) else ""
        found, targets = [], []
        if directed := self._directed.get(type(change)):
            with suppress(CockpitError):  # its handler will say what is wrong
                targets = directed(change, caller)
        of_target = errands.of_start if isinstance(change, lifecycle.RetryStart) else errands.of_prompt
        for target in targets:
            if lacks_worktree(target):
                found += errands.of_setup(tasks, target.project_id, str(target.source_directory))
            found += of_target(target, text)
        return found

    def wish(self, call: Change[Any], caller: Caller) -> Wish | None:
        """What the change would gain the calling task."""
        tasks, asker = self._tasks, self._tasks.registry.get(caller.acting_task(None))
        if judge := self._judges.get(type(call)):
            return judge(call, caller)
        match call:
            case lifecycle.CreateTask():
                if planning.find_created(tasks, call.create_key, caller):
                    return None
                child = planning.plan_task(tasks, call, caller)
                if call.extra_environment:  # such as LD_PRELOAD, which acts before any sandbox does
                    return "start a task with variables of its choice", ""
                if call.worktree is not None:  # git writes to the repository, and runs its filters, unconfined
                    return "start a task in a new worktree", ""
                if child.browser_identity_ids[0] not in (DEFAULT_IDENTITY, *asker.browser_identity_ids):
                    return "start a task with a browser identity that it lacks itself", ""
                excess = _excess(tasks, asker, child, _rights(child))
                return (f"start a task {excess}", "") if excess else None
            case turns.ApproveRequest():
                target = tasks.registry.get(call.task_id)
                request = select_request(target, RequestKind.APPROVAL, call.request_id)
                call.request_id = request.request_id  # the owner agrees to this one, not to whichever waits by then
                return f"let {target.name} {request.action}", request.detail
            case turns.SetApprovalMode():
                target = tasks.registry.get(call.task_id)
                mode = choices.approval_mode(target, call.approval_mode)
                excess = _excess(tasks, asker, target, mode) if mode.exceeds(_rights(target)) else None
                return (f"run {target.name} {excess}", "") if excess else None
            case turns.SetModel() if call.agent_type not in (None, tasks.registry.get(call.task_id).agent_type):
                return "move a conversation to another agent", ""  # where the same mode may allow more
            case lifecycle.RetryStart() if call.directory:
                return "start a task in another folder", ""
        if isinstance(call, _DESTROYING):
            target = tasks.registry.get(call.task_id)
            if not any(asker.id in (task.id, task.creator_id) for task in (target, *tasks.registry.ancestors(target))):
                return f"call {call.op} on {target.name}, which is not its own", ""
        if type(call) not in self._directed:
            return f"call {call.op}", ""
        for target in self._directed[type(call)](call, caller):
            if lacks_worktree(target):  # its set-up runs unconfined, on its files
                return f"bring back the worktree of {target.name}", ""
            is_own = target is asker or (target.creator_id == asker.id and not _rights(target).exceeds(_rights(asker)))
            if not is_own and (excess := _excess(tasks, asker, target, _rights(target))):
                return f"direct {target.name}, which runs {excess}", ""
        return None


def _is_decision(call: Change[Any], target: TaskRecord) -> bool:
    is_key_for_menu = target.menu is not None and isinstance(call, messages.SendMessage | messages.SteerMessage)
    return is_key_for_menu or isinstance(call, turns.ApproveRequest | turns.DenyRequest | turns.AnswerRequest)


def _rights(record: TaskRecord) -> ApprovalMode:
    """Cockpit withholds nothing from a program in a terminal."""
    return record.approval_mode or ApprovalMode.FULL_ACCESS


def _excess(tasks: Tasks, asker: TaskRecord, target: TaskRecord, mode: ApprovalMode) -> str | None:
    if mode.exceeds(_rights(asker)):
        return f"in {mode}" if target.approval_mode else "in a terminal"
    if not target.spec.keeps_to_modes:
        return f"with {target.spec.label}, which may act without asking"
    if mode is ApprovalMode.SUPERVISED:
        return None  # it asks the owner itself, wherever it is
    own = _reach(tasks, asker)
    beyond = [folder for folder in _reach(tasks, target) if not any(map(folder.is_relative_to, own))]
    return f"with write access to {beyond[0]}" if beyond else None


def _reach(tasks: Tasks, record: TaskRecord) -> list[Path]:
    own = [] if not record.directory else [Path(record.directory)]
    return [*own, *tasks.projects.extra_folders(record.project_id, record.source_directory)]


def _card(hold: Hold, changes: Sequence[Change[Any]]) -> RequestContent:
    hidden = {"environment", "create_key", "send_key"}
    dumps = (change.model_dump(mode="json", exclude_defaults=True, exclude=hidden) for change in changes)
    fields = "\n\n".join("\n".join(f"{name}: {value}" for name, value in dump.items()) for dump in dumps)
    return RequestContent(
        kind=RequestKind.APPROVAL,
        request_type=RequestType.COCKPIT_APPROVAL,
        action=one_line(hold.action, 200),
        detail="\n".join(filter(None, [hold.context, fields])),
        reason=hold.reason,
        asked_because=hold.because,
    )


async def await_consent(tasks: Tasks, asker: TaskRecord, content: RequestContent) -> None:
    decided: asyncio.Queue[Decision] = asyncio.Queue()
    request = tasks.turns.open_request(asker, content, decided.put_nowait)
    try:
        decision = await decided.get()
    finally:
        if request in asker.requests:  # the caller has left, and may well ask again
            tasks.turns.decide(asker, request, Decision(Resolution.EXPIRED))
    if decision.resolution is Resolution.EXPIRED:
        raise CockpitError(Code.OWNER_DENIED, "The turn ended before the owner had agreed to this.")
    if decision.resolution is Resolution.DENIED:
        raise CockpitError(Code.OWNER_DENIED, f"The owner did not agree to this. {decision.reason}".strip())
