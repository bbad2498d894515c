"""Autoruns: instructions given on a schedule. They only create tasks and post to mailboxes.

`schedules`          when the next run is due, as plain functions that are passed the time
`record`             an Autorun's stored state
`store`              all Autoruns and their runs
`drafts`             the record that a request would save, and the task that a run would start
`runner`             starts the runs that are due, carries them out, and completes their tasks
`permission_checks`  what a task or a Crew may schedule
`handlers`           the operations
"""
