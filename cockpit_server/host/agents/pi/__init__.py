"""The adapter for Pi, which runs in its RPC mode. Pi never asks by itself, so `extension.js` reports each tool call.

`messages`      the types of the messages in both directions
`runtime`       Cockpit's calls, and what keeps a turn open
`settings`      the command line, sessions and models
`requests`      tool calls, questions and dialogs as requests
`conversation`  text, tool calls, usage and failures as events
`tools`         what a tool call does, and the diff of an edit
"""
