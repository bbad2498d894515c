"""Rewind a task to before one of its prompts, and undo that."""

import asyncio
from datetime import timedelta

from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations.review import ListTurns, PreviewRewind, RewindTask, UndoRewind
from cockpit_server.protocol.review import RewindPart, RewindPlan
from cockpit_server.protocol.tasks import Task
from cockpit_server.protocol.transcript import Entry
from cockpit_tui.actions import review, tasks
from cockpit_tui.actions.context import Context
from cockpit_tui.dialogs.chooser import Choice, Chooser, confirmation
from cockpit_tui.dialogs.rewind import RewindDialog, Step, files_to_keep, turn_choice
from cockpit_tui.rendering.labels import counted, hints
from cockpit_tui.rendering.painter import styled
from cockpit_tui.state.review import Span
from cockpit_tui.state.rewinding import Moment

DOUBLE_PRESS = timedelta(seconds=2)
_ONLY: dict[Step, RewindPart] = {Step.FILES: "files", Step.CONVERSATION: "conversation"}


async def press_escape(context: Context, task: Task) -> None:
    if context.screen.composer.is_escape_stray:
        return
    rewinding, moment, now = context.rewinding, _moment(context), context.session.clock()
    first, rewinding.first_escape = rewinding.first_escape, None
    if first and first[0] == moment and abs(now - first[1]) < DOUBLE_PRESS:
        await start(context, task)
    elif moment:
        rewinding.first_escape = moment, now
        context.notify(f"Press {context.session.keys['rewind.escape']} again to rewind.")


async def run_command(context: Context, task: Task, argument: str) -> None:
    if argument.lower() == "undo":
        await undo(context, task)
    elif argument and not (argument.isdecimal() and len(argument) < 10 and int(argument)):
        raise CockpitError(Code.INVALID_REQUEST, "/rewind takes the number of a turn, or the word undo.")
    else:
        await start(context, task, int(argument) if argument else None)


async def start_at(context: Context, entry: Entry) -> None:
    if task := context.task:
        await start(context, task, await review.turn_of(context, task, entry))


async def resume(context: Context, task: Task) -> None:
    """Return from the diff that previews a rewind."""
    before = context.screen.centre.diff.span.rewind
    review.close_diff(context, task)
    await start(context, task, before)


async def start(context: Context, task: Task, before: int | None = None) -> None:
    step = None
    while before := before or await _choose_prompt(context, task):
        step, plan = await _ask(context, task, before, stops_first=step is Step.STOP)
        if step is Step.BACK:
            before = None
        elif step is Step.LOOK:
            review.open_diff(context, task, Span(rewind=before))
            return
        elif step is not Step.STOP:
            if step and plan:
                await _rewind(context, task, plan, step)
            return


def is_unchanged_since(context: Context) -> bool:
    """Whether the open task and its draft are as the latest rewind left them."""
    return context.rewinding.rewound == _moment(context)


async def confirm_undo(context: Context, task: Task) -> None:
    message = "What it took back returns. A file that was edited since is never overwritten."
    if await context.open_dialog(confirmation(f"Undo the last rewind of {task.name}?", message, "Undo it")):
        await undo(context, task)


async def undo(context: Context, task: Task) -> None:
    rewinding = context.rewinding
    rewound, rewinding.rewound = rewinding.rewound, None  # so that a held key undoes one rewind
    try:
        restored = await context.call(UndoRewind(task_id=task.id))
    except CockpitError as error:
        if not error.details.get("canUndoFiles"):
            raise
        message = "The conversation has gone on since that rewind, so only its files can come back."
        if not await context.open_dialog(confirmation("Bring back the files?", message, "Bring them back")):
            return
        restored = await context.call(UndoRewind(task_id=task.id, only_files=True))
    if rewound and rewound.task_id == task.id and rewound == _moment(context):
        context.screen.composer.load(rewinding.earlier_draft)
    context.screen.centre.diff.reload()
    what = _parts(len(restored.files), has_conversation=restored.has_conversation)
    context.notify(f"Undid the rewind, and brought back {what}.")


async def _choose_prompt(context: Context, task: Task) -> int | None:
    async def prompts() -> list[Choice[int]]:
        turns = (await context.call(ListTurns(task_id=task.id))).turns
        return [turn_choice(turn.number, turn) for turn in reversed(turns)]

    return await context.open_dialog(
        Chooser("Rewind to before which prompt?", prompts, search_hint="Search the prompts")
    )


async def _ask(
    context: Context, task: Task, before: int, *, stops_first: bool
) -> tuple[Step | None, RewindPlan | None]:
    async def load() -> RewindPlan:
        if stops_first and (running := await context.find_task(task.id)).turn_id:
            # Closing the dialog must not lose the queued messages that are on their way back to the composer.
            await asyncio.shield(tasks.stop_turn(context, running))
        return await context.call(PreviewRewind(task_id=task.id, before=before))

    dialog = RewindDialog(context.session.state, before, load)
    return await context.open_dialog(dialog), dialog.plan


async def _rewind(context: Context, task: Task, plan: RewindPlan, step: Step) -> None:
    screen, rewinding = context.screen, context.rewinding
    keep = files_to_keep(plan) if step is Step.KEEPING else []
    wanted = RewindTask(task_id=task.id, before=plan.before, only=_ONLY.get(step), keep=keep, digest=plan.digest)
    context.session.navigation.open(task)
    screen.centre.close_panels()
    screen.go_to(screen.composer)
    context.notify("Rewinding…")
    async with context.sending[task.id]:  # a prompt that is typed ahead follows the rewind
        done = await context.call(wanted)
    earlier = screen.composer.draft
    screen.composer.restore_prompt(task.id, done.prompt, done.media)
    what = _parts(len(done.files) * ("files" in done.parts), has_conversation="conversation" in done.parts)
    notice = styled(("✓ ", "good"), f"Rewound {what}.  ")
    if context.session.navigation.task_id == task.id:
        rewinding.rewound, rewinding.earlier_draft = _moment(context), earlier
        notice += hints((context.session.keys["rewind.take-back"], "undo")) + "  "
    screen.footer.show_until_key(notice + styled(("(later: ", "muted"), ("/rewind undo", "key"), (")", "muted")))


def _moment(context: Context) -> Moment | None:
    task = context.session.navigation.task
    if task is None or task.turn_id:
        return None
    return Moment(task.id, task.latest_report_seq, context.screen.composer.text)


def _parts(files: int, *, has_conversation: bool) -> str:
    parts = [counted(files, "file")] * bool(files or not has_conversation) + ["the conversation"] * has_conversation
    return " and ".join(parts)
