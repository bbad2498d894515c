"""Follow a file of JSON lines to which an agent appends."""

from collections.abc import Iterator
from pathlib import Path

from cockpit_server.host.agents.wire.process import Json, parse_line


class LogReader:
    def __init__(self, path: Path, skip_history: bool = False) -> None:
        self.path = path
        self._offset = path.stat().st_size if skip_history else 0

    def new_records(self) -> Iterator[Json]:
        """The whole lines written since the last call. One that is not a JSON object is passed over."""
        try:
            with self.path.open("rb") as file:
                file.seek(self._offset)
                whole, line_feed, _ = file.read().rpartition(b"\n")
        except FileNotFoundError:
            return
        self._offset += len(whole) + len(line_feed)
        yield from filter(None, map(parse_line, whole.split(b"\n")))
