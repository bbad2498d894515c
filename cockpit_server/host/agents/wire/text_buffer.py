"""Collects text that an agent streams, in a bounded amount of memory."""

from cockpit_server.protocol import limits


class TextBuffer:
    """Keeps only the two ends of a very long text. They still exceed the stored limit, so storage marks the cut."""

    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._length = 0

    def append(self, piece: str) -> None:
        self._pieces.append(piece)
        self._length += len(piece)
        end = limits.STORED_TEXT_BYTES
        if self._length > 4 * end:
            whole = self.text()
            self._pieces, self._length = [whole[:end], whole[-end:]], 2 * end

    def text(self) -> str:
        return "".join(self._pieces)
