"""The `cockpit` program.

`launcher`   what runs first: it forwards the command line to the server, and imports almost nothing
`commands`   the one Typer app, which turns a command line into operations
`forwarded`  runs a command inside the server, for the launcher
`verbs`      tells the gate which command lines the server would judge
`on_host`    runs a command's operations on another machine, for `--host`
`local`      runs a command in this process: the server, help, and anything while no server is there
`app`        opens the app
`following`  follows one task in a plain terminal or a pipe
`mcp`        the same operations as MCP tools
`serve`      starts and stops servers
"""
