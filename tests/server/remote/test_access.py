"""Remote access: a second home pairs with the desk over HTTPS on loopback."""

import asyncio
import hashlib
import json
import socket
import ssl

import aiohttp
import pytest

from cockpit_server.protocol.home import Home
from cockpit_server.protocol.operations import devices, remote_access
from cockpit_server.protocol.operations.crews import CreateCrew
from cockpit_server.protocol.operations.lifecycle import CreateTask, RenameTask
from cockpit_server.protocol.operations.messages import SendMessage
from cockpit_server.protocol.operations.reading import ListTasks
from cockpit_server.protocol.operations.rules import ReadAudit
from cockpit_server.protocol.operations.server import FollowEvents, StopServer
from cockpit_server.protocol.operations.settings import SetSetting
from cockpit_server.transports import http
from tests.support.desk import APP, OWNER, as_task, open_desk
from tests.support.ssh import free_port
from tests.support.waiting import PATIENCE_SECONDS
from tests.tui.driver import Clock


@pytest.fixture
def now():
    return Clock()


@pytest.fixture
async def far(machine, commands, now, puppets):
    async with open_desk(Home(machine.root / "far"), commands, now, machine.workspace) as far:
        await far.call(remote_access.ConfigureAccess(address="127.0.0.1", port=free_port()))
        await far.call(remote_access.EnableAccess())
        yield far


def pairing(offer, **changes):
    fields = {"port": offer.port, "fingerprint": offer.fingerprint, "code": offer.code, **changes}
    return devices.PairDevice(alias="far", host="127.0.0.1", **fields)


def on_far(operation):
    return devices.relayed(operation, "one", host="far")


async def test_it_is_off_until_enabled_and_stays_as_it_was_left(desk, cli, working):
    status = await cli("remote-access", "status")
    assert (status["configured"]["enabled"], status["runtime"]["listening"], status["certificate"]) == (
        False,
        False,
        None,
    )
    assert await cli.refusal("remote-access", "pairing-code") == (3, "remote_access_disabled")
    assert await cli.refusal("remote-access", "enable") == (1, "confirmation_required")

    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        await cli("remote-access", "configure", "--address", "127.0.0.1", "--port", port)
        assert await cli.refusal("remote-access", "enable") == (1, "remote_access_failed")
    fingerprint = (await cli("remote-access", "enable"))["certificate"]["fingerprint"]
    assert (await desk.refusal(remote_access.ConfigureAccess(port=1))).code == "remote_access_running"

    await desk.stop()
    with socket.create_server(("127.0.0.1", port)):
        await desk.start()
        assert "Cannot listen" in (await desk.call(remote_access.GetAccess())).runtime.error
    await desk.restart()
    status = await desk.call(remote_access.GetAccess())
    assert (status.runtime.listening, status.certificate.fingerprint) == (True, fingerprint)

    task, puppet = await working()
    asking = asyncio.create_task(desk.refusal(remote_access.NewPairingCode(), as_task(task)))
    await desk.until(task, stop_reason="approval")
    puppet.finish()
    assert (await asking).code == "owner_denied"

    assert await cli.refusal("remote-access", "disable") == (1, "confirmation_required")
    await cli("remote-access", "disable", "--confirm")
    with pytest.raises(ConnectionRefusedError):
        await asyncio.open_connection("127.0.0.1", port)


async def test_only_the_right_code_in_time_pairs_and_only_once(far, desk, now):
    async def refusal(offer, **changes):
        return (await desk.refusal(pairing(offer, **changes))).code

    offer = await far.call(remote_access.NewPairingCode())
    now.advance(minutes=5)
    assert await refusal(offer) == "pairing_code_invalid"

    offer = await far.call(remote_access.NewPairingCode())
    assert await refusal(offer, fingerprint="ab" * 32) == "certificate_changed"
    assert await refusal(offer, code=f"{(int(offer.code) + 1) % 10**6:06}") == "pairing_code_invalid"
    assert await refusal(offer, code="é") == "pairing_code_invalid"
    assert await refusal(offer) == "pairing_locked"
    assert (await desk.call(devices.ListDevices())).devices == []

    now.advance(seconds=30)
    assert (await desk.call(pairing(offer))).transport == "https"
    assert await refusal(offer) == "pairing_code_invalid"

    offer = await far.call(remote_access.NewPairingCode())
    now.advance(hours=-1)  # a clock that is set back prolongs no code, and locks nobody out
    assert await refusal(offer) == "pairing_code_invalid"


async def test_a_paired_device_has_its_own_rights_until_it_is_revoked(far, desk, cli, puppets):
    offer = await far.call(remote_access.NewPairingCode())
    pair = ("devices", "pair", "far", "127.0.0.1", "--port", offer.port, "--fingerprint", offer.fingerprint.upper())
    await cli(*pair, "--code-stdin", stdin=f"{offer.code}\r\n")
    token = json.loads((desk.home.path / "devices.json").read_text())["devices"]["far"]["pairing"]["token"]
    await far.restart()
    stored = b"".join(path.read_bytes() for path in far.home.path.iterdir() if path.is_file())
    assert token.encode() not in stored
    assert hashlib.sha256(token.encode()).hexdigest().encode() in stored

    create = ("task", "create", "--agent-type", "claude", "--instruction", "Go", "--create-key", "deploy")
    task = await cli(*create, "--host", "far", "--https", "true", "--port", offer.port)
    (await puppets.prompted(task["id"])).ask_to_run("make")
    await cli("task", "approve", task["id"], "--host", "far")
    assert [entry.decided_by for entry in (await far.call(ReadAudit())).decisions] == ["device"]
    for kept in (SetSetting(key="app.theme", value="light"), StopServer(), remote_access.NewPairingCode()):
        assert (await desk.refusal(on_far(kept))).code == "forbidden"

    crew = (await far.call(CreateCrew(name="mate", agent_type="claude"))).crew
    hello, rename = SendMessage(task_id=crew.task_id, text="Hello"), RenameTask(task_id=crew.task_id, name="mine")
    await desk.call(on_far(hello), APP)
    assert (await desk.refusal(on_far(hello))).code == "task_owned_by_crew"
    assert (await desk.refusal(on_far(rename), APP)).code == "task_owned_by_crew"

    pin = aiohttp.TCPConnector(ssl=aiohttp.Fingerprint(bytes.fromhex(offer.fingerprint)))
    async with aiohttp.ClientSession(f"https://127.0.0.1:{offer.port}", connector=pin) as http:

        async def get(path, token=token, **headers):
            async with http.get(path, headers={"Authorization": f"Bearer {token}", **headers}) as response:
                answer = await response.json()
                return response.status, answer.get("code") or answer["data"]["id"]

        created = "/api/task-cli/tasks/created?createKey="
        assert await get(f"{created}deploy") == (200, task["id"])
        assert await get(f"{created}other") == (404, "task_create_not_found")
        assert await get(f"{created}deploy", Origin="https://example.com") == (403, "forbidden")
        assert await get("/v1/cli") == (404, "unknown_operation")

    events = await desk.server.dispatcher.follow(devices.FollowHost.of(FollowEvents(since=0), host="far"), OWNER)
    assert (await anext(events)).root["seq"] == 1
    [client] = (await far.call(remote_access.GetAccess(verbose=True))).paired
    await far.call(remote_access.RevokeClient(client_id=client.id))
    async for _ in events:
        pass  # it ends
    assert await cli.refusal("task", "list", "--host", "far") == (1, "authentication_failed")


async def test_a_stranger_who_stays_silent_or_never_finishes_is_hung_up_on(far, monkeypatch):
    monkeypatch.setattr(http, "IDLE_SECONDS", 0.05)
    await far.call(remote_access.DisableAccess(confirm=True))
    port = (await far.call(remote_access.EnableAccess())).configured.port
    tls = ssl.create_default_context(cafile=far.home.path / "remote-access.pem")
    tls.check_hostname = False
    for sent in (
        b"",
        b"POST /api/pair HTTP/1.1\r\n",
        b"POST /api/pair HTTP/1.1\r\nHost: far\r\nContent-Length: 9\r\n\r\n{",
    ):
        reader, writer = await asyncio.open_connection("127.0.0.1", port, ssl=tls)
        writer.write(sent)
        assert await asyncio.wait_for(reader.readline(), PATIENCE_SECONDS) in (b"", b"HTTP/1.1 408 Request Timeout\r\n")
        writer.close()


async def test_a_changed_certificate_is_sent_nothing(far, desk):
    await desk.call(pairing(await far.call(remote_access.NewPairingCode())))
    assert (await desk.call(on_far(ListTasks()))).root == []
    assert (await far.refusal(remote_access.GenerateCertificate())).code == "confirmation_required"
    await far.call(remote_access.GenerateCertificate(confirm=True))
    assert (await desk.refusal(on_far(ListTasks()))).code == "certificate_changed"
    assert (await desk.refusal(on_far(CreateTask(instruction="Go")))).code == "certificate_changed"

    await desk.call(pairing(await far.call(remote_access.NewPairingCode())))
    assert (await desk.call(on_far(ListTasks()))).root == []
    assert (await far.call(remote_access.GetAccess())).paired_count == 1
