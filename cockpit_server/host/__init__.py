"""All that runs outside the server: the `agents` with their adapters, and the `processes` that they start."""
