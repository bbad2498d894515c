"""A client that stops reading, as an app does after ctrl+z."""

import asyncio
import json
import os
import socket
import tracemalloc
from contextlib import AsyncExitStack, aclosing

import pytest

from cockpit_cli.thin_client import new_envelope
from cockpit_server.protocol import limits
from cockpit_server.protocol.operation import Subscription
from cockpit_server.protocol.operations.devices import FollowHost, SetAlias, WatchDevices
from cockpit_server.protocol.operations.reading import WatchTranscript
from cockpit_server.protocol.operations.server import FollowEvents
from cockpit_server.protocol.operations.shell import StartShell, WatchShell
from cockpit_server.protocol.operations.suggestions import SuggestCommands
from cockpit_server.protocol.operations.terminals import TypeKeys, WatchScreen
from tests.support.desk import OWNER
from tests.support.waiting import PATIENCE_SECONDS, until

TURNS, REPLY = 70, "." * 200_000


class Stalled:
    """Each way in gives a function that reads the next line, and reads nothing until then."""

    def __init__(self, desk, stack):
        self._address, self._stack = desk.server.address, stack

    async def by_http(self, path, body):
        connection = socket.socket()
        connection.settimeout(PATIENCE_SECONDS)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**16)
        connection.connect(("127.0.0.1", self._address.port))
        head = f"POST {path} HTTP/1.0\r\nHost: localhost\r\nAuthorization: Bearer {self._address.token}\r\n"
        connection.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
        with connection:
            read_line = self._reader(connection.makefile("rb"))
        while (await read_line()).strip():
            pass
        return read_line

    async def by_pipes(self, folder, body):
        name = "a" * 32
        (folder / f"{name}.request").write_text(body)
        os.mkfifo(folder / f"{name}.reply")
        read_line = self._reader(os.fdopen(os.open(folder / f"{name}.reply", os.O_RDWR), "rb"))
        (folder / "bell").write_text(f"{name}\n")
        return read_line

    def _reader(self, file):
        self._stack.enter_context(file)
        return lambda: asyncio.to_thread(file.readline)


@pytest.fixture
async def stalled(desk):
    async with AsyncExitStack() as stack:
        yield Stalled(desk, stack)


def test_each_stream_is_stalled_by_some_test(desk):
    streams = {call for call in desk.server.dispatcher.calls.values() if issubclass(call, Subscription)}
    streams -= {FollowHost, SuggestCommands}  # the first is in test_ssh, and the second ends after two items
    assert streams == {FollowEvents, WatchTranscript, WatchScreen, WatchDevices, WatchShell}


async def test_it_holds_up_no_agent_costs_little_memory_and_misses_no_event(desk, resting, stalled, monkeypatch):
    monkeypatch.setattr(limits, "BACKLOG_BYTES", 2 * len(REPLY))
    task, puppet = await resting()
    await desk.until(task, ready_for_next_prompt=True)
    watch, envelope = WatchTranscript(task_id=task.id, tail=1), json.dumps(new_envelope(["events", "--since", "0"]))
    transcript = await stalled.by_http(f"/v1/subscriptions/{watch.op}", watch.model_dump_json())
    await transcript()
    followers = [
        await stalled.by_http(f"/v1/subscriptions/{FollowEvents.op}", '{"since": 0}'),
        await stalled.by_http("/v1/cli", envelope),
        await stalled.by_pipes(puppet.launch.ipc_folder, envelope),
    ]

    tracemalloc.start()
    try:
        for since in range(1, TURNS + 1):
            puppet.begin_own_turn()
            puppet.finish(REPLY)
            assert (await desk.wait(task, since=since)).report.message == REPLY
        await until(lambda: tracemalloc.get_traced_memory()[0] < TURNS * len(REPLY) / 2)
    finally:
        tracemalloc.stop()

    while await transcript():
        pass  # it was cut off
    async with aclosing(await desk.server.dispatcher.follow(watch, OWNER)) as reloaded:
        assert (await anext(reloaded)).entries[0].text == REPLY
    for read_line in followers:
        numbers, reports = [], 0
        while reports <= TURNS:
            line = json.loads(await read_line())
            if "seq" in (event := json.loads(line["out"]) if "out" in line else line):
                numbers.append(event["seq"])
                reports += event["type"] == "report.added"
        assert numbers == list(range(1, len(numbers) + 1))


async def test_a_stream_of_states_keeps_none_for_it_but_the_newest(desk):
    follow = desk.server.dispatcher.follow
    task = await desk.create("", agent_type="terminal", command="read; seq 50000")
    async with aclosing(await follow(WatchScreen(task_id=task.id), OWNER)) as frames:
        await anext(frames)
        await desk.call(TypeKeys(task_id=task.id, text="\r"))
        await desk.result(task)
        assert "50000" in (await anext(frames)).model_dump_json()

    os.mkfifo(gate := desk.workspace / "gate")
    run = await desk.call(StartShell(task_id=task.id, command=f"cat {gate}; seq 50000"))
    async with aclosing(await follow(WatchShell(shell_id=run.id), OWNER)) as states:
        await anext(states)
        await asyncio.to_thread(gate.write_text, "")
        async for _ in await follow(WatchShell(shell_id=run.id), OWNER):
            pass
        assert ["50000" in state.output async for state in states] == [True]

    async with aclosing(await follow(WatchDevices(), OWNER)) as lists:
        await anext(lists)
        for alias in "abc":
            await desk.call(SetAlias(alias=alias, host="127.0.0.1"))
        assert len(await anext(lists)) == 3
