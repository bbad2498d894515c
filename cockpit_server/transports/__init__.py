"""The ways in. A door proves who calls and passes the call on; it holds no rule.

`command_line`  what a door needs to run a forwarded command line
`http`          loopback HTTP
`https`         remote access, for paired clients
`routes`        what those two share
`pipes`         file IPC, for tasks whose sandbox has no network
"""
