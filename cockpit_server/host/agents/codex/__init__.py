"""The adapter for Codex, which runs as `codex app-server`.

`messages`      the types of the messages in both directions
`runtime`       Cockpit's calls, and what keeps a turn open
`runs`          Codex's own turns, and what each may do
`client`        the calls that need no knowledge of turns
`settings`      a thread's mode, model and environment
`sandbox`       its permission profiles
`trust`         how far Codex trusts the task's folder
`instructions`  gives a changed system prompt to a thread that already exists
`hook`          the hook that reports each tool call; `hook_proxy` is the program that connects it
`tool_gate`     checks each of those calls with Cockpit's gate and Codex's own rules
`patches`       the files that a patch would change
`requests`      Codex's own approvals and questions
`conversation`  notifications as events
`tools`         what a tool call does and how it ended
`threads`       stored conversations, and a history to add to one
"""
