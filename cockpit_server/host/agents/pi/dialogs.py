"""The answers to the model's questions, and the dialogs of the user's own extensions."""

from cockpit_server.host.agents.wire.process import Json
from cockpit_server.host.agents.wire.questions import question_request
from cockpit_server.host.agents.wire.turns import Answered, UserResponse
from cockpit_server.protocol.requests import Option, Question, RequestContent

DIALOG_METHODS = ("select", "confirm", "input", "editor")
CANCELLED = {"cancelled": True}


def answers_as_text(questions: list[Question], decision: UserResponse) -> str:
    if not isinstance(decision, Answered):
        return "The user declined to answer."
    return "\n\n".join(
        f"{asked.question}\n{', '.join(decision.answers.get(asked.id, ())) or '(no answer)'}" for asked in questions
    )


def dialog_request(dialog: Json) -> RequestContent:
    labels = ["Yes", "No"] if dialog["method"] == "confirm" else dialog.get("options") or []
    words = "\n".join(filter(None, (dialog.get(name) for name in ("title", "message", "prefill"))))
    options = [Option(label=label) for label in labels]
    return question_request([Question(id="q1", question=words, options=options, allow_custom=not options)])


def dialog_response(dialog: Json, decision: UserResponse) -> Json:
    match decision:
        case Answered({"q1": [answer, *_]}):
            return {"confirmed": answer == "Yes"} if dialog["method"] == "confirm" else {"value": answer}
    return CANCELLED
