"""Everything that a person can do. Start with `table`.

`table`          declares each action once: its id, keys, title, and when it applies
`composer_table`, `review_table`, `landing_table`, `checks_table`, `forge_table`   parts of that table
`declaring`      the functions that its rows call
`context`        what every action receives
`targets`        what actions apply to, and the conditions under which they apply
`commands`       the commands that are typed after "/"
`lazy`           lets the table name a module without loading it before the first frame

The other modules carry out the actions:

`navigation`     moving between panes, tasks and rooms
`clipboard`      copying text and ids
`general`        the palette, help, settings, quitting, search, the digest and usage
`prompts`        sending prompts, and a task's queue
`editor`         editing a draft in the person's own editor
`modes`          cycling the modes, and plan mode
`shell`          the commands that are typed after "!"
`requests`       approvals, rules and the audit log
`questions`      answering Asks and the questions of requests
`tasks`          stopping, dismissing, recovering and removing a task
`task_settings`  a task's name, project, approval mode, goal and folder trust
`agents`         a task's model, agent and account
`review`         a task's diff, its comments and its reverts
`rewind`         going back to before a prompt, and undoing that
`landing`        committing and merging
`checks`         a project's set-up, its check and the merge queue
`worktrees`      pruning, and following a folder that has moved
`forge`          issues, pull requests and forks
`notices`        notices, pages and panels
`talk`           rooms and their participants
`crews`          the menu of a Crew
`automation`     Fleet Runs, Autoruns and the hotkeys of hooks
"""
