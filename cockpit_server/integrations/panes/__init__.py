"""Panes in the owner's terminal multiplexer. `service` opens them, and `wiring` adds it to a server."""
