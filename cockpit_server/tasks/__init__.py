"""Tasks. A message goes `mailbox` → `courier` → `runs` → the agent; what the agent says comes back through
`listener` → `turns`, `transcripts` and `reports`.

What is kept
    `record`, `registry`       a task's stored state, and all tasks in memory
    `mailbox`, `transcripts`, `reports`, `screens`, `usage`; `clipping` bounds their text
    `catalogues`, `logins`     what each agent says of its models and its login
    `system_prompts`           what an agent is told beyond its own
Rules
    `phases`, `views`          what follows from a record
    `turns`                    the only module that moves a task between phases
    `planning`, `managed`      from a call to a new task's record; the folders of the Master and the Studios
    `checks`, `choices`, `requests`, `trust`   what may be asked for, and by whom
    `errands`                  what a task's call would have Cockpit run
Processes
    `courier`, `runs`, `launching`, `environment`, `listener`, `stalls`, `sleep`, `waking`
For features
    `assembly`                 what a feature's `wiring.py` is given
    `observers`                where it can take part in a task's life
`carrying` turns a transcript into another agent's history, and `moving` gives a task to that agent.
`service` holds one of each; `handlers` serves the operations, and `wiring` says which a task may call unasked.
"""
