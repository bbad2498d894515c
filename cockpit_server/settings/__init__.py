"""`settings.toml`, which a person may also edit by hand.

`definitions`  the keys, their defaults and what each takes
`file`         reading and writing the file
`handlers`     the operations
`environment`  the variables that a task inherits, and where its agent's program is
`credentials`  the built-in agent's keys, which go to the keyring instead
"""
