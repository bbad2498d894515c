"""What needs a person, across all tasks."""

from cockpit_server.protocol.attention import Need, NeedKind
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operation import Query
from cockpit_server.protocol.rights import ForTask, Rights


class Inbox(Model):
    items: list[Need]  # the most pressing first
    autoruns_off: int = 0  # those that Cockpit turned off. They are no items, as no key settles one.


class GetInbox(Query[Inbox]):
    """Reading this marks nothing as read."""

    op = "inbox.get"
    rights = Rights(task=ForTask.ALLOWED, device=True)


class Counts(Model):
    running: int
    needs: int
    needs_by_kind: dict[NeedKind, int]
    autoruns_off: int = 0


class GetCounts(Query[Counts]):
    op = "inbox.counts"
    rights = Rights(task=ForTask.ALLOWED, device=True)
