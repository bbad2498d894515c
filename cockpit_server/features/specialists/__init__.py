"""Specialists: tasks that are started from a profile, and whose result goes back to whoever delegated.

Files
    `front_matter`, `profile_file`   read one profile
    `restrictions`                   what in it would restrict nothing, though it is meant to
    `profiles`, `skills`             find them; `bundled/` holds Cockpit's own
Rules
    `planning`, `fitting`, `terms`   from a request and a profile to the tasks to create
    `wording`                        what a specialist and its parent are told
State
    `roster`       who is a specialist, and how each stands
    `limits`       stops one that works for too long
    `deliveries`   results that are owed to a parent
`service` holds one of each; `delegating` and `handlers` serve the operations, and `wiring` adds them to a server.
"""
