"""What the adapters of agents that speak JSON lines have in common.

`process`      the child process: messages both ways, calls, and its end
`rpc`          JSON-RPC over it
`turns`        one `TurnEnded` for each turn, and the requests that wait in it
`runtime`      the part of `Runtime` that follows from those two
`looking`      a read or a search as a request
`diffs`        file changes as unified hunks
`pieces`       a streamed text, of which only so much is held
`questions`    a model's questions as a request
`preparing`    files, settings and inquiries before a start
`first_start`  keeps two from setting up one home at once
`wording`      why a call failed, where only the error's words tell
`elicitation`  an MCP server's form as questions
"""
