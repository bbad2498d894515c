"""What a task shows a person without asking anything.

`notices`     `display`: a few words that need no reply
`pages`       `html`: a task's pages, and the actions that a person chooses on them
`markup`      what the server reads in a page, and the frame that confines it in a browser
`panels`      `side-panel`: which pane the app should show
`wiring`      the wiring, and who may do what
"""
