"""A key acts on what was on screen, so one that comes right after its target has changed is held back."""

from collections.abc import Callable
from datetime import datetime, timedelta

Clock = Callable[[], datetime]

REACTION_TIME = timedelta(milliseconds=300)
_MEMORY = timedelta(minutes=1)  # longer than a key waits


class KeyGuard:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._shown_at: dict[str, datetime] = {}
        self._changed_at: dict[str, datetime] = {}

    def mark_shown(self, target: str) -> None:
        """The person has brought it up. A key that waits out a pause leaves them time to see it, and is not held."""
        self._shown_at = self._with(self._shown_at, target)

    def mark_changed(self, target: str) -> None:
        """It has changed in a way that the person could not foresee."""
        self._changed_at = self._with(self._changed_at, target)

    def blocks(self, target: str, pressed_at: datetime | None = None) -> bool:
        """`pressed_at` is given for a key that has waited since then."""
        now, changed_at = self._clock(), self._changed_at.get(target)
        if pressed_at:
            return changed_at is not None and pressed_at - REACTION_TIME < changed_at <= now
        return any(at and abs(now - at) < REACTION_TIME for at in (changed_at, self._shown_at.get(target)))

    def _with(self, times: dict[str, datetime], target: str) -> dict[str, datetime]:
        now = self._clock()
        return {other: at for other, at in times.items() if abs(now - at) < _MEMORY} | {target: now}
