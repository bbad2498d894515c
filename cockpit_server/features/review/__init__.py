"""A task's work, from a worktree that is ready for it to the branch that it lands on.

Before the agent starts
    `ports`, `setup`, `copying`   a port of its own; its project's files and set-up command
    `baselines`                   the files as a task without a worktree found them
Looking, which runs nothing that a repository names and changes nothing in it
    `isolated`, `working_tree`        a git directory of Cockpit's own over a checkout; what is new or changed there
    `diffs`, `patches`            what a task changed; git's output as files
    `overlaps`, `conflict_tracker`        which work conflicts; keeping that current
`landing` merges. `service` holds one of each; `handlers` serves the operations.
"""
