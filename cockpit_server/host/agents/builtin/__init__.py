"""The agent that comes with Cockpit. It runs in a process of its own, so the server never loads pydantic-ai.

`providers`  the model providers, as data
`keys`       their keys, in the system's keyring
`messages`   what the two processes say to each other
`runtime`    the server's side
`program`    the agent's side
"""
