"""An agent loads a repository's configuration only once the owner trusts it. `folder_configuration` finds that.

`judging`   whether an agent may load a folder's configuration
`service`   applies that to tasks
`handlers`  the operations
"""
