"""A task's work, from preparing its folder to merging its branch. The git mechanics are in `workspaces`.

`service`           prepares a task's folder, and serves the operations
`setup`             copies a project's files into a new worktree, and runs its set-up command
`task_diffs`        what a task has changed
`conflict_tracker`  which tasks' worktrees will conflict
"""
