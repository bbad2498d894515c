"""Fleets: graphs of agents, gates and loops, run on ordinary tasks.

`library` finds a Fleet's file, `language` turns it into a plan, and `launching` turns that into a Run.

What is kept
    `record`, `book`   a Run's stored state, and all Runs with their logs
Rules
    `scheduling`       what should happen next: a plain function of that state
    `values`, `views`  what templates and clients see of it
    `redoing`          what `resume`, `retry` and a loop take back
    `runtimes`         which agent, model and mode a node gets
Effects
    `engine`           makes the scheduler's moves, and keeps one job for each active node
    `prompting` and `agents`, `commands`, `approvals`   those jobs
    `anchor`, `workspaces`   the task that stands for a Run, and where nodes work
`service` holds what they share, `handlers` and `reading` serve the operations, and `wiring` says who may call them.
"""
