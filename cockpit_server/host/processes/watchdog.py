"""Ends the server's process groups once the server's pipe closes, which happens however the server ends."""

import sys
from pathlib import Path

from cockpit_server.host.processes.sweep import sweep

if __name__ == "__main__":
    records, server_id = sys.argv[1:]
    sys.stdin.buffer.read()
    sweep(list(Path(records).glob(f"{server_id}-*")))
