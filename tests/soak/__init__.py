"""Use a real server while killing it, its host, agents and apps, then compare what it says with an outside ledger.

ledger      the file in which the user, agents, terminals, gates and hooks write down what happened to them
agent       the ACP program that stands in for every agent
job         the program of every terminal, gate and hook
user        what is asked of Cockpit meanwhile
killer      who dies next, and at which moment
evidence    what Cockpit and the machine show at the end
turns       each turn as the ledger has it, beside what Cockpit has kept of it
checks      the promises, as functions of the ledger and the evidence
run         one soak from start to end

A seed fixes the choices, but not how the processes interleave.
"""
