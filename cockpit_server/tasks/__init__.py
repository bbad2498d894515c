"""Tasks. A message goes from `mailbox` through `delivery` and `runs` to the agent. What the agent says comes back
through `listener` to `turns`, `transcripts` and `reports`.

For features
    `interface`           all that a feature can do with tasks
    `observers`           where it takes part in a task's life
    `commands`            runs a command for the user in a host, so that it outlives the server
    `builder`             what it is given, to add itself to a server
    `permission_checks`   the checks that depend on a call's content
    `option_checks`       whether an agent takes the launch options that were asked for
A task's state
    `record`              what is stored, in parts that each have one writer
    `phases`, `views`     what follows from a record, and how a client sees it
    `registry`            all tasks; it stores and publishes each change
    `turns`               a turn begins, waits for a person and ends
    `requests`            finds a request, and checks the answer to it
    `consents`            the requests that a task's own calls wait for
    `mailbox`             the queue of messages
    `options`             how its agent runs
    `conversation`        which session its agent continues
    `workspace`           its folder, worktree and port
    `transcripts`, `reports`, `screens`, `usage`   what it has said, reported, drawn and spent
Running its agent
    `delivery`            takes messages from the mailbox to the agent, one turn each
    `launcher`            works out how to start the agent
    `runs`, `run`         start and stop agents; one of them, with its calls
    `hosts`               the connections to the processes that hold the agents
    `recovery`            what becomes of work in flight when a server starts or stops, or a host dies
    `environments`        keeps each task's environment for the next server
    `listener`            turns the agent's events into changes of the task
    `idle`                stops an agent that has stalled or long been at rest
    `unfinished`          merges and background commands, which a stop would cut short too
    `system_prompts`      what an agent is told beyond its own prompt
    `pending_history`     earlier conversation that an agent has yet to be given
    `moving`              moves a conversation to another agent, account or task
What a task can be given
    `accounts`, `logins`  an agent's named accounts, and which of them are signed in and have room
    `catalogues`          the models that each agent offers
    `browser_identities`  the names of the browser identities
Operations
    `handlers`            one function for each operation
    `planning`            from a call to a new task's record
    `titles`              a name for a task that was given none
    `checks`              refusals that several operations share
    `service`, `wiring`   hold one of each part, and add them to a server
"""
