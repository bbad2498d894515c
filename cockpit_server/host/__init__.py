"""The host: a process that holds the agents and terminals, so that they outlive the server.

In its process
    `main`        starts it
    `service`     holds the runs, and serves one server at a time
    `run`         one adapter with its processes and its gate
    `screens`     the screen of a run in a terminal
    `commands`    the set-ups, gates and hooks that it runs for the user
    `backlog`     the events that no server has committed yet
    `supervisor`  brings a crashed server back, or gives up
Between it and the server
    `messages`    what they say to each other
    `link`        their connection
    `locator`     starts, finds and ends hosts
Used by both
    `agents`      the adapters, and what each agent can do
    `rules`       judges a tool call
    `processes`   starts and ends processes
"""
