"""A resumed or copied thread ignores new developer instructions until it is compacted, so they join its history."""

import hashlib
import json
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from cockpit_server.host.agents.runtime import Launch
from cockpit_server.host.agents.wire.startup import save

_HEADING = "These instructions from Cockpit replace its earlier ones."


@contextmanager
def updating(launch: Launch, instructions: str, is_new: bool) -> Iterator[str | None]:
    """Yields the message that the thread needs, if any, and afterwards records the instructions as given."""
    record = (launch.storage or launch.scratch) / "codex-instructions.txt"
    digest = hashlib.sha256(instructions.encode()).hexdigest()
    given = record.read_text().split() if record.exists() else []
    possible = given if launch.fork_before else given[-1:]  # a rewound thread may end before any of the changes
    is_known = is_new or not instructions or possible == [digest]
    yield None if is_known else f"{_HEADING}\n\n{instructions}"
    if given[-1:] != [digest]:
        save(record, "\n".join([*given, digest]))


def append_to_log(path: Path, text: str) -> None:
    """For Codex's own interface, which has no call that adds to the history. It raises ValueError on a torn log."""
    with path.open("r+b") as log:
        (last,) = deque(log, maxlen=1)
        previous = json.loads(last)
        line = {
            "timestamp": datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            **({"ordinal": previous["ordinal"] + 1} if "ordinal" in previous else {}),
            "type": "response_item",
            "payload": {"type": "message", "role": "developer", "content": [{"type": "input_text", "text": text}]},
        }
        log.write((b"" if last.endswith(b"\n") else b"\n") + json.dumps(line).encode() + b"\n")
