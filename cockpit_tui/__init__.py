"""The terminal app: a client of the server that draws only what is visible.

`app`        assembles the rest
`companions` the monitor and the inbox: the app with another layout, for tmux
`host`       how the app gets a server
`keyboard`   sends each key to an action, a text field or a terminal, and a stray sentence to the composer
`actions`    the one table of what a person can do, and the code that does it
`screen`     lays the panes out, and knows which has the keyboard
`panes`, `dialogs`   what is on screen
`crew_chat`  the dialog of a Crew's Discord connection
`widgets`    what those are built from
`scope`      where a key applies
`rendering`  from data to lines of cells
`state`      what the app knows, with no Textual in it
"""
