"""Who Claude Code is signed in as, and how much of the plan is used."""

from cockpit_server.host.agents.wire.process import Json
from cockpit_server.protocol.accounts import AuthState, Login, UsageWindow

_WINDOWS = {"five_hour": "5h", "seven_day": "7d"}


def is_signed_out(account: Json) -> bool:
    """Another provider, such as Bedrock, has credentials of which Claude Code says nothing."""
    has_key = account.get("tokenSource") != "none" or account.get("apiKeySource")
    return account.get("apiProvider") == "firstParty" and not has_key


def describe_login(account: Json, rate_limits: Json) -> Login:
    usage = [
        UsageWindow(window=window, used_percent=limit["utilization"], resets_at=limit.get("resets_at"))
        for name, window in _WINDOWS.items()
        if (limit := rate_limits.get(name)) and limit.get("utilization") is not None
    ]
    state = AuthState.SIGNED_OUT if is_signed_out(account) else AuthState.OK
    return Login(auth_state=state, email=account.get("email"), usage=usage)
