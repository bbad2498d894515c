"""Specialists: tasks that are started from a profile, and whose result goes back to whoever delegated.

`profile_file`  reads one profile, and refuses restrictions that would have no effect
`profiles`      finds profiles and their skills; `bundled/` holds Cockpit's own
`env_settings`  settings that the caller's environment can override
`prompts`       the texts that a specialist and its parent are sent
`planner`       turns a request and a profile into the tasks to create
`store`         which tasks are specialists, and the state of each
`deliveries`    delivers background results to parents
`service`       what handlers are given, and the limits on a specialist's turn
`handlers`      the operations, and `wire_specialists`
"""
