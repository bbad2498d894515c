"""The saved devices, and an open link to each host that is in use. A call over a link takes effect only once."""

import asyncio
import os
import platform
import secrets
import time
from collections.abc import AsyncGenerator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from cockpit_server import __version__
from cockpit_server.core.background import Background
from cockpit_server.core.dispatch import RETRY_WINDOW_SECONDS, Caller
from cockpit_server.core.store.feed import Changes
from cockpit_server.core.store.files import naming_disk_errors, write_whole
from cockpit_server.integrations.remote.link import CONNECT_SECONDS, Link, LinkCutError, Request, SshLink
from cockpit_server.protocol.answers import read_result
from cockpit_server.protocol.devices import Alias, Device, Fingerprint, Host, Identity, Port, host_unreachable
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.home import Home
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operations.devices import ChangeHost, FollowHost, GetIdentity, QueryHost, Relayed
from cockpit_server.protocol.operations.lifecycle import CreateTask
from cockpit_server.protocol.operations.specialists import Delegate

_ATTEMPTS = 3
_RESEND_SECONDS = RETRY_WINDOW_SECONDS * 3 / 4  # by the wall clock, which also counts a laptop's sleep


class Pairing(Model):
    port: Port
    fingerprint: Fingerprint
    token: str


class SavedDevice(Model):
    host: Host
    pairing: Pairing | None = None  # a device without one is reached over SSH

    def view(self, alias: str) -> Device:
        if (pairing := self.pairing) is None:
            return Device(alias=alias, host=self.host)
        return Device(
            alias=alias, host=self.host, transport="https", port=pairing.port, fingerprint=pairing.fingerprint
        )


class DevicesFile(Model):
    id: str = Field(default_factory=lambda: f"dev_{secrets.token_hex(8)}", pattern=r"^\w+$")  # this machine's own
    devices: dict[Alias, SavedDevice] = {}

    def find(self, wanted: str) -> tuple[str, SavedDevice] | None:
        """Look a device up by its alias, or else by its host."""
        if entry := self.devices.get(wanted.lower()):
            return wanted.lower(), entry
        return next(((alias, entry) for alias, entry in self.devices.items() if entry.host == wanted), None)


class DeviceStore:
    """The saved devices are in a file and not in the database, because `--host` also works without a server here."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def read(self) -> DevicesFile:
        try:
            text = self._path.read_text(encoding="utf-8-sig") if self._path.exists() else ""
            return DevicesFile.model_validate_json(text.strip() or "{}")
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

    def write(self, contents: DevicesFile) -> None:
        with naming_disk_errors(Code.DISK_ERROR):  # without a server, there is no dispatcher to do this
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_whole(self._path, contents.model_dump_json(indent=2, exclude_none=True) + "\n")


@dataclass(frozen=True)
class OpenLink:
    link: Link
    identity: Identity


@dataclass
class Outage:
    error: CockpitError
    tried_at: float = field(default_factory=time.monotonic)


class Hosts:
    def __init__(self, home: Home) -> None:
        self.saved = DeviceStore(home.path / "devices.json")
        self.changes = Changes()
        self.outages: dict[str, Outage] = {}  # by alias. `combined_inbox` adds them, and any answer ends one.
        self.run = secrets.token_hex(8)  # identifies this run of the server
        self.background = Background()
        self._links: dict[str, asyncio.Task[OpenLink]] = {}  # by entry

    def identity(self) -> Identity:
        return Identity(
            id=self.saved.own_id(),
            hostname=platform.node(),
            os=platform.system().lower(),
            version=__version__,
            home_directory=str(Path.home()),
            run=self.run,
        )

    async def call(self, call: QueryHost | ChangeHost, caller: Caller) -> Any:
        """A call whose answer was lost is sent again. The host recognises a repeat by its request id or key."""
        request = self._request("operations", call, caller)
        first = opened = await self._open_link(call, caller)
        sent_at = time.time()
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                answer = await opened.link.call(request)
                self.outages.pop(call.host, None)
                return answer
            except LinkCutError:
                pass
            except CockpitError as error:
                if attempt == 1 or error.code != Code.HOST_UNREACHABLE:
                    raise
            try:
                opened = await self._open_link(call, caller)
                has_restarted = await _ask_identity(opened.link) != first.identity
            except (CockpitError, LinkCutError):
                break
            is_late = time.time() - sent_at > _RESEND_SECONDS
            if isinstance(call, ChangeHost) and (is_late or (has_restarted and not call.outlives_restart)):
                break  # the host would not recognise the repeat
        raise _link_cut_error(call)

    async def follow(self, follow: FollowHost, caller: Caller) -> AsyncGenerator[Any, None]:
        try:
            return await (await self._open_link(follow, caller)).link.follow(
                self._request("subscriptions", follow, caller)
            )
        except LinkCutError:
            raise _link_cut_error(follow) from None

    async def forget(self, entry: SavedDevice) -> None:
        if opening := self._links.pop(entry.model_dump_json(), None):
            await _close(opening)

    async def close(self) -> None:
        await self.background.cancel()
        opened, self._links = self._links, {}
        await asyncio.gather(*map(_close, opened.values()))

    def _request(self, route: str, call: Relayed[Any], caller: Caller) -> Request:
        headers = {
            "Content-Type": "application/json",
            "Cockpit-Role": caller.role,
            "Cockpit-Device": "/".join(filter(None, [self.saved.own_id(), caller.task_id])),
        }
        if isinstance(call, ChangeHost):
            headers["Cockpit-Request"] = call.request_id
        return Request(f"/v1/{route}/{call.call}", call.fields, headers)

    async def _open_link(self, call: Relayed[Any], caller: Caller) -> OpenLink:
        name, entry = self._entry(call, caller)
        key = entry.model_dump_json()
        if key not in self._links or not _is_alive(self._links[key]):
            # A task must not choose the `ssh` that runs outside its sandbox.
            environment = os.environ if caller.task_id or call.environment is None else call.environment
            self._links[key] = self.background.start(_open(name, entry, environment))
        await asyncio.wait([opening := self._links[key]])  # callers share it, so a cancelled one must not end it
        if opening.cancelled():
            raise host_unreachable(name, "its link was closed here")
        if caller.task_id and opening.result().identity.run == self.run:
            raise CockpitError(Code.FORBIDDEN, f"{name} is this Cockpit, where a task calls as itself. Drop --host.")
        return opening.result()

    def _entry(self, call: Relayed[Any], caller: Caller) -> tuple[str, SavedDevice]:
        saved = self.saved.read().find(call.host)
        if caller.task_id and (saved is None or call.port):
            raise CockpitError(Code.DEVICE_NOT_FOUND, "A task reaches only saved devices. See `cockpit devices`.")
        name, entry = saved or (call.host, SavedDevice(host=call.host))
        if entry.pairing is None and (call.https or call.port):
            raise CockpitError(
                Code.OPTION_UNSUPPORTED,
                f"--https and --port are for a paired device. For a port of SSH, give ssh://{entry.host}:PORT.",
            )
        if entry.pairing and call.https is False:
            raise CockpitError(Code.OPTION_UNSUPPORTED, f"{name} is paired, and reached only over HTTPS.")
        if entry.pairing and call.port:
            entry.pairing.port = call.port
        return name, entry


def open_https(name: str, entry: SavedDevice) -> Link:
    from cockpit_server.integrations.remote.https import HttpsLink  # loads aiohttp, which a CLI seldom needs

    assert entry.pairing
    return HttpsLink(name, entry.host, entry.pairing.port, entry.pairing.fingerprint, entry.pairing.token)


async def _open(name: str, entry: SavedDevice, environment: Mapping[str, str]) -> OpenLink:
    link = open_https(name, entry) if entry.pairing else await SshLink.start(name, entry.host, environment)
    try:
        async with asyncio.timeout(2 * CONNECT_SECONDS):
            return OpenLink(link, await _ask_identity(link))
    except BaseException as error:
        if isinstance(error, LinkCutError) and isinstance(link, SshLink):
            raise await link.exit_error() from None
        await link.close()
        if isinstance(error, LinkCutError | TimeoutError):
            raise host_unreachable(name, "it gave no answer. Check the host, port and network") from None
        raise


async def _ask_identity(link: Link) -> Identity:
    return read_result(GetIdentity(), await link.call(Request(f"/v1/operations/{GetIdentity.op}")))


def _is_alive(opening: asyncio.Task[OpenLink]) -> bool:
    return not opening.done() or (not opening.cancelled() and not opening.exception() and opening.result().link.is_open)


async def _close(opening: asyncio.Task[OpenLink]) -> None:
    opening.cancel()
    [opened] = await asyncio.gather(opening, return_exceptions=True)
    if isinstance(opened, OpenLink):
        await opened.link.close()


def _link_cut_error(call: Relayed[Any]) -> CockpitError:
    if not isinstance(call, ChangeHost):
        return host_unreachable(call.host, "the link was cut. Check the host, port and network")
    if call.call in (CreateTask.op, Delegate.op) and (key := call.fields.get("task", call.fields).get("createKey")):
        advice = f"Repeat the command with --create-key {key}"
        message = f"The link to {call.host} was cut, and the task may exist. {advice}."
        return CockpitError(Code.TASK_CREATE_OUTCOME_UNKNOWN, message, createKey=key)
    message = (
        f"The link to {call.host} was cut during this change, which may have been made. Look before you repeat it."
    )
    return CockpitError(Code.OUTCOME_UNKNOWN, message)
