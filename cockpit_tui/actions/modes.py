"""Choose the mode of the open task, or of the one that the composer would start."""

import asyncio

from cockpit_server.protocol.agents import ApprovalMode
from cockpit_tui.actions.context import Context
from cockpit_tui.state.modes import PLAN, after
from cockpit_tui.widgets.workers import start

# A mode that is only passed through must not reach a running turn, whose next tool call it would decide.
SETTLING_SECONDS = 0.6


def cycle(context: Context) -> None:
    async def apply_when_settled(task_id: str) -> None:
        await asyncio.sleep(SETTLING_SECONDS)
        start(context.app, _apply, context, task_id)  # in a worker of its own, which the next press does not cancel

    task_id = context.session.navigation.task_id
    context.session.modes.cycle(context.session.navigation.task)
    if task_id:
        start(context.app, apply_when_settled, task_id, group=f"mode of {task_id}")


def can_plan(context: Context) -> bool:
    navigation = context.session.navigation
    return not navigation.room and PLAN in context.session.modes.offered(navigation.task)


async def toggle_planning(context: Context, prompt: str = "") -> None:
    """With a prompt, which is sent next, it is only turned on."""
    modes, task = context.session.modes, context.session.navigation.task
    task_id = task.id if task else None
    if prompt or modes.shown(task) != PLAN:
        modes.choose(task_id, PLAN)
    else:
        own = task.approval_mode if task else None
        modes.choose(task_id, after(PLAN, modes.offered(task)) if own is ApprovalMode.FULL_ACCESS else own)
    if task and not prompt:
        await modes.apply(task.id)


async def _apply(context: Context, task_id: str) -> None:
    with context.showing_errors():
        await context.session.modes.apply(task_id)
