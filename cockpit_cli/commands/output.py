"""The last line of an answer: one compact JSON object, or text for a person at a terminal."""

from pydantic_core import to_json

from cockpit_cli.commands.invocation import Invocation, Json
from cockpit_cli.commands.results import WithFields
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.text import plain


def success(invocation: Invocation, result: object) -> Json:
    data, fields = (result.data, result.fields) if isinstance(result, WithFields) else (result, {})
    if invocation.columns is None:
        return {"out": json_line({"ok": True, "data": data, **fields}), "exit": 0}
    from cockpit_cli.commands.pretty.render import render  # loads Rich, which no script needs

    return {"out": render(data, invocation.columns), "exit": 0}


def failure(invocation: Invocation, error: CockpitError, **fields: object) -> Json:
    body, status = error.to_json(), error.exit_status
    if next((word for word in invocation.argv if word != "--json"), None) == "crew":
        body = _crew_failure(error)
        status = 0 if body["ok"] else 1
    if invocation.columns is None:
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


def _crew_failure(error: CockpitError) -> dict[str, object]:
    """`crew` has its own codes for the general errors, and gives the details as `params`.

    A detail named `beside` holds fields for the top level.
    """
    if error.code == Code.OWNER_CONFIRMATION_REQUESTED:
        return {"ok": True, "code": error.code, "data": error.details}
    params = dict(error.details)
    beside = params.pop("beside", {})
    body = {"ok": False, "error": error.message, "code": _crew_code(error), **beside}
    return {**body, "params": params} if params else body


def _crew_code(error: CockpitError) -> str:
    lacks_value = error.code == Code.OPTION_REQUIRED and error.message.endswith("needs a value.")
    return Code.INVALID_ARGUMENTS if lacks_value else _CREW_CODES.get(error.code, error.code)
