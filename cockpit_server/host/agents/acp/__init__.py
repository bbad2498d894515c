"""Every agent that speaks the Agent Client Protocol.

An agent is made to ask about every tool call that it can, in every mode. Cockpit answers what the task's mode allows.

`runtime`       Cockpit's calls, and what keeps a turn open
`quirks`        how one agent differs from the rest, as data
`session`       opening a conversation, and its model and effort
`content`       a prompt as content blocks, and the agent's blocks as words
`conversation`  updates about text, tools, plans and tokens as events
`tools`         what a tool call does and how it ended
`requests`      a request for permission as an approval
`own_rules`     what the agent's own settings keep for a person
`mentions`      `@path` in a prompt
`failures`      why a call failed
`grok`, `opencode`, `gemini`, `qwen`, `cursor`, `qoder`   their quirks
`gemini_policy` the policy that makes Gemini CLI ask
"""
