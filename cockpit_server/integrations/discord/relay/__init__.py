"""The Ask relay. Each open Ask is one post in a Discord channel, where the allowed user can answer it.

`service`       keeps the posts up to date with the Asks, and serves the operations
`posts`         what is stored: the channel, and each post with the answers that are not yet submitted
`cards`         what a post shows, within Discord's limits
`interactions`  what a button, a menu or a form does
`channel`       the requests to Discord. It imports discord.py, so it is imported only once a bot has connected.
`wiring`        adds it all to a server
"""
