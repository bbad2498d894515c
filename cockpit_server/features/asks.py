"""Asks: questions for a person, whose answers come back through the asking task's mailbox.

Open Asks are kept in memory. Each is settled in the same transaction as the message that carries its answer.
"""

import asyncio
import json
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from itertools import islice
from typing import Any

from cockpit_server.core import attachments
from cockpit_server.core.dispatch import Caller, Handlers, keyed_id
from cockpit_server.core.observers import Observers
from cockpit_server.protocol import limits
from cockpit_server.protocol.agents import Capability
from cockpit_server.protocol.asks import Ask, AskQuestion, AskStatus
from cockpit_server.protocol.attachments import Attachment
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.events import AskCreated, AskResolved
from cockpit_server.protocol.mailbox import Origin, OriginKind
from cockpit_server.protocol.operation import Role
from cockpit_server.protocol.operations import asks as operations
from cockpit_server.protocol.operations.asks import (
    Answer,
    AnswerAsk,
    CloseAsks,
    ClosedAsks,
    CreateAsk,
    GetAsk,
    ScheduledAsk,
)
from cockpit_server.tasks.builder import ServerBuilder
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord


def checked_questions(create: CreateAsk, ask: Ask) -> list[AskQuestion] | None:
    _check_question(ask)
    if not create.questions:
        return None
    if ask.choices:
        raise CockpitError(Code.OPTION_CONFLICT, "An Ask with questions has no choices of its own.")
    if len(create.questions) > limits.ASK_QUESTIONS:
        raise CockpitError(Code.INPUT_TOO_LARGE, f"An Ask holds at most {limits.ASK_QUESTIONS} questions.")
    questions = [
        AskQuestion(**{**dict(question), "id": question.id or f"q{number}"})
        for number, question in enumerate(create.questions, 1)
    ]
    if repeated := _first_repeat([question.id for question in questions]):
        raise CockpitError(Code.ASK_INVALID, f"Two questions have the id {repeated!r}.")
    for question in questions:
        _check_question(question)
    return questions


def checked_answers(ask: Ask, answers: Sequence[Answer]) -> list[tuple[AskQuestion, Answer]]:
    """Each question with its answer, whose choices are all by name."""
    questions = {question.id: question for question in ask.asked}
    given: dict[str, Answer] = {}
    for answer in answers:
        question_id = answer.question_id or (ask.asked[0].id if len(questions) == 1 else "")
        if question_id not in questions:
            message = f"Name each answer's question, from: {', '.join(questions)}."
            raise CockpitError(Code.ASK_QUESTION_NOT_FOUND, message, questions=list(questions))
        if question_id in given:
            raise CockpitError(Code.ASK_ANSWER_INVALID, f"The question {question_id!r} is answered twice.")
        given[question_id] = answer
    return [(question, _checked_answer(question, given.get(question.id, Answer()))) for question in ask.asked]


def event_answer(ask: Ask, question: AskQuestion, answer: Answer, attached: Sequence[Attachment]) -> dict[str, Any]:
    """Build one answer of the `cockpit.ask.resolved` event. Scripts compare these whole, so empty keys are left out."""
    item: dict[str, Any] = {"question_id": question.id} if len(ask.asked) > 1 else {}
    if not answer.choices:
        item |= {"type": "input", "value": answer.input}
    elif question.multiple:
        item |= {"type": "choices", "values": answer.choices} | ({"input": answer.input} if answer.input else {})
    else:
        item |= {"type": "choice", "value": answer.choices[0]}
    if attached:
        item["attachments"] = [attachment.path for attachment in attached]
        item["attachment_metadata"] = [attachment.model_dump() for attachment in attached]
    return item


def _check_question(question: AskQuestion) -> None:
    if not question.summary.strip():
        raise CockpitError(Code.TEXT_REQUIRED, "An Ask and each of its questions need a summary.")
    if len(question.choices) > limits.ASK_CHOICES:
        raise CockpitError(Code.INPUT_TOO_LARGE, f"A question holds at most {limits.ASK_CHOICES} choices.")
    if not all(map(str.strip, question.choices)):
        raise CockpitError(Code.ASK_INVALID, "A choice cannot be blank.")
    if repeated := _first_repeat([choice.strip() for choice in question.choices]):
        raise CockpitError(Code.ASK_DUPLICATE_CHOICE, f"The choice {repeated!r} is given twice.")
    if unknown := question.choice_descriptions.keys() - set(question.choices):
        raise CockpitError(Code.ASK_INVALID, f"There is a description for {min(unknown)!r}, but no such choice.")
    if not question.choices and (question.multiple or not question.allow_input):
        raise CockpitError(Code.ASK_INVALID, "A question that is multi-select, or takes no free text, needs choices.")


def _checked_answer(question: AskQuestion, answer: Answer) -> Answer:
    numbered = dict(enumerate(question.choices, 1))
    wrong = [repr(choice) for choice in answer.choices if choice not in question.choices]
    wrong += [f"number {index}" for index in answer.choice_indexes if index not in numbered]
    if wrong:
        message = f"There is no choice {wrong[0]}. The choices are: {', '.join(question.choices) or 'none'}."
        raise CockpitError(Code.ASK_CHOICE_INVALID, message, choices=question.choices)
    choices = list(dict.fromkeys([*answer.choices, *(numbered[index] for index in answer.choice_indexes)]))
    text = answer.input if answer.input.strip() else ""
    if not (choices or text or answer.attachments):
        raise CockpitError(Code.ASK_ANSWER_REQUIRED, f"The question {question.id!r} needs an answer.")
    if not question.allow_input and (text or not choices):
        raise CockpitError(Code.ASK_ANSWER_INVALID, f"The question {question.id!r} takes only its choices.")
    if not question.multiple and len(choices) + bool(text) > 1:
        raise CockpitError(Code.ASK_ANSWER_INVALID, f"The question {question.id!r} takes one choice, or free text.")
    return Answer(question_id=question.id, choices=choices, input=text, attachments=answer.attachments)


def _first_repeat(values: Sequence[str]) -> str | None:
    return next((value for index, value in enumerate(values) if value in values[:index]), None)


class Asks:
    def __init__(self, tasks: Tasks) -> None:
        self.tasks = tasks
        self.open: dict[str, Ask] = {}  # oldest first
        self.observers = Observers[[Ask]]()  # told when one is raised, and when it is settled
        tasks.on.removing.add(self._close_all_of)

    async def load(self) -> None:
        rows = await self.tasks.store.read("SELECT id, body FROM asks WHERE status = 'pending' ORDER BY rowid")
        self.open = {ask_id: Ask.model_validate_json(body) for ask_id, body in rows}

    def open_for(self, task_id: str | None) -> list[Ask]:
        return [ask for ask in self.open.values() if task_id in (None, ask.task_id)]

    def get_open(self, ask_id: str) -> Ask:
        if ask := self.open.get(ask_id):
            return ask
        raise CockpitError(Code.ASK_NOT_FOUND, f"Ask not found: {ask_id}. It may have been answered or closed.")

    async def find(self, ask_id: str) -> Ask | None:
        """Find an Ask, whether it is open or finished."""
        found = await self.tasks.store.read_parsed(
            Ask.model_validate_json, "SELECT body FROM asks WHERE id = ?", ask_id
        )
        return found[0] if found else None

    def add(self, ask: Ask) -> None:
        self.open[ask.id] = ask
        self._save(ask)
        self.tasks.events.append(AskCreated(task_id=ask.task_id, ask=ask.model_copy()))
        self._announce(ask)

    def answer(self, ask: Ask, answers: list[dict[str, Any]], caller: Caller) -> None:
        record = self.tasks.get(ask.task_id)
        ask.answers = answers
        is_at_screen = caller.role in (Role.APP, Role.DEVICE) and not caller.is_command
        ask.answered_by = caller.task_id or ("user" if is_at_screen else "cli")
        if ask.owner_only or ask.fleet_run_id:
            self.settle(ask, AskStatus.ANSWERED)
            return
        event = {
            "event": "cockpit.ask.resolved",
            "version": 1,
            "ask_id": ask.id,
            "outcome": "answered",
            "answered_by": ask.answered_by,
            "answers": answers,
        }
        text = json.dumps(event, ensure_ascii=False, separators=(",", ":"))
        message = self.tasks.send(record, text, Origin(kind=OriginKind.ASK, task_id=caller.task_id, source_id=ask.id))
        ask.message_id, ask.delivery = message.id, message.receipt
        self.settle(ask, AskStatus.ANSWERED)

    def settle(self, ask: Ask, status: AskStatus) -> None:
        del self.open[ask.id]
        ask.status, ask.resolved_at = status, self.tasks.now()
        self._save(ask)
        self.tasks.events.append(AskResolved(task_id=ask.task_id, ask_id=ask.id, status=status))
        self.tasks.store.after_commit(partial(attachments.discard, ask.media))  # up to 1 GiB that nobody will view
        self._announce(ask)

    def _save(self, ask: Ask) -> None:
        self.tasks.store.write(
            "INSERT INTO asks VALUES (?, ?, ?, ?)"
            " ON CONFLICT DO UPDATE SET status = excluded.status, body = excluded.body",
            *(ask.id, ask.task_id, ask.status, ask.model_dump_json()),
        )

    def _announce(self, ask: Ask) -> None:
        record = self.tasks.get(ask.task_id)
        self.tasks.relabel(record, has_pending_ask=bool(self.open_for(record.id)))
        self.tasks.save(record)  # observers must also hear of a second Ask, which changes no label
        self.observers.notify(ask)

    def _close_all_of(self, record: TaskRecord) -> None:
        for ask in self.open_for(record.id):
            self.settle(ask, AskStatus.CLOSED)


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
        record, answered = tasks.get(ask.task_id), checked_answers(ask, answer.answers)
        tasks.mailbox.check_room(record)
        files = attachments.examine(
            [path for _, given in answered for path in given.attachments], attachments.FOR_ANSWER
        )
        async with _copies(asks, record, files) as kept, tasks.revived(record.id):
            asks.get_open(ask.id)  # it may have been closed meanwhile
            copies = iter(kept)
            items = [
                event_answer(ask, question, given, list(islice(copies, len(given.attachments))))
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
    ask.questions = checked_questions(create, ask)
    if earlier := [open_ask.id for open_ask in asks.open_for(record.id) if not open_ask.owner_only]:
        message = f"This task's Ask {earlier[0]} is still open. Wait for its answer, or close it first."
        raise CockpitError(Code.ASK_LIMIT_REACHED, message, askIds=earlier)
    return ask


@asynccontextmanager
async def _copies(asks: Asks, record: TaskRecord, files: Sequence[Attachment]) -> AsyncIterator[list[Attachment]]:
    """Copy the files into the task's media folder, and delete the copies if the block raises."""
    kept = await asyncio.to_thread(attachments.keep, files, asks.tasks.media_folder(record))
    try:
        yield kept
    except BaseException:
        attachments.discard(kept)
        raise


async def wire_asks(builder: ServerBuilder) -> Asks:
    asks, tasks = Asks(builder.tasks), builder.tasks
    await asks.load()
    builder.mount(asks, handlers)
    builder.checks.targets[AnswerAsk] = lambda answer, _: [tasks.get(asks.get_open(answer.ask_id).task_id)]
    return asks
