"""Results that commands build themselves, as opposed to those that an operation returns."""

from dataclasses import dataclass

from pydantic import SerializeAsAny

from cockpit_cli.commands.invocation import Json
from cockpit_server.protocol.mailbox import Message
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operations.specialists import Findings
from cockpit_server.protocol.routing import SmartRouting
from cockpit_server.protocol.tasks import Report, Task


@dataclass(frozen=True)
class WithFields:
    """A result, with extra fields that are printed next to `data`."""

    data: object
    fields: Json


class WaitError(Model):
    code: str
    message: str


class Waited(Model):
    """The result of creating or messaging a task and then waiting. The change stands even if the wait fails."""

    task_id: str
    task: SerializeAsAny[Task]
    report: Report | None = None
    timeout: bool = False
    message: Message | None = None
    wait_error: WaitError | None = None
    replayed: bool = False
    account: str | None = None
    smart_routing: SmartRouting | None = None


class DelegatedFindings(Findings):
    """The result of `task run --profile`."""

    warnings: list[str]
    replayed: bool
