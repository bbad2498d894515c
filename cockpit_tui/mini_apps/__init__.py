"""Two mini apps for tmux. Each is the main app with another layout and only some of its actions.

`monitor`  a row for each task, for a pane that is a few lines high
`inbox`    only what needs a person, for a popup
`base`     their base class and their action table
"""
