"""Who calls, and the tokens that prove it. They are new with each start of the server."""

import hashlib
import hmac
import secrets
from dataclasses import dataclass, field

from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.mailbox import Origin, OriginKind
from cockpit_server.protocol.operation import Role


@dataclass(frozen=True)
class Caller:
    role: Role
    task_id: str | None = None
    device: str | None = None  # set if the call comes from another machine, and tells one such caller from the next
    is_command: bool = False  # a paired device calls for a `--host` command, and not for its screen
    # Of the command line that the call comes from, if the launcher forwarded one.
    argv: tuple[str, ...] | None = field(default=None, compare=False, repr=False)
    directory: str | None = field(default=None, compare=False, repr=False)

    @property
    def origin(self) -> Origin:
        return Origin(kind=OriginKind.AGENT if self.task_id else OriginKind.USER, task_id=self.task_id)

    def acting_task(self, named: str | None) -> str:
        """The task that a call is made for. The owner may name any; a task is always itself."""
        if self.task_id and named not in (None, self.task_id):
            raise CockpitError(Code.FORBIDDEN, f"{self.task_id} cannot act in the name of {named}.")
        if task_id := self.task_id or named:
            return task_id
        raise CockpitError(Code.TASK_CONTEXT_REQUIRED, "This shell is not inside a Cockpit task, and none was named.")


def keyed_id(prefix: str, scope: object, key: str | None) -> str:
    """Return the same id for the same scope and key, or a random id without a key."""
    seed = f"{scope} {key}".encode() if key else secrets.token_bytes()
    return f"{prefix}_{hashlib.sha256(seed).hexdigest()[:12]}"


class Tokens:
    def __init__(self) -> None:
        self.owner = secrets.token_hex(32)
        self._key = secrets.token_bytes(32)

    def for_task(self, task_id: str) -> str:
        return hmac.new(self._key, task_id.encode(errors="replace"), "sha256").hexdigest()

    def verify(self, token: str, task_id: str | None, role: str | None, device: str | None = None) -> Caller:
        """A caller who names a task must hold that task's token: the owner's does not do."""
        expected = self.owner if task_id is None else self.for_task(task_id)
        if not hmac.compare_digest(token.encode(errors="replace"), expected.encode()):
            raise CockpitError(
                Code.AUTHENTICATION_FAILED,
                "The token is missing or is not this server's. A task's token ends with the server that gave it.",
            )
        if task_id is not None:
            return Caller(Role.TASK, task_id)
        return Caller(Role.APP if role == Role.APP else Role.CLI, device=device)
