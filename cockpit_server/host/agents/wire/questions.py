"""Questions for the user: those of a model, and the forms of an MCP server (elicitation)."""

from collections.abc import Callable, Mapping
from math import isfinite
from typing import Any, Literal, NotRequired, TypedDict

from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.host.agents.wire.turns import Allowed, Answered, UserResponse
from cockpit_server.protocol.requests import Option, Question, RequestContent, RequestKind, RequestType

_BOUNDS = ("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems")


class FormReply(TypedDict):
    """The result of an MCP elicitation."""

    action: Literal["accept", "decline"]
    content: NotRequired[Json]


def question_request(questions: list[Question]) -> RequestContent:
    return RequestContent(
        kind=RequestKind.QUESTION, request_type=RequestType.TOOL_USER_INPUT, action="ask", questions=questions
    )


def numbered_questions(questions: list[Json]) -> list[Question]:
    """Read the input that most agents' question tools share. The ids are `q1`, `q2` and so on."""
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


def options_of(question: Mapping[str, Any]) -> list[Option]:
    return [
        Option(label=option["label"], description=option.get("description") or "")
        for option in question.get("options") or ()
    ]


def form_request(server: str, message: str, schema: Json, url: str | None = None) -> RequestContent:
    """A form is a question. Without fields there is only something to agree to, which is an approval."""
    questions = [
        Question(
            id=name,
            header=field.get("title") or name,
            question=field.get("description") or field.get("title") or name,
            options=[Option(label=label) for label in _choices(field)],
            multi_select=field.get("type") == "array",
            allow_custom=not _choices(field),
            required=name in (schema.get("required") or ()),
        )
        for name, field in (schema.get("properties") or {}).items()
    ]
    return RequestContent(
        kind=RequestKind.QUESTION if questions else RequestKind.APPROVAL,
        request_type=RequestType.MCP_ELICITATION,
        action=f"answer {server}",
        detail=f"{message}\n{url}" if url else message,
        questions=questions,
    )


def form_reply(schema: Json, decision: UserResponse) -> FormReply:
    """Convert the answers to the values that the form's schema asks for."""
    match decision:
        case Answered(answers):
            fields = schema.get("properties") or {}
            given = {name: _value(name, fields[name], answers[name]) for name in fields if answers.get(name)}
            return {"action": "accept", "content": given}
        case Allowed():
            return {"action": "accept", "content": {}}
        case _:
            return {"action": "decline"}


def _choices(field: Json) -> dict[str, Any]:
    """Values by the label under which they are offered."""
    if field.get("type") == "boolean":
        return {"Yes": True, "No": False}
    field = field.get("items") or field
    if titled := field.get("oneOf") or field.get("anyOf"):
        return {choice.get("title") or str(choice["const"]): choice["const"] for choice in titled}
    values = field.get("enum") or []
    return dict(zip(field.get("enumNames") or map(str, values), values, strict=False))


def _value(name: str, field: Json, answers: list[str]) -> Any:
    """An answer that the server would reject is refused here, while the form can still be filled in again."""
    import jsonschema

    choices = _choices(field)
    converters: dict[str, Callable[[str], Any]] = {"integer": int, "number": _number}
    convert = converters.get(field.get("type", ""), str)
    try:
        values = [choices[answer] if choices else convert(answer) for answer in answers]
    except (KeyError, ValueError):
        expected = f"one of {', '.join(choices)}" if choices else f"of type {field['type']}"
        raise AgentError(f"The answer for {name!r} must be {expected}.") from None
    value = values if field.get("type") == "array" else values[0]
    bounds = {bound: field[bound] for bound in _BOUNDS if isinstance(field.get(bound), int | float)}
    for error in jsonschema.Draft202012Validator(bounds).iter_errors(value):
        raise AgentError(f"The answer for {name!r} does not fit: {error.message}.")
    return value


def _number(text: str) -> float:
    if not isfinite(number := float(text)):
        raise ValueError("JSON has no such number")
    return number
