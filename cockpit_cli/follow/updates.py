"""A task's states as they arrive, and how following ends."""

import asyncio
import signal
from collections.abc import AsyncGenerator, Coroutine, Iterator
from contextlib import aclosing, contextmanager
from typing import Any, TypeVar

import typer

from cockpit_cli.hangup import signal_when_terminal_closes
from cockpit_server.protocol.client import Client
from cockpit_server.protocol.errors import CockpitError, Code, unreachable
from cockpit_server.protocol.events import TaskChanged, TaskRemoved
from cockpit_server.protocol.operations.reading import GetTask
from cockpit_server.protocol.operations.server import FollowEvents, GetServerInfo
from cockpit_server.protocol.tasks import Task

Result = TypeVar("Result")
# A restarted server refuses the token of the one before it, so failed authentication is transient too.
TRANSIENT_ERRORS = (Code.TASK_SERVER_UNREACHABLE, Code.AUTHENTICATION_FAILED, Code.EVENTS_EXPIRED)
_ENDING_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


async def read_task(client: Client, task_id: str) -> Task:
    return await client.call(GetTask(task_id=task_id, turns=0, max_lines=0))


async def task_states(client: Client, task_id: str) -> AsyncGenerator[Task, None]:
    """The task now and after each change. It ends only with an error: the task is gone, or the server."""
    cursor = (await client.call(GetServerInfo())).cursor
    yield await read_task(client, task_id)
    async with aclosing(client.follow(FollowEvents(since=cursor, task_id=task_id))) as events:
        async for event in events:
            if isinstance(event, TaskChanged):
                yield event.task
            elif isinstance(event, TaskRemoved):
                raise CockpitError(Code.TASK_NOT_FOUND, f"{task_id} was removed.")
    raise unreachable()


async def first_of(*work: Coroutine[Any, Any, Result]) -> Result:
    """The outcome of whichever ends first. Unlike a TaskGroup, this raises an error as it is."""
    jobs = [asyncio.create_task(coroutine) for coroutine in work]
    try:
        done, _ = await asyncio.wait(jobs, return_when=asyncio.FIRST_COMPLETED)
        return min(done, key=jobs.index).result()
    finally:
        for job in jobs:
            job.cancel()
        await asyncio.gather(*jobs, return_exceptions=True)


@contextmanager
def cancel_on_signals() -> Iterator[None]:
    """Cancel the block on a signal, which would otherwise end the process without restoring the terminal."""
    loop, job = asyncio.get_running_loop(), asyncio.current_task()
    received: list[int] = []

    def stop(number: int) -> None:
        assert job
        received.append(number)
        job.cancel()

    for number in _ENDING_SIGNALS:
        loop.add_signal_handler(number, stop, number)
    signal_when_terminal_closes()
    try:
        yield
    except asyncio.CancelledError:
        if received:
            raise typer.Exit(128 + received[0]) from None
        raise
    finally:
        for number in _ENDING_SIGNALS:
            loop.remove_signal_handler(number)
