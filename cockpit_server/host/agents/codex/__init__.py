"""Codex, spoken to through `codex app-server`.

`runtime`       Cockpit's calls, and what keeps a turn open
`client`        the calls that need no knowledge of turns
`settings`      a thread's mode, environment and model
`sandbox`       its permission profiles
`folder`        how far it trusts the task's folder
`hook`          how Codex shows each tool call, through `relay`
`screening`     what becomes of such a call; `calls`, `patches` and `exec_rules` say what it would do
`conversation`  notifications about text, tools and tokens as events
`tools`         what a tool call does and how it ended
`requests`      Codex's own approvals and questions
`notices`       retries, warnings and the like, in words
`failures`      why a turn failed, and the plan's limits
`threads`       stored conversations, and a history to add to one
"""
