"""The owner's desk: a server that a test can stop or crash, and short ways to say the usual things to it."""

import shutil
import sqlite3
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress

import pytest

from cockpit_server.core.dispatch import Caller
from cockpit_server.protocol.errors import CockpitError, unreachable
from cockpit_server.protocol.operation import Role
from cockpit_server.protocol.operations.lifecycle import CreateTask
from cockpit_server.protocol.operations.messages import ListQueue, SendMessage
from cockpit_server.protocol.operations.reading import GetTask, WaitForReport
from cockpit_server.protocol.operations.server import RestartServer
from cockpit_server.server import running_server
from cockpit_server.tasks import hosts
from tests.support.waiting import PATIENCE_SECONDS, until

OWNER = Caller(Role.CLI)
APP = Caller(Role.APP)


def as_task(task):
    return Caller(Role.TASK, task.id)


class Desk:
    def __init__(self, home, commands, now, workspace):
        self.home, self.workspace = home, workspace
        self._arguments = (home, commands, now)
        self._stack = AsyncExitStack()

    async def start(self):
        self.server = await self._stack.enter_async_context(running_server(*self._arguments))

    async def stop(self):
        await self._stack.aclose()

    async def restart(self):
        """Stop everything, and start again."""
        await self.stop()
        await self.start()

    async def leave(self):
        """The first half of `cockpit restart`: the agents go on."""
        await self.call(RestartServer())
        await self.stop()

    async def crash(self):
        """Kill the server and its host, as when the machine dies, and start again."""
        await self.kill()
        await self.hosts.end_all()
        await self.start()

    @property
    def hosts(self):
        return hosts.Locator

    async def kill(self):
        """Leave the host, and what is on disk at this instant. The journeys kill a real process."""
        for link in self.hosts.links:
            link.is_cut = True
        image = self.home.path / "crash.db"
        with closing(sqlite3.connect(self.home.database)) as live, closing(sqlite3.connect(image)) as copy:
            live.backup(copy)
        self.server.dispatcher._store.failure = unreachable()  # so that it acts on nothing that the image lacks
        with suppress(CockpitError):
            await self.stop()
        for leftover in self.home.path.glob("cockpit.db-*"):
            leftover.unlink()
        shutil.move(image, self.home.database)

    async def call(self, operation, caller=OWNER):
        result = await self.server.dispatcher.call(operation, caller)
        # As over the wire: what a test holds must not change with the server's state.
        return [item.model_copy(deep=True) for item in result] if type(result) is list else result.model_copy(deep=True)

    async def refusal(self, operation, caller=OWNER):
        with pytest.raises(CockpitError) as refused:
            await self.call(operation, caller)
        return refused.value

    async def create(self, instruction="Fix the login test", caller=OWNER, **fields):
        fields = {"agent_type": "claude", "directory": str(self.workspace), **fields}
        return await self.call(CreateTask(instruction=instruction, **fields), caller)

    async def send(self, task, text, **fields):
        return (await self.call(SendMessage(task_id=task.id, text=text, **fields))).message

    async def get(self, task, **fields):
        return await self.call(GetTask(task_id=task.id, **fields))

    async def until(self, task, **expected):
        """The task, once its fields have these values."""
        seen = {}

        async def matches():
            current = await self.get(task)
            seen.update({name: getattr(current, name) for name in expected}, error=current.error_message)
            return current if all(seen[name] == value for name, value in expected.items()) else None

        return await until(matches, lambda: f"{expected}, but was {seen}")

    async def wait(self, task, **fields):
        return await self.call(WaitForReport(task_id=task.id, **{"timeout": PATIENCE_SECONDS, **fields}))

    async def result(self, task, since=0):
        """The first report after `since` that is no approval notice."""
        while (report := (await self.wait(task, since=since)).report).approval_event:
            since = report.seq
        return report

    async def reports(self, task):
        count = (await self.get(task)).latest_report_seq
        return [(await self.wait(task, since=seq)).report for seq in range(count)]

    async def receipts(self, task):
        messages = (await self.call(ListQueue(task_id=task.id, all=True))).messages
        return [(message.text, message.receipt) for message in messages]

    async def said(self, task):
        return [(item.role, item.text) for item in (await self.get(task, turns=1000)).conversation]


@asynccontextmanager
async def open_desk(home, commands, now, workspace):
    desk = Desk(home, commands, now, workspace)
    await desk.start()
    try:
        yield desk
    finally:
        await desk.stop()
        await desk.hosts.end_all()
    assert "Traceback" not in home.log.read_text(), home.log.read_text()
