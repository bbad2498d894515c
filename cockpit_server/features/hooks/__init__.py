"""Hooks run the owner's commands on events. They follow the event log, so nothing has to wait for them.

`watcher`   turns events into triggers
`triggers`  what a command is told about an event, and the filters that select it
`service`   the hooks, their queues and runs, and the limits that stop a runaway hook
`handlers`  the operations
"""
