"""The unfinished answers to the questions of one request or Ask."""

from typing import NamedTuple

from cockpit_server.protocol.asks import Ask
from cockpit_server.protocol.requests import Option, Question


class Reply(NamedTuple):
    question_id: str
    labels: list[str]
    written: str
    attached: list[str]


class AnswerState:
    """The rows of a question are its options and then, if it takes free text, a row for that."""

    def __init__(self, questions: list[Question]) -> None:
        self.questions = questions
        self.index = 0
        self.row = 0
        self.unfinished: dict[str, str] = {}  # free text that was typed but cancelled, by question id
        self._ticked: dict[str, set[int]] = {question.id: set() for question in questions}
        self._written: dict[str, str] = {}
        self._attached: dict[str, list[str]] = {question.id: [] for question in questions}

    @property
    def question(self) -> Question:
        return self.questions[self.index]

    @property
    def ticked(self) -> set[int]:
        return self._ticked[self.question.id]

    @property
    def written(self) -> str:
        return self._written.get(self.question.id, "")

    @property
    def attached(self) -> list[str]:
        return self._attached[self.question.id]

    @property
    def replies(self) -> list[Reply]:
        return [self._reply_to(question) for question in self.questions]

    @property
    def is_on_free_text(self) -> bool:
        return self.row == len(self.question.options)

    @property
    def choices(self) -> dict[str, list[str]]:
        return {question.id: answer for question in self.questions if (answer := self._answer_to(question))}

    def move(self, step: int) -> bool:
        """Move the cursor. Return False if there is no such row."""
        exists = 0 <= self.row + step < len(self.question.options) + self.question.allow_custom
        self.row += step if exists else 0
        return exists

    def turn(self, step: int) -> None:
        self.index = max(0, min(self.index + step, len(self.questions) - 1))
        self.row = min(self.ticked, default=len(self.question.options) if self.written else 0)

    def toggle(self) -> None:
        was_ticked = self.row in self.ticked
        self._clear_single_choice()
        if was_ticked:
            self.ticked.discard(self.row)
        else:
            self.ticked.add(self.row)

    def point_at(self, row: int) -> None:
        """Handle a click on a row, which ticks an option but never submits the answer."""
        if self.move(row - self.row) and not self.is_on_free_text:
            self.toggle()

    def write(self, text: str) -> None:
        self._clear_single_choice()
        self._written[self.question.id] = text
        self.row = len(self.question.options)

    def take_row(self) -> None:
        """Let the row under the cursor be the answer, unless several were ticked on purpose."""
        if not self.is_on_free_text and not (self.question.multi_select and self._answer_to(self.question)):
            self._clear_single_choice()
            self.ticked.add(self.row)

    def advance(self) -> bool:
        """Go to the next question, or back to one that still needs an answer. False if there is none."""
        unanswered = [i for i, asked in enumerate(self.questions) if asked.required and not self._answer_to(asked)]
        remaining = [*range(self.index + 1, len(self.questions)), *unanswered]
        if remaining:
            self.turn(remaining[0] - self.index)
        return bool(remaining)

    def _clear_single_choice(self) -> None:
        if not self.question.multi_select:
            self.ticked.clear()
            self._written.pop(self.question.id, None)

    def _reply_to(self, question: Question) -> Reply:
        labels = [question.options[row].label for row in sorted(self._ticked[question.id])]
        return Reply(question.id, labels, self._written.get(question.id, ""), self._attached[question.id])

    def _answer_to(self, question: Question) -> list[str]:
        reply = self._reply_to(question)
        return [*reply.labels, reply.written] if reply.written else reply.labels


def answers_for(ask: Ask) -> AnswerState:
    return AnswerState(
        [
            Question(
                id=asked.id,
                question=asked.summary,
                options=[Option(label=it, description=asked.choice_descriptions.get(it, "")) for it in asked.choices],
                multi_select=asked.multiple,
                allow_custom=asked.allow_input,
            )
            for asked in ask.asked
        ]
    )
