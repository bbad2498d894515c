"""Carries messages from the mailbox to the agent, one turn each, starting the agent where needed.

A message is on disk as `sending` before the agent sees it. So the death of a host can leave one in doubt, but
nothing repeats it.
"""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from cockpit_server.core.background import Background
from cockpit_server.core.store.store import Store
from cockpit_server.host.agents import history
from cockpit_server.host.agents.events import Failure, TurnEnded
from cockpit_server.host.agents.runtime import AgentError, Prompt
from cockpit_server.host.messages import (
    AcceptPlan,
    Allow,
    Answer,
    Call,
    Cancel,
    Compact,
    Deny,
    Replied,
    Send,
    StartGoal,
    Steer,
)
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.mailbox import Message, Origin, OriginKind, Receipt
from cockpit_server.protocol.tasks import ErrorReason, Outcome
from cockpit_server.protocol.transcript import EntryKind
from cockpit_server.tasks import conversation, pending_history, phases
from cockpit_server.tasks.mailbox import Mailbox
from cockpit_server.tasks.record import Purpose, TaskRecord, Turn
from cockpit_server.tasks.registry import Registry
from cockpit_server.tasks.run import AgentRun
from cockpit_server.tasks.runs import AgentRuns
from cockpit_server.tasks.transcripts import Transcripts
from cockpit_server.tasks.turns import Turns

log = logging.getLogger(__name__)
CANCEL_SECONDS = 10


class MessageDelivery:
    def __init__(
        self,
        store: Store,
        registry: Registry,
        mailbox: Mailbox,
        transcripts: Transcripts,
        turns: Turns,
        runs: AgentRuns,
    ) -> None:
        self._store = store
        self._registry = registry
        self._mailbox = mailbox
        self._transcripts = transcripts
        self._turns = turns
        self._runs = runs
        self._background = Background()
        self._closed = False
        self._unanswered: dict[str, Message] = {}  # by id. A late reply can still confirm one that has left the queue.
        registry.on.changed.add(self._deliver_if_due)
        runs.replied.add(self._hear_reply)

    async def load(self) -> None:
        for run in self._runs:
            for call in run.calls.values():
                for message_id in call.message_ids if isinstance(call, Send | Steer) else ():
                    if message := await self._mailbox.find(run.record, message_id):
                        self._unanswered[message_id] = message

    def send(
        self, record: TaskRecord, text: str, origin: Origin, media: Sequence[str] = (), message_id: str | None = None
    ) -> Message:
        """Post a message that somebody means the task to act on now. That ends a hold on its queue."""
        self._registry.flush()
        self._mailbox.release(record)
        message = self._mailbox.post(record, text, origin, media, message_id)
        self._deliver(record)
        return message

    def deliver(self, record: TaskRecord) -> None:
        """Begin a turn for the next message, if one is due."""
        self._registry.flush()  # an observer that has yet to hear how the last turn ended may hold the queue
        self._deliver(record)

    def _deliver(self, record: TaskRecord) -> None:
        if self._closed or not phases.has_mail_due(record):
            return
        if record.has_started and phases.is_dead_terminal(record):
            self._mailbox.mark_all(record, Receipt.QUEUED, Receipt.UNDELIVERABLE, ErrorReason.PROCESS_EXITED)
        else:
            self.wake(record)

    def wake(self, record: TaskRecord, purpose: Purpose = Purpose.MESSAGE, objective: str = "") -> Turn:
        """Begin a turn now. If that is for a message and there is none, it only starts the process."""
        turn = self._turns.begin(record, purpose=purpose, objective=objective)
        self.take_turn(record)
        return turn

    def take_turn(self, record: TaskRecord) -> None:
        if record.turn and not record.turn.under_way and not self._closed:
            self._background.start(self._take_turn(record, record.turn))

    async def start(self, record: TaskRecord) -> None:
        """Wake the task, and return once its process is up or has failed to start."""
        turn = self.wake(record)
        await self._registry.until(record, lambda: record.turn is not turn or turn.under_way)

    async def steer(self, record: TaskRecord, message: Message) -> None:
        """Put a queued message into what is going on now. If nothing is, or the agent refuses, it stays queued."""
        run = self._runs.running(record)
        turn_id = record.turn.id if record.turn and record.turn.under_way else None
        if run and (turn_id or record.menu):
            with suppress(AgentError):
                await run.call(Steer(turn_id or "", _prompt([message]), self._take(record, [message], turn_id)))

    async def cancel(self, record: TaskRecord, turn: Turn) -> None:
        """Tell the agent to stop this turn, and return once it is over."""
        run = self._runs.running(record)
        if run and record.turn is turn and turn.under_way:
            try:
                async with asyncio.timeout(CANCEL_SECONDS):
                    await run.call(Cancel(turn.id))
                    await self._registry.until(record, lambda: record.turn is not turn)
            except (TimeoutError, AgentError) as error:
                log.warning("%s did not stop when told to: %r", record.id, error)
        if record.turn is turn:
            self.abort(record, turn)

    def abort(self, record: TaskRecord, turn: Turn) -> None:
        """End a turn by ending its process: for an agent that is not up yet, or does not stop when told to."""
        self._runs.stop(record)
        if not turn.under_way and turn.purpose is Purpose.MESSAGE:
            for message in self._mailbox.with_receipt(record, Receipt.QUEUED)[:1]:
                message.turn_id = turn.id
                self._mailbox.mark(record, message, Receipt.UNDELIVERABLE, "cancelled")
        self._turns.end(record, TurnEnded(turn.id, Outcome.INTERRUPTED))

    async def close(self) -> None:
        self._closed = True
        await self._background.cancel()

    def _deliver_if_due(self, record: TaskRecord) -> None:
        if phases.has_mail_due(record):
            # The next turn is a change of its own: clients and waiters first see the end of the last one.
            asyncio.get_running_loop().call_soon(self.deliver, record)

    async def _take_turn(self, record: TaskRecord, turn: Turn) -> None:
        try:
            if record.has_process:
                await self._registry.on.check(record)
            if not record.has_process:
                await self._store.settled()
                if record.turn is turn:
                    await self._start_agent(record)
            if record.turn is turn and (record.queued or turn.purpose is Purpose.GOAL):
                await self._registry.on.prepare_turn(record, turn)
            carried = None if record.interface.transplant else await pending_history.read(self._transcripts, record)
            if (run := self._runs.running(record)) and record.turn is turn:
                self._hand_over(run, turn, carried)
        except Exception as error:
            if not isinstance(error, CockpitError | OSError):
                log.exception("%s: unexpected error while starting a turn", record.id)
            if record.turn is turn:
                self._fail(record, turn, error)

    async def _start_agent(self, record: TaskRecord) -> None:
        try:
            await self._runs.start(record)
        except AgentError as error:
            if not (error.failure.reason is ErrorReason.SESSION_LOST and conversation.fall_back(record)):
                raise
            self._runs.stop(record)
            await self._runs.start(record)

    def _hand_over(self, run: AgentRun, turn: Turn, carried: pending_history.FittedHistory | None) -> None:
        record = run.record
        messages = [] if record.paused else self._mailbox.with_receipt(record, Receipt.QUEUED)[:1]
        if turn.purpose is Purpose.MESSAGE and not messages:
            self._turns.drop(record)
            return
        self._turns.get_under_way(record, turn, carries_history=carried is not None)
        if turn.purpose is Purpose.COMPACTION:
            run.call(Compact(turn.id))
        elif turn.purpose is Purpose.GOAL:
            run.call(StartGoal(turn.id, turn.objective, record.selection))
        else:
            if not messages[0].text.startswith("/"):  # more text would become a command's argument
                self._registry.on.prompting.notify(record, messages)
            message_ids = self._take(record, messages, turn.id)
            run.call(Send(turn.id, _prompt(messages, carried), record.selection, message_ids, carried is not None))

    def _take(self, record: TaskRecord, messages: list[Message], turn_id: str | None) -> list[str]:
        self._turns.note_sender(record, messages[0].origin)
        for message in messages:
            message.turn_id, message.after_report_seq = turn_id, record.report_seq
            self._transcripts.append(
                record, "user", EntryKind.MESSAGE, message.text, origin=message.origin, media=message.media
            )
            self._mailbox.mark(record, message, Receipt.SENDING)
            self._unanswered[message.id] = message
        return [message.id for message in messages]

    def _hear_reply(self, record: TaskRecord, call: Call, replied: Replied) -> None:
        """This takes the place of awaiting the call, since the reply may come to the next server."""
        for message_id in call.message_ids if isinstance(call, Send | Steer) else ():
            if (message := self._unanswered.pop(message_id, None)) is None:
                continue
            if isinstance(call, Steer) and replied.failed and message.receipt is Receipt.SENDING:
                message.turn_id = None
                self._transcripts.note(record, "That message could not join the turn, and waits for the next one.")
                self._mailbox.mark(record, message, Receipt.QUEUED)
            else:
                self._give_receipt(record, message, replied.is_confirmed)
        if isinstance(call, Send) and replied.is_confirmed and call.carries_history:
            conversation.set_pending_history(record, None)
            self._registry.save(record)
        if not replied.failed:
            return
        if isinstance(call, Send | Compact | StartGoal) and record.turn and record.turn.id == call.turn:
            self._fail(record, record.turn, replied.failed.error())
        elif isinstance(call, Allow | AcceptPlan | Deny | Answer):
            log.warning("%s: a decision did not reach the agent: %s", record.id, replied.failed.message)

    def _give_receipt(self, record: TaskRecord, message: Message, confirmed: bool) -> None:
        if confirmed:
            self._mailbox.mark(record, message, Receipt.RECEIVED)
        elif message.receipt is Receipt.SENDING:
            self._mailbox.mark(record, message, Receipt.UNCONFIRMED, "no_confirmation")

    def _fail(self, record: TaskRecord, turn: Turn, error: Exception) -> None:
        if isinstance(error, AgentError):
            failure = error.failure
        else:
            failure = Failure(ErrorReason.PROVIDER_ERROR if turn.under_way else ErrorReason.START_FAILED, str(error))
        # Whatever the agent made of the call, a new process starts from a known state.
        self._runs.stop(record)
        self._turns.fail(record, failure)


def _prompt(messages: list[Message], carried: pending_history.FittedHistory | None = None) -> Prompt:
    text = "\n\n".join(message.text for message in messages)
    images = tuple(Path(path) for message in messages for path in message.media)
    is_owners = all(message.origin.kind is OriginKind.USER for message in messages)
    message_ids = tuple(message.id for message in messages)
    if carried and carried.entries:
        return Prompt(text, (*carried.images, *images), history.as_text(carried.entries), is_owners, message_ids)
    return Prompt(text, images, is_owners=is_owners, message_ids=message_ids)
