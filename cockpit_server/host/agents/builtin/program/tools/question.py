"""The tool with which the model asks the person."""

from pydantic import Field

from cockpit_server.host.agents.builtin.program.tools.base import Action, Answers, Arguments, Place, Result
from cockpit_server.host.agents.wire.questions import question_request
from cockpit_server.protocol import requests
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.requests import Option
from cockpit_server.protocol.transcript import ToolCall


class Asked(Model):
    question: str
    header: str = Field(default="", description="A label of a word or two.")
    options: list[Option] = Field(default=[], max_length=20)
    multiple: bool = Field(default=False, description="Whether several options may be chosen.")


class Question(Arguments):
    """Ask the user, and wait for the answers. They can always answer in their own words."""

    questions: list[Asked] = Field(min_length=1, max_length=10)

    def prepare(self, place: Place) -> Action:
        questions = [
            requests.Question(
                id=f"q{number}",
                header=asked.header,
                question=asked.question,
                options=asked.options,
                multi_select=asked.multiple,
            )
            for number, asked in enumerate(self.questions, 1)
        ]

        async def report(answers: Answers) -> Result:
            return Result("\n\n".join(f"{each.question}\n{', '.join(answers.get(each.id, []))}" for each in questions))

        return Action(ToolCall(name="Ask", subject=questions[0].question), report, question_request(questions))
