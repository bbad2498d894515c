"""Crews. A Crew is a policy on top of one task and its mailbox; tasks know nothing of it.

What is kept
    `record`, `roster`     a Crew's stored state; all Crews, and which tasks are their children
    `homes`, `icons`       its folder in git, and its picture
The resident agent
    `sessions`, `keeping`  start, stop, restart and move; holding its queue, and backing off after a failure
    `choosing`             from the owner's choices to its settings
    `heartbeat`, `alarms`  the periodic check
    `notices`              what it is told about its children
    `wording`, `wrapping`  all that Cockpit says to it, and how others' words are marked as theirs
Who may do what
    `table`, `rights`      how a rule is declared, and the rules
    `policy`               applies them to each call
    `turns`                who started the turn
    `ceilings`             a child is never less careful than its Crew
    `proposals`            changes that wait for the owner
`service` is what other features use. `handlers`, `managing` and `views` serve the operations; `supervisor` holds one of
each part, and `wiring` mounts it.
"""
