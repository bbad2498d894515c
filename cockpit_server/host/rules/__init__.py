"""Judges a tool call by the rules and the task's mode. Nothing here stores or decides anything.

The host runs this as its gate, and the server runs the same code when it decides a request (`features/rules`).

`gate`              checks a tool call before it runs
`verdicts`          combines the rules and the task's approval mode into allow, ask or deny
`matcher`           whether one rule covers one action
`actions`           an action is one command, read, edit or other use of a tool
`requests`          splits a request into actions
`shell`             parses a command line into actions
`programs`          what well-known programs do with their arguments
`cockpit_commands`  recognises a task's calls of Cockpit itself
"""
