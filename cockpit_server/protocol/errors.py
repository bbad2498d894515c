"""One error type. Its code is the stable part; its message is for people and may change."""

from collections.abc import Mapping
from typing import Any, Self

from cockpit_server.protocol.codes import UNREACHABLE, WRONG_STATE, Code

__all__ = ["UNREACHABLE", "CockpitError", "Code", "not_responding", "outcome_unknown", "unreachable"]


class CockpitError(Exception):
    """A refusal or failure whose message says what to do next.

    `code` is a plain string because a newer server may send one that `Code` lacks.
    """

    def __init__(self, code: str, message: str, /, **details: Any) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.details = details

    @property
    def exit_status(self) -> int:
        if self.code in UNREACHABLE:
            return 7
        return 3 if self.code in WRONG_STATE else 1

    def to_json(self) -> dict[str, Any]:
        body = {"ok": False, "error": self.message, "code": self.code}
        return {**body, "details": self.details} if self.details else body

    @classmethod
    def from_json(cls, body: Mapping[str, Any]) -> Self:
        return cls(body["code"], body["error"], **body.get("details", {}))


def outcome_unknown() -> CockpitError:
    return CockpitError(
        Code.OUTCOME_UNKNOWN,
        "The server went away during this change, which may have been made. Look before you repeat it.",
    )


def unreachable(reason: str = "") -> CockpitError:
    """`reason` says why the server ended, if nobody had told it to."""
    if reason:
        message = f"{reason} To start Cockpit again, run `cockpit` or `cockpit serve --detach`."
        return CockpitError(Code.TASK_SERVER_UNREACHABLE, message, reason=reason)
    return CockpitError(
        Code.TASK_SERVER_UNREACHABLE,
        "Cockpit is not running. Open it with `cockpit`, or start only its server with `cockpit serve --detach`.",
    )


def not_responding(pid: int | None, **details: Any) -> CockpitError:
    """`pid` is None where the caller cannot read the server's address."""
    server = f"The server (process {pid})" if pid else "The server"
    message = f"{server} does not answer. If it goes on, it may yet do what it was asked. `cockpit stop` ends it."
    return CockpitError(Code.SERVER_NOT_RESPONDING, message, pid=pid, **details)
