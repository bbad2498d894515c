"""Results for a person at a terminal: `describing` chooses by type, and each family has a module. They load Rich."""
