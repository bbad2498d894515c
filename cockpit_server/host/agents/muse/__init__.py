"""Muse Code, spoken to through `muse serve`.

`runtime`       Cockpit's calls, and what keeps a turn open
`models`        its catalogue, and the choice from it
`view`          its notifications in order, with those that it dropped
`conversation`  notifications about text and tools as events
`requests`      approvals and questions, in Cockpit's words and in its own
`asking`        which of them wait, and who decides
"""
