"""Claude Code, spoken to in its stream-json protocol.

`runtime`       Cockpit's calls, and what keeps a turn open
`client`        the control requests that need no knowledge of turns
`settings`      the command line, modes, models and effort
`conversation`  text and tool calls as events
`content`       a prompt's text and images
`tools`         what a tool call does, and the diff of an edit
`calls`         a tool call as what the gate is asked about
`hooks`         how each call reaches the gate
`untrusted`     the instructions and refusals of a folder that is not trusted
`requests`      approvals, plans and questions
`results`       usage and failures
`notices`       retries, warnings and the like, in words
`logins`        the account, and how much of its plan is used
`sessions`      its files: finding, reading and writing conversations
`goals`         a goal's state, which only the session's file tells
"""
