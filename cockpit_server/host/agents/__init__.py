"""The agents. Nothing outside this folder tests an agent's name.

`runtime`   what Cockpit asks of a running agent
`events`    all that a running agent can tell Cockpit
`gate`      how it shows Cockpit a tool call before that runs
`spec`      what an agent can do, as data
`registry`  that data for each agent, by name
`history`   a conversation as another agent is told it
`wire`      a child process that speaks JSON lines
`folder_files`, `folder_loading`  which configuration files there are, and which of them each agent loads

The adapters are `claude`, `codex`, `pi`, `acp`, `muse`, `antigravity`, `builtin` and `terminal`.
"""
