"""What a button, a menu or a form does."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from typing import TYPE_CHECKING

from cockpit_server.core.dispatch import Caller, Dispatcher
from cockpit_server.integrations.discord.relay import cards
from cockpit_server.integrations.discord.relay.cards import Action, Control
from cockpit_server.integrations.discord.relay.posts import Post, Reply
from cockpit_server.integrations.discord.relay.service import Relay
from cockpit_server.protocol.asks import AskStatus
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.operation import Role
from cockpit_server.protocol.operations.asks import Answer, AnswerAsk

if TYPE_CHECKING:
    from discord import Interaction


async def on_interaction(relay: Relay, dispatcher: Dispatcher, interaction: "Interaction") -> None:
    from cockpit_server.integrations.discord.relay.channel import Click

    click, route = Click(interaction), relay.posts.route
    control = click.control
    post = relay.posts.by_ask.get(control.ask_id) if control else None
    if route is None or click.user_id != route.allowed_user_id:
        await _try_response(click.reply_privately("Only the person whom it asks can answer this."))
    elif not (control and post and post.ask.status is AskStatus.PENDING):
        await _try_response(click.reply_privately("This Ask is no longer open."))
    elif control.action is Action.WRITE:
        written = post.replies.get(control.question, Reply()).text
        await _try_response(click.open_form(control._replace(action=Action.WRITTEN), written))
    else:
        # These run together, because Discord waits only 3 s. An answer counts even if its acknowledgement fails.
        _, refusal = await asyncio.gather(
            _try_response(click.acknowledge()), _apply(relay, dispatcher, post, control, click.choices, click.text)
        )
        if refusal:
            await _try_response(click.reply_privately(refusal))


async def _apply(
    relay: Relay, dispatcher: Dispatcher, post: Post, control: Control, choices: list[int], text: str
) -> str | None:
    """Returns why the answer was refused, if it was."""
    ask = post.ask
    if control.action is Action.TURN:
        post.page = control.question + control.number
    elif control.action is not Action.SUBMIT:
        reply = post.replies[control.question] = _reply(post, control, choices, text.strip())
        if reply and not ask.asked[control.question].multiple:
            post.page = min(control.question + 1, len(ask.asked) - 1)
    if cards.needs_submit(ask) and control.action is not Action.SUBMIT:
        relay.revise(post)
        return None
    answers = [
        Answer(question_id=ask.asked[index].id, choice_indexes=[at + 1 for at in reply.choices], input=reply.text)
        for index, reply in post.replies.items()
    ]
    try:
        await dispatcher.call(AnswerAsk(ask_id=ask.id, answers=answers), Caller(Role.APP))
    except CockpitError as error:
        return error.message
    return None


def _reply(post: Post, control: Control, choices: list[int], text: str) -> Reply:
    """A multiple-choice question keeps the input of its other controls. For any other, this replaces the reply."""
    is_multiple = post.ask.asked[control.question].multiple
    kept = post.replies.get(control.question, Reply()) if is_multiple else Reply()
    if control.action is Action.WRITTEN:
        return Reply(choices=kept.choices, text=text)
    if control.action is Action.PICK:
        return Reply(choices=[control.number])
    menu = range(control.number, control.number + cards.MENU_OPTIONS)
    return Reply(choices=sorted([*choices, *(choice for choice in kept.choices if choice not in menu)]), text=kept.text)


async def _try_response(response: Awaitable[None]) -> None:
    """A failure is ignored, because Discord itself tells the person that no response came."""
    with suppress(CockpitError):
        await response
