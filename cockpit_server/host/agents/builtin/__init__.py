"""The agent that comes with Cockpit. It runs in its own process, so that the server never loads pydantic-ai.

`runtime`    The adapter in the server, which starts that process and talks to it.
`messages`   The messages between the two processes.
`program`    The agent's process.
`providers`  The model providers.
`keys`       The providers' keys, in the system's keyring.
"""
