"""Smart routing. `router` chooses the agent and model of a new task, and `wiring` adds it to a server."""
