"""How an account stands: what its agent last said of it, and what the provider has refused since."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from cockpit_server.protocol.accounts import AuthState, Login, UsageWindow

# For how long an account is passed over after a limit whose end nobody named.
_UNKNOWN_RESET = timedelta(hours=1)


@dataclass
class Standing:
    login: Login = field(default_factory=lambda: Login(auth_state=AuthState.UNKNOWN))
    fetched_at: datetime | None = None
    was_refused: bool = False
    _spent: tuple[UsageWindow, datetime] | None = None

    @property
    def auth_state(self) -> AuthState:
        is_expired = self.was_refused and self.login.auth_state is AuthState.OK
        return AuthState.EXPIRED if is_expired else self.login.auth_state

    def hit_limit(self, window: str, resets_at: datetime | None, now: datetime) -> None:
        until = resets_at if resets_at and resets_at > now else now + _UNKNOWN_RESET
        self._spent = UsageWindow(window=window, used_percent=100, resets_at=resets_at), until

    def served(self) -> None:
        self.was_refused, self._spent = False, None

    def windows(self, now: datetime) -> list[UsageWindow]:
        """A refusal counts for more than the figure that was read for its window."""
        current = {used.window: used for used in self.login.usage if not used.resets_at or used.resets_at > now}
        if self._spent and self._spent[1] > now:
            current[self._spent[0].window] = self._spent[0]
        return list(current.values())

    def has_room(self, now: datetime) -> bool:
        return self.auth_state is AuthState.OK and all(used.used_percent < 100 for used in self.windows(now))

    def pace(self, now: datetime) -> float:
        """The percent that is left for each minute, in the window that resets last. 0 where that is not known."""
        timed = [(used.resets_at, used.used_percent) for used in self.windows(now) if used.resets_at]
        if not timed:
            return 0
        resets_at, used_percent = max(timed)
        return (100 - used_percent) / max(1, (resets_at - now) / timedelta(minutes=1))
