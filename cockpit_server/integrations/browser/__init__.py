"""Browsers: one Chromium for each identity that has a tab open. The identities' names are in `browser_identities`.

`devtools`     Chromium's protocol, over a pipe
`chromium`     start one, and open, read and photograph its pages
`service`      the running ones, their tabs and their folders
`identities`   the operations on identities, and on their assignment to tasks
`tabs`         the operations on tabs
`wiring`       wires it all, and says who may do what
"""
