"""What the app knows, with no Textual in it.

`session`     everything below in one object, which each pane and action is given
`board`       the server's snapshot, kept current by its events
`connection`  finds or starts the server, and keeps the board loaded
`hosts`       feeds other machines into the board, each task as a `remote_task`, and routes calls to them
`navigation`  the open task or room, and the way back from a detour
`outbox`      prompts on their way to the server
`attention`   waiting requests, and kinds of trouble
`outline`     tasks as a tree of rows
`window`      a bounded part of a long history: a `transcript` or a `room_log`
`mentions`    who is in a room
`completions` what `/` and `@` could become
`prompt_history`   what was sent before
`answers`     a request's or an Ask's questions while they are being answered
`review`      a diff as rows, and the comments on it
`alerts`      bell, title and desktop notification, written as `escapes`
`absence`     when a person comes back to news
`viewer`      opens a file outside the terminal
`pace`        tells the letters of a sentence from keys
`guard`       holds back a key whose target has only just changed
`signal`      how these tell the panes that they have changed
"""
