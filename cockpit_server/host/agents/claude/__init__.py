"""The adapter for Claude Code, which runs with its stream-json protocol.

`messages`      the types of the messages in both directions
`runtime`       Cockpit's calls, and what keeps a turn open
`client`        prompts, and the control requests that need no knowledge of turns
`settings`      the command line, modes, models and effort
`trust`         what still applies in a folder that is not trusted
`hooks`         how each tool call reaches Cockpit's gate
`requests`      tool calls, plans and questions as requests
`conversation`  messages as events
`tools`         what a tool call does, and the diff of an edit
`readings`      the model, the context and a command's output, which have to be asked for
`todos`         its to-do list
`sessions`      its session files: conversations and the state of a goal
"""
