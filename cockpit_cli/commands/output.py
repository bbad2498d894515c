"""The last line of an answer: one compact JSON object, or prose for a person at a terminal."""

from dataclasses import dataclass

from pydantic_core import to_json

from cockpit_cli.commands.invocation import Json, Session
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.text import plain


@dataclass(frozen=True)
class WithFields:
    """A result, and fields that stand beside `data`."""

    data: object
    fields: Json


def success(session: Session, result: object) -> Json:
    data, fields = (result.data, result.fields) if isinstance(result, WithFields) else (result, {})
    if session.columns is None:
        return {"out": json_line({"ok": True, "data": data, **fields}), "exit": 0}
    from cockpit_cli.commands.pretty.render import describe  # loads Rich, which no script needs

    return {"out": describe(data, session.columns), "exit": 0}


def failure(session: Session, error: CockpitError, **fields: object) -> Json:
    body, status = error.to_json(), error.exit_status
    if next((word for word in session.argv if word != "--json"), None) == "crew":
        body = crew_outcome(error)
        status = 0 if body["ok"] else 1
    if session.columns is None:
        return {"out": json_line({**body, **fields}), "exit": status}
    return {"err": f"cockpit: {plain(error.message)} [{body['code']}]\n", "exit": status}


def json_line(value: object) -> str:
    return to_json(value).decode() + "\n"


_CREW_CODES: dict[str, Code] = {
    **dict.fromkeys(
        (
            Code.UNKNOWN_COMMAND,
            Code.UNKNOWN_OPTION,
            Code.UNEXPECTED_ARGUMENT,
            Code.OPTION_REPEATED,
            Code.INVALID_OPTION,
        ),
        Code.INVALID_ARGUMENTS,
    ),
    Code.INPUT_TOO_LARGE: Code.PAYLOAD_TOO_LARGE,
    Code.UNKNOWN_OPERATION: Code.ROUTE_NOT_FOUND,
    Code.TASK_SERVER_UNREACHABLE: Code.COCKPIT_UNREACHABLE,
    Code.INSTANCE_MISMATCH: Code.TASK_UNVERIFIED,
    Code.INTERNAL_ERROR: Code.CREW_FAILED,
}


def crew_outcome(error: CockpitError) -> dict[str, object]:
    """A detail named `beside` holds fields for the top level."""
    if error.code == Code.OWNER_CONFIRMATION_REQUESTED:
        return {"ok": True, "code": error.code, "data": error.details}
    params = dict(error.details)
    beside = params.pop("beside", {})
    body = {"ok": False, "error": error.message, "code": _crew_code(error), **beside}
    return {**body, "params": params} if params else body


def _crew_code(error: CockpitError) -> str:
    lacks_value = error.code == Code.OPTION_REQUIRED and error.message.endswith("needs a value.")
    return Code.INVALID_ARGUMENTS if lacks_value else _CREW_CODES.get(error.code, error.code)
