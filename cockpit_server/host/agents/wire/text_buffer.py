"""A text that an agent sends only in pieces, however long it goes on."""

from cockpit_server.protocol import limits


class TextBuffer:
    """Of a text far past the limit it holds the two ends. They are still past it, so the cut is marked as ever."""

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
