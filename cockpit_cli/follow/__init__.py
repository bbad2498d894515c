"""Follow one task in a plain terminal or a pipe, without the app.

`watch`         `task watch`: picks a view, and keeps it going across restarts of the server
`attach`        `task attach`: a terminal task with the keyboard
`conversation`, `screens`   the views: what a visual task says, and what a terminal task shows
`log`           writes lines that stay, as prose or as JSON
`canvas`        draws frames on the whole terminal
`looks`         the colours and the status line that those share
`link`          a task's states as they come, and how following ends
"""
