"""A project's check, which keeps its branch green. It runs agents' code as the owner, outside any sandbox.

`handlers`   serves the operations
`runner`     runs the set-up and the check on one commit, in a worktree of its own
`coverage`   which checks a task's work must pass
`queue`      lands merges in order, and sets aside one that is refused
`together`   checks all open work at once
`narrowing`  finds the tasks that cause a failure, in few runs
`board`      what is queued, running and failed, as each task shows it
`record`     what is stored
`wording`    what people and agents are told
"""
