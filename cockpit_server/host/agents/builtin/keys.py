"""Providers' keys in the system's keyring. Each call may block while the keyring is unlocked."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from cockpit_server.host.agents.builtin.providers import Provider
from cockpit_server.protocol.errors import CockpitError, Code

if TYPE_CHECKING:
    from keyring.backend import KeyringBackend

_SERVICE = "cockpit"


def read(provider: Provider) -> str | None:
    with _keyring(provider) as keyring:
        return keyring.get_password(_SERVICE, provider.name)


def store(provider: Provider, key: str) -> None:
    with _keyring(provider) as keyring:
        keyring.set_password(_SERVICE, provider.name, key)
    if read(provider) != key:  # a disabled keyring accepts the key but does not store it
        raise _unavailable(provider)


def remove(provider: Provider) -> None:
    if read(provider) is not None:
        with _keyring(provider) as keyring:
            keyring.delete_password(_SERVICE, provider.name)


@contextmanager
def _keyring(provider: Provider) -> Iterator["KeyringBackend"]:
    from keyring import get_keyring  # imported late, since most servers never need it

    try:
        yield get_keyring()
    except Exception:  # each backend has errors of its own, and their text might quote the key
        raise _unavailable(provider) from None


def _unavailable(provider: Provider) -> CockpitError:
    return CockpitError(
        Code.KEYRING_UNAVAILABLE,
        f"There is no unlocked keyring here, and keys are kept nowhere else. Set {provider.key_variable} instead.",
    )
