"""Several logins of one agent. Each is a folder that stands in for the agent's own.

`book`       the accounts that exist, and their folders
`standings`  what is known of each login and its limits, and which has the most room
"""
