"""What every other layer of the server uses.

`store`        the database, its group commit and the event log
`dispatch`     callers, and the one way from a transport to a handler
`journal`      what became of a change that a crash has cut
`tokens`       prove who a caller is
`token_store`  keeps secrets in the keyring, or in private files
`background`   work that outlives the call that began it
`observers`    tells features what has happened
`timers`       work that is due later
`attachments`  files that come with a prompt, an Ask or an answer
`checkouts`    quick facts about a git checkout
`log`          the log files
`stop_reason`  why the last server ended
"""
