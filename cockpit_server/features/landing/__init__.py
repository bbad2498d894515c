"""Commits a task's work and lands it on a branch, as the user's own git would. The git mechanics are in `workspaces`.

`service`    commits, prepares and applies a landing, and serves the operations
`previews`   what a commit or a merge would take, and which hooks the task has changed
`messages`   the default message of a commit
"""
