"""`cockpit mcp` offers operations as MCP tools, over standard input and output. No rule lives here.

`server`      the MCP session, and the task that it runs in
`tools`       which operations are offered, how they are described, and how a tool call becomes one
`delegation`  the `task` tool, for specialists
"""
