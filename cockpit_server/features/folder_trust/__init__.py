"""An agent loads a repository's configuration only after the owner has trusted it.

Trust is a set of digests, one for each hook, server, rule or file, which `workspaces/agent_configuration.py` finds. So
it holds in any worktree that has the same items or fewer, and does not cover an item that is new or changed.

`checker`   whether an agent may load a folder's configuration
`service`   starts each task's agent with or without it
`handlers`  the operations
"""
