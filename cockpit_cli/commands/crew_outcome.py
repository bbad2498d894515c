"""`crew` has codes of its own for what goes wrong anywhere, gives details as `params`, and always exits 1."""

from cockpit_server.protocol.errors import CockpitError, Code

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
