"""A Crew in a chat. This stands on `crews` and on `chat`, which know nothing of each other.

What is kept
    `record`, `connection`   a connection's stored state, and the same with its link to Discord
    `service`                all connections, and when each is up
What comes in
    `admission`              who reaches the Crew, and where: rules without I/O
    `doorman`                applies them to each message, and turns strangers into pending people
    `arrivals`, `porter`     messages that were let in; their way to the Crew's queue
    `files`                  their attachments, kept for a week
What goes out
    `speaking`               reply, post, thread and history
    `indicator`, `avatars`   "is typing", and the bot's picture
`setup`, `people` and `places` serve the other operations; `rights` says which a Crew may call;
`wiring` adds it to a server.
"""
