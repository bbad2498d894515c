"""Store and remove the built-in agent's keys. None reaches `settings.toml`, an event or the log."""

import re

from cockpit_server.core.background import in_daemon_thread
from cockpit_server.core.dispatch import Caller, Handlers
from cockpit_server.host.agents.builtin import keys
from cockpit_server.host.agents.builtin.providers import PROVIDERS, Provider
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations.credentials import PREFIX, GetCredential, RemoveCredential, StoreCredential
from cockpit_server.protocol.operations.settings import Setting

handlers = Handlers[None]()
_BY_KEY = {PREFIX + name: provider for name, provider in PROVIDERS.items() if not provider.is_local}
_FITS_A_HEADER = re.compile(r"[!-~]{1,4096}")


@handlers.operation
async def get_credential(_: None, get: GetCredential, caller: Caller) -> Setting:
    provider = _provider(get.key)
    return _view(provider, is_stored=await in_daemon_thread(keys.read, provider) is not None)


@handlers.operation
async def store_credential(_: None, store: StoreCredential, caller: Caller) -> Setting:
    provider, secret = _provider(store.key), store.secret.strip()
    if not _FITS_A_HEADER.fullmatch(secret):
        raise CockpitError(Code.INVALID_SETTING, "A key is one word of at most 4,096 ASCII characters.", key=store.key)
    await in_daemon_thread(keys.store, provider, secret)
    return _view(provider, is_stored=True)


@handlers.operation
async def remove_credential(_: None, remove: RemoveCredential, caller: Caller) -> Setting:
    provider = _provider(remove.key)
    await in_daemon_thread(keys.remove, provider)
    return _view(provider, is_stored=False)


def _provider(key: str) -> Provider:
    if provider := _BY_KEY.get(key.lower()):
        return provider
    raise CockpitError(Code.UNKNOWN_SETTING, f"There is no such credential. Choose from: {', '.join(_BY_KEY)}.")


def _view(provider: Provider, is_stored: bool) -> Setting:
    description = f"Whether the keyring holds a key for {provider.label}. {provider.key_variable} comes first."
    return Setting(key=PREFIX + provider.name, value=is_stored, default=False, description=description)
