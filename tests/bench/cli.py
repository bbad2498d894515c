"""What a script pays for a call."""

import asyncio
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress

import psutil

from cockpit_server.protocol.home import Home
from tests.bench.measuring import Figure, detached_server, in_turns, puppet_desk, ratio, seconds_of
from tests.support.cli import Cli
from tests.support.samples import MP4


async def stored_tasks(machine, count):
    """A home with one task that really ran, and copies of its rows. Returns the home and that task."""
    home = Home(machine.root / f"home-{count}")
    async with puppet_desk(machine, home) as (desk, puppets):
        task = await desk.create()
        (await puppets.prompted(task.id)).finish("Done.")
    with closing(sqlite3.connect(home.database)) as database, database:
        for table in ("tasks", "instructions", "entries", "reports"):
            rows = database.execute(f"SELECT * FROM {table}").fetchall()
            copies = [
                [cell.replace(task.id, f"task_{number:08}") if isinstance(cell, str) else cell for cell in row]
                for number in range(count - 1)
                for row in rows
            ]
            database.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", copies)
    return home, task


async def plain_call(machine):
    home, task = await stored_tasks(machine, 20)
    with detached_server(home) as environment:
        bare, listing, getting = in_turns(
            41,
            lambda: seconds_of(sys.executable, "-c", "pass"),
            lambda: seconds_of("cockpit", "task", "list", env=environment),
            lambda: seconds_of("cockpit", "task", "get", task.id, env=environment),
        )
    return [
        ratio("`task list` of 20 tasks, to `python -c pass`", listing, bare, 3),
        ratio("`task get`, to `python -c pass`", getting, bare, 3),
    ]


async def listing_summaries(machine):
    home, _ = await stored_tasks(machine, 200)
    with detached_server(home) as environment:
        listing, bare = in_turns(
            41,
            lambda: seconds_of("cockpit", "task", "list", "--summary", env=environment),
            lambda: seconds_of(sys.executable, "-c", "pass"),
        )
    return [ratio("`task list --summary` of 200 tasks, to `python -c pass`", listing, bare, 2.5)]


async def get_among_many(machine):
    few, among_few = await stored_tasks(machine, 100)
    many, among_many = await stored_tasks(machine, 10_000)
    with detached_server(few) as small, detached_server(many) as large:
        slow, quick = in_turns(
            41,
            lambda: seconds_of("cockpit", "task", "get", among_many.id, env=large),
            lambda: seconds_of("cockpit", "task", "get", among_few.id, env=small),
        )
    return [ratio("`task get` among 10,000 tasks, to among 100", slow, quick, 1.3)]


async def waking_a_waiter(machine):
    async with puppet_desk(machine) as (desk, puppets):
        caller, task = await desk.create(), await desk.create()
        inside = (await puppets.prompted(caller.id)).launch.process_group.environment
        transports = {"loopback": os.environ, "file IPC": {**inside, "COCKPIT_HOME": str(machine.root / "hidden")}}
        figures = []
        for name, environment in transports.items():
            cli, wakes, calls = Cli(machine.workspace, dict(environment)), [], []
            for _ in range(15):
                puppet = await puppets.prompted(task.id)
                waiter = await cli.start("task", "wait", task.id)
                await asyncio.sleep(0.2)  # ample for it to be waiting; if it is not, the figure only gets worse
                started = time.perf_counter()
                puppet.finish("Done.")
                assert b'"message":"Done."' in (await waiter.communicate())[0]
                wakes.append(time.perf_counter() - started)

                started = time.perf_counter()
                await cli("task", "get", task.id)
                calls.append(time.perf_counter() - started)
                await desk.send(task, "Again")
            figures.append(ratio(f"a waiter's exit after the turn's end over {name}, to `task get`", wakes, calls, 2))
    return figures


def peak_memory(argv, environment, server):
    """The most that a command, and the server meanwhile, held in memory: in MB, sampled each millisecond."""
    peaks = [0, 0]
    with psutil.Popen(argv, env=environment, stdout=subprocess.DEVNULL) as command:
        while command.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peaks = [
                    max(peak, it.memory_info().rss / 1e6) for peak, it in zip(peaks, (command, server), strict=True)
                ]
            time.sleep(0.001)
    assert command.returncode == 0
    return peaks


async def attaching_a_large_file(machine):
    home, task = await stored_tasks(machine, 1)
    with (video := machine.home / "demo.mp4").open("wb") as file:
        file.write(MP4)
        file.writelines(os.urandom(1_000_000) for _ in range(500))
    ask = ["cockpit", "ask", "--task-id", task.id, "--summary", "Look"]
    with detached_server(home) as environment:
        server = psutil.Process(home.read_address().pid)
        without = peak_memory(ask, environment, server)
        seconds_of("cockpit", "ask", "close", "--all", env=environment)
        with_file = peak_memory([*ask, "--media", video], environment, server)
    return [
        Figure(
            f"memory that a 500 MB attachment adds to the {name}", after - before, 30, f"from {before:.0f} MB", " MB"
        )
        for name, before, after in zip(("CLI", "server"), without, with_file, strict=True)
    ]
