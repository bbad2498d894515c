"""Every route of every HTTP transport, without a token and with the wrong caller.

The routes are read from the running server, so a new one is walked too. MCP is a client of loopback HTTP.
"""

import asyncio
import json
from collections import namedtuple
from unittest import mock

import aiohttp
import psutil
from aiohttp import web

import cockpit_cli.local  # noqa: F401 - as in a real server, its verbs join the forwarded families
from cockpit_cli.thin_client import LOCAL_COMMANDS, new_envelope, over_pipes
from cockpit_server.protocol.devices import PAIRING_PATH
from cockpit_server.protocol.operation import Role, Subscription
from cockpit_server.protocol.operations import devices, remote_access
from tests.support.desk import as_task
from tests.support.ssh import free_port

Listener = namedtuple("Listener", "url app")
# A call gets past the check of its caller only to fail on this, so nothing is ever run.
FAULTY = '{"noSuchField": 1}'
NO_SUCH_COMMAND = ("unknown_command", "unknown_option", "unexpected_argument")
# Written down a second time, so that a slip in a declaration opens nothing unnoticed.
OWNERS_ALONE = {"server.stop", "credential.store", "credential.remove", "devices.pair", "rules.add", "rules.remove"}
OWNERS_ALONE |= {"terminal.type", "pane.shell", "hooks.press", "project.setup", "task.takeover", "account.sign-in"}
SHARED_FAMILIES = {"task", "queue", "transcript", "terminal", "answer", "specialists", "conversation", "agent"}
SHARED_FAMILIES |= {"autorun", "fleet", "hooks", "account", "ask", "events", "inbox", "server", "devices", "worktree"}
NOT_SHARED = {"server.stop", "ask.create", "account.sign-in", "inbox.get-all", "devices.change", "devices.query"}


def listening_ports():
    return {it.laddr.port for it in psutil.Process().net_connections() if it.status == psutil.CONN_LISTEN}


async def open_all_listeners(desk):
    await desk.stop()
    others = listening_ports()
    with mock.patch.object(web, "AppRunner", wraps=web.AppRunner) as runners:
        await desk.start()
        await desk.call(remote_access.ConfigureAccess(address="127.0.0.1", port=(port := free_port())))
        await desk.call(remote_access.EnableAccess())
    assert listening_ports() - others == {desk.server.address.port, port}, "a new listener needs its own walk"
    loopback, remote = (call.args[0] for call in runners.call_args_list)
    return Listener(f"http://127.0.0.1:{desk.server.address.port}", loopback), Listener(
        f"https://127.0.0.1:{port}", remote
    )


def bearer(token, **more):
    return {"Authorization": f"Bearer {token}", **{f"Cockpit-{name}": value for name, value in more.items()}}


async def test_no_route_opens_to_a_stranger_nor_more_than_its_share_to_a_task_or_a_device(desk, working):
    loopback, remote = await open_all_listeners(desk)
    calls, offer = desk.server.dispatcher.calls, await desk.call(remote_access.NewPairingCode())
    (task, puppet), (other, _) = await working(approval_mode="full-access"), await working()
    owners, tasks = desk.server.address.token, puppet.launch.process_group.environment["AGI_COCKPIT_SECRET_TASK_TOKEN"]
    pin = aiohttp.TCPConnector(ssl=aiohttp.Fingerprint(bytes.fromhex(offer.fingerprint)))

    async with aiohttp.ClientSession(connector=pin) as http:

        async def knock(listener, method, path, headers):
            async with http.request(method, listener.url + path, headers=headers, data=FAULTY) as response:
                assert response.status != 401 or response.headers["Connection"] == "close"
                return response.status

        async def refused(listener, headers):
            paths = {
                f"/v1/{'subscriptions' if issubclass(call, Subscription) else 'operations'}/{name}": name
                for name, call in calls.items()
            }
            statuses = {name: await knock(listener, "POST", path, headers) for path, name in paths.items()}
            assert set(statuses.values()) <= {400, 403}, statuses
            return {name for name, status in statuses.items() if status == 403}

        async with http.post(remote.url + PAIRING_PATH, json={"code": offer.code, "name": "it"}) as paired:
            devices_token = (await paired.json())["data"]["token"]
        strangers = {
            loopback: [
                bearer(devices_token),
                bearer(tasks),
                bearer(tasks, Task=other.id),
                bearer(owners, Task=task.id),
            ],
            remote: [bearer(owners), bearer(tasks, Task=task.id)],
        }
        for listener, wrong in strangers.items():
            routes = {(route.method, route.resource.canonical) for route in listener.app.router.routes()}
            for method, path in routes - {("POST", PAIRING_PATH)} | {("GET", "/"), ("POST", "/api/pair/../../v1/cli")}:
                for headers in ({}, bearer(""), bearer("wrong"), *wrong):
                    status = await knock(listener, method, path.format(name="task.list"), headers)
                    assert status == 401, (listener.url, method, path, headers)

        # A task and a device claim to be the app, in vain.
        kept_from_tasks = await refused(loopback, bearer(tasks, Task=task.id, Role=Role.APP))
        kept_from_devices = await refused(remote, bearer(devices_token, Role=Role.APP))
        assert await knock(remote, "POST", "/v1/cli", bearer(devices_token)) == 404
    assert kept_from_tasks == {name for name, call in calls.items() if Role.TASK not in call.callers} >= OWNERS_ALONE
    assert kept_from_devices >= {name for name in calls if name.partition(".")[0] not in SHARED_FAMILIES} | NOT_SHARED

    for name in kept_from_tasks | kept_from_devices:
        relayed = devices.ChangeHost(host="far", call=name, request_id="one")
        assert (await desk.refusal(relayed, as_task(task))).code == "forbidden"
    for name in calls:
        devices.QueryHost(host="far", call=name)  # each name can be sent
    # A forwarded command line, by loopback or by file IPC, goes straight to the dispatcher.
    for name in kept_from_tasks:
        assert (await desk.refusal(calls[name].model_construct(), as_task(task))).code == "forbidden"


async def test_file_ipc_runs_none_of_the_commands_that_act_without_the_servers_judgement(desk, working, monkeypatch):
    task, puppet = await working(approval_mode="full-access")
    for name, value in puppet.launch.process_group.environment.items():
        if name.startswith("AGI_COCKPIT"):
            monkeypatch.setenv(name, value)
    for command in LOCAL_COMMANDS:
        words = command.split()
        envelope = json.dumps(new_envelope([*words, task.id] if words[1:] else words)).encode()
        *_, last = await asyncio.to_thread(lambda envelope=envelope: list(over_pipes(envelope)))
        assert last == {"local": True} or json.loads(last["out"])["code"] in NO_SUCH_COMMAND, command
