"""Tokens prove who calls. The owner's is new with each server, and a task's lasts as long as its agent can."""

import hmac
import secrets

from cockpit_server.core.dispatch import Caller
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operation import Role


class Tokens:
    def __init__(self) -> None:
        self.owner = secrets.token_hex(32)
        self.task_key = secrets.token_hex(32)  # a server replaces it with that of the last one, if a host has kept it

    def for_task(self, task_id: str) -> str:
        return hmac.new(self.task_key.encode(), task_id.encode(errors="replace"), "sha256").hexdigest()

    def verify(self, token: str, task_id: str | None, role: str | None, device: str | None = None) -> Caller:
        """A caller who names a task must hold that task's token: the owner's does not do."""
        expected = self.owner if task_id is None else self.for_task(task_id)
        if not hmac.compare_digest(token.encode(errors="replace"), expected.encode()):
            raise CockpitError(
                Code.AUTHENTICATION_FAILED,
                "The token is missing or is not this server's. A task's token ends when Cockpit is stopped.",
            )
        if task_id is not None:
            return Caller(Role.TASK, task_id)
        return Caller(Role.APP if role == Role.APP else Role.CLI, device=device)
