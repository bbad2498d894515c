"""Approval rules: one policy for the tool calls of every agent, and a log of all decisions.

Where an approval is decided:

1. An agent's adapter shows each tool call to `gate.RuleGate.check`, which lets it pass or has it raised as a request.
2. `tasks/listener.py` hands each request to `service.Rules.decide_request`. That allows or denies it by a rule, allows
   it by an earlier "always", or leaves it to a person.
3. A person's answer arrives in `tasks/handlers/approvals.py`.

Steps 1 and 2 split the call into actions, and get their answer from `verdicts.judge`.

Deciding
    `service`           holds the rules, and decides requests
    `gate`              checks a tool call before it runs, and knows which agents cannot be held to a rule
    `verdicts`          combines the rules and the task's approval mode into allow, ask or deny
    `matcher`           whether one rule covers one action
    `grants`            what the owner has allowed "always"
    `audit`             the log of decisions
Working out what a call would do
    `actions`           an action is one command, read, edit or other use of a tool
    `requests`          splits a request into actions
    `shell`             parses a command line into actions
    `programs`          what well-known programs do with their arguments
When a task calls Cockpit itself
    `cockpit_commands`  recognises such a call at the gate
    `cockpit_calls`     judges the files and commands in it, when it reaches the server
Managing rules
    `validation`        validates and drafts rules
    `handlers`          the operations
"""
