"""Follows one task in a plain terminal or a pipe, without the app.

`watch`    `task watch` and its three views
`attach`   `task attach`, which gives a terminal task the keyboard
`updates`  a task's states as they arrive, and how following ends
`log`      appends lines, as text or as JSON
`canvas`   draws frames on the whole terminal
`style`    the colours and the status line that `log` and `canvas` share
"""
