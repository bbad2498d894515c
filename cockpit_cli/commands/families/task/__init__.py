"""The verbs of `cockpit task`.

`create`     create, run, pane
`read`       list, get, current, goto, pin, unpin, rename, project, export; also the `pinned-answers` family
`send`       send, wait, queue
`turn`       approve, deny, answer, cancel, compact, clear, approval-mode, model, goal
`move`       account, continue, import
`landing`    commit, merge
`checks`     check, cancel-check
`lifecycle`  diff, turns, rewind, conflicts, skip-setup, complete, restore, remove, resume, retry-start, reconnect
`worktrees`  worktrees, set-folder; also `prune`
`forge`      pr, feedback, trust-fork

The verbs watch, attach and takeover need the caller's terminal, so they are in `cockpit_cli.local.terminal`.
"""
