"""Carries messages from the mailbox to the agent, one turn each, starting the agent where needed.

A message is on disk as `sending` before the agent sees it. So a crash can leave one in doubt, but never repeats it.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from cockpit_server.core.background import Background
from cockpit_server.core.store.store import Store
from cockpit_server.host.agents import history
from cockpit_server.host.agents.events import Failure, TurnEnded
from cockpit_server.host.agents.runtime import AgentError, Prompt, Runtime
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.mailbox import Message, Origin, OriginKind, Receipt
from cockpit_server.protocol.tasks import ErrorReason, Outcome
from cockpit_server.protocol.transcript import EntryKind
from cockpit_server.tasks import conversation, pending_history, phases
from cockpit_server.tasks.mailbox import Mailbox
from cockpit_server.tasks.record import TaskRecord, Turn
from cockpit_server.tasks.registry import Registry
from cockpit_server.tasks.runs import AgentRuns
from cockpit_server.tasks.transcripts import Transcripts
from cockpit_server.tasks.turns import Turns

log = logging.getLogger(__name__)
CANCEL_SECONDS = 10

# What a turn asks of the agent, where that is not to read the next message. It is given the turn's id.
TurnAction = Callable[[Runtime, str], Awaitable[None]]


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
        registry.on.changed.add(self._deliver_if_due)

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

    def wake(self, record: TaskRecord, action: TurnAction | None = None) -> Turn:
        """Begin a turn now. With neither an action nor a message, it only starts the process."""
        turn = self._turns.begin(record, is_action=action is not None)
        self._background.start(self._take_turn(record, turn, action))
        return turn

    async def start(self, record: TaskRecord) -> None:
        """Wake the task, and return once its process is up or has failed to start."""
        turn = self.wake(record)
        await self._registry.until(record, lambda: record.turn is not turn or turn.under_way)

    async def steer(self, record: TaskRecord, message: Message) -> None:
        """Put a queued message into what is going on now. If nothing is, or the agent refuses, it stays queued."""
        runtime = self._runs.runtime(record)
        turn_id = record.turn.id if record.turn and record.turn.under_way else None
        if runtime is None or not (turn_id or record.menu):
            return
        await self._take(record, [message], turn_id)
        try:
            confirmed = await runtime.steer(turn_id or "", _prompt([message]))
        except AgentError:
            if message.receipt is Receipt.SENDING:
                message.turn_id = None
                self._transcripts.note(record, "That message could not join the turn, and waits for the next one.")
                self._mailbox.mark(record, message, Receipt.QUEUED)
        else:
            self._give_receipt(record, message, confirmed)

    async def cancel(self, record: TaskRecord, turn: Turn) -> None:
        """Tell the agent to stop this turn, and return once it is over."""
        if turn.under_way:
            await self._store.settled()  # its prompt waits for the same, and must reach the agent first
        runtime = self._runs.runtime(record)
        if runtime and record.turn is turn and turn.under_way:
            try:
                async with asyncio.timeout(CANCEL_SECONDS):
                    await runtime.cancel(turn.id)
                    await self._registry.until(record, lambda: record.turn is not turn)
            except (TimeoutError, AgentError) as error:
                log.warning("%s did not stop when told to: %r", record.id, error)
        if record.turn is turn:
            self.abort(record, turn)

    def abort(self, record: TaskRecord, turn: Turn) -> None:
        """End a turn by ending its process: for an agent that is not up yet, or does not stop when told to."""
        self._runs.stop(record)
        if not (turn.under_way or turn.is_action):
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

    async def _take_turn(self, record: TaskRecord, turn: Turn, action: TurnAction | None) -> None:
        try:
            if record.has_process:
                await self._registry.on.check(record)
            if not record.has_process:
                await self._store.settled()
                if record.turn is turn:
                    await self._runs.start(record)
                    self._registry.save(record)
            carried = None if record.interface.transplant else await pending_history.read(self._transcripts, record)
            runtime = self._runs.runtime(record)
            if runtime and record.turn is turn:
                await self._hand_over(record, turn, runtime, action, carried)
        except Exception as error:
            if not isinstance(error, CockpitError | OSError):
                log.exception("%s: unexpected error while starting a turn", record.id)
            if record.turn is turn:
                self._fail(record, turn, error)

    async def _hand_over(
        self,
        record: TaskRecord,
        turn: Turn,
        runtime: Runtime,
        action: TurnAction | None,
        carried: pending_history.FittedHistory | None,
    ) -> None:
        queued = self._mailbox.with_receipt(record, Receipt.QUEUED)
        if action:
            self._turns.get_under_way(record, turn)
            await action(runtime, turn.id)
        elif queued and not record.paused:
            message, confirmed = queued[0], False
            self._turns.get_under_way(record, turn)
            messages = [message]
            if not message.text.startswith("/"):  # more text would become a command's argument
                self._registry.on.prompting.notify(record, messages)
            await self._take(record, messages, turn.id)
            try:
                confirmed = await runtime.send(turn.id, _prompt(messages, carried), record.selection)
                if confirmed and carried:
                    conversation.set_pending_history(record, None)
            finally:
                for message in messages:
                    self._give_receipt(record, message, confirmed)
        else:
            self._turns.drop(record)

    async def _take(self, record: TaskRecord, messages: list[Message], turn_id: str | None) -> None:
        self._turns.note_sender(record, messages[0].origin)
        for message in messages:
            message.turn_id, message.after_report_seq = turn_id, record.report_seq
            self._transcripts.append(
                record, "user", EntryKind.MESSAGE, message.text, origin=message.origin, media=message.media
            )
            self._mailbox.mark(record, message, Receipt.SENDING)
        await self._store.settled()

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
    if carried and carried.entries:
        return Prompt(text, (*carried.images, *images), history.as_text(carried.entries), is_owners)
    return Prompt(text, images, is_owners=is_owners)
