"""Draw an Ask, the options of a question (in an Ask or a request), and an answer in a conversation."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePath

from pydantic import BaseModel, ValidationError
from rich.filesize import decimal
from textual.strip import Strip

from cockpit_server.protocol.asks import Ask
from cockpit_server.protocol.text import one_line, visible
from cockpit_tui.rendering.blocks import GAP, Line, Rule, text_blocks
from cockpit_tui.rendering.images import ImageBlock, Thumbnail
from cockpit_tui.rendering.markdown import markdown_blocks, strip_markdown
from cockpit_tui.rendering.painter import Block, Painter, styled
from cockpit_tui.state.answers import AnswerState

SHOWN_CHARACTERS = 4000
BRIEF_CHARACTERS = 200
QUESTION_ITEM, FIRST_ROW_ITEM = 1, 2
Previews = Mapping[str, Thumbnail | str]  # by path: a picture, or a note in its place


@dataclass(frozen=True)
class OptionRow:
    row: int
    mark: str
    label: str
    description: str
    has_cursor: bool

    def paint(self, painter: Painter, width: int) -> list[Strip]:
        body = styled(_clipped(self.label), (self.description and f"\n{_clipped(self.description)}", "muted"))
        lead = styled(("▸ " if self.has_cursor else "  ", "accent"), (f"{self.mark} ", "accent"))
        lines = painter.wrap_indented(lead, styled("    "), body, width)
        lines = [painter.tagged(line, width, "option", self.row) for line in lines]
        return [painter.fill(line, width, "selected") for line in lines] if self.has_cursor else lines


def option_rows(answers: AnswerState) -> list[OptionRow]:
    question = answers.question
    rows = [(option.label, option.description, row in answers.ticked) for row, option in enumerate(question.options)]
    if question.allow_custom:
        rows.append((answers.written or "Write an answer…", "", bool(answers.written)))
    marks = "□■" if question.multi_select else "○●"
    return [
        OptionRow(row, marks[is_ticked], label, description, row == answers.row)
        for row, (label, description, is_ticked) in enumerate(rows)
    ]


def question_lines(answers: AnswerState, painter: Painter, width: int) -> tuple[list[Strip], range]:
    """A request's current question with its options, and which of those lines the cursor is on."""
    question = answers.question
    progress = f"{answers.index + 1} of {len(answers.questions)}" if len(answers.questions) > 1 else ""
    heading = " · ".join(filter(None, (visible(question.header), progress)))
    lines = [painter.line(styled((heading, "muted")), width)] if heading else []
    lines += painter.wrap(styled((visible(question.question), "strong")), width)
    cursor = range(0)
    for row in option_rows(answers):
        option = painter.block(row, width)
        if row.has_cursor:
            cursor = range(len(lines), len(lines) + len(option))
        lines += option
    return lines, cursor


def _clipped(text: str) -> str:
    return visible(text[:SHOWN_CHARACTERS]) + (" … clipped" if len(text) > SHOWN_CHARACTERS else "")


def brief(ask: Ask) -> str:
    return one_line(strip_markdown(ask.summary.lstrip()[:BRIEF_CHARACTERS].partition("\n")[0]), BRIEF_CHARACTERS)


def ask_items(ask: Ask, answers: AnswerState, previews: Previews, image_lines: int) -> list[list[Block]]:
    """The Ask's text and media, then the current question, and then one item for each option."""
    body: list[Block] = markdown_blocks(ask.summary)
    for media in ask.media:
        facts = (f"{media.kind} · {decimal(media.size)}", "muted")
        body += [GAP, Line((("▣ ", "accent"), one_line(media.name, BRIEF_CHARACTERS)), (facts,))]
        if preview := previews.get(media.path):
            body += text_blocks(preview, "thought") if isinstance(preview, str) else [ImageBlock(preview, image_lines)]

    question: list[Block] = [GAP]
    if ask.questions:
        question += [
            Rule(f"Question {answers.index + 1} of {len(answers.questions)}"),
            *markdown_blocks(answers.question.question),
        ]
    items = [body, question, *(list[Block]([row]) for row in option_rows(answers))]
    items[-1] += [
        Line((("  + ", "accent"), PurePath(path).name), (("attached", "muted"),)) for path in answers.attached
    ]
    return items


class _Attachment(BaseModel):
    name: str


class _Answer(BaseModel):
    question_id: str | None = None
    value: str | None = None
    values: list[str] = []
    input: str | None = None
    attachment_metadata: list[_Attachment] = []


class _Resolved(BaseModel):
    answers: list[_Answer]


def answers_in_words(event: str) -> str:
    """Turn the `cockpit.ask.resolved` event, which is written for an agent, into text for a person."""
    try:
        answers = _Resolved.model_validate_json(event).answers
    except ValidationError:  # it was edited while it was queued
        return event
    lines = []
    for answer in answers:
        words = ", ".join(filter(None, (answer.value, *answer.values, answer.input)))
        lines.append(f"{answer.question_id}: {words}" if answer.question_id else words)
        lines += [f"+ {attachment.name}" for attachment in answer.attachment_metadata]
    return "\n".join(lines)
