"""Every process starts here, and none outlives its task or the server.

`spawner`   starts the processes of one run of a task as a family
`commands`  runs a user's command to its end: a hook, a gate or a set-up
`sweep`     finds and ends a family, however its members have detached
`watchdog`  sweeps when the server dies
"""
