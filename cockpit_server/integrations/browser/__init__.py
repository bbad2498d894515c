"""Browsers. One Chromium runs for each identity that has a tab open.

`chromium`  starts a Chromium, and controls it through the DevTools protocol
`service`   the running browsers, their tabs and their folders
`handlers`  the operations on identities and on tabs
`wiring`    adds it all to a server, and says what a confined task needs approval for

The identities themselves are stored by `tasks.browser_identities`.
"""
