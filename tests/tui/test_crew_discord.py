"""Connecting a Crew step by step, then its people and places, with their pictures."""

import re

import pytest

from cockpit_server.protocol.operations.crews import CreateCrew, GetCrew
from cockpit_server.protocol.operations.reading import GetTask
from tests.support.fake_discord import fake_discord
from tests.tui.driver import MEDIUM, WIDE


@pytest.fixture
async def discord():
    async with fake_discord(first_id=812345678901234560) as discord:
        yield discord


async def test_a_crew_is_connected_and_told_whom_to_hear(discord, server, cockpit, puppets, open_app, looks_like):
    bot, alice = discord.application("Ada"), discord.person("alice")
    acme = discord.server("Acme", alice)
    crew = (await cockpit.call(CreateCrew(name="Ada", agent_type="claude", create_key="same-id"))).crew
    person = await open_app(MEDIUM)

    async def choose(label):
        """With the keys, since a click would also find the label in the text above."""
        await person.sees(label)
        await person.type("k" * 12)
        for _ in range(12):
            if re.search(f"▸ .{{0,9}}{re.escape(label)}", person.screen()):
                return await person.press("enter")
            await person.press("down")
        raise AssertionError(f"No row is {label}:\n{person.screen()}")

    await person.open(await cockpit.call(GetTask(task_id=crew.task_id)))
    await person.press("f5")
    await choose("Discord")
    await person.sees("● Application", "Reset Token", "▸ Enter the token")
    await looks_like(person, "discord-guide")
    await choose("Enter the token")
    await person.sees("Paste it here")
    await person.paste("not-the-token")
    await person.sees("Discord rejected the token", "•••")
    assert "not-the-token" not in person.screen()
    await person.paste(bot.token)
    await person.sees("● Invite")
    await choose("Copy the invite address")
    await person.sees(f"client_id={bot.id}")
    person.main.footer.clear()  # its notice would fade between pictures

    discord.invite(bot, acme)
    await person.sees("● Owner")
    discord.say(alice, discord.dm(alice, bot), "Hello")
    await person.sees(f"alice (id {alice.id})", "▸ Not sure yet")
    await looks_like(person, "discord-owner")
    await choose("Yes, it's me")
    await person.sees("● connected as Ada in Acme")

    await choose("+ List a channel")
    await person.sees("▸ #general")
    await person.press("enter")
    await person.no_longer_sees("Search channels")
    await choose("#general")
    await choose("Every message")
    await choose("+ Let somebody in")
    await choose("A role")
    await person.sees("▸ @everyone")
    await person.press("enter")
    await person.sees("Everyone in Acme")
    await choose("Let them in")
    await person.sees("@everyone in Acme")
    carol = discord.person("carol")
    discord.say(carol, discord.dm(carol, bot), "Hello")
    await person.sees("waits")
    await person.type("k" * 12)
    await looks_like(person, "discord", MEDIUM, WIDE)
    await choose("carol")
    await choose("Approve")
    await person.no_longer_sees("waits")

    (connection,) = (await cockpit.call(GetCrew(crew=crew.id))).crew.connections
    assert [one["label"] for one in connection["people"]] == ["alice", "@everyone in Acme", "carol"]
    assert [(one["name"], one["mode"]) for one in connection["places"]["channels"]] == [("general", "all")]
