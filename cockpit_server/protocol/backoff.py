"""How long to wait before trying again. The server and its clients share this."""

from dataclasses import dataclass


@dataclass
class Backoff:
    """Delays in seconds, one for each failure in a row. The last one repeats."""

    delays: tuple[float, ...]
    failures: int = 0

    @classmethod
    def doubling(cls, first: float, longest: float) -> "Backoff":
        delays = [first]
        while delays[-1] < longest:
            delays.append(min(delays[-1] * 2, longest))
        return cls(tuple(delays))

    def delay_after(self, failures: int) -> float:
        return self.delays[min(failures, len(self.delays)) - 1]

    def next_delay(self) -> float:
        """Count one more failure."""
        self.failures += 1
        return self.delay_after(self.failures)

    def reset(self) -> None:
        self.failures = 0
