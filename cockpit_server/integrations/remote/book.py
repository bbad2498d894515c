"""The saved devices. They are in a file, not the store, because `--host` also works without a server here."""

import secrets
from pathlib import Path

from pydantic import Field, ValidationError

from cockpit_server.core.store.files import naming_disk_errors, write_whole
from cockpit_server.protocol.devices import Alias, Device, Fingerprint, Host, Port
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.model import Model


class Pairing(Model):
    port: Port
    fingerprint: Fingerprint
    token: str


class Entry(Model):
    host: Host
    pairing: Pairing | None = None  # None: it is reached over SSH

    def view(self, alias: str) -> Device:
        if (pairing := self.pairing) is None:
            return Device(alias=alias, host=self.host)
        return Device(
            alias=alias, host=self.host, transport="https", port=pairing.port, fingerprint=pairing.fingerprint
        )


class Contents(Model):
    id: str = Field(default_factory=lambda: f"dev_{secrets.token_hex(8)}", pattern=r"^\w+$")  # of this home
    devices: dict[Alias, Entry] = {}

    def find(self, wanted: str) -> tuple[str, Entry] | None:
        """By alias, or else by host."""
        if entry := self.devices.get(wanted.lower()):
            return wanted.lower(), entry
        return next(((alias, entry) for alias, entry in self.devices.items() if entry.host == wanted), None)


class Book:
    def __init__(self, path: Path) -> None:
        self._path = path

    def read(self) -> Contents:
        try:
            text = self._path.read_text(encoding="utf-8-sig") if self._path.exists() else ""
            return Contents.model_validate_json(text.strip() or "{}")
        except ValidationError as error:
            problem = error.errors(include_input=False)[0]
            cause = ": ".join(filter(None, [".".join(map(str, problem["loc"])), problem["msg"]]))
        except UnicodeDecodeError:
            cause = "it is not UTF-8"
        except (OSError, CockpitError) as error:
            cause = str(error).rstrip(".")
        raise CockpitError(Code.DEVICES_FILE_INVALID, f"Cannot use {self._path}: {cause}.")

    def own_id(self) -> str:
        contents = self.read()
        if "id" not in contents.model_fields_set:
            self.write(contents)
        return contents.id

    def write(self, contents: Contents) -> None:
        with naming_disk_errors(Code.DISK_ERROR):  # without a server, no dispatcher does
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_whole(self._path, contents.model_dump_json(indent=2, exclude_none=True) + "\n")
