"""The verbs of `cockpit task`.

`create`     create, run, pane
`read`       list, get, current, goto, pin, unpin, rename, project, export; also the `pinned-answers` family
`send`       send, wait, queue
`turn`       approve, deny, answer, cancel, compact, clear, approval-mode, model, goal
`move`       account, continue, import
`lifecycle`  diff, turns, rewind, merge, conflicts, skip-setup, complete, restore, worktrees, remove, resume,
             retry-start, reconnect

The verbs watch, attach and takeover need the caller's terminal, so they are in `cockpit_cli.local.terminal`.
"""
