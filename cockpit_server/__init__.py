"""The task server, where every rule of Cockpit lives. Each layer imports only those below it.

`server`        starts and stops a server for one home
`assembly`      adds each feature to it
`tables`        says how each table of the store is checked
`permissions`   enforces the rights that each operation declares
`integrations`  features that speak to another system
`features`      what Cockpit does with tasks
`transports`    HTTP, HTTPS and file IPC
`tasks`         tasks, their turns and their queues
`workspaces`    git and folders
`settings`      the settings file, and the environment of a task's processes
`host`          agents and processes
`core`          the store, the dispatcher, observers and timers
`protocol`      all that a client may import
"""

__version__ = "0.1.0"
