"""Panes in the owner's terminal multiplexer. A pane only runs a client, so closing it stops nothing.

`service`      whose multiplexer is used and what a pane runs, with the operations
`multiplexer`  finds the one that an environment is inside
`tmux`, `herdr`   the two that are supported
`split`        what both are asked for, and how their programs are run
"""
