"""What the app costs: to open a long history, to answer a key among busy agents, and to do nothing."""

import asyncio
import itertools
import multiprocessing
import os
import random
import shlex
import time
from contextlib import asynccontextmanager, closing
from types import SimpleNamespace

import psutil
from textual import events

from cockpit_server.host.agents import events as agent_events
from cockpit_server.protocol.client import Client
from cockpit_server.protocol.home import Home
from cockpit_server.protocol.operation import Role
from cockpit_server.protocol.operations.server import GetServerInfo
from cockpit_server.protocol.operations.talk import CreateRoom, Say
from cockpit_server.protocol.transcript import ToolCall, ToolStatus
from cockpit_tui.app import CockpitApp
from cockpit_tui.state.connection import ConnectionState
from tests.bench.cli import stored_tasks
from tests.bench.measuring import Figure, detached_server, puppet_desk, ratio
from tests.bench.running import percent_of_a_core
from tests.support.tmux import Tmux
from tests.support.waiting import PATIENCE_SECONDS, until
from tests.tui.driver import WIDE, Person

LONG, SHORT = 20_000, 200
OPENINGS = 31
IDLE_SECONDS = 30
STREAMING_AGENTS, KEYS = 50, 30
MESSAGE = "The `clock` fixture is shared by the **whole module**, so the order of tests matters. " * 2
LAST_WORDS = "That is all."


@asynccontextmanager
async def headless_app(machine, home):
    async with Client(home, Role.APP) as client:
        app = CockpitApp(client, SimpleNamespace(in_process=False), machine.workspace, dict(os.environ))
        async with app.run_test(size=WIDE) as pilot:
            await until(lambda: app.session.connection.state is ConnectionState.CONNECTED)
            yield Person(pilot, clock=None)


async def seconds_to_paint(person, place):
    """From opening a task or a room to the first frame that shows its last words, with no layout cached."""
    navigation, painted = person.app.session.navigation, asyncio.get_running_loop().create_future()

    def after_frame():
        now = time.perf_counter()
        if not painted.done() and LAST_WORDS in person.screen():
            painted.set_result(now)

    navigation.open(None)
    await person.pilot.pause(0.1)
    person.main.tasks.painter.block.cache_clear()
    person.app.post_display_hook = after_frame
    started = time.perf_counter()
    navigation.open(place)
    return await asyncio.wait_for(painted, PATIENCE_SECONDS) - started


async def openings(machine, home, *places):
    """The times for each place, taken in turns."""
    with detached_server(home):
        async with headless_app(machine, home) as person:
            rounds = [[await seconds_to_paint(person, place) for place in places] for _ in range(OPENINGS)]
    return zip(*rounds, strict=True)


async def opening_a_long_task(machine):
    tasks = []
    async with puppet_desk(machine) as (desk, puppets):
        for count in (LONG, SHORT):
            tasks.append(await desk.create())
            puppet = await puppets.prompted(tasks[-1].id)
            for number in range(count - 2):
                puppet.say(f"{number:05}: {MESSAGE}")
            puppet.finish(LAST_WORDS)
            await desk.result(tasks[-1])
    long, short = await openings(machine, desk.home, *tasks)
    return [ratio("opening a task of 20,000 messages, to one of 200", long, short, 1.3)]


async def opening_a_long_room(machine):
    rooms = []
    async with puppet_desk(machine) as (desk, _):
        for count in (LONG, SHORT):
            rooms.append(await desk.call(CreateRoom(topic="Review")))
            for number in range(count - 1):
                await desk.call(Say(room_id=rooms[-1].id, text=f"{number:05}: {MESSAGE}"))
            await desk.call(Say(room_id=rooms[-1].id, text=LAST_WORDS))
    long, short = await openings(machine, desk.home, *rooms)
    return [ratio("opening a room of 20,000 messages, to one of 200", long, short, 1.3)]


async def seconds_from_key_to_paint(person, keys):
    loop, composer, times = asyncio.get_running_loop(), person.main.composer, []
    for count in range(1, keys + 1):
        painted = loop.create_future()

        def render_lines(crop, painted=painted, count=count):
            lines = type(composer).render_lines(composer, crop)
            if not painted.done() and any("z" * count in line.text for line in lines):
                loop.call_soon(lambda: painted.done() or painted.set_result(time.perf_counter()))  # after the frame
            return lines

        composer.render_lines = render_lines
        # From when the key was due, so that a busy event loop counts against it.
        pause = random.uniform(0.05, 0.15)
        due = time.perf_counter() + pause
        loop.call_later(pause, person.app.post_message, events.Key("z", "z"))
        times.append(await asyncio.wait_for(painted, PATIENCE_SECONDS) - due)
    await person.press("ctrl+c")
    return times


def serve_streaming_agents(machine, is_ready, is_streaming):
    """In a process of its own, as a server is. Each agent says 20 words a second, and uses a tool every two."""

    async def stream(puppet):
        await asyncio.sleep(random.uniform(0, 2))
        for number in itertools.count():
            for word in (MESSAGE.split() * 2)[:40]:
                await asyncio.sleep(0.05)
                if is_streaming.is_set():
                    puppet.emit(agent_events.TextStreamed(puppet.turn, f"text-{number}", f"{word} "))
            if is_streaming.is_set():
                puppet.emit(agent_events.TextFinished(puppet.turn, f"text-{number}", MESSAGE))
                puppet.emit(agent_events.ToolStarted(puppet.turn, str(number), ToolCall(name="Read", subject="a.py")))
                puppet.emit(agent_events.ToolFinished(puppet.turn, str(number), ToolStatus.DONE, "text"))

    async def serve():
        async with puppet_desk(machine) as (desk, puppets):
            working = [await puppets.prompted((await desk.create()).id) for _ in range(STREAMING_AGENTS)]
            is_ready.set()
            await asyncio.gather(*map(stream, working))

    asyncio.run(serve())


async def typing_among_streaming_agents(machine):
    processes = multiprocessing.get_context("fork")
    is_ready, is_streaming, busy, idle = processes.Event(), processes.Event(), [], []
    server = processes.Process(target=serve_streaming_agents, args=(machine, is_ready, is_streaming))
    server.start()
    try:
        await until(is_ready.is_set)
        async with headless_app(machine, Home.from_environment()) as person:
            await person.press("alt+down")
            for times, switch in [(idle, is_streaming.clear), (busy, is_streaming.set)] * 3:
                switch()
                await asyncio.sleep(1)
                times += await seconds_from_key_to_paint(person, KEYS)
    finally:
        server.kill()
        server.join()
    return [ratio("key to paint with 50 streaming agents, to that when they are silent", busy, idle, 3)]


async def idling(machine):
    home, _ = await stored_tasks(machine, 5)
    with detached_server(home), closing(Tmux(machine.workspace)) as tmux:
        pane = tmux.open(f"COCKPIT_HOME={shlex.quote(str(home.path))} exec cockpit")
        await tmux.shows(pane, "unread")
        tmux.press(pane, "Down", "Enter")
        await tmux.shows(pane, "Done.")
        async with Client(home) as client:
            server = psutil.Process((await client.call(GetServerInfo())).pid)
        app = psutil.Process(int(tmux.run("display-message", "-p", "-t", pane, "#{pane_pid}")))
        sides = [app], [server, *server.children(recursive=True)]
        await asyncio.sleep(2)  # for the last frames of the start
        of_app, of_server = await asyncio.gather(*(percent_of_a_core(side, IDLE_SECONDS) for side in sides))
    detail = f"app {of_app:.1f}%, server {of_server:.1f}%, over {IDLE_SECONDS} s"
    return [Figure("app and server at rest with 5 tasks, of one core", of_app + of_server, 0.5, detail, "%")]
