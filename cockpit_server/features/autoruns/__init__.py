"""Autoruns: instructions given on a schedule. They only create tasks and post to mailboxes.

`schedules`   when the next run is due. Plain functions, with the time passed in.
`record`      an Autorun's stored state
`book`        all Autoruns and their runs
`drafting`    from a request to the record that it would save
`new_tasks`   the task that a run would start
`running`     one run, and its effect
`timer`       starts the runs that are due
`completing`  `--complete-on-finish`
`trust`       what a task or a Crew may schedule
`handlers`    the operations; `wiring` adds it to a server
"""
