"""A key is meant for what was on screen, so this guard blocks a key that comes just after its target changed."""

from collections.abc import Callable
from datetime import datetime, timedelta

Clock = Callable[[], datetime]

REACTION_TIME = timedelta(milliseconds=300)
REPEAT_TIME = timedelta(seconds=1)  # longer than the delay before a held key repeats
_MEMORY = timedelta(minutes=1)  # longer than any key waits for a pause


class KeyGuard:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._shown_at: dict[str, datetime] = {}
        self._changed_at: dict[str, datetime] = {}
        self._pressed_at: dict[str, datetime] = {}

    def mark_shown(self, target: str) -> None:
        """The person selected the target. A key that waits for a pause is not blocked, as they have time to see it."""
        self._shown_at = self._with(self._shown_at, target)

    def mark_changed(self, target: str) -> None:
        """The target changed in a way that the person could not foresee."""
        self._changed_at = self._with(self._changed_at, target)

    def blocks(self, target: str, pressed_at: datetime | None = None) -> bool:
        """Whether a key on `target` must be ignored. `pressed_at` is given for a key that has waited since then."""
        now, changed_at = self._clock(), self._changed_at.get(target)
        if pressed_at:
            return changed_at is not None and pressed_at - REACTION_TIME < changed_at <= now
        return any(at and abs(now - at) < REACTION_TIME for at in (changed_at, self._shown_at.get(target)))

    def is_repeat(self, action_id: str) -> bool:
        """Note a press of an action's key, and tell whether it may be from a key that is held or hit twice."""
        before, self._pressed_at = self._pressed_at.get(action_id), self._with(self._pressed_at, action_id)
        return before is not None and abs(self._clock() - before) < REPEAT_TIME

    def _with(self, times: dict[str, datetime], target: str) -> dict[str, datetime]:
        now = self._clock()
        return {other: at for other, at in times.items() if abs(now - at) < _MEMORY} | {target: now}
