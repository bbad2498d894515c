"""A token is kept in the system's keyring or, where there is none, in a file that only its owner can read.

Each call may block while the keyring is unlocked.
"""

from contextlib import suppress
from pathlib import Path

from cockpit_server.core.store.files import write_whole
from cockpit_server.protocol.errors import CockpitError, Code

_SERVICE = "cockpit"


class Tokens:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def store(self, key: str, token: str) -> None:
        import keyring  # which most servers never need

        with suppress(Exception):  # each backend has errors of its own, and their text might quote the token
            keyring.set_password(_SERVICE, key, token)
            if keyring.get_password(_SERVICE, key) == token:  # one that is turned off takes anything
                return
        self._folder.mkdir(mode=0o700, exist_ok=True)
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

    def keep_only(self, keys: set[str]) -> None:
        """A kill can leave a file behind. A keyring cannot be searched for the like."""
        for path in self._folder.glob("*"):
            if path.name not in keys:
                path.unlink()

    def remove(self, key: str) -> None:
        try:
            (self._folder / key).unlink()
        except FileNotFoundError:
            import keyring

            with suppress(Exception):
                keyring.delete_password(_SERVICE, key)
