"""What makes an Ask valid, and an answer to it."""

from collections.abc import Sequence
from typing import Any

from cockpit_server.protocol import limits
from cockpit_server.protocol.asks import Ask, AskQuestion
from cockpit_server.protocol.attachments import Attachment
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations.asks import Answer, CreateAsk


def checked_questions(create: CreateAsk, ask: Ask) -> list[AskQuestion] | None:
    _check(ask)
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
        _check(question)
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
    return [(question, _checked(question, given.get(question.id, Answer()))) for question in ask.asked]


def event_answer(ask: Ask, question: AskQuestion, answer: Answer, attached: Sequence[Attachment]) -> dict[str, Any]:
    """Scripts compare these whole, so a key appears only where it has a value."""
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


def _check(question: AskQuestion) -> None:
    if not question.summary.strip():
        raise CockpitError(Code.TEXT_REQUIRED, "An Ask and each of its questions need a summary.")
    if len(question.choices) > limits.ASK_CHOICES:
        raise CockpitError(Code.INPUT_TOO_LARGE, f"A question holds at most {limits.ASK_CHOICES} choices.")
    if not all(map(str.strip, question.choices)):
        raise CockpitError(Code.ASK_INVALID, "A choice cannot be blank.")
    if repeated := _first_repeat([choice.strip() for choice in question.choices]):
        raise CockpitError(Code.ASK_DUPLICATE_CHOICE, f"The choice {repeated!r} is given twice.")
    if strays := question.choice_descriptions.keys() - set(question.choices):
        raise CockpitError(Code.ASK_INVALID, f"There is a description for {min(strays)!r}, but no such choice.")
    if not question.choices and (question.multiple or not question.allow_input):
        raise CockpitError(Code.ASK_INVALID, "A question that is multi-select, or takes no free text, needs choices.")


def _checked(question: AskQuestion, answer: Answer) -> Answer:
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
