"""Pi, spoken to in its RPC mode. It asks about nothing by itself, so `extension.js` puts each tool call to us.

`runtime`       Cockpit's calls, and what keeps a turn open
`settings`      the command line, sessions and models
`conversation`  text, tool calls and usage as events
`tools`         what a tool call does, and the diff of an edit
`approvals`     a tool call as a request
`dialogs`       questions, and what the user's own extensions ask
`failures`      why a turn failed
"""
