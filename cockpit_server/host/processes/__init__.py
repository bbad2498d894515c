"""Every process starts here, and none outlives its task.

`spawner`   starts the processes of one run of a task as a group
`commands`  runs a user's command to its end: a hook, a gate or a set-up
`sweep`     finds and ends a group, even if its members have detached
"""
