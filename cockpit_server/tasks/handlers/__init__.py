"""The handlers of the operations on tasks.

`create`     create a task, or import a conversation
`read`       list tasks, show one, and wait for a report
`messages`   send a message, and manage the queue
`approvals`  a person approves, denies or answers a request
`turns`      cancel a turn, compact or clear a conversation, and set a goal
`lifecycle`  complete, restore, remove, resume, retry and reconnect
`labels`     rename, pin, and move to a project
`models`     choose the approval mode, model or agent
`accounts`   manage accounts, and choose a task's
`terminals`  show and type into a terminal, and take over a conversation
"""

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
