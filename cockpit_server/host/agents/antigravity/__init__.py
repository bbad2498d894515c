"""The adapter for Antigravity's `agy`, which speaks stream-json. That format has no published schema.

`runtime`   Runs the agent, and converts its steps to events.
`settings`  Lists its models, and builds its command line.
"""
