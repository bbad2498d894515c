"""Approval rules: one policy for the tool calls of every agent, and a log of all decisions.

Where an approval is decided:

1. An agent's adapter shows each tool call to `RuleGate.check` (`host/rules`), which lets it pass or has it raised as a
   request.
2. `tasks/listener.py` hands each request to `service.Rules.decide_request`. That allows or denies it by a rule, allows
   it by an earlier "always", or leaves it to a person.
3. A person's answer arrives in `tasks/handlers/approvals.py`.

`service`        holds the rules, and decides requests
`gaps`           which agents cannot be held to a rule
`grants`         what the owner has allowed "always"
`audit`          the log of decisions
`cockpit_calls`  judges the files and commands in a task's call of Cockpit
`validation`     validates and drafts rules
`handlers`       the operations
"""
