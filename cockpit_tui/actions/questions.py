"""Answer or close an Ask, and see to its files. Each operation names its Ask, so it can never land on another."""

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
from cockpit_tui.state.answers import AnswerSheet
from cockpit_tui.state.viewer import open_in_viewer
from cockpit_tui.widgets.text_field import TextField


@dataclass(frozen=True)
class Questionnaire:
    id: str  # of the request or the Ask
    sheet: AnswerSheet
    pane: Pane
    submit: Callable[[], Awaitable[object]]


def takes_words(asked: Questionnaire) -> bool:
    return asked.sheet.question.allow_custom


async def toggle_option(context: Context, asked: Questionnaire) -> None:
    if context.allows(asked.id):
        if asked.sheet.is_on_free_text:
            await _write(context, asked)
        else:
            asked.sheet.toggle()
        asked.pane.redraw()


def turn_question(context: Context, asked: Questionnaire, step: int) -> None:
    asked.sheet.turn(step)
    asked.pane.redraw()


async def answer(context: Context, asked: Questionnaire) -> None:
    sheet = asked.sheet
    if context.allows(asked.id):
        if sheet.is_on_free_text and not sheet.written and not await _write(context, asked):
            return
        sheet.take_row()
        await _go_on(context, asked)


async def answer_in_own_words(context: Context, asked: Questionnaire) -> None:
    if context.allows(asked.id) and await _write(context, asked) and not asked.sheet.question.multi_select:
        await _go_on(context, asked)


async def _write(context: Context, asked: Questionnaire) -> bool:
    """False if the person cancels, and then what they typed is there the next time."""
    sheet = asked.sheet
    field = TextField(sheet.unfinished.pop(sheet.question.id, sheet.written))

    async def keep() -> bool:
        sheet.write(field.text.strip())
        return True

    if not (is_written := await context.ask(Form(sheet.question.question, {"": field}, keep, "answer"))):
        sheet.unfinished[sheet.question.id] = field.text
    asked.pane.redraw()
    return bool(is_written)


async def _go_on(context: Context, asked: Questionnaire) -> None:
    asked.pane.redraw()
    if not asked.sheet.advance():
        context.session.guard.disturb(asked.id)
        await asked.submit()


def questionnaire(context: Context) -> Questionnaire | None:
    if not (reader := targets.ask(context)):
        return None
    return Questionnaire(reader.ask.id, reader.sheet, context.screen.asks, lambda: _submit(context, reader))


def show_options(context: Context, reader: AskReader) -> None:
    """A choice that is not on screen cannot be what a key was meant for."""
    reader.reveal_options()
    context.screen.asks.hold_keys()
    context.screen.asks.redraw()


async def close(context: Context, reader: AskReader) -> None:
    if context.claim(reader.ask.id):
        await _settle(context, reader, CloseAsks(ask_id=reader.ask.id))
        context.tell(f"Closed the Ask of {context.session.board.name_of(reader.ask.task_id)} without an answer.")


async def attach(context: Context, reader: AskReader) -> None:
    session, sheet = context.session, reader.sheet
    field = TextField("\n".join(map(session.shorten, sheet.attached)), placeholder="One path on each line")

    async def keep() -> None:
        sheet.attached[:] = [session.resolve(line.strip()) for line in field.text.split("\n") if line.strip()]

    if context.allows(reader.ask.id):
        await context.ask(Form("Files to go with this answer", {"": field}, keep, "attach"))
        context.screen.asks.redraw()


async def open_media(context: Context, reader: AskReader) -> None:
    if not context.claim(reader.ask.id):
        return
    choices = [Choice(media, media.name, aside=(media.kind, "muted")) for media in reader.ask.media]
    chooser = Chooser("Open a file", choices)
    if media := choices[0].value if len(choices) == 1 else await context.ask(chooser):
        context.tell(f"Opening {media.name}.")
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
        for reply in reader.sheet.replies
    ]
    await _settle(context, reader, AnswerAsk(ask_id=ask.id, answers=answers, environment=context.session.environment))
    context.tell(f"Answered {context.session.board.name_of(ask.task_id)}.")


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
