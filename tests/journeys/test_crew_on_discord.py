"""A Crew on a real agent works in a fake Discord, through the installed program."""

from pathlib import Path

from tests.support.discord_crew import id_of
from tests.support.fake_discord import fake_discord
from tests.support.waiting import until


async def test_a_crew_is_set_up_delegates_replies_with_a_file_and_outlives_a_kill(served, cli, home):
    async with fake_discord() as discord:
        bot, alice, stranger = discord.application("Ada"), discord.person("alice"), discord.person("mallory")
        acme = discord.server("Acme", alice, stranger)

        async def connection(**expected):
            async def matches():
                (status,) = (await cli("crew", "status", "Ada"))["connections"]
                return all(status[name] == value for name, value in expected.items()) and status

            return await until(matches, str(expected))

        await served.start()
        options = ["--name", "Ada", "--agent-type", "claude", "--approval-mode", "accept-edits"]
        crew = (await cli("crew", "create", *options))["crew"]
        await cli("crew", "setup", "begin", "Ada", "--platform", "discord")
        connecting = ["crew", "connect", "Ada", "--platform", "discord", "--token-stdin"]
        assert await cli.refusal(*connecting, stdin="wrong") == (1, "token_invalid")
        await cli(*connecting, stdin=bot.token)
        assert bot.id in (await cli("crew", "invite-url", "Ada"))["url"]
        discord.invite(bot, acme)
        await connection(workspaces=["Acme"])
        discord.say(alice, discord.dm(alice, bot), "Hello")
        await cli("crew", "setup", "owner", "Ada", "--yes", (await connection(pending=1))["ownerCandidate"]["id"])

        # The scripted model does what a message says, so the message must hold its own id.
        asked = {"channel_id": acme.general.id, "id": discord.new_id()}
        Path(crew["home"], "brief.txt").write_text("[[write: report.md :: Green]]")
        child = "--agent-type claude --approval-mode accept-edits --directory . --instruction-file brief.txt"
        delegating = f"cockpit task run {child}"
        replying = f"cockpit crew reply --message {id_of(asked)} --text Done --file report.md"
        Path(crew["home"], "wait").write_text("touch waits; until test -e go; do sleep 0.1; done")
        await cli("rules", "add", "allow", "--command", "sh wait")
        steps = " ".join(f"[[shell: {step}]]" for step in (delegating, "sh wait", replying))
        discord.say(alice, acme.general, f"{bot.mention} {steps}", id=asked["id"])
        await until(Path(crew["home"], "waits").exists)
        await served.replaced(await served.kill())
        await connection(state="connected")
        Path(crew["home"], "go").touch()
        thread = await until(lambda: discord.channels.get(asked["id"]))
        ended = await served.result(crew["taskId"])
        assert thread.messages, ended
        (reply,) = thread.messages
        assert (reply["content"], discord.files_of(reply)["report.md"].strip()) == ("Done", b"Green")
        assert thread.typing

        discord.say(stranger, discord.dm(stranger, bot), "Let me in")
        await connection(pending=1)
        posting = f"[[shell: cockpit crew post --place {acme.general.id} --text Scheduled]]"
        await cli("crew", "stop", "Ada")  # so that the kill cannot fall into a turn
        autorun = await cli("autorun", "create", "--target-crew", "Ada", "--minutes", 60, "--instruction", posting)
        await served.kill_with_hosts()
        await served.start()
        await cli("crew", "start", "Ada")
        await connection(state="connected")
        await cli("autorun", "run", autorun["id"])
        await until(lambda: "Scheduled" in acme.general.texts)

        messages = (await cli("task", "queue", crew["taskId"], "--all"))["messages"]
        assert [one["origin"]["kind"] for one in messages if one["origin"]["kind"] != "notice"] == ["chat", "autorun"]
        assert [one["name"] for one in (await cli("crew", "pending", "list", "Ada"))["pending"]] == ["mallory"]
        await cli("stop")  # or its agent could remove a file between the listing and the reading
        holding = [
            path for path in home.path.parent.rglob("*") if path.is_file() and bot.token.encode() in path.read_bytes()
        ]
        assert [path.parent.name for path in holding] == ["tokens"]
