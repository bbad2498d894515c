"""Discord, for whoever needs it. This knows nothing of Crews or Asks.

`service`     who is signed in with which application; `wiring` adds it to a server
`tokens`      where a token is kept
`link`        one connection, kept up until Discord refuses it
`things`      people, places and messages, as plain data
`splitting`   a long text as several messages
Only these import discord.py, and they are imported when a connection first needs them:
`bot`         the client and its gateway
`api`         the requests, in terms of `things`
`failures`    the library's errors as ours
"""
