"""Crews: resident agents. A Crew is built on one task and its mailbox.

State
    `record`             the stored state of a Crew and of its child tasks
    `store`              all Crews, and which tasks are their children
    `homes`              a Crew's git repository, with its instructions and memory
    `service`            the interface for other features, and who started a Crew's turn
The resident agent
    `supervisor`         keeps each session running, and retries after a failure
    `sessions`           starts, stops, restarts and reconfigures a session
    `heartbeat`          the periodic check
    `notices`            notifies a Crew about its children
    `prompts`            what Cockpit says to a Crew, and the tags that mark text as someone else's
Permissions
    `permission_checks`  the checks on a Crew's own calls, and the changes that wait for the owner's approval
    `ceilings`           keeps a child's approval mode within its Crew's
Operations
    `handlers`           the operations
    `choices`            validates the settings in a request, and resolves defaults
    `views`              a Crew as clients see it
"""
