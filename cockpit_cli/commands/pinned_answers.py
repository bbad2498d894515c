"""`pinned-answers`: answers that stay in view."""

from typing import Annotated

from typer import Argument, Option

from cockpit_cli.commands.options import TaskId
from cockpit_cli.commands.parsing import Family
from cockpit_server.protocol.operations.reading import ListAnswers, PinAnswer

pinned_answers = Family("Keep an agent's answers in view in `task get`.")
AnswerId = Annotated[str, Argument(metavar="ANSWER", help="An id from `pinned-answers list TASK --all`.")]


@pinned_answers.verb("list")
def list_answers(
    task_id: TaskId, all: Annotated[bool, Option("--all", help="Each turn's answer, pinned or not.")] = False
) -> ListAnswers:
    """List a task's pinned answers."""
    return ListAnswers(task_id=task_id, all=all)


@pinned_answers.verb("pin")
def pin_answer(task_id: TaskId, answer_id: AnswerId) -> PinAnswer:
    """Pin an answer."""
    return PinAnswer(task_id=task_id, answer_id=answer_id)


@pinned_answers.verb("unpin")
def unpin_answer(task_id: TaskId, answer_id: AnswerId) -> PinAnswer:
    """Unpin an answer."""
    return PinAnswer(task_id=task_id, answer_id=answer_id, pinned=False)
