"""The Ask relay: each open Ask is one post in a Discord channel, where the allowed user can answer it.

`posts`      what is stored: the channel, and each post with its unsent answers
`cards`      what a post shows, within Discord's limits. Plain functions.
`service`    makes the channel agree with the Asks, and tries again until it does
`answering`  what a button, a menu or a form does
`channel`    the requests to Discord. Only this imports discord.py, so it is loaded once a link is up.
`handlers`   the operations; `wiring` adds it all to a server
"""
