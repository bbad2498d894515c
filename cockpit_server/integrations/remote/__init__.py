"""Other machines. Each runs its own server, and knows nothing of another's tasks.

Calling another machine
    `hosts`           the saved devices, their open links, and calls that take effect only once
    `link`            a link, which is the connection to one machine, and its form over SSH
    `https`           the link to a paired device
    `devices`         the operations. They need no store, so the CLI serves them itself when no server runs.
    `combined_inbox`  the inbox and its counts, for all machines together
Being called by another machine
    `access`          remote access: its settings, its HTTPS transport, pairing, and their operations
    `certificate`     the certificate that a paired client pins
`wiring` adds it all to a server, and says what a confined task needs approval for.
"""
