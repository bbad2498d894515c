"""`ask`: put a question to the person, answer or close those of other tasks, and relay them to Discord."""

from collections.abc import Sequence
from typing import Annotated

import typer
from pydantic import TypeAdapter, ValidationError
from typer import Argument, Option

from cockpit_cli.commands import options
from cockpit_cli.commands.invocation import invocation
from cockpit_cli.commands.parsing import OPTION_ORDER, Family, with_default_verb
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations import relay
from cockpit_server.protocol.operations.asks import (
    Answer,
    AnswerAsk,
    CloseAsks,
    CreateAsk,
    GetAsk,
    ListAsks,
    NewQuestion,
)

app = Family("Ask the person a question that outlives your turn.", cls=with_default_verb("create"))
AskId = Annotated[str, Argument(metavar="ASK", help="An Ask's id.")]
Texts = list[str] | None


@app.verb("create")
def create(
    context: typer.Context,
    summary: Annotated[str | None, Option(metavar="TEXT", help="All that is needed to decide, as Markdown.")] = None,
    summary_file: Annotated[str | None, Option(metavar="PATH", help="Read the summary from a file.")] = None,
    stdin: options.Stdin = False,
    choice: Annotated[Texts, Option(metavar="TEXT", help="A choice. Can be repeated.")] = None,
    choice_description: Annotated[Texts, Option(metavar="TEXT", help="Explains the choice before it.")] = None,
    choices: Annotated[Texts, Option(metavar="A,B", help="Choices with commas between.")] = None,
    multiple: Annotated[bool, Option("--multiple", help="Allow several choices.")] = False,
    question: Annotated[Texts, Option(metavar="TEXT", help="Begins one of several questions.")] = None,
    question_choice: Annotated[Texts, Option(metavar="TEXT", help="A choice of that question.")] = None,
    question_choice_description: Annotated[Texts, Option(metavar="TEXT", help="Explains the choice before it.")] = None,
    question_choices: Annotated[Texts, Option(metavar="A,B", help="Its choices with commas between.")] = None,
    question_multiple: Annotated[bool, Option("--question-multiple", help="It allows several choices.")] = False,
    questions: Annotated[str | None, Option(metavar="JSON", help="The questions as an array.")] = None,
    questions_file: Annotated[str | None, Option(metavar="PATH", help="Read that array from a file.")] = None,
    questions_stdin: Annotated[bool, Option("--questions-stdin", help="Read it from standard input.")] = False,
    title: Annotated[str | None, Option(metavar="TEXT", help="Default: the task's name.")] = None,
    directory: Annotated[str | None, Option(metavar="PATH", help="Shown with it. Default: the task's folder.")] = None,
    media: Annotated[Texts, Option(metavar="PATH", help="An image, audio or video file. Can be repeated.")] = None,
    task_id: Annotated[str | None, Option(metavar="TASK", help="From the owner's shell: the task that asks.")] = None,
) -> CreateAsk:
    """Ask, then end your turn: the answer starts a new one. The word `create` can be left out."""
    if (stdin and questions_stdin) or (question and (questions is not None or questions_file or questions_stdin)):
        raise CockpitError(Code.INPUT_SOURCE_CONFLICT, "Give the questions in one way, and read standard input once.")
    own, grouped = _grouped_questions(context.meta[OPTION_ORDER])
    as_json = options.optional_text(questions, questions_file, questions_stdin)
    return CreateAsk(
        summary=options.required_text("summary", summary, summary_file, stdin),
        choices=own.choices,
        choice_descriptions=own.choice_descriptions,
        multiple=multiple,
        questions=grouped if as_json is None else _questions_from_json(as_json),
        title=title,
        directory=options.optional_path(directory),
        media=options.paths(media),
        task_id=task_id,
        create_key=invocation().request_id,
    )


@app.verb("list")
def list_asks(task: Annotated[str | None, Option(metavar="ID", help="Only this task's.")] = None) -> ListAsks:
    """List the open Asks."""
    return ListAsks(task_id=task)


@app.verb("get")
def get(ask_id: AskId) -> GetAsk:
    """Show an Ask, open or finished, with its answers and their delivery."""
    return GetAsk(ask_id=ask_id)


@app.verb("answer")
def answer(
    context: typer.Context,
    ask_id: AskId,
    question: Annotated[Texts, Option(metavar="ID", help="Begins the answer to one of several questions.")] = None,
    choice: Annotated[Texts, Option(metavar="TEXT", help="A choice, exactly. Can be repeated.")] = None,
    choice_index: Annotated[list[int] | None, Option(metavar="N", help="A choice by its number, from 1.")] = None,
    input: Annotated[Texts, Option(metavar="TEXT", help="Free text.")] = None,
    attachment: Annotated[Texts, Option(metavar="PATH", help="A file. Can be repeated.")] = None,
) -> AnswerAsk:
    """Answer another task's Ask. That task starts a new turn."""
    answers = _grouped_answers(context.meta[OPTION_ORDER])
    return AnswerAsk(ask_id=ask_id, answers=answers, environment=invocation().environment())


@app.verb("close")
def close(
    ask_id: Annotated[str | None, Argument(metavar="[ASK]", help="An Ask's id.")] = None,
    task: Annotated[str | None, Option(metavar="ID", help="Close this task's Asks.")] = None,
    all: Annotated[bool, Option("--all", help="Close every open Ask.")] = False,
) -> CloseAsks:
    """Close without an answer. The task is not woken."""
    return CloseAsks(ask_id=ask_id, task_id=task, all=all)


_OptionsInOrder = Sequence[tuple[str, str]]


def _grouped_questions(given: _OptionsInOrder) -> tuple[NewQuestion, list[NewQuestion]]:
    """The Ask's own choices, and its questions. What an option means depends on the options before it."""
    own = NewQuestion(summary="")
    questions: list[NewQuestion] = []
    previous = ("", "")
    for name, value in given:
        if name.startswith("--question-") and not questions:
            raise CockpitError(Code.OPTION_REQUIRED, f"{name} must follow a --question.")
        target = questions[-1] if name.startswith("--question-") else own
        match name.replace("--question-", "--"):
            case "--question":
                questions.append(NewQuestion(summary=value))
            case "--choice":
                target.choices.append(value)
            case "--choices":
                target.choices += [choice.strip() for choice in value.split(",") if choice.strip()]
            case "--multiple":
                target.multiple = True
            case "--choice-description":
                if previous[0] != (needed := name.removesuffix("-description")):
                    raise CockpitError(Code.OPTION_REQUIRED, f"{name} must come right after a {needed}.")
                target.choice_descriptions[previous[1]] = value
        previous = name, value
    return own, questions


def _questions_from_json(text: str) -> list[NewQuestion]:
    try:
        questions = TypeAdapter(list[NewQuestion]).validate_json(text)
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        place = [f"question {part + 1}" if isinstance(part, int) else part for part in problem["loc"][:2]]
        message = f"The questions are not valid: {', '.join([*place, problem['msg']])}."
        raise CockpitError(Code.ASK_QUESTIONS_INVALID, message) from None
    if not questions:
        raise CockpitError(Code.ASK_QUESTIONS_INVALID, "The array of questions is empty.")
    return questions


def _grouped_answers(given: _OptionsInOrder) -> list[Answer]:
    answers: list[Answer] = []
    for name, value in given:
        if name == "--json":
            continue
        if name == "--question" or not answers:
            answers.append(Answer(question_id=value if name == "--question" else None))
        match name:
            case "--choice":
                answers[-1].choices.append(value)
            case "--choice-index":
                answers[-1].choice_indexes.append(int(value))
            case "--attachment":
                answers[-1].attachments.append(invocation().path(value))
            case "--input" if answers[-1].input:
                raise CockpitError(Code.OPTION_REPEATED, "--input was given twice for one question.")
            case "--input":
                answers[-1].input = value
    return answers


relay_app = Family("Answer Asks in a Discord channel.")
# Discord is the only platform, so the operations do not name it.
Platform = Annotated[relay.Platform, Argument(metavar="[PLATFORM]", help="Only discord.")]


@relay_app.verb("connect")
def connect(
    platform: Platform = "discord",
    channel: Annotated[str | None, Option(metavar="ID", help="Where Asks are posted.")] = None,
    allowed_user: Annotated[str | None, Option(metavar="ID", help="The one person who may answer.")] = None,
    token_file: Annotated[str | None, Option(metavar="PATH", help="Read the bot's token from a file.")] = None,
    token_stdin: Annotated[bool, Option("--token-stdin", help="Read it from standard input.")] = False,
    forward_media: Annotated[options.Boolean | None, Option(help="Upload an Ask's media too.")] = None,
) -> relay.ConnectRelay:
    """Turn the relay on. Later, change only what is given."""
    return relay.ConnectRelay(
        token=options.optional_text(None, token_file, token_stdin),
        channel_id=channel,
        allowed_user_id=allowed_user,
        forward_media=options.boolean(forward_media),
    )


@relay_app.verb("status")
def status(
    platform: Platform = "discord", verbose: Annotated[bool, Option("--verbose", help="List the posts too.")] = False
) -> relay.GetRelay:
    """Show the connection, and what has yet to be posted."""
    return relay.GetRelay(verbose=verbose)


@relay_app.verb("test")
def try_relay(platform: Platform = "discord") -> relay.TryRelay:
    """Post one message, which pings the allowed user."""
    return relay.TryRelay()


@relay_app.verb("disconnect")
def disconnect(platform: Platform = "discord") -> relay.DisconnectRelay:
    """Turn the relay off, and delete its token."""
    return relay.DisconnectRelay()
