"""How calls reach the server. A transport proves who calls and passes the call to the dispatcher; it holds no rule.

`address`       keeps the file that says where the server listens
`command_line`  what a transport needs to run a forwarded command line
`http`          loopback HTTP, and HTTPS for paired devices
`pipes`         file IPC, for tasks whose sandbox has no network
"""
