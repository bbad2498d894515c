"""Talk rooms. A message is stored once, and reaches each agent that it wakes through that task's mailbox.

`record`     a room's stored state
`seating`    who takes part, and under which name
`addressing` whom a message wakes
`history`    the stored messages and their receipts
`wakes`      the mailbox messages that carry them, one for all that a task has missed
`service`    the rooms themselves
`handlers`   the operations
`wiring`     adds them to a server, and says which a task may call unasked
"""
