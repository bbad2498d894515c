"""The program that runs as a terminal's command, a real agent's tool, a gate or a hook."""

import os
import subprocess
import sys
from pathlib import Path

from ledger import Ledger

LEDGER = Ledger(Path(sys.argv[1]))
TASK = os.environ.get("AGI_COCKPIT_TASK_ID")


def show(mark, first, count):
    lines = [f"line-{number}" for number in range(first, first + count)]
    LEDGER.write("said", task=TASK, mark=mark, pieces=lines)
    os.write(1, "".join(f"{line}\n" for line in lines).encode())


match sys.argv[2:]:
    case ["command", mark, status]:
        LEDGER.write("ran", mark=mark)
        subprocess.Popen(["nohup", "sleep", "86400"], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        for beat in LEDGER.beats("terminal", 10):
            show(mark, 3 * beat, 3)
        LEDGER.write("exiting", task=TASK, mark=mark, status=int(status))
        sys.exit(int(status))
    case ["tool", mark]:
        LEDGER.write("ran", mark=mark)
        show(mark, 1, 3)
    case ["gate"]:
        LEDGER.write("gated", run=os.environ["FLEET_RUN_ID"])
        LEDGER.wait("gate", 5)
    case ["hook"]:
        LEDGER.write("hooked", task=os.environ["COCKPIT_TASK_ID"])
        LEDGER.wait("hook", 3)
