"""The terminal app: a client of the server that draws only what is visible. Each part uses only those below it.

`mini_apps`   the mini apps for tmux, `cockpit monitor` and `cockpit inbox`
`app`         the Textual application, which connects the rest
`keyboard`    sends each key to an action, a text field or a terminal, and a stray sentence to the composer
`actions`     the table of everything that a person can do, and the code that does it
`screen`      lays out the panes, and tracks which one has the focus
`dialogs`     the boxes that open over the main screen
`panes`       the parts of the main screen
`widgets`     the base widgets of panes and dialogs
`keymap`      the `Action` class, the names of keys, and the keys that a person has chosen
`key_parser`  reads text from an input method
`scope`       where a key applies
`rendering`   turns data into lines of cells
`state`       what the app knows, without any Textual code
"""
