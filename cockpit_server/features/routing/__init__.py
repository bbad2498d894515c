"""`--smart-routing`: the owner's own model chooses a new task's agent, model, effort and workspace.

`candidates`  what it may choose from
`choosing`    the question, and the check of its answer
`asking`      puts the question to the model, through the built-in agent
`router`      fills the choice into the call, before the trust guard judges that
`wiring`      adds it to a server
"""
