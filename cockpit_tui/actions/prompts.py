"""Write and send prompts, and manage a task's queue. If a prompt is refused, its text returns to the composer."""

import asyncio
import os
import shlex
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.mailbox import Message
from cockpit_server.protocol.operations.lifecycle import CreateTask
from cockpit_server.protocol.operations.messages import EditMessage, RemoveMessage, SendMessage, SteerMessage
from cockpit_server.protocol.operations.talk import Say
from cockpit_server.protocol.talk import RoomSummary
from cockpit_server.protocol.text import one_line
from cockpit_tui.actions import commands, targets
from cockpit_tui.actions.context import Context
from cockpit_tui.actions.navigation import enter_task
from cockpit_tui.dialogs.chooser import Choice, Chooser
from cockpit_tui.dialogs.folder_trust import ask_about_trust
from cockpit_tui.dialogs.form import Form, text_form
from cockpit_tui.dialogs.new_task import NewTaskForm

if TYPE_CHECKING:
    from cockpit_tui.actions import crews
else:
    from cockpit_tui.actions.lazy import crews

SEARCHED_CHARACTERS = 500


async def submit(context: Context) -> None:
    if context.screen.composer.continue_line():
        return
    if called := commands.find(context, context.screen.composer.text):
        with _taking_draft(context, context.session.navigation.current_id):
            await commands.run(context, *called)
    elif context.session.navigation.task:
        await send(context, steer=targets.steers_by_default(context))
    elif room := context.session.navigation.room:
        await _say(context, room)
    elif context.screen.composer.text.strip():
        await _start_here(context)


async def send(context: Context, *, steer: bool) -> None:
    session, task = context.session, context.session.navigation.task
    if task and context.screen.composer.text.strip():
        if view := context.screen.centre.view:
            view.jump(1)
        async with _sending_draft(context, task.id) as text:
            await session.outbox.send(
                SendMessage(task_id=task.id, text=text, steer=steer, environment=session.environment)
            )


async def take_suggestion(context: Context) -> None:
    suggestion = context.screen.menu.selected
    context.screen.menu.accept()
    if suggestion and suggestion.is_whole:
        await submit(context)


async def search_history(context: Context) -> None:
    composer, target_id = context.screen.composer, context.session.navigation.current_id
    choices = [Choice(prompt, one_line(prompt, SEARCHED_CHARACTERS)) for prompt in composer.sent.prompts]
    if prompt := await context.open_dialog(Chooser("Earlier prompts", choices, search_hint="Search earlier prompts")):
        context.screen.go_to(composer)
        composer.restore_draft(target_id, prompt)


def clear_draft(context: Context) -> None:
    context.screen.composer.clear()


async def open_new_task_form(context: Context) -> None:
    composer = context.screen.composer
    form = NewTaskForm(context.session, composer.take_draft(None))
    if task := await context.open_dialog(form):
        composer.sent.remember(form.prompt.text)
        enter_task(context, task)
    else:
        composer.restore_draft(None, form.prompt.text)
        if form.wants_crew:
            await crews.create(context)


async def edit_queued(context: Context, message: Message) -> None:
    def save(text: str) -> EditMessage:
        return EditMessage(task_id=message.task_id, message_id=message.id, text=text)

    await context.open_dialog(
        text_form("Edit the queued message", "save", lambda text: context.call(save(text)), message.text)
    )


async def steer_queued(context: Context, message: Message) -> None:
    if context.claim(message.id):
        await context.call(SteerMessage(task_id=message.task_id, message_id=message.id))


async def remove_queued(context: Context, message: Message) -> None:
    if context.claim(message.id):
        await context.call(RemoveMessage(task_id=message.task_id, message_id=message.id))


async def _say(context: Context, room: RoomSummary) -> None:
    if context.screen.composer.text.strip():
        context.screen.centre.room.jump(1)
        async with _sending_draft(context, room.id) as text:
            say = Say(room_id=room.id, text=text, environment=context.session.environment)
            said = await context.session.outbox.say(say)
        if said.hint:
            context.notify(said.hint)


async def _start_here(context: Context) -> None:
    session, composer = context.session, context.screen.composer
    async with _sending_draft(context, None) as text:
        create = CreateTask(instruction=text, directory=str(session.directory), environment=session.environment)
        await ask_about_trust(session, create, context.open_dialog)
        task = await session.outbox.create(create)
    if session.navigation.current is None:
        typed_since = composer.take_draft(None)
        session.navigation.open(task)
        composer.restore_draft(task.id, typed_since)


@asynccontextmanager
async def _sending_draft(context: Context, target_id: str | None) -> AsyncIterator[str]:
    task = context.session.navigation.task
    with _taking_draft(context, target_id) as text:
        async with context.sending[target_id]:
            await commands.warn_of_unknown_command(context, task, text)
            yield text


@contextmanager
def _taking_draft(context: Context, target_id: str | None) -> Iterator[str]:
    """Empty the composer at once, so that typing can continue while the server answers. Restore it on failure."""
    text = context.screen.composer.take_draft(target_id)
    context.screen.composer.sent.remember(text)
    try:
        yield text
    except Exception:
        context.screen.composer.restore_draft(target_id, text)
        raise


async def edit_draft(context: Context) -> None:
    composer, target_id = context.screen.composer, context.session.navigation.current_id
    text = await _edited(context, composer.text)
    composer.take_draft(target_id)
    composer.restore_draft(target_id, text)


async def edit_field(context: Context, wanted: Form.EditorWanted) -> None:
    with wanted.form.showing_errors():
        text = await _edited(context, wanted.field.text)
        wanted.field.set_text(text if wanted.field.multiline else text.replace("\n", " "))


async def _edited(context: Context, text: str) -> str:
    handle, name = tempfile.mkstemp(prefix="cockpit-prompt-", suffix=".md")
    with os.fdopen(handle, "w", encoding="utf-8") as file:
        file.write(text)
    try:
        await _run_editor(context, name)
    except CockpitError:
        await asyncio.to_thread(Path(name).unlink, missing_ok=True)
        raise
    return await asyncio.to_thread(_take_text, Path(name))


async def _run_editor(context: Context, path: str) -> None:
    environment = context.session.environment
    editor = environment.get("VISUAL", "").strip() or environment.get("EDITOR", "").strip() or "vi"
    try:
        with context.app.suspend():
            process = await asyncio.create_subprocess_exec(*shlex.split(editor), path, env=environment)
            status = await process.wait()
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise CockpitError(Code.INVALID_REQUEST, f"Cannot run {editor}: {cause}. Set $EDITOR.") from None
    if status:
        raise CockpitError(Code.INVALID_REQUEST, f"{editor} ended with status {status}, so the draft is as it was.")


def _take_text(path: Path) -> str:
    """Read and delete the file. If it cannot be read, it is kept, so that the text is not lost."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError):
        raise CockpitError(
            Code.INVALID_REQUEST, f"{path} cannot be read as UTF-8, so the draft is as it was."
        ) from None
    path.unlink()
    return text.rstrip("\n")
