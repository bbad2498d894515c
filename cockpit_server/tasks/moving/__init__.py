"""Moving a conversation. It is always Cockpit's own transcript that moves, so any agent can take it from any other.

`agent_switch`  to another agent or account, in the same task
`branches`      to a new task
`rewind`        back to before a turn
`usage_limits`  what happens by itself at a usage limit
"""
