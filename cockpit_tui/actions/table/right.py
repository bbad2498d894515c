"""The keys of Requests, Asks and Talk."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from cockpit_tui.actions import moving, targets
from cockpit_tui.actions.action import Action, action, action_on, key, motion
from cockpit_tui.actions.context import Context
from cockpit_tui.actions.deferred import (
    answering,
    asks,
    policy,
    requests,
    talk,
)
from cockpit_tui.state.pace import Pace

if TYPE_CHECKING:
    from cockpit_tui.actions.answering import Questionnaire


def _allowing(allow: Action, *, always: bool = False) -> Action:
    """Its key shows the rest of a request instead, until all that it would allow has been on screen."""

    def run(context: Context) -> Awaitable[None] | None:
        pane = context.screen.requests
        if pane.has_shown(always=always):
            return allow.run(context)
        pane.show_more()
        return None

    return replace(allow, run=run, first=lambda c: "show the rest" * c.screen.requests.hides_some(always=always))


# fmt: off
def _answering(find: Callable[[Context], "Questionnaire | None"], noun: str) -> list[Action]:
    """The same keys for a request's questions and an Ask's."""
    return [
        action_on(find, f"{noun}.answer", "Answer a question", answering.answer, "enter", hint="answer"),
        action_on(find, f"{noun}.toggle", "Toggle an option", answering.toggle_option, "space", hint="toggle",
                  in_palette=False, pace=Pace.AT_ONCE),
        action_on(find, f"{noun}.write", "Answer in your own words", answering.answer_in_own_words, "i",
                  only=answering.takes_words, hint="write"),
        action_on(find, f"{noun}.previous", "Previous question", partial(answering.turn_question, step=-1), "left",
                  in_palette=False),
        action_on(find, f"{noun}.next", "Next question", partial(answering.turn_question, step=1), "right",
                  in_palette=False),
    ]


REQUESTS = [
    _allowing(action_on(targets.approval, "request.allow", "Allow once", requests.allow, "y", hint="allow",
                        pace=Pace.IN_SERIES)),
    _allowing(action_on(targets.approval, "request.always", "Allow always, for the rest of this task",
                        partial(requests.allow, scope="always"), "a", only=lambda pending: pending.request.always,
                        hint="always"), always=True),
    *_answering(requests.questionnaire, "question"),
    action_on(targets.deniable, "request.deny", "Deny", requests.deny, "n", hint="deny", pace=Pace.IN_SERIES),
    action_on(targets.deniable, "request.explain", "Deny and say why", requests.deny_with_reason, "N", hint="say why"),
    _allowing(action_on(policy.alike, "request.alike", "Answer identical requests together", policy.answer_alike, "s",
                        hint="identical")),
    _allowing(action_on(policy.of_an_agent, "request.rule", "Draft a rule from the request", policy.draft_rule, "r",
                        hint="rule", only=policy.may_be_allowed_by_rule)),
    key("request.close-view", "Leave the full view", lambda c: c.screen.requests.set_full_view(False),
        "escape", "enter", when=lambda c: c.screen.requests.is_full_view, hint="close"),
    action("request.view", "Full view of an approval", lambda c: c.screen.requests.set_full_view(True), "enter",
           when=targets.approval, hint="full view"),
]

ASKS = [
    action_on(targets.ask, "ask.options", "Go to the choices, while they are out of sight", asks.show_options, "enter",
              "space", only=lambda reader: not reader.shows_cursor, hint="to the choices", in_palette=False,
              pace=Pace.AT_ONCE),
    *_answering(asks.questionnaire, "ask"),
    action_on(targets.ask, "ask.open", "Open the Ask's media in the system's viewer", asks.open_media, "o",
              only=lambda reader: reader.ask.media, hint="open media"),
    action_on(targets.ask, "ask.attach", "Attach files to the answer", asks.attach, "a", hint="attach"),
    action_on(targets.ask, "ask.close", "Close the Ask without an answer", asks.close, "x", hint="close"),
    key("ask.close-view", "Leave the full view", lambda c: c.screen.asks.set_full_view(False), "escape", "v",
        when=lambda c: c.screen.asks.is_full_view, hint="leave full view"),
    action("ask.view", "Full view of the Ask", lambda c: c.screen.asks.set_full_view(True), "v",
           when=lambda c: targets.ask(c) and not c.screen.has_class("-alone"), hint="full view"),
    motion("asks.previous", "Previous Ask", lambda c: c.screen.asks.step(-1), "["),
    motion("asks.next", "Next Ask", lambda c: c.screen.asks.step(1), "]"),
]

TALK = [
    action_on(targets.room, "talk.open", "Open the room", moving.show, "enter", hint="open", in_palette=False),
]

ROOM = [
    key("talk.new", "New room", talk.create, "n", hint="new room"),
    action_on(targets.room, "room.notify", "Change what wakes a participant of the room", talk.choose_notify, "m",
              only=talk.has_people, hint="notify"),
    action_on(targets.room, "room.remove", "Remove a participant from the room", talk.remove_participant, "r",
              only=talk.has_people, hint="remove"),
    action_on(targets.room, "room.close", "Close the room", talk.close, "x", only=talk.is_open, hint="close"),
    action("room.closed", "Open a closed room", talk.open_closed, "o", hint="closed rooms"),
]
