"""Discord.

`client`     bot accounts and their connections, which the other two use
`crew_chat`  lets people talk to a Crew in Discord
`relay`      posts Asks to a channel, and takes their answers
"""
