"""One approval policy for every agent, and the log of all decisions.

What a call would do
    `actions`         a request as the things that it would do, each of which is judged alone
    `shell`         a command line as deeds, by a real parser
    `words`         what the shell makes of one word
    `variables`     those that a line expands
    `wrappers`      programs that run other programs
    `programs`      what some well-known ones do with their arguments
    `cockpit_commands`  which parts of a line only call Cockpit
What becomes of it
    `matching`      whether a rule covers a deed
    `verdicts`      what the rules and a task's mode make of all its deeds
    `gate`          that, as an adapter asks for it
    `grants`        what the owner has allowed "always"
    `gaps`          the agents that cannot be held to a rule
What the server judges of a task's call of Cockpit
    `own_files`     each file that it has Cockpit read
    `own_changes`   what it has Cockpit run, and what `supervised` asks about
`terms` says what makes a rule valid, and drafts new ones. `service` holds the rules and decides requests, `audit` is
the log, and `handlers` serves the operations.
"""
