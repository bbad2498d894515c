"""Read a task's diff, comment on it and revert parts of it, and skip a worktree's set-up."""

import asyncio
from pathlib import Path

from cockpit_server.protocol.agents import Capability
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations.messages import SendMessage
from cockpit_server.protocol.operations.review import (
    ListTurns,
    MarkViewed,
    RevertChange,
    SkipSetup,
    UndoRevert,
)
from cockpit_server.protocol.tasks import ErrorReason, Task
from cockpit_server.protocol.transcript import Entry
from cockpit_server.protocol.workspaces import SETUP_STEP
from cockpit_tui.actions.context import Context
from cockpit_tui.actions.editor import run_editor
from cockpit_tui.dialogs.chooser import Choice, Chooser
from cockpit_tui.dialogs.comment import CommentForm
from cockpit_tui.dialogs.form import Form
from cockpit_tui.dialogs.rewind import turn_choice
from cockpit_tui.panes.pane import Pane
from cockpit_tui.rendering.diffs import file_diffstat, named_paths, visible_path
from cockpit_tui.rendering.labels import counted
from cockpit_tui.state.hunks import DiffLine
from cockpit_tui.state.review import EVERYTHING, UNSEEN, Comment, Rows, Span, as_message
from cockpit_tui.state.tasks import host_of
from cockpit_tui.widgets.text_field import TextField


def reviewed_task(context: Context) -> Task | None:
    return context.session.navigation.task if context.screen.centre.diff.is_active else None


def rows(context: Context) -> Rows | None:
    return context.screen.centre.diff.rows if reviewed_task(context) else None


def comment_at_cursor(context: Context) -> Comment | None:
    """A shell task takes no comments, because it would run them as commands."""
    task = reviewed_task(context)
    can_comment = task and Capability.COMMAND not in task.capabilities and rows(context)
    return context.screen.centre.diff.review.comment_at_cursor() if can_comment else None


def own_rows(context: Context) -> Rows | None:
    """The rows, unless they only preview a rewind."""
    return None if context.screen.centre.diff.span.rewind else rows(context)


def hunk_at_cursor(context: Context) -> int | None:
    if not (shown := own_rows(context)):
        return None
    section, offset = shown.at(context.screen.centre.diff.review.cursor)
    return section.hunk_at(offset)


def has_comments(context: Context) -> bool:
    return bool(context.screen.centre.diff.review.comments)


def is_setting_up(task: Task) -> bool:
    is_running = (task.progress.current_tool or "").startswith(SETUP_STEP)
    return is_running or task.error_reason is ErrorReason.SETUP_FAILED


def open_diff(context: Context, task: Task, span: Span = EVERYTHING) -> None:
    view, active = context.screen.centre.diff, context.screen.active
    context.session.navigation.open(task)
    view.open(task, span)
    if active is not view:
        view.came_from = active if isinstance(active, Pane) else None
    context.screen.go_to(view)


def close_diff(context: Context, _: Task) -> None:
    view = context.screen.centre.diff
    pane = view.came_from
    view.close()
    context.screen.go_to(pane or context.screen.composer)


async def turn_of(context: Context, task: Task, entry: Entry) -> int:
    for turn in (await context.call(ListTurns(task_id=task.id))).turns:
        if turn.turn_id == entry.turn_id:
            return turn.number
    raise CockpitError(Code.TURN_NOT_FOUND, "That is not part of a turn in the conversation.")


async def open_turn(context: Context, entry: Entry) -> None:
    if task := context.task:
        number = await turn_of(context, task, entry)
        if context.screen.centre.conversation.is_active and context.session.navigation.task_id == task.id:
            open_diff(context, task, Span(turn=number))


async def choose_span(context: Context, task: Task) -> None:
    async def spans() -> list[Choice[Span]]:
        turns = (await context.call(ListTurns(task_id=task.id))).turns
        by_turn = [turn_choice(Span(turn=turn.number), turn) for turn in reversed(turns)]
        return [Choice(EVERYTHING, "Everything"), Choice(UNSEEN, "Since you last looked"), *by_turn]

    if span := await context.open_dialog(Chooser("Which changes?", spans, search_hint="Search the prompts")):
        context.screen.centre.diff.show(span)


async def toggle_viewed(context: Context, shown: Rows) -> None:
    """The file folds at once, so that the next key finds the next file."""
    view, task_id = context.screen.centre.diff, shown.diff.task_id
    file = shown.diff.files[index := shown.index_at(view.review.cursor)]
    view.review.set_viewed(index, not file.is_viewed)
    view.refresh_all()
    mark = MarkViewed(task_id=task_id, digests=[file.digest], is_viewed=file.is_viewed)
    try:
        async with context.sending[task_id]:  # in the order of the keys
            await context.call(mark)
    except CockpitError:
        view.reload()
        raise


async def revert(context: Context, hunk: int | None = None) -> None:
    """Take back the file at the cursor, or one hunk of it."""
    if not (shown := own_rows(context)):
        return
    view = context.screen.centre.diff
    file, span = shown.at(view.review.cursor)[0].file, view.span
    change = RevertChange(
        task_id=shown.diff.task_id, path=file.path, hunk=hunk, turn=span.turn, unseen=span.unseen, digest=file.digest
    )
    try:
        await context.call(change)
    except CockpitError as error:
        if error.code == Code.DIFF_CHANGED:
            view.reload()
        raise
    view.reload()
    what = f"a hunk of {visible_path(file.path)}" if hunk else visible_path(file.path)
    remark = " The turn's diff still shows it." if span.turn else ""
    context.notify(f"Reverted {what}. Press {context.session.keys['diff.undo']} to undo that.{remark}")


async def undo_revert(context: Context, task: Task) -> None:
    restored = await context.call(UndoRevert(task_id=task.id))
    context.screen.centre.diff.reload()
    context.notify(f"Undid the revert of {named_paths([file.path for file in restored.files])}.")


async def edit_line(context: Context, shown: Rows) -> None:
    view = context.screen.centre.diff
    if host := host_of(context.session.navigation.task):
        raise CockpitError(Code.INVALID_REQUEST, f"The file is on {host}, so an editor here cannot open it.")
    section, offset = shown.at(view.review.cursor)
    path = Path(shown.diff.root, section.file.path)
    if not path.is_file():
        raise CockpitError(Code.INVALID_REQUEST, f"There is no file {visible_path(section.file.path)} now.")
    line = section.new_line_near(offset)
    await run_editor(context, str(path), await asyncio.to_thread(_number_now, path, line) if line else 1)
    view.reload()


async def find_file(context: Context, shown: Rows) -> None:
    choices = [
        Choice(start, visible_path(file.path), aside=(file_diffstat(file).plain, "muted"))
        for start, file in zip(shown.starts, shown.diff.files, strict=True)
    ]
    if (
        row := await context.open_dialog(Chooser("Go to a file", choices, search_hint="Search the changed files"))
    ) is not None:
        context.screen.centre.diff.go_to_row(row, at_top=True)


async def write_comment(context: Context, comment: Comment) -> None:
    view = context.screen.centre.diff
    await context.open_dialog(CommentForm(view.review, comment))
    view.refresh_all()


def delete_comment(context: Context, comment: Comment) -> None:
    context.screen.centre.diff.review.write(comment, "")
    context.screen.centre.diff.refresh_all()


async def send_comments(context: Context, task: Task) -> None:
    review = context.screen.centre.diff.review
    what = counted(len(review.comments), "comment")
    closing = TextField(placeholder="Anything to add? (optional)")

    async def submit() -> None:
        sent = list(review.comments)
        await _send(context, task, as_message(sent, closing.text))
        review.keep([comment for comment in review.comments if comment not in sent])
        context.notify(f"Sent {what} to {task.name}.")

    await context.open_dialog(Form(f"Send {what} to {task.name}", {"": closing}, submit, "send"))


async def skip_setup(context: Context, task: Task) -> None:
    await context.call(SkipSetup(task_id=task.id))


async def _send(context: Context, task: Task, text: str) -> None:
    await context.session.outbox.send(SendMessage(task_id=task.id, text=text, environment=context.session.environment))
    _show_conversation(context, task)


def _show_conversation(context: Context, task: Task) -> None:
    if context.screen.centre.diff.task_id == task.id:
        context.screen.centre.diff.close()


def _number_now(path: Path, line: DiffLine) -> int:
    """The line may have moved since the diff, above all since that of an earlier turn."""
    try:
        with path.open(encoding="utf-8", errors="replace", newline="\n") as file:
            alike = [number for number, text in enumerate(file, 1) if text.rstrip() == line.text.rstrip()]
    except OSError:  # the editor will say why
        return line.number
    return min(alike, key=lambda number: abs(number - line.number), default=line.number)
