"""Remote access, with which paired clients call this server: its settings, its HTTPS transport and its operations."""

import asyncio
import hashlib
import hmac
import logging
import os
import secrets
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import datetime, timedelta
from ipaddress import ip_address

from cockpit_server.core.dispatch import Caller, Dispatcher, Handlers
from cockpit_server.core.store.events import Clock
from cockpit_server.core.store.store import Store
from cockpit_server.protocol.devices import Certificate, PairedClient
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.home import Home
from cockpit_server.protocol.operation import Role
from cockpit_server.protocol.operations import remote_access as ops
from cockpit_server.protocol.text import one_line
from cockpit_server.transports.http import HttpsTransport

CODE_LIFETIME = timedelta(minutes=5)
WRONG_CODES_BEFORE_LOCK = 3
LOCK_DURATION = timedelta(seconds=30)
log = logging.getLogger(__name__)


class Pairings:
    """Pairing codes, and the tokens that they are exchanged for. Only the hash of a token is stored."""

    def __init__(self, store: Store, now: Clock) -> None:
        self.by_hash: dict[str, PairedClient] = {}
        self._store = store
        self._now = now
        self._offer: tuple[str, datetime] | None = None
        self._wrong_codes = 0  # wrong codes from all clients together, since an address is easy to change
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
        self._use_code(code)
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

    def _use_code(self, code: str) -> None:
        now, offer = self._now(), self._offer
        if self._locked_at and abs(now - self._locked_at) < LOCK_DURATION:  # the clock may have been set back
            raise CockpitError(Code.PAIRING_LOCKED, f"Too many wrong codes. Wait {LOCK_DURATION.seconds} seconds.")
        is_in_time = offer and offer[1] - CODE_LIFETIME <= now < offer[1]
        if offer and is_in_time and hmac.compare_digest(code.encode(errors="replace"), offer[0].encode()):
            self._offer, self._wrong_codes = None, 0
            return
        self._wrong_codes += 1
        if self._wrong_codes % WRONG_CODES_BEFORE_LOCK == 0:
            self._locked_at = now
        raise CockpitError(Code.PAIRING_CODE_INVALID, "The pairing code is wrong, used or expired.")


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


class RemoteAccess:
    def __init__(self, home: Home, store: Store, dispatcher: Dispatcher, now: Clock) -> None:
        self.settings = ops.AccessSettings()
        self.runtime = ops.AccessRuntime(listening=False)
        self.pairings = Pairings(store, now)
        self._transport = HttpsTransport(dispatcher, self.pairings.verify, self.pairings.redeem)
        self.lock = asyncio.Lock()
        self._store = store
        self._now = now
        self._pem = home.path / "remote-access.pem"
        self._listening = AsyncExitStack()

    async def load(self) -> None:
        await self.pairings.load()
        for (body,) in await self._store.read("SELECT body FROM remote_access"):
            self.settings = ops.AccessSettings.model_validate_json(body)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        if self.settings.enabled:
            try:
                await self.open()
            except CockpitError as error:  # the server starts anyway, because its tasks matter more
                self.runtime.error = error.message
                log.warning("%s", error.message)
        try:
            yield
        finally:
            await self.close()

    def save(self, **changes: object) -> None:
        self.settings = self.settings.model_copy(update=changes)
        self._store.write("INSERT OR REPLACE INTO remote_access VALUES (1, ?)", self.settings.model_dump_json())

    async def open(self) -> None:
        from cockpit_server.integrations.remote.certificate import server_context  # loads cryptography

        if not self._pem.exists():
            self.generate_certificate()
        address, port = self.settings.address, self.settings.port
        try:
            tls = server_context(self._pem)
        except OSError:
            raise CockpitError(Code.REMOTE_ACCESS_FAILED, f"{self._pem} is damaged. Generate a certificate.") from None
        try:
            await self._listening.enter_async_context(self._transport.listening(address, port, tls))
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno else error
            raise CockpitError(Code.REMOTE_ACCESS_FAILED, f"Cannot listen on {address} port {port}: {cause}.") from None
        self.runtime = ops.AccessRuntime(listening=True)

    async def close(self) -> None:
        self.runtime = ops.AccessRuntime(listening=False)
        self.pairings.withdraw_offer()
        await self._listening.aclose()

    def certificate(self) -> Certificate | None:
        with suppress(OSError, ValueError):
            if self._pem.exists():
                from cockpit_server.integrations.remote.certificate import describe

                return describe(self._pem, self._now())
        return None

    def generate_certificate(self) -> None:
        from cockpit_server.integrations.remote.certificate import generate

        generate(self._pem, self._now())

    def revoke(self, client_id: str) -> PairedClient:
        self._transport.disconnect(client_id)
        return self.pairings.revoke(client_id)

    def status(self, verbose: bool = False) -> ops.AccessStatus:
        paired = list(self.pairings.by_hash.values())
        return ops.AccessStatus(
            configured=self.settings,
            runtime=self.runtime,
            certificate=self.certificate(),
            paired_count=len(paired),
            paired=paired if verbose else None,
        )


handlers = Handlers[RemoteAccess]()


@handlers.operation
async def get_status(access: RemoteAccess, get: ops.GetAccess, caller: Caller) -> ops.AccessStatus:
    return access.status(get.verbose)


@handlers.operation
async def configure(access: RemoteAccess, change: ops.ConfigureAccess, caller: Caller) -> ops.AccessStatus:
    if change.address is None and change.port is None:
        raise CockpitError(Code.OPTION_REQUIRED, "Give --address, --port or both.")
    async with access.lock:
        if access.settings.enabled:
            raise CockpitError(Code.REMOTE_ACCESS_RUNNING, "Remote access is enabled. Disable it first.")
        access.save(address=str(change.address or access.settings.address), port=change.port or access.settings.port)
    return access.status()


@handlers.operation
async def enable(access: RemoteAccess, change: ops.EnableAccess, caller: Caller) -> ops.AccessStatus:
    async with access.lock:
        is_everywhere = ip_address(access.settings.address).is_unspecified
        if is_everywhere and not (change.confirm_local_network or access.settings.enabled):
            raise CockpitError(
                Code.CONFIRMATION_REQUIRED,
                "This listens on every network of this machine. Add --confirm-local-network, "
                "or choose one address with `cockpit remote-access configure --address`.",
            )
        if not access.runtime.listening:
            await access.open()
            access.save(enabled=True)
    return access.status()


@handlers.operation
async def disable(access: RemoteAccess, change: ops.DisableAccess, caller: Caller) -> ops.AccessStatus:
    if not change.confirm:
        raise CockpitError(Code.CONFIRMATION_REQUIRED, "This cuts every paired client off. Add --confirm.")
    async with access.lock:
        access.save(enabled=False)
        await access.close()
    return access.status()


@handlers.operation
async def get_certificate(access: RemoteAccess, _: ops.GetCertificate, caller: Caller) -> ops.CertificateStatus:
    return ops.CertificateStatus(certificate=access.certificate())


@handlers.operation
async def replace_certificate(
    access: RemoteAccess, change: ops.GenerateCertificate, caller: Caller
) -> ops.CertificateStatus:
    async with access.lock:
        if access.pairings.by_hash and not change.confirm:
            raise CockpitError(Code.CONFIRMATION_REQUIRED, "Every client would have to pair again. Add --confirm.")
        await access.close()
        for client in list(access.pairings.by_hash.values()):
            access.revoke(client.id)
        access.generate_certificate()
        if access.settings.enabled:
            await access.open()
    return ops.CertificateStatus(certificate=access.certificate())


@handlers.operation
async def offer_code(access: RemoteAccess, _: ops.NewPairingCode, caller: Caller) -> ops.PairingCode:
    if not access.runtime.listening or (certificate := access.certificate()) is None:
        advice = access.runtime.error or "Use `cockpit remote-access enable`."
        raise CockpitError(Code.REMOTE_ACCESS_DISABLED, f"Remote access is not listening. {advice}")
    code, expires_at = access.pairings.offer()
    return ops.PairingCode(
        code=code, expires_at=expires_at, fingerprint=certificate.fingerprint, port=access.settings.port
    )


@handlers.operation
async def revoke(access: RemoteAccess, change: ops.RevokeClient, caller: Caller) -> PairedClient:
    return access.revoke(change.client_id)
