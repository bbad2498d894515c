"""Decide a request. Each decision names its request, so it can never land on another."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from cockpit_server.protocol.operations.turns import AnswerRequest, ApproveRequest, DenyRequest
from cockpit_tui.actions import targets
from cockpit_tui.actions.answering import Questionnaire
from cockpit_tui.actions.context import Context
from cockpit_tui.dialogs.form import text_form
from cockpit_tui.state.attention import Pending


@contextmanager
def deciding(context: Context, *request_ids: str) -> Iterator[None]:
    """The next request is shown while the server answers. If none was waiting, the keyboard then goes back."""
    pane = context.screen.requests
    with pane.without(request_ids):
        was_last = not pane.pending
        yield
    if was_last:
        context.screen.leave(pane)


async def allow(context: Context, pending: Pending, scope: Literal["once", "always"] = "once") -> None:
    if context.claim(pending.id):
        with deciding(context, pending.id):
            await context.call(ApproveRequest(task_id=pending.task.id, request_id=pending.id, scope=scope))


async def deny(context: Context, pending: Pending) -> None:
    if context.claim(pending.id):
        with deciding(context, pending.id):
            await context.call(DenyRequest(task_id=pending.task.id, request_id=pending.id))


async def deny_with_reason(context: Context, pending: Pending) -> None:
    async def submit(reason: str) -> None:
        with deciding(context, pending.id):
            await context.call(DenyRequest(task_id=pending.task.id, request_id=pending.id, reason=reason))

    if context.claim(pending.id):
        await context.ask(text_form(f"Tell {pending.task.name} why not", "deny", submit))


def questionnaire(context: Context) -> Questionnaire | None:
    pending, sheet = targets.request(context), context.screen.requests.sheet
    if not (pending and sheet):
        return None

    async def submit() -> None:
        with deciding(context, pending.id):
            await context.call(AnswerRequest(task_id=pending.task.id, request_id=pending.id, choices=sheet.choices))

    return Questionnaire(pending.id, sheet, context.screen.requests, submit)
