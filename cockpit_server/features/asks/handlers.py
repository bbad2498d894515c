import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from itertools import islice

from cockpit_server.core import attachments
from cockpit_server.core.dispatch.callers import Caller, keyed_id
from cockpit_server.core.dispatch.handlers import Handlers
from cockpit_server.features.asks import questions
from cockpit_server.features.asks.service import Asks
from cockpit_server.protocol.agents import Capability
from cockpit_server.protocol.asks import Ask, AskStatus
from cockpit_server.protocol.attachments import Attachment
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operation import Role
from cockpit_server.protocol.operations import asks as operations
from cockpit_server.protocol.operations.asks import AnswerAsk, CloseAsks, ClosedAsks, CreateAsk, GetAsk, ScheduledAsk
from cockpit_server.tasks.record import TaskRecord

handlers = Handlers[Asks]()


@handlers.operation
async def create_ask(asks: Asks, create: CreateAsk, caller: Caller) -> ScheduledAsk:
    tasks, task_id = asks.tasks, caller.acting_task(create.task_id)
    ask_id = keyed_id("ask", task_id, create.create_key)
    async with tasks.lock(f"ask {task_id}"):
        if await asks.find(ask_id):
            return ScheduledAsk(ask_id=ask_id)
        record = tasks.get_open(task_id)
        ask = _new_ask(asks, record, ask_id, create)
        async with _copies(asks, record, attachments.examine(create.media, attachments.FOR_ASK)) as ask.media:
            tasks.get(task_id)  # it may have been removed during the copy
            asks.add(ask)
    return ScheduledAsk(ask_id=ask_id)


@handlers.operation
async def list_asks(asks: Asks, wanted: operations.ListAsks, caller: Caller) -> operations.Asks:
    if wanted.task_id is not None:
        asks.tasks.get(wanted.task_id)
    return operations.Asks(asks=[ask.model_copy() for ask in asks.open_for(wanted.task_id)])


@handlers.operation
async def get_ask(asks: Asks, get: GetAsk, caller: Caller) -> Ask:
    ask = await asks.find(get.ask_id) or asks.get_open(get.ask_id)
    if ask.message_id:
        ask.delivery = (await asks.tasks.mailbox.get(asks.tasks.get(ask.task_id), ask.message_id)).receipt
    return ask


@handlers.operation
async def answer_ask(asks: Asks, answer: AnswerAsk, caller: Caller) -> Ask:
    tasks = asks.tasks
    async with tasks.lock(answer.ask_id):
        ask = asks.get_open(answer.ask_id)
        if caller.task_id == ask.task_id:
            raise CockpitError(Code.FORBIDDEN, "A task cannot answer its own Ask.")
        if ask.owner_only and caller.role is not Role.APP:
            raise CockpitError(Code.FORBIDDEN, "Only the owner can answer this Ask, and only in the app.")
        record, answered = tasks.get(ask.task_id), questions.checked_answers(ask, answer.answers)
        tasks.mailbox.check_room(record)
        files = attachments.examine(
            [path for _, given in answered for path in given.attachments], attachments.FOR_ANSWER
        )
        async with _copies(asks, record, files) as kept, tasks.revived(record.id):
            asks.get_open(ask.id)  # it may have been closed meanwhile
            copies = iter(kept)
            items = [
                questions.event_answer(ask, question, given, list(islice(copies, len(given.attachments))))
                for question, given in answered
            ]
            tasks.lend_environment(record, caller, answer.environment)
            asks.answer(ask, items, caller)
    return ask


@handlers.operation
async def close_asks(asks: Asks, close: CloseAsks, caller: Caller) -> ClosedAsks:
    named = (close.ask_id is not None) + (close.task_id is not None) + close.all
    if named != 1:
        code = Code.OPTION_CONFLICT if named else Code.OPTION_REQUIRED
        raise CockpitError(code, "Name one Ask, or one task, or all Asks.")
    if close.task_id is not None:
        asks.tasks.get(close.task_id)
    closing = asks.open_for(close.task_id) if close.ask_id is None else [asks.get_open(close.ask_id)]
    for ask in closing:
        asks.settle(ask, AskStatus.CLOSED)
    return ClosedAsks(closed=[ask.id for ask in closing])


def _new_ask(asks: Asks, record: TaskRecord, ask_id: str, create: CreateAsk) -> Ask:
    if record.can(Capability.COMMAND):
        raise CockpitError(Code.ASK_UNSUPPORTED_TASK, "A terminal task cannot ask: its shell would run the answer.")
    ask = Ask(
        id=ask_id,
        task_id=record.id,
        title=create.title or record.name,
        directory=create.directory or record.directory,
        created_at=asks.tasks.now(),
        summary=create.summary,
        choices=create.choices,
        choice_descriptions=create.choice_descriptions,
        multiple=create.multiple,
    )
    ask.questions = questions.checked_questions(create, ask)
    if earlier := [open_ask.id for open_ask in asks.open_for(record.id) if not open_ask.owner_only]:
        message = f"This task's Ask {earlier[0]} is still open. Wait for its answer, or close it first."
        raise CockpitError(Code.ASK_LIMIT_REACHED, message, askIds=earlier)
    return ask


@asynccontextmanager
async def _copies(asks: Asks, record: TaskRecord, files: Sequence[Attachment]) -> AsyncIterator[list[Attachment]]:
    """They stay only if the change goes through."""
    kept = await asyncio.to_thread(attachments.keep, files, asks.tasks.media_folder(record))
    try:
        yield kept
    except BaseException:
        attachments.discard(kept)
        raise
