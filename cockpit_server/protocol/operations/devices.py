"""Name other machines, and make calls on them. This machine's server holds the links."""

from typing import Annotated, Any, Generic, Self

from pydantic import AfterValidator, RootModel, StringConstraints

from cockpit_server.protocol.attention import Need
from cockpit_server.protocol.devices import DEFAULT_PORT, Alias, Device, Fingerprint, Host, Identity, Port
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operation import (
    Call,
    Change,
    Environment,
    IdempotencyKey,
    Operation,
    Query,
    Result,
    Subscription,
)
from cockpit_server.protocol.operations.inbox import Counts
from cockpit_server.protocol.rights import ForTask, Rights


class GetIdentity(Query[Identity]):
    op = "devices.self"
    rights = Rights(task=ForTask.ALLOWED, device=True)


class Unreachable(Model):
    alias: str
    code: str
    error: str

    @classmethod
    def of(cls, alias: str, error: CockpitError) -> Self:
        return cls(alias=alias, code=error.code, error=error.message)


class Diagnostics(Model):
    unreachable: list[Unreachable] = []
    not_probed: list[str] = []


class Devices(Model):
    devices: list[Device]
    diagnostics: Diagnostics


class ListDevices(Query[Devices]):
    op = "devices.list"
    rights = Rights(task=ForTask.ALLOWED)
    probe: bool = True
    environment: Environment | None = None  # for ssh


class HostNeed(Need):
    host: str | None = None  # an alias; None: this machine


class WholeInbox(Model):
    items: list[HostNeed]  # the most pressing first
    autoruns_off: int = 0
    unreachable: list[Unreachable]


class GetWholeInbox(Query[WholeInbox]):
    """`inbox.get`, of this machine and of each saved device."""

    op = "inbox.get-all"
    rights = Rights(task=ForTask.ALLOWED)


class WholeCounts(Counts):
    unreachable: list[Unreachable]


class GetWholeCounts(Query[WholeCounts]):
    """`inbox.counts`, of this machine and of each saved device."""

    op = "inbox.count-all"
    rights = Rights(task=ForTask.ALLOWED)


class WatchDevices(Subscription[list[Device]]):
    """The saved devices now, and after each change."""

    op = "devices.watch"


class SetAlias(Change[Device]):
    op = "devices.alias-set"
    rights = Rights(task=ForTask.CHECKED)
    alias: Alias
    host: Host


class RemoveAlias(Change[Device]):
    op = "devices.alias-remove"
    rights = Rights(task=ForTask.WITH_APPROVAL)
    alias: str


class PairDevice(Change[Device]):
    """Trade another machine's pairing code for a token, and save that machine with its certificate pinned."""

    op = "devices.pair"
    alias: Alias
    host: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9:][A-Za-z0-9.:-]*$", max_length=255)]
    port: Port = DEFAULT_PORT
    fingerprint: Fingerprint
    code: Annotated[str, StringConstraints(strip_whitespace=True, max_length=100)]


# Files of this machine, and a choice that this machine's settings make.
_LOCAL_FIELDS = {"media": "An attached file", "attachments": "An attached file", "smartRouting": "Smart routing"}


def _portable(fields: Any) -> Any:
    """Without any environment, however deep: the other machine uses its own."""
    if isinstance(fields, list):
        return [_portable(item) for item in fields]
    if not isinstance(fields, dict):
        return fields
    for name, what in _LOCAL_FIELDS.items():
        if fields.get(name) is True or isinstance(fields.get(name), list):
            raise CockpitError(Code.HOST_NOT_SUPPORTED, f"{what} cannot be used on another host.")
    return {
        name: _portable(value)
        for name, value in fields.items()
        if not (name == "environment" and isinstance(value, dict))
    }


class Relayed(Call[Result], Generic[Result]):
    """A call for another machine, whose result is passed on as it comes."""

    host: Host
    call: Annotated[str, StringConstraints(pattern=r"^[a-z][a-z.-]{0,63}$")]
    fields: Annotated[dict[str, Any], AfterValidator(_portable)] = {}
    port: Port | None = None  # of a paired device, if not the saved one
    https: bool | None = None  # refuse if the device is reached in the other way
    environment: Environment | None = None  # for ssh; it stays here

    @classmethod
    def of(cls, call: Call[Any], **where: Any) -> Self:
        return cls(call=call.op, fields=call.model_dump(mode="json", exclude_defaults=True), **where)


Untouched = RootModel[Any]


class QueryHost(Relayed[Untouched], Query[Untouched]):
    op = "devices.query"
    rights = Rights(task=ForTask.ALLOWED)


class ChangeHost(Relayed[Untouched], Change[Untouched]):
    op = "devices.change"
    rights = Rights(task=ForTask.CHECKED, runs_commands=True)
    request_id: IdempotencyKey
    outlives_restart: bool = False  # the change has a key of its own

    @property
    def is_keyed(self) -> bool:
        return True  # it is the other machine that recognises a repeat


class FollowHost(Relayed[Untouched], Subscription[Untouched]):
    op = "devices.follow"
    rights = Rights(task=ForTask.ALLOWED)


def relayed(operation: Operation[Any], request_id: str, **where: Any) -> QueryHost | ChangeHost:
    if isinstance(operation, Change):
        return ChangeHost.of(operation, request_id=request_id, outlives_restart=operation.is_keyed, **where)
    return QueryHost.of(operation, **where)
