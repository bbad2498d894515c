"""A task's work, from preparing its folder to taking it back. The git mechanics are in `workspaces`.

`service`            prepares a task's folder, and serves the operations
`setup`              copies a project's files into a new worktree, and runs its set-up command
`teardown`           runs its teardown command before the worktree is removed
`record`             what is stored about a task's checkpoints
`checkpoint_stores`  takes a checkpoint of a folder, and keeps each store within its size
`turn_checkpoints`   takes one before and after each turn
`target_watcher`     notices a merge that was made outside Cockpit
`task_diffs`         what a task has changed
`rewinds`            plans a rewind, and refuses one that would lose an edit
`rewind_evidence`    what tool calls and files' times add to the checkpoints
`reverts`            takes back one file or hunk
`restorations`       changes the files for both, undoes that, and tells the agent
`conflict_tracker`   which tasks' worktrees will conflict
"""
