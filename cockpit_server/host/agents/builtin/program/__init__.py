"""The built-in agent's own process. It starts in the task's folder, with the task's environment.

`serving`       takes the server's calls
`link`          what goes back: events, and requests that wait for a person
`conversation`  a turn: ask the model, run its tools, ask again
`history`       the conversation on disk
`models`        which models there are, and how to reach one
`streaming`     one reply of the model, as events
`instructions`  the system prompt
`toolbox`       the tools on offer, and which of their calls must wait for approval
`tools`         what each of them does
"""
