"""When a terminal's output may wait a moment. Taking a trickle in helpings costs a fraction of taking each drop."""

import math

BATCH_SECONDS = 1 / 15
_SUSPEND_SECONDS = 1.0
# Less than any kernel holds for a terminal, so a program that stays below it is never made to wait.
_BATCH_BYTES = 1000
_SLOW_BYTES_PER_SECOND = 10_000


class ReadThrottle:
    def __init__(self, now: float) -> None:
        self._backlog, self._output_at = 0.0, now
        self.suspend(now)

    def suspend(self, now: float) -> None:
        """Somebody waits for what the program says next."""
        self._suspended_until = now + _SUSPEND_SECONDS

    def next_read_at(self, now: float, taken_bytes: int) -> float | None:
        """When to read again; None for as soon as there is output."""
        self._backlog = max(self._backlog - (now - self._output_at) * _SLOW_BYTES_PER_SECOND, 0) + taken_bytes
        self._output_at = now
        if self._backlog >= _BATCH_BYTES:
            self._backlog = 0
            self.suspend(now)
        if now < self._suspended_until or not taken_bytes:
            return None
        # On a beat that all terminals share, so that one wake-up serves them all.
        return math.ceil(now / BATCH_SECONDS + 0.5) * BATCH_SECONDS
