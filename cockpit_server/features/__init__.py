"""What Cockpit does with tasks. Each module or folder is one feature, and its `wire_*` function adds it to the server.

Working with a person
    `asks`          questions for a person
    `notices`       a few words that need no reply
    `pages`         HTML pages that a task shows
    `panels`        which side panel the app shows
    `overview`      the server's snapshot and events, the inbox, and stopping
    `digest`        what has happened since a person last looked, and what was spent
    `search`        full-text search
    `suggestions`   completions for the prompt editor
    `shell`         the commands that are typed after "!"
Safety
    `rules`         approval rules, and the log of decisions; its map says where an approval is decided
    `folder_trust`  whether an agent may load a folder's configuration
    `review`        set-up, diffs and conflicts
    `worktrees`     pruning, and following a folder that has moved
    `landing`       committing and merging
    `checks`        a project's check, and the merge queue
    `backups`       backing up and restoring a home; it needs no server, so it is not wired
Agents that work together, or by themselves
    `talk`          rooms in which agents and the owner talk
    `specialists`   agents to which a task delegates
    `routing`       chooses the agent and model of a new task
    `crews`         long-lived agents with a memory
    `autoruns`      work on a schedule
    `fleets`        workflows of many tasks
    `hooks`         the owner's commands, run on events
    `studio`        the Master and Studios
"""
