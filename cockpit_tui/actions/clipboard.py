"""Put text on the clipboard."""

import asyncio
from contextlib import suppress

from cockpit_server.protocol.operations.reading import ListAnswers
from cockpit_server.protocol.tasks import Task
from cockpit_server.protocol.text import one_line, plain
from cockpit_server.protocol.transcript import Entry
from cockpit_tui.actions import targets
from cockpit_tui.actions.context import Context
from cockpit_tui.rendering.markdown import code_in

SHOWN_CHARACTERS = 40


def text_at_cursor(context: Context) -> str | None:
    if entry := targets.entry(context):
        return (entry.tool.subject if entry.tool else entry.text) or None
    if pending := targets.approval(context):
        return pending.request.detail or None
    if reader := targets.ask(context):
        return reader.ask.summary
    message = targets.room_message(context)
    return message.text if message else None


def id_at_cursor(context: Context) -> str | None:
    if pending := targets.request(context):
        return pending.id
    if reader := targets.ask(context):
        return reader.ask.id
    target = (
        targets.room(context) if context.screen.active is context.screen.talk else context.task or targets.room(context)
    )
    return target.id if target else None


async def to_clipboard(context: Context, text: str, note: str = "") -> None:
    """Use both OSC 52 and a clipboard program: the program is useless over SSH, and some terminals ignore OSC 52."""
    import pyperclip

    text = plain(text)
    context.app.copy_to_clipboard(text)
    context.notify(f"Copied {one_line(text, SHOWN_CHARACTERS)}{note}")
    with suppress(pyperclip.PyperclipException, OSError):
        await asyncio.to_thread(pyperclip.copy, text)


def answer_with_code(context: Context) -> Entry | None:
    """The key is left to the composer while that has something to redo."""
    composer, conversation = context.screen.composer, context.screen.centre.conversation
    is_in_composer = context.screen.active is composer and not composer.history.redo_stack
    return conversation.answer_with_code if is_in_composer or conversation.is_active else None


async def copy_code(context: Context, answer: Entry) -> None:
    """Copy the answer's last code block, and on each further press the one before."""
    conversation = context.screen.centre.conversation
    if not (blocks := code_in(answer.text)):
        context.notify("That answer has no code block.")
        return
    text, previous = conversation.copied or ("", 0)
    index = (previous - 1 if text == answer.text else -1) % len(blocks)
    conversation.copied = answer.text, index
    again = f"  Block {index + 1} of {len(blocks)}: {context.session.keys['copy.code']} copies the one before."
    await to_clipboard(context, blocks[index], again if len(blocks) > 1 else "")


async def copy_latest_answer(context: Context, task: Task) -> None:
    if answers := (await context.call(ListAnswers(task_id=task.id, all=True))).answers:
        await to_clipboard(context, answers[-1].text)
    else:
        context.notify(f"{task.name} has not answered yet.")
