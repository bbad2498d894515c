"""The built-in agent's process. It starts in the task's folder, with the task's environment.

`server`        Handles the calls that arrive from Cockpit on standard input.
`conversation`  Runs a turn: builds the system prompt, streams the model's reply, and runs the tools that it calls.
`history`       Stores the conversation on disk.
`images`        Fits images to what providers accept, and removes refused ones.
`models`        Finds the available models, and connects to one.
`tools`         Defines what a tool is, and runs a call once Cockpit has allowed it.
`coding_tools`  The agent's own tools: bash, read, ls, find, grep, write, edit and question.
`planning`      Plan mode's instructions and tool, and the to-do list.
`mcp_tools`     The tools of Cockpit's MCP server.
"""
