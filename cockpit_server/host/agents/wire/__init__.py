"""What the adapters share, for agents that speak JSON lines.

`process`      the child process: messages in both directions, calls, errors and its exit
`rpc`          JSON-RPC on top of that process
`turns`        when a turn ends, and the requests that wait in it
`runtime`      the base class that joins `process` and `turns`
`startup`      the files, settings and commands that an adapter needs before the agent starts
`reads`        a tool call that reads or searches files, as a request
`diffs`        file changes as unified hunks
`questions`    a model's questions and an MCP server's forms, as requests
`text_buffer`  streamed text, with a limit on how much is kept
"""
