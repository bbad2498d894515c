"""Hooks. They follow the event log, so nothing that they react to waits for them.

`watching`   from events to firings, with a cursor that is committed with their runs
`trigger`     what happened, as a command is told of it
`filters`    which firings a hook takes
`service`    the hooks, a queue for each, the depth limit and the breaker
`history`    the stored runs
`execution`  one run of a command
`handlers`   the operations
`wiring`     who may do what
"""
