"""What the app knows. Nothing here imports Textual.

`session`       holds the rest in one object, which every pane and action receives
`server_state`  the server's snapshot, kept current by its events
`connection`    finds or starts the server, and reconnects
`hosts`         adds the tasks of other machines, and routes calls to them
`navigation`    the open task or room, and the way back
`saved`         what outlasts the app, such as drafts, on disk
`drafts`        prompts that have not been sent, and earlier ones
`images`        finds the images that go with a prompt
`modes`         the mode that the composer shows and cycles
`tasks`         facts that the app derives from a task
`task_tree`     tasks as groups of trees
`cursor`        the selection and scroll position of a list
`history`       the loaded part of a long conversation or room
`answers`       unfinished answers to a request or an Ask
`hunks`         parses a unified diff
`review`        a diff as rows, and the comments on it
`rewinding`     what the keys around a rewind remember
`guard`         blocks a key whose target has only just changed
`alerts`        the bell, the title and desktop notifications
`viewer`        opens a file outside the terminal
`signal`        how all of these tell the panes that they have changed
"""
