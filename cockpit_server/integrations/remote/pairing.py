"""Pairing codes, and the tokens that they are traded for. Only a token's hash is kept."""

import hashlib
import hmac
import secrets
from datetime import datetime, timedelta

from cockpit_server.core.dispatch.callers import Caller
from cockpit_server.core.store.events import Clock
from cockpit_server.core.store.store import Store
from cockpit_server.protocol.devices import PairedClient
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operation import Role
from cockpit_server.protocol.text import one_line

CODE_LIFETIME = timedelta(minutes=5)
MISSES_BEFORE_LOCK = 3
LOCK = timedelta(seconds=30)


class Pairings:
    def __init__(self, store: Store, now: Clock) -> None:
        self.by_hash: dict[str, PairedClient] = {}
        self._store = store
        self._now = now
        self._offer: tuple[str, datetime] | None = None
        self._misses = 0  # of all clients together, since an address is easy to change
        self._locked_at: datetime | None = None

    async def load(self) -> None:
        for token_hash, body in await self._store.read("SELECT token_hash, body FROM paired_clients ORDER BY rowid"):
            self.by_hash[token_hash] = PairedClient.model_validate_json(body)

    def offer(self) -> tuple[str, datetime]:
        """A code, and when it expires."""
        self._offer = f"{secrets.randbelow(10**6):06}", self._now() + CODE_LIFETIME
        return self._offer

    def withdraw_offer(self) -> None:
        self._offer = None

    async def redeem(self, code: str, name: str) -> dict[str, str]:
        self._spend(code)
        token = secrets.token_hex(32)
        client = PairedClient(id=f"client_{secrets.token_hex(4)}", name=one_line(name, 100), paired_at=self._now())
        self.by_hash[_hash(token)] = client
        self._store.write("INSERT INTO paired_clients VALUES (?, ?)", _hash(token), client.model_dump_json())
        await self._store.settled()
        return {"token": token, "clientId": client.id}

    def verify(self, token: str) -> Caller:
        if client := self.by_hash.get(_hash(token)):
            return Caller(Role.DEVICE, device=client.id)
        raise CockpitError(Code.AUTHENTICATION_FAILED, "The token is missing, or has been revoked. Pair again.")

    def revoke(self, client_id: str) -> PairedClient:
        for token_hash, client in self.by_hash.items():
            if client.id == client_id:
                self._store.write("DELETE FROM paired_clients WHERE token_hash = ?", token_hash)
                return self.by_hash.pop(token_hash)
        raise CockpitError(
            Code.DEVICE_NOT_FOUND, f"No client {client_id!r} is paired. See `cockpit remote-access status --verbose`."
        )

    def _spend(self, code: str) -> None:
        now, offer = self._now(), self._offer
        if self._locked_at and abs(now - self._locked_at) < LOCK:  # the clock may have been set back
            raise CockpitError(Code.PAIRING_LOCKED, f"Too many wrong codes. Wait {LOCK.seconds} seconds.")
        is_in_time = offer and offer[1] - CODE_LIFETIME <= now < offer[1]
        if offer and is_in_time and hmac.compare_digest(code.encode(errors="replace"), offer[0].encode()):
            self._offer, self._misses = None, 0
            return
        self._misses += 1
        if self._misses % MISSES_BEFORE_LOCK == 0:
            self._locked_at = now
        raise CockpitError(Code.PAIRING_CODE_INVALID, "The pairing code is wrong, used or expired.")


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
