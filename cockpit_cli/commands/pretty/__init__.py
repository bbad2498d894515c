"""Lays results out for a person at a terminal. Only `diff` does so without loading Rich.

`render`  picks the layout for a result by its type
`tables`  the tables and lines that the layouts share
`diff`    `task diff`

The other modules hold the layouts of one subject each. `render` registers the functions in a module's `ALL` by the
type of their argument.
"""
