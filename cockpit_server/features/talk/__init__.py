"""Talk rooms. A message is stored once, and reaches each agent that it wakes through that task's mailbox.

`record`    a room's stored state, and its participants
`wakes`     which participants a message wakes, and the text that they get
`service`   the rooms, their messages and the receipts
`handlers`  the operations
"""
