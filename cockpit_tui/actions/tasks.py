"""Stop, dismiss, recover and remove tasks, show their status, and open them in a multiplexer's pane."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from cockpit_server.protocol import limits
from cockpit_server.protocol.agents import Capability
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.mailbox import Message, OriginKind
from cockpit_server.protocol.operations.fleets import StopRun
from cockpit_server.protocol.operations.lifecycle import (
    CompleteTask,
    CreateTask,
    ReconnectTask,
    RemoveTask,
    RestoreTask,
    ResumeTask,
    RetryStart,
)
from cockpit_server.protocol.operations.messages import WithdrawMessages
from cockpit_server.protocol.operations.panes import OpenPane, OpenShellPane
from cockpit_server.protocol.operations.reading import GetTask, ListTaskSummaries
from cockpit_server.protocol.operations.specialists import GetSpecialist
from cockpit_server.protocol.operations.terminals import TypeKeys
from cockpit_server.protocol.operations.turns import CancelTurn
from cockpit_server.protocol.tasks import Status, Task
from cockpit_server.protocol.text import one_line
from cockpit_server.protocol.workspaces import SETUP_STEP, Worktree
from cockpit_tui.actions.context import Context
from cockpit_tui.actions.navigation import enter_task, show
from cockpit_tui.dialogs.chooser import Choice, Chooser, confirmation
from cockpit_tui.dialogs.form import Form
from cockpit_tui.dialogs.text_dialog import FactsDialog
from cockpit_tui.rendering.labels import SECOND, counted, duration, quantity
from cockpit_tui.rendering.painter import Part
from cockpit_tui.rendering.status import badge_of
from cockpit_tui.state.drafts import Draft
from cockpit_tui.state.tasks import is_run_task
from cockpit_tui.widgets.prompt_field import PromptField, recipient_of
from cockpit_tui.widgets.text_field import TextField

INTERRUPT = "\x03"


def facts_of(task: Task, now: datetime, shorten: Callable[[str], str]) -> dict[str, Part]:
    def since(moment: datetime) -> str:
        return duration(now - moment, SECOND)[0]

    badge, progress, usage = badge_of(task), task.progress, task.usage
    started_at = progress.turn_started_at if task.turn_id else None
    tools = counted(progress.turn_tool_call_count, "tool")
    cost = "cost unknown" if usage.cost_usd is None else f"${usage.cost_usd:.2f}{'+' if usage.cost_is_partial else ''}"
    facts: dict[str, Part] = {
        "State": (f"{badge.glyph} {badge.word}", badge.style),
        "Turn": _joined(since(started_at), tools, progress.current_tool) if started_at else "",
        "Problem": _joined(task.error_message, task.next_step),
        "Exit code": "" if task.exit_code is None else str(task.exit_code),
        "Queue": counted(task.queued_messages, "message") if task.queued_messages else "",
        "Goal": _joined(task.goal.state, task.goal.objective) if task.goal else "",
        "Agent": _joined(task.agent_type, task.model, task.effort, task.approval_mode, task.account),
        "Folder": shorten(task.directory),
        "Branch": task.worktree.branch if task.worktree else "",
        "Usage": f"{quantity(usage.input_tokens)} tokens in · {quantity(usage.output_tokens)} out · {cost}",
        "Started": f"{since(task.created_at)} ago · last active {since(task.last_activity_at)} ago",
        "Id": task.id,
        "Session": task.session_id or "",
    }
    return {label: fact for label, fact in facts.items() if fact}


def _joined(*words: str | None) -> str:
    return " · ".join(filter(None, words))


async def stop_turn(context: Context, task: Task) -> None:
    if not context.claim(task.id):
        return
    if task.fleet_run_id and is_run_task(task):
        await context.call(StopRun(run_id=task.fleet_run_id))
        return
    # Left in the queue, follow-ups would run as soon as the turn has stopped.
    async with context.sending[task.id]:  # one may be on its way
        queued = await context.call(WithdrawMessages(task_id=task.id))
    _return_to_draft(context, task, queued)
    if Capability.CANCEL in task.capabilities or (task.progress.current_tool or "").startswith(SETUP_STEP):
        stopped = await context.call(CancelTurn(task_id=task.id, turn_id=task.turn_id))
        dropped = [message for message in stopped.dropped if message.origin.kind is OriginKind.USER]
        _return_to_draft(context, task, dropped, after=len(queued))
    else:
        await context.call(TypeKeys(task_id=task.id, text=INTERRUPT))


def _return_to_draft(context: Context, task: Task, messages: list[Message], after: int = 0) -> None:
    """`after` is the number of messages that the same stop has returned already."""
    for message in reversed(messages):
        context.screen.composer.restore_prompt(task.id, message.text, message.media)
    if messages:
        whose = "" if task.id == context.session.navigation.task_id else f" of {task.name}"
        context.notify(f"{counted(after + len(messages), 'message')} went back into the draft{whose}.")


async def dismiss(context: Context, task: Task) -> None:
    if context.claim(task.id):
        await context.call(CompleteTask(task_id=task.id, keep_worktree=True, only_at_rest=True))
        context.dismissed.append(task.id)
        _close(context, task)
        context.notify(f"Dismissed {task.name}. Press {context.session.keys['tasks.undo']} in Tasks to bring it back.")


async def undo_dismissal(context: Context) -> None:
    restored = await context.call(RestoreTask(task_id=context.dismissed.pop()))
    context.notify(f"Brought back {restored.task.name if restored.task else 'its worktree'}.")


async def complete(context: Context, task: Task) -> None:
    consequences = ["Its running turn is stopped."] if task.turn_id else []
    if task.worktree:
        consequences.append("Its worktree is removed, after what git would lose has been saved.")
    if not consequences or await context.open_dialog(
        confirmation(f"Complete {task.name}?", " ".join(consequences), "Complete")
    ):
        completed = await context.call(CompleteTask(task_id=task.id, only_at_rest=not task.turn_id))
        context.dismissed.append(task.id)
        _close(context, task)
        context.notify(f"Completed {task.name}.{_note_on(completed.worktree)}")


async def remove(context: Context, task: Task) -> None:
    warning = "Its conversation and reports are deleted for good."
    if await context.open_dialog(confirmation(f"Remove {task.name}?", warning, "Remove")):
        removed = await context.call(RemoveTask(task_id=task.id))
        _close(context, task)
        context.notify(f"Removed {task.name}.{_note_on(removed.worktree)}")


async def reopen(context: Context) -> None:
    if task_id := context.session.navigation.task_id:
        await context.call(RestoreTask(task_id=task_id))


async def restore_completed(context: Context) -> None:
    async def load() -> list[Choice[str]]:
        completed = await context.call(ListTaskSummaries(status=Status.COMPLETED))
        return [
            Choice(task.id, task.name, context.session.shorten(task.directory), (task.agent_type, "muted"))
            for task in sorted(completed, key=lambda task: task.updated_at, reverse=True)
        ]

    if task_id := await context.open_dialog(Chooser("Restore a task", load, search_hint="Search completed tasks")):
        show(context, (await context.call(RestoreTask(task_id=task_id))).task)


async def resume(context: Context, task: Task) -> None:
    await context.call(ResumeTask(task_id=task.id, carry_on=True, environment=context.session.environment))


async def resume_cut_short(context: Context) -> None:
    async def resume_one(task: Task) -> None:
        with context.showing_errors():
            await resume(context, task)

    state = context.session.state
    context.notify(f"Resuming {counted(len(state.cut_short), 'task')}.")
    await asyncio.gather(*(resume_one(state.tasks[task_id]) for task_id in state.cut_short))


async def start_fresh_session(context: Context, task: Task) -> None:
    warning = "The agent starts a new session, in which it no longer has all that was said."
    if task.session_unrecoverable or await context.open_dialog(
        confirmation("Start a fresh session?", warning, "Start")
    ):
        await context.call(ResumeTask(task_id=task.id, fresh_session=True, environment=context.session.environment))


async def reconnect(context: Context, task: Task) -> None:
    await context.call(ReconnectTask(task_id=task.id, environment=context.session.environment))
    context.notify(f"Reconnected {task.name}.")


async def retry_start(context: Context, task: Task) -> None:
    session = context.session
    instruction = (await context.call(GetTask(task_id=task.id, turns=0))).instruction
    recipient = replace(recipient_of(task), why_no_images="A task that starts again takes no more images.")
    prompt = PromptField(session, recipient, Draft.of(instruction)).add_class("prompt")
    folder = TextField(session.shorten(task.directory), multiline=False)

    async def submit() -> None:
        directory = session.resolve(folder.text)
        retry = RetryStart(
            task_id=task.id,
            instruction=None if prompt.draft.text == instruction else prompt.draft.text,
            directory=None if directory == task.directory else directory,
            environment=session.environment,
        )
        await context.call(retry)

    await context.open_dialog(Form(f"Start {task.name} again", {"Prompt": prompt, "Folder": folder}, submit, "start"))


def _close(context: Context, task: Task) -> None:
    if context.session.navigation.task_id == task.id:
        context.session.navigation.open(None)


def _note_on(worktree: Worktree | None) -> str:
    return f" {worktree.note}" if worktree and worktree.note else ""


async def show_status(context: Context, reference: str = "") -> None:
    task, session = await _named(context, reference), context.session
    await context.open_dialog(FactsDialog(task.name, facts_of(task, session.clock(), session.shorten)))


async def cancel(context: Context, reference: str) -> None:
    task = await _named(context, reference)
    if not task.turn_id:
        context.notify(f"{task.name} has no running turn.")
    elif context.allows(task.id):
        await stop_turn(context, task)
        context.notify(f"Stopped the turn of {task.name}.")


async def choose_relative(context: Context) -> None:
    """Choose among the open task's parent, siblings and children, or among all tasks if it has none."""
    tasks, shown = context.session.state.tasks, context.task

    def root_of(task: Task) -> Task:
        return root_of(tasks[task.parent_master_id]) if task.parent_master_id in tasks else task

    root = root_of(shown) if shown else None
    family = [task for task in tasks.values() if root and root_of(task).id == root.id]
    choices = []
    for task in family if len(family) > 1 else tasks.values():
        notes = ("main" if task is root and len(family) > 1 else "", task.agent_type, "shown" if task is shown else "")
        choices.append(Choice(task, task.name, " · ".join(filter(None, notes)), badge_of(task).label))
    if chosen := await context.open_dialog(Chooser("Agents", choices, search_hint="Search tasks")):
        enter_task(context, chosen)


async def _named(context: Context, reference: str) -> Task:
    """Find a task by its id, its name or its conversation id. An empty reference means the current task."""
    if not reference:
        if context.task:
            return context.task
        raise CockpitError(Code.INVALID_REQUEST, "No task is open. Add a task's name or id.")
    tasks = context.session.state.tasks
    named = [task for task in tasks.values() if task.name.casefold() == reference.casefold()]
    if len(named) > 1 and reference not in tasks:
        ids = ", ".join(task.id for task in named)
        raise CockpitError(Code.INVALID_REQUEST, f"Several tasks have that name. Give an id: {ids}.")
    if task := tasks.get(reference) or next(iter(named), None):
        return task
    # If the reference is not a specialist's conversation id, it may be the id of a completed task.
    with suppress(CockpitError):
        folder = context.task.directory if context.task else str(context.session.directory)
        return (await context.call(GetSpecialist(specialist=reference, folder=folder))).task
    return await context.call(GetTask(task_id=reference, turns=0))


async def open_pane(context: Context, task: Task) -> None:
    pane = await context.call(OpenPane(task_id=task.id, environment=context.session.environment))
    context.notify(f"{task.name} is {'already ' if pane.already_open else ''}in pane {pane.pane_id}.")


async def open_shell(context: Context, task: Task) -> None:
    """Open a shell in a split pane, or as a terminal task if there is no multiplexer."""
    environment = context.session.environment
    if not context.claim(task.id):
        return
    try:
        await context.call(OpenShellPane(task_id=task.id, environment=environment))
    except CockpitError as error:
        if error.code != Code.MULTIPLEXER_REQUIRED:
            raise
        shell = CreateTask(
            agent_type="terminal",
            name=one_line(f"shell in {task.name}", limits.NAME_CHARACTERS),
            directory=task.directory,
            environment=environment,
        )
        enter_task(context, await context.session.outbox.create(shell))
