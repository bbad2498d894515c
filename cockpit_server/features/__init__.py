"""What Cockpit does with tasks. Each folder is one feature, and its `wiring.py` adds it to the server."""
