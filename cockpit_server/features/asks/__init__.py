"""Asks: questions for a person, whose answers come back through the asking task's mailbox.

`questions`  what makes an Ask, and an answer to it, valid
`service`    the Asks themselves
`handlers`   the operations
`wiring`     adds them to a server, and says which a task may call unasked
"""
