"""The `cockpit` program.

A command line usually runs inside the server, which has the parser loaded already:
`launcher` → `thin_client` → `in_server` → `commands`.

`launcher`     the entry point, which decides where a command line runs
`thin_client`  sends a command line to the server and prints the answer, with almost no imports
`in_server`    runs a forwarded command line inside the server
`local`        runs a command line in the caller's process: help, the server, and anything while no server runs
`remote_host`  sends a command's operations to another machine, for `--host`
`commands`     the commands, which turn arguments into operations, and their output
`app`          opens the app
`hangup`       ends a client whose terminal is gone
`serve`        starts and stops servers
`bridge`       `cockpit bridge`, the far end of an SSH connection
`follow`       `task watch` and `task attach`
`mcp`          `cockpit mcp`, which offers operations as MCP tools
`demo`         `cockpit demo`
"""
