"""The verbs of a Crew's chat, as a script and the Crew's session see them."""

import os

from tests.support.discord_crew import Scene, id_of
from tests.support.fake_discord import fake_discord


async def test_the_verbs_and_their_refusals(desk, puppets, cli, machine):
    async with fake_discord() as discord:
        ada = await (await Scene(desk, discord, puppets).create()).connect()
        asked, here = ada.dm(ada.alice, "Report"), ada.general.id
        given = (await ada.turn()).launch.process_group.environment
        session = cli.with_environment(**{name: given[name] for name in given.keys() - os.environ.keys()})

        await cli("crew", "place", "set", "ada", "--channel", f"discord:{here}", "--mode", "all")
        added = await cli("crew", "place", "people", "add", "ada", "--channel", here, "--crew", "7", "--confirm")
        assert "webhook" in added["warning"]
        assert added["connection"]["places"]["channels"][0]["people"] == [
            {"id": "discord:7", "kind": "crew", "label": "7"}
        ]
        for code, argv in {
            "option_value_invalid": "place dm ada --mode mention",
            "option_conflict": "people add ada --user 1 --group 2",
            "option_required": "reply --message discord:1:2",
            "invalid_arguments": "pending approve ada",
            "invalid_id": "people add ada --user alice",
            "platform_invalid": "setup begin ada --platform irc",
            "stdin_no_input": "connect ada --token-stdin",
            "crew_session_required": "history --place 1",
        }.items():
            assert await cli.refusal("crew", *argv.split()) == (1, code)

        (machine.workspace / "a.txt").write_text("attached")
        replied = await session.run("crew", "reply", "--message", id_of(asked), "--file", "a.txt")
        assert replied.json["messageIds"] == [id_of(discord.posts(ada.bot)[0])]
        discord.fail("POST .*/messages$", 403, after=1)
        cut = await session.run("crew", "post", "--place", here, "--stdin", stdin=f"{'a' * 1999}\0\nrest")
        assert (cut.status, cut.json["code"], cut.json["unsentText"]) == (1, "missing_permission", "rest")
