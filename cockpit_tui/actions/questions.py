"""Answer the questions of an Ask or a request, and close an Ask or handle its files.

Each operation carries the id of its Ask, so it can never apply to a different one.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operation import Operation, Result
from cockpit_server.protocol.operations.asks import Answer, AnswerAsk, CloseAsks
from cockpit_tui.actions import targets
from cockpit_tui.actions.context import Context
from cockpit_tui.dialogs.chooser import Choice, Chooser
from cockpit_tui.dialogs.form import Form
from cockpit_tui.panes.asks import AskReader
from cockpit_tui.panes.pane import Pane
from cockpit_tui.state.answers import AnswerState
from cockpit_tui.state.viewer import open_in_viewer
from cockpit_tui.widgets.text_field import TextField


@dataclass(frozen=True)
class Questionnaire:
    id: str  # of the request or the Ask
    answers: AnswerState
    pane: Pane
    submit: Callable[[], Awaitable[object]]


def allows_free_text(questionnaire: Questionnaire) -> bool:
    return questionnaire.answers.question.allow_custom


async def toggle_option(context: Context, questionnaire: Questionnaire) -> None:
    if context.allows(questionnaire.id):
        if questionnaire.answers.is_on_free_text:
            await _write(context, questionnaire)
        else:
            questionnaire.answers.toggle()
        questionnaire.pane.redraw()


def turn_question(context: Context, questionnaire: Questionnaire, step: int) -> None:
    questionnaire.answers.turn(step)
    questionnaire.pane.redraw()


async def answer(context: Context, questionnaire: Questionnaire) -> None:
    answers = questionnaire.answers
    if context.allows(questionnaire.id):
        if answers.is_on_free_text and not answers.written and not await _write(context, questionnaire):
            return
        answers.take_row()
        await _advance(context, questionnaire)


async def answer_in_own_words(context: Context, questionnaire: Questionnaire) -> None:
    if (
        context.allows(questionnaire.id)
        and await _write(context, questionnaire)
        and not questionnaire.answers.question.multi_select
    ):
        await _advance(context, questionnaire)


async def _write(context: Context, questionnaire: Questionnaire) -> bool:
    """Ask for a free-text answer. If the person cancels, keep their text for the next time and return False."""
    answers = questionnaire.answers
    field = TextField(answers.unfinished.pop(answers.question.id, answers.written))

    async def keep() -> bool:
        answers.write(field.text.strip())
        return True

    if not (is_written := await context.open_dialog(Form(answers.question.question, {"": field}, keep, "answer"))):
        answers.unfinished[answers.question.id] = field.text
    questionnaire.pane.redraw()
    return bool(is_written)


async def _advance(context: Context, questionnaire: Questionnaire) -> None:
    questionnaire.pane.redraw()
    if not questionnaire.answers.advance():
        context.session.guard.mark_changed(questionnaire.id)
        await questionnaire.submit()


def ask_questionnaire(context: Context) -> Questionnaire | None:
    if not (reader := targets.ask(context)):
        return None
    return Questionnaire(reader.ask.id, reader.answers, context.screen.asks, lambda: _submit(context, reader))


def show_options(context: Context, reader: AskReader) -> None:
    """Scroll to the options instead of answering, because a key cannot be meant for an option that is off screen."""
    reader.reveal_options()
    context.screen.asks.guard_keys()
    context.screen.asks.redraw()


async def close_ask(context: Context, reader: AskReader) -> None:
    if context.claim(reader.ask.id):
        await _settle(context, reader, CloseAsks(ask_id=reader.ask.id))
        context.notify(f"Closed the Ask of {context.session.state.name_of(reader.ask.task_id)} without an answer.")


async def attach(context: Context, reader: AskReader) -> None:
    session, answers = context.session, reader.answers
    field = TextField("\n".join(map(session.shorten, answers.attached)), placeholder="One path on each line")

    async def keep() -> None:
        answers.attached[:] = [session.resolve(line.strip()) for line in field.text.split("\n") if line.strip()]

    if context.allows(reader.ask.id):
        await context.open_dialog(Form("Files to go with this answer", {"": field}, keep, "attach"))
        context.screen.asks.redraw()


async def open_media(context: Context, reader: AskReader) -> None:
    if not context.claim(reader.ask.id):
        return
    choices = [Choice(media, media.name, aside=(media.kind, "muted")) for media in reader.ask.media]
    chooser = Chooser("Open a file", choices)
    if media := choices[0].value if len(choices) == 1 else await context.open_dialog(chooser):
        context.notify(f"Opening {media.name}.")
        await open_in_viewer(media.path, context.session.environment)


async def _submit(context: Context, reader: AskReader) -> None:
    ask = reader.ask
    answers = [
        Answer(
            question_id=reply.question_id if ask.questions else None,
            choices=reply.labels,
            input=reply.written,
            attachments=reply.attached,
        )
        for reply in reader.answers.replies
    ]
    await _settle(context, reader, AnswerAsk(ask_id=ask.id, answers=answers, environment=context.session.environment))
    context.notify(f"Answered {context.session.state.name_of(ask.task_id)}.")


async def _settle(context: Context, reader: AskReader, operation: Operation[Result]) -> None:
    reader.is_being_settled, was_last = True, context.screen.asks.readers == [reader]
    try:
        await context.call(operation)
    except CockpitError as error:
        reader.is_being_settled = False
        if error.code == Code.ASK_NOT_FOUND:
            raise CockpitError(
                error.code, "Somebody else has answered or closed that Ask. Nothing was sent."
            ) from error
        raise
    if was_last:
        context.screen.leave(context.screen.asks)
