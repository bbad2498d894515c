"""What a post shows. An Ask with several questions shows one at a time."""

import re
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Any, NamedTuple

from cockpit_server.integrations.discord.relay.posts import Post, Reply
from cockpit_server.protocol.asks import Ask, AskQuestion, AskStatus
from cockpit_server.protocol.text import plain

# Discord's limits, in code points. An embed holds 6,000 characters in all, of which the body may have 4,096.
MENU_OPTIONS = 25
_ROW_BUTTONS = 5
_BUTTON_LABEL = 80
_OPTION_TEXT = 100
_TITLE = 256
_BODY = 4096
_FIELD = 1024
_SUMMARY_BESIDE_QUESTIONS = 1500

WHOLE_TEXT_FILE = "ask.md"
_CUT = f"…\n*The rest is in {WHOLE_TEXT_FILE}.*"
_MARKUP = re.compile(r"[\\*_~`|>#<\[\]]")


class Action(StrEnum):
    PICK = auto()  # a choice's button. `Control.number` is the choice.
    SELECT = auto()  # a menu. `Control.number` is its first choice.
    WRITE = auto()  # the button that opens the form
    WRITTEN = auto()  # the form itself
    TURN = auto()  # Back or Next. `Control.number` is -1 or 1.
    SUBMIT = auto()


class Style(StrEnum):
    PRIMARY = auto()
    SECONDARY = auto()
    SUCCESS = auto()


class Control(NamedTuple):
    """A button, a menu or a form. Its id holds its whole meaning, so that it still works after a restart."""

    ask_id: str
    action: Action
    question: int
    number: int = 0

    @property
    def id(self) -> str:
        return ":".join(map(str, self))

    @classmethod
    def parse(cls, custom_id: str) -> "Control":
        ask_id, action, question, number = custom_id.split(":")
        return cls(ask_id, Action(action), int(question), int(number))


@dataclass(frozen=True)
class Button:
    control: Control
    label: str
    style: Style = Style.SECONDARY
    is_enabled: bool = True


@dataclass(frozen=True)
class Option:
    choice: int
    label: str
    description: str
    is_chosen: bool


@dataclass(frozen=True)
class Menu:
    control: Control
    hint: str
    options: list[Option]
    takes_several: bool


@dataclass(frozen=True)
class Card:
    title: str
    body: str
    footer: str  # it ends with the Ask's id, by which a post is found if its message id was lost
    status: AskStatus
    note: tuple[str, str] | None = None  # a heading and its text
    rows: list[list[Button] | Menu] = field(default_factory=list)


def card(post: Post) -> Card:
    ask = post.ask
    if ask.status is AskStatus.ANSWERED:
        answers = "\n".join(f"{_number(ask, index)}{_answer(item)}" for index, item in enumerate(ask.answers))
        return _ended(ask, "Answered", ("Answer", _clipped(answers, _FIELD)))
    if ask.status is AskStatus.CLOSED:
        return _ended(ask, "Closed", None)
    question, reply = ask.asked[post.page], post.replies.get(post.page, Reply())
    so_far = _answer_text([question.choices[choice] for choice in reply.choices], reply.text)
    progress = f"{sum(map(bool, post.replies.values()))} of {len(ask.asked)} answered · " * (len(ask.asked) > 1)
    media = f"Media files: {len(ask.media)} · " * bool(ask.media)
    return Card(
        title=_title(ask),
        body=_clipped(_page(ask, post.page), _BODY, _CUT),
        footer=f"{progress}{media}{ask.id}",
        status=ask.status,
        note=("Your answer, not yet submitted", _clipped(so_far, _FIELD)) if so_far else None,
        rows=[*_choices(post, question, reply), *filter(None, [_action_buttons(post, question)])],
    )


def withdrawn(ask: Ask) -> Card:
    return _ended(ask, "No longer relayed", ("Still open", "Answer it in Cockpit."))


def needs_submit(ask: Ask) -> bool:
    """Without a Submit button, the first choice or text is the answer."""
    return len(ask.asked) > 1 or ask.asked[0].multiple


def whole_text(ask: Ask) -> str | None:
    """The text to attach as a file, if a post cannot show all of the Ask."""
    pages = range(len(ask.asked))
    is_summary_cut = ask.questions and len(ask.summary) > _SUMMARY_BESIDE_QUESTIONS
    if not (is_summary_cut or any(len(_page(ask, page)) > _BODY for page in pages)):
        return None
    return "\n\n".join([ask.summary] * bool(ask.questions) + [_question(ask, page) for page in pages])


def _ended(ask: Ask, how: str, note: tuple[str, str] | None) -> Card:
    questions = [f"{_number(ask, index)}{question.summary}" for index, question in enumerate(ask.questions or [])]
    body = _clipped(plain("\n\n".join([ask.summary, *questions])), _BODY)
    status = AskStatus.ANSWERED if ask.status is AskStatus.ANSWERED else AskStatus.CLOSED
    return Card(_title(ask), body, f"{how} · {ask.id}", status, note)


def _title(ask: Ask) -> str:
    return _clipped(_escaped(ask.title or ask.task_id), _TITLE)


def _page(ask: Ask, page: int) -> str:
    summary = [_clipped(plain(ask.summary), _SUMMARY_BESIDE_QUESTIONS, _CUT)] * bool(ask.questions)
    return "\n\n".join([*summary, _question(ask, page)])


def _question(ask: Ask, page: int) -> str:
    question = ask.asked[page]
    heading = f"**Question {page + 1} of {len(ask.asked)}**\n" * (len(ask.asked) > 1)
    lines = [
        f"{number}. **{_escaped(choice)}** {_escaped(question.choice_descriptions.get(choice, ''))}".rstrip()
        for number, choice in enumerate(question.choices, 1)
    ]
    is_listed = question.choice_descriptions or not _fits_buttons(question)
    return heading + plain(question.summary) + "\n".join(["\n", *lines] if is_listed else [])


def _fits_buttons(question: AskQuestion) -> bool:
    labels = [_label(choice) for choice in question.choices]
    are_whole = all(0 < len(label) <= _BUTTON_LABEL for label in labels)
    return are_whole and len(labels) <= _ROW_BUTTONS and not question.multiple


def _choices(post: Post, question: AskQuestion, reply: Reply) -> list[list[Button] | Menu]:
    if _fits_buttons(question):
        buttons = [
            Button(
                Control(post.ask.id, Action.PICK, post.page, index),
                _label(choice),
                Style.SUCCESS if index in reply.choices else Style.PRIMARY,
            )
            for index, choice in enumerate(question.choices)
        ]
        return [buttons] if buttons else []
    # Four menus hold all the choices that an Ask may have, and leave the fifth row for the buttons.
    options = [
        Option(
            index,
            _clipped(f"{index + 1}. {_label(choice)}", _OPTION_TEXT),
            _clipped(_label(question.choice_descriptions.get(choice, "")), _OPTION_TEXT),
            index in reply.choices,
        )
        for index, choice in enumerate(question.choices)
    ]
    hint = "Choose any" if question.multiple else "Choose one"
    return [
        Menu(
            Control(post.ask.id, Action.SELECT, post.page, first),
            f"{hint}, from {first + 1} on" if len(options) > MENU_OPTIONS else hint,
            options[first : first + MENU_OPTIONS],
            question.multiple,
        )
        for first in range(0, len(options), MENU_OPTIONS)
    ]


def _action_buttons(post: Post, question: AskQuestion) -> list[Button]:
    ask, page, count = post.ask, post.page, len(post.ask.asked)
    buttons = [Button(Control(ask.id, Action.WRITE, page), "Write an answer")] * question.allow_input
    if count > 1:
        buttons.append(Button(Control(ask.id, Action.TURN, page, -1), "Back", is_enabled=page > 0))
        buttons.append(Button(Control(ask.id, Action.TURN, page, 1), "Next", is_enabled=page < count - 1))
    if needs_submit(ask):
        is_complete = all(post.replies.get(index) for index in range(count))
        buttons.append(Button(Control(ask.id, Action.SUBMIT, page), "Submit", Style.SUCCESS, is_complete))
    return buttons


def _number(ask: Ask, index: int) -> str:
    return f"**{index + 1}.** " * (len(ask.asked) > 1)


def _answer(item: dict[str, Any]) -> str:
    return _answer_text(item.get("values", []), item.get("value") or item.get("input", "")) or "*files*"


def _answer_text(choices: list[str], text: str) -> str:
    return _escaped(", ".join(filter(None, [*choices, text])))


def _label(text: str) -> str:
    return " ".join(plain(text).split())


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", _label(text))


def _clipped(text: str, limit: int, mark: str = "…") -> str:
    return text if len(text) <= limit else text[: limit - len(mark)].rstrip("\\ \n") + mark
