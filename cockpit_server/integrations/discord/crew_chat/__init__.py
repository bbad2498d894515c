"""Lets people talk to a Crew in Discord. It joins `features.crews` and `client`, which know nothing of each other.

`service`            all Crews' connections, and how each follows its Crew
`connection`         one connection: its gateway, its status, its avatar and its typing indicator
`record`             what is stored for a connection, and for each message that was admitted
`admission`          decides which messages reach the Crew
`inbound`            delivers those messages to the Crew's queue, with their attachments
`outbound`           the operations with which a Crew replies, posts, starts threads and reads history
`setup`              the operations of the guided set-up
`audience`           the operations that say who may talk to a Crew, and where
`permission_checks`  which of those operations a Crew may call on itself
`wiring`             adds it all to a server
"""
