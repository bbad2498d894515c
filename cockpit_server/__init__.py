"""The task server: every rule of Cockpit lives here. `docs/dev/architecture.md` describes its layers.

`server`, `features`  put a server together
`log`                 its log file
`attachments`         files that come with a prompt, an Ask or an answer
`browser_identities`  which there are. Tasks name them, so they stand below tasks, and `browsers` above
"""

__version__ = "0.1.0"
