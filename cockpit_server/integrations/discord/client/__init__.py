"""Discord bots. This package knows nothing of Crews or Asks.

`logins`     which bot each Crew and the relay use, and where its token is stored
`gateway`    keeps one bot connected
`models`     people, places and messages, as plain data
`bot`        the requests and events of discord.py, in terms of `models`
`internals`  every use of a private part of discord.py
`wiring`     adds the logins to a server

`bot` and `internals` import discord.py, which is slow to load, so they are imported only when first needed.
"""
