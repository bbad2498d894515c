"""Raise, answer and close Asks."""

from typing import Literal

from pydantic import AliasChoices, ConfigDict, Field, StrictBool

from cockpit_server.protocol.asks import Ask
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operation import (
    AbsolutePath,
    Change,
    Environment,
    IdempotencyKey,
    Name,
    PromptText,
    Query,
    Retry,
)
from cockpit_server.protocol.rights import ForCrew, ForTask, InSupervised, OwnerFrom, Rights


class NewQuestion(Model):
    model_config = ConfigDict(extra="forbid")

    id: Name | None = None  # by default q1, q2 and so on
    summary: PromptText = Field(validation_alias=AliasChoices("summary", "question"))
    choices: list[str] = []
    choice_descriptions: dict[str, str] = {}
    multiple: StrictBool = False
    allow_input: StrictBool = True


class ScheduledAsk(Model):
    ask_id: str
    status: Literal["scheduled"] = "scheduled"


class CreateAsk(Change[ScheduledAsk]):
    """Ask the person, then end your turn: the answer starts a new one."""

    op = "ask.create"
    rights = Rights(task=ForTask.ALLOWED, supervised=InSupervised.ALLOWED, crew_on_own_task=ForCrew.ANY_TURN)

    summary: PromptText
    choices: list[str] = []
    choice_descriptions: dict[str, str] = {}
    multiple: bool = False
    questions: list[NewQuestion] = []
    title: Name | None = None
    directory: AbsolutePath | None = None
    media: list[AbsolutePath] = []
    task_id: str | None = None  # the owner may ask in a task's name
    create_key: IdempotencyKey | None = None


class Asks(Model):
    asks: list[Ask]


class ListAsks(Query[Asks]):
    """The open Asks, oldest first."""

    op = "ask.list"
    rights = Rights(task=ForTask.ALLOWED, device=True)
    task_id: str | None = None


class GetAsk(Query[Ask]):
    op = "ask.get"
    rights = Rights(task=ForTask.ALLOWED, device=True)
    ask_id: str


class Answer(Model):
    """A question that takes one choice takes either that or `input`."""

    model_config = ConfigDict(extra="forbid")

    question_id: str | None = None  # needed where the Ask has several
    choices: list[str] = []
    choice_indexes: list[int] = []  # from 1
    input: PromptText = ""
    attachments: list[AbsolutePath] = []


class AnswerAsk(Change[Ask]):
    """Answer every question of another task's Ask. That task wakes, even from completion."""

    op = "ask.answer"
    retry = Retry.TRANSACTIONAL
    rights = Rights(task=ForTask.DIRECTS_TASKS, supervised=InSupervised.ALLOWED, has_refusal_check=True, device=True)
    ask_id: str
    answers: list[Answer]
    environment: Environment | None = None


class ClosedAsks(Model):
    closed: list[str]


class CloseAsks(Change[ClosedAsks]):
    """Close without an answer, and wake nobody. Give one of the three fields."""

    op = "ask.close"
    rights = Rights(
        task=ForTask.ALLOWED,
        supervised=InSupervised.ALLOWED,
        crew_on_own_task=ForCrew.ANY_TURN,
        owner_on_crew_task=OwnerFrom.APP_OR_CLI,
        device=True,
    )
    ask_id: str | None = None
    task_id: str | None = None
    all: bool = False
