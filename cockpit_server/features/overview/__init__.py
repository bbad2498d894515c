"""The server as a whole.

`service`       its snapshot and events, what is wanted on screen, and stopping
`inbox`         what needs a person, for clients that keep no state of their own
`installation`  notices an upgrade
"""
