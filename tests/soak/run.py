"""One soak, on the made-up machine whose environment this process has."""

import asyncio
from contextlib import suppress
from functools import partial
from random import Random

from cockpit_server.protocol.client import Client
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.operation import Role
from cockpit_server.protocol.operations import autoruns, hooks, server
from tests.soak.evidence import Evidence
from tests.soak.killer import Killer
from tests.soak.ledger import Ledger
from tests.soak.user import User
from tests.support.served import is_running
from tests.support.waiting import until


async def soak(machine, served, seed, victims, real_agents=()):
    # In the working folder, since a real agent may write nowhere else.
    ledger, evidence, is_over = Ledger(machine.workspace / "ledger.jsonl"), Evidence(), asyncio.Event()
    await served.start()
    async with Client(served.home, Role.APP) as client:
        user = User(client, ledger, machine.workspace, Random(f"user {seed}"), real_agents)
        await user.move_in()
        async with asyncio.TaskGroup() as group:
            following = group.create_task(_follow(client, evidence))
            working = [group.create_task(job(is_over)) for job in (user.work, user.attend, user.keep_tidy)]
            await Killer(served, user, Random(f"killer {seed}")).kill(victims)
            is_over.set()
            await asyncio.wait(working)
            await _finish(user)
            await until(partial(_has_followed_all, client, evidence))
            following.cancel()
        evidence.ledger = ledger.read()
        await evidence.question(client.call, user.room.id, user.crew.task_id)
    pid = served.home.read_address().pid
    await served.cli("stop")
    await until(lambda: not is_running(pid))
    evidence.search(served.home)
    return evidence


async def _follow(client, evidence):
    numbers = evidence.event_numbers
    while True:
        with suppress(CockpitError):
            async for event in client.follow(server.FollowEvents(since=numbers[-1] if numbers else 0)):
                evidence.hear(event)
        await asyncio.sleep(0.1)


async def _has_followed_all(client, evidence):
    return (await client.call(server.GetServerInfo())).cursor == evidence.event_numbers[-1]


async def _finish(user):
    """With nobody killed any more, all the work must come to an end."""
    call, unfinished = user.client.call, []

    async def is_quiet():
        # In the order in which one leads to the next.
        unfinished[:] = [autorun for autorun in (await call(autoruns.ListAutoruns())).autoruns if autorun.enabled]
        unfinished.extend(await user.do_the_rounds())
        runs = (await call(hooks.ListHookRuns(limit=1000))).runs
        unfinished.extend(run for run in runs if run.status in ("queued", "running"))
        return not unfinished

    try:
        await until(is_quiet)
    except AssertionError:
        user.ledger.write("stuck", work=[each.model_dump_json(exclude_none=True) for each in unfinished])
    await user.file_away()
