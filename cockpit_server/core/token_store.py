"""Keeps secrets out of the store, and so out of backups."""

from contextlib import suppress
from pathlib import Path

from cockpit_server.core.store.files import write_whole
from cockpit_server.protocol.errors import CockpitError, Code

_SERVICE = "cockpit"
KEYRING_SECONDS = 10  # after which the keyring is taken to be waiting for its password


class TokenStore:
    """Stores tokens in the system's keyring or, without one, in files that only their owner can read.

    A call that reaches the keyring blocks while that waits for its password, so make it `in_daemon_thread`.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def store(self, key: str, token: str) -> None:
        if not self.store_in_keyring(key, token):
            self.store_in_file(key, token)

    def store_in_keyring(self, key: str, token: str) -> bool:
        import keyring  # most servers never need it

        with suppress(Exception):  # each backend has errors of its own, and their text might quote the token
            keyring.set_password(_SERVICE, key, token)
            return keyring.get_password(_SERVICE, key) == token  # a disabled keyring accepts a token and drops it
        return False

    def store_in_file(self, key: str, token: str) -> None:
        for folder in (self._folder.parent, self._folder):
            folder.mkdir(mode=0o700, exist_ok=True)
        write_whole(self._folder / key, token)

    def read(self, key: str) -> str:
        with suppress(FileNotFoundError):
            return (self._folder / key).read_text(encoding="utf-8")
        import keyring

        with suppress(Exception):
            if token := keyring.get_password(_SERVICE, key):
                return token
        message = "The token cannot be read. Unlock the keyring and start again, or enter the token again."
        raise CockpitError(Code.CREDENTIALS_REQUIRED, message)

    def is_in_file(self, key: str) -> bool:
        return (self._folder / key).exists()

    def in_files(self) -> set[str]:
        """The keys of the tokens that are in files. A keyring cannot be searched."""
        return {path.name for path in self._folder.glob("*") if path.is_file()}

    def remove(self, key: str) -> None:
        if self.is_in_file(key):
            self.remove_file(key)
        else:
            self.remove_from_keyring(key)

    def remove_file(self, key: str) -> None:
        (self._folder / key).unlink(missing_ok=True)

    def remove_from_keyring(self, key: str) -> None:
        import keyring

        with suppress(Exception):
            keyring.delete_password(_SERVICE, key)
