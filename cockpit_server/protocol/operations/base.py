"""What the operations on one task have in common."""

from typing import Generic

from cockpit_server.protocol.operation import Change, Query, Result


class TaskQuery(Query[Result], Generic[Result]):
    task_id: str


class TaskChange(Change[Result], Generic[Result]):
    task_id: str
