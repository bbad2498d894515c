"""JSON lines that many processes append to. Each text in a soak carries a mark of its own, such as `mark-17`."""

import json
import re
import time

MARK = re.compile(r"mark-\d+")
# A real agent cannot write down what it reads, so its prompts carry another word, which the checks of delivery ignore.
CUE = re.compile(r"(?:mark|script)-\d+")


class Ledger:
    def __init__(self, path):
        self.path = path
        self.trap = path.with_name("trap")  # while this file exists, the next marked prompt is lost on its way
        self.hold = path.with_name("hold")  # while this one does, work that has begun does not end

    def write(self, what, **facts):
        with self.path.open("ab", buffering=0) as file:  # one write, so a kill cannot leave half a line
            file.write(json.dumps({"what": what, "at": time.time(), **facts}).encode() + b"\n")

    def springs_trap(self):
        """True for one caller alone."""
        try:
            self.trap.unlink()
        except FileNotFoundError:
            return False
        return True

    def beats(self, kind, count):
        """Counts slowly from 1 to `count`, and further for as long as work is held."""
        number, is_held = 0, False
        while self.hold.exists() or number < count:
            if not is_held and (is_held := self.hold.exists()):
                self.write("held", kind=kind)
            yield (number := number + 1)
            time.sleep(0.04)

    def wait(self, kind, count):
        for _ in self.beats(kind, count):
            pass

    def read(self, start=0):
        """The whole lines that begin at this offset or after it."""
        with self.path.open("rb") as file:
            file.seek(start)
            return [json.loads(line) for line in file if line.startswith(b'{"what"') and line.endswith(b"\n")]
