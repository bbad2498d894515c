"""What Crews on Discord cost: unused, idle, and under a burst."""

import asyncio
import time

import psutil

from cockpit_server.protocol.client import Client
from cockpit_server.protocol.home import Home
from cockpit_server.protocol.operations import chats, crews
from tests.bench.measuring import Figure, detached_server, puppet_desk, ratio
from tests.bench.running import percent_of_a_core
from tests.support.discord_crew import Scene
from tests.support.fake_discord import fake_discord
from tests.support.waiting import until

IDLE_SECONDS = 45  # long enough for a heartbeat on each gateway


async def idle_crews(machine):
    home = Home.from_environment()
    async with fake_discord() as discord:
        with detached_server(home):
            server, bots = psutil.Process(home.read_address().pid), [discord.application(f"B{n}") for n in range(20)]
            discord.server("Acme", *bots)
            async with Client(home) as cockpit:
                for bot in bots:
                    await cockpit.call(crews.CreateCrew(name=bot.name, agent_type="claude"))
                for bot in bots:
                    await cockpit.call(chats.ConnectChat(crew=bot.name, token=bot.token))
                await until(lambda: all(map(discord.is_online, bots)))
                await asyncio.sleep(2)
                for bot in bots:
                    await cockpit.call(chats.AdvanceSetup(crew=bot.name))
            await asyncio.sleep(2)
            used = await percent_of_a_core([server], IDLE_SECONDS)
    return [Figure("20 connected idle Crews", used, 1, f"of a core, over {IDLE_SECONDS} s", "%")]


async def unused_discord(machine):
    """A server with a Crew whose set-up has begun, but has no token."""
    home, imports = Home.from_environment(), machine.root / "imports"
    with imports.open("w") as log:
        environment = {**machine.environment, "PYTHONPROFILEIMPORTTIME": "1"}
        server = await asyncio.create_subprocess_exec("cockpit", "serve", env=environment, stdout=log, stderr=log)
    try:
        await until(home.read_address)
        async with Client(home) as cockpit:
            await cockpit.call(crews.CreateCrew(name="Ada", agent_type="claude"))
            await cockpit.call(chats.BeginSetup(crew="Ada"))
    finally:
        server.terminate()
        await server.wait()
    modules = [line.rpartition("|")[2].strip().partition(".")[0] for line in imports.read_text().splitlines()]
    assert "cockpit_server" in modules
    return [Figure("modules of discord.py before a connection", modules.count("discord"), 0, f"of {len(modules)}", "")]


async def chat_burst(machine):
    """The fake Discord runs in this process, so both times include its work."""
    async with fake_discord() as discord, puppet_desk(machine) as (desk, puppets):
        seconds = {100: [], 1000: []}
        for number, count in enumerate([100, 1000] * 3):
            ada = await (await Scene(desk, discord, puppets).create(f"Crew {number}")).connect()
            await ada.call(chats.SetChannel, channel_id=ada.general.id, mode="all")
            ada.dm(ada.alice, "Keep busy")
            await ada.turn()
            started = time.perf_counter()
            for index in range(count):
                discord.say(ada.alice, ada.general, str(index))
            while (await ada.call(crews.GetCrewStatus)).queue.queued < count:  # noqa: ASYNC110 - finer than `until`
                await asyncio.sleep(0.005)
            seconds[count].append(time.perf_counter() - started)
            assert await ada.heard(str(count - 1)) == ["Keep busy", *map(str, range(count))]
    return [ratio("queuing 1,000 chat messages, to 100", seconds[1000], seconds[100], 12)]
