"""The handlers of the operations on tasks. `approvals` is where a person's decision about a request arrives."""

from cockpit_server.tasks.handlers import (
    accounts,
    approvals,
    create,
    labels,
    lifecycle,
    messages,
    models,
    read,
    terminals,
    turns,
)

ALL = [
    module.handlers
    for module in (create, read, labels, lifecycle, messages, approvals, turns, models, accounts, terminals)
]
