"""Other machines. Each runs its own server, and knows nothing of another's tasks.

Reaching out
    `book`         the saved devices
    `link`         one way to one machine: over `ssh`, or over pinned `https`
    `hosts`        keeps the links, and makes a call on one exactly once
    `devices`      their operations. They need no store, so the CLI serves them itself when no server runs
    `roundup`      the inbox and its counts, of all machines at once
Letting in
    `access`       remote access: its settings, its door and its operations
    `pairing`      codes and tokens
    `certificate`  what a paired client pins
`rights` says who may do what, in both directions; `wiring` adds it to a server.
"""
