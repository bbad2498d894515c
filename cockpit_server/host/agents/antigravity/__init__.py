"""Antigravity's `agy`, spoken to in stream-json.

`runtime`       Cockpit's calls; the mode and model are flags, so a change starts the program again
`settings`      its models and its command line
`conversation`  its steps as events
"""
