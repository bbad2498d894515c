"""A model's questions, in the form that most agents' tools for asking share."""

from cockpit_server.host.agents.wire.process import Json
from cockpit_server.protocol.requests import Option, Question, RequestContent, RequestKind, RequestType


def asking(questions: list[Question]) -> RequestContent:
    return RequestContent(
        kind=RequestKind.QUESTION, request_type=RequestType.TOOL_USER_INPUT, action="ask", questions=questions
    )


def numbered(questions: list[Json]) -> list[Question]:
    """Their ids are `q1`, `q2` and so on."""
    return [
        Question(
            id=f"q{number}",
            header=question.get("header") or "",
            question=question["question"],
            options=options_of(question),
            multi_select=bool(question.get("multiSelect")),
        )
        for number, question in enumerate(questions, 1)
    ]


def options_of(question: Json) -> list[Option]:
    return [
        Option(label=option["label"], description=option.get("description") or "")
        for option in question.get("options") or ()
    ]
