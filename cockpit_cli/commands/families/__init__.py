"""The commands. Each module is named after the family that it declares, and these hold more than that one:

`accounts`     also `agents`
`activity`     `inbox`, `status`, `events`, `audit`, `digest`, `search` and `usage`
`browser`      also `task browser-identity`
`crew_chat`    the verbs of `crew` that concern its chat
`devices`      also `remote-access`
`display`      also `html`, and most of `side-panel`
`settings`     also `system-prompt`
`specialists`  also `profiles`
`studio`       also `picturebook`

The commands that need the caller's own process are in `cockpit_cli.local`.
"""
