"""Write and send prompts, and manage a task's queue. If a prompt is refused, its text returns to the composer."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from cockpit_server.protocol.agents import UiMode
from cockpit_server.protocol.mailbox import Message
from cockpit_server.protocol.operations.lifecycle import CreateTask
from cockpit_server.protocol.operations.messages import EditMessage, RemoveMessage, SendMessage, SteerMessage
from cockpit_server.protocol.operations.talk import Say
from cockpit_server.protocol.talk import RoomSummary
from cockpit_server.protocol.text import one_line, plain
from cockpit_tui.actions import commands, targets
from cockpit_tui.actions.context import Context
from cockpit_tui.actions.navigation import enter_task
from cockpit_tui.dialogs.chooser import Choice, Chooser
from cockpit_tui.dialogs.folder_trust import ask_about_trust
from cockpit_tui.dialogs.form import Form
from cockpit_tui.dialogs.new_task import NewTaskForm
from cockpit_tui.state.drafts import Draft
from cockpit_tui.state.modes import PLAN
from cockpit_tui.widgets.prompt_field import PromptField

if TYPE_CHECKING:
    from cockpit_tui.actions import crews, shell
else:
    from cockpit_tui.actions.lazy import crews, shell

SEARCHED_CHARACTERS = 500


async def submit(context: Context) -> None:
    composer, navigation = context.screen.composer, context.session.navigation
    if composer.continue_line():
        return
    if composer.has_shell_command:
        with _taking_draft(context, navigation.current_id) as draft:
            await shell.run(context, draft.text[1:].strip())
        return
    draft = composer.draft
    if composer.text.startswith("/") and (called := commands.find(context, draft.text)):
        command, argument = called
        if not (command.sends_argument and argument):
            with _taking_draft(context, navigation.current_id):
                await commands.run(context, command, argument)
            return
        await commands.run(context, command, argument)
        composer.load(draft.rewritten(argument))
    if navigation.task:
        await send(context, steer=targets.steers_by_default(context))
    elif room := navigation.room:
        await _say(context, room)
    elif composer.text.strip():
        await _start_here(context)


async def send(context: Context, *, steer: bool) -> None:
    session, task = context.session, context.session.navigation.task
    if task and context.screen.composer.text.strip():
        if view := context.screen.centre.view:
            view.jump(1)
        async with _sending_draft(context, task.id) as prompt:
            await session.modes.confirm(task.id)
            # A terminal's program would take a pasted control code for a key.
            text = plain(prompt.text) if task.ui_mode is UiMode.TERMINAL else prompt.text
            await session.outbox.send(
                SendMessage(
                    task_id=task.id, text=text, media=prompt.images, steer=steer, environment=session.environment
                )
            )


async def take_suggestion(context: Context) -> None:
    suggestion = context.screen.menu.selected
    context.screen.menu.accept()
    if suggestion and suggestion.is_whole:
        await submit(context)


async def search_history(context: Context) -> None:
    composer, target_id = context.screen.composer, context.session.navigation.current_id
    choices = [Choice(it, one_line(it.text, SEARCHED_CHARACTERS)) for it in context.session.history.prompts]
    if prompt := await context.open_dialog(Chooser("Earlier prompts", choices, search_hint="Search earlier prompts")):
        context.screen.go_to(composer)
        composer.restore_draft(target_id, prompt)


def clear_draft(context: Context) -> None:
    context.screen.composer.clear()


async def open_new_task_form(context: Context) -> None:
    composer, modes = context.screen.composer, context.session.modes
    form = NewTaskForm(context.session, composer.take_draft(None))
    if task := await context.open_dialog(form):
        modes.choose(None, None)
        enter_task(context, task)
    else:
        composer.restore_draft(None, form.draft)
        if form.wants_crew:
            await crews.create(context)


async def edit_queued(context: Context, message: Message) -> None:
    recipient = replace(context.screen.composer.recipient, why_no_images="A queued message takes no more images.")
    field = PromptField(context.session, recipient, Draft.of(message.text))

    async def save() -> None:
        await context.call(EditMessage(task_id=message.task_id, message_id=message.id, text=field.draft.text))

    await context.open_dialog(Form("Edit the queued message", {"": field}, save, "save"))


async def steer_queued(context: Context, message: Message) -> None:
    if context.claim(message.id):
        await context.call(SteerMessage(task_id=message.task_id, message_id=message.id))


async def remove_queued(context: Context, message: Message) -> None:
    if context.claim(message.id):
        await context.call(RemoveMessage(task_id=message.task_id, message_id=message.id))


async def _say(context: Context, room: RoomSummary) -> None:
    if context.screen.composer.text.strip():
        context.screen.centre.room.jump(1)
        async with _sending_draft(context, room.id) as prompt:
            say = Say(room_id=room.id, text=prompt.text, environment=context.session.environment)
            said = await context.session.outbox.say(say)
        if said.hint:
            context.notify(said.hint)


async def _start_here(context: Context) -> None:
    session, composer = context.session, context.screen.composer
    mode = session.modes.chosen.get(None)
    async with _sending_draft(context, None) as prompt:
        create = CreateTask(
            instruction=prompt.text,
            media=prompt.images,
            directory=str(session.directory),
            plan=mode == PLAN,
            approval_mode=None if mode == PLAN else mode,
            environment=session.environment,
        )
        await ask_about_trust(session, create, context.open_dialog)
        task = await session.outbox.create(create)
    session.modes.choose(None, None)
    if session.navigation.current is None:
        typed_since = composer.take_draft(None)
        session.navigation.open(task)
        composer.restore_draft(task.id, typed_since)


@asynccontextmanager
async def _sending_draft(context: Context, target_id: str | None) -> AsyncIterator[Draft]:
    """Yields the prompt: the draft, with the images that it names and the output of the commands that go with it."""
    composer, task = context.screen.composer, context.session.navigation.task
    recipient, prompt = composer.recipient, composer.as_sent()
    subject = recipient.subject
    with _taking_draft(context, target_id) as draft:
        async with context.sending[target_id]:
            await context.session.connection.until_started()
            await commands.warn_of_unknown_command(context, task, recipient, draft.text)
            is_command = draft.text.startswith("/")  # more text would become its argument
            ended = [it for it in composer.shell.commands_of(subject) if not (it.is_running or is_command)]
            yield Draft.of(*prompt.pieces, *(f"\n\n{it.as_told()}" for it in ended if it.goes_with_prompt))
            if ended:
                composer.shell.show(subject, [it for it in composer.shell.commands_of(subject) if it not in ended])


@contextmanager
def _taking_draft(context: Context, target_id: str | None) -> Iterator[Draft]:
    """Empty the composer at once, so that typing can continue while the server answers."""
    with context.screen.composer.taking_draft(target_id) as draft:
        context.session.history.remember(draft)
        yield draft
