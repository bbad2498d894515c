import asyncio
from types import SimpleNamespace

import pytest

from cockpit_server.integrations.discord.crew_chat import connection
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.operations import chats, crews
from cockpit_server.protocol.operations.turns import ApproveRequest
from tests.support.desk import APP
from tests.support.discord_crew import id_of
from tests.support.fake_discord.world import ANNOUNCEMENTS
from tests.support.waiting import until

MIB = 2**20


def file_of(machine, name, size=1):
    with (path := machine.workspace / name).open("wb") as file:
        file.truncate(size)
    return str(path)


async def test_a_reply_goes_to_the_crews_own_thread_or_else_in_place(ada, desk, discord):
    asked = ada.mention(ada.alice, "Report")
    await ada.turn()
    discord.drop(ada.bot)  # in mid-turn
    posted = await ada.do(chats.Reply(message_id=id_of(asked), text=f"@everyone @here <@&5> {ada.bob.mention}"))
    (post,) = discord.posts(ada.bot, discord.channels[asked["id"]])
    assert (posted.model_dump(mode="json"), discord.pings) == ({"messageIds": [id_of(post)]}, [ada.bob.id])

    theirs = discord.say(ada.alice, ada.general, "Aside")
    thread = discord.thread(ada.bob, ada.general, "bob's", theirs)
    await ada.do(chats.Reply(message_id=id_of(theirs), text="In place"))
    assert (ada.general.texts[-1], discord.pings[-1]) == ("In place", ada.alice.id)
    discord.fail(f"GET /channels/{asked['id']}$", 503)
    assert (await desk.refusal(chats.Reply(message_id=id_of(asked), text="x"), ada.session)).code == "request_failed"

    await ada.do(chats.Post(place_id=thread.id, text="Joining"))
    own = discord.channels[(await ada.do(chats.StartThread(channel_id=ada.general.id, name="n" * 150))).place_id]
    assert (own.name, own.type) == ("n" * 100, 11)
    discord.say(ada.bob, thread, "joined")
    discord.say(ada.bob, own, "started")
    assert await ada.heard("started") == ["Report", "joined", "started"]
    assert len(discord.posts(ada.bot)) == 3

    news = discord.channel(ada.server, "news", ANNOUNCEMENTS)
    ada.mention(ada.alice, "seen", news)
    await ada.heard("seen")
    await ada.do(chats.StartThread(channel_id=news.id, name="Release"))
    ada.general.denied.add("history")
    refusal = await desk.refusal(chats.Reply(message_id=id_of(theirs), text="x"), ada.session)
    assert refusal.code == "missing_permission"


async def test_nothing_is_posted_unless_all_of_it_can_be(ada, desk, discord, machine, home):
    async def refusal(place_id=ada.general.id, **fields):
        refused = await desk.refusal(chats.Post(place_id=place_id, **fields), ada.session)
        return refused.code, refused.details.get("limit")

    assert await refusal(text=" \n") == ("text_required", None)
    assert await refusal(text="x" * 20_001) == ("text_too_long", 10)
    assert await refusal(text="x", files=[str(machine.workspace)]) == ("file_not_found", None)
    assert await refusal(text="x", files=[file_of(machine, "big", 20 * MIB + 1)]) == ("file_too_large", 20 * MIB)
    for pattern in ("tokens/discord-*", "tokens/tasks/*"):
        assert await refusal(text="x", files=[str(next(home.path.glob(pattern)))]) == ("file_unreadable", None)
    assert await refusal("123", text="x") == ("not_found", None)
    ada.general.denied.add("send")
    assert await refusal(text="x") == ("missing_permission", None)
    await ada.call(crews.StopCrew)
    assert await refusal(text="x") == ("not_connected", None)
    assert discord.posts(ada.bot) == []
    for wrong in ("slack:123", "discord:1:2", "12a"):
        with pytest.raises(CockpitError, match="no such id"):
            chats.Post(place_id=wrong, text="x")


async def test_a_long_reply_is_split_and_a_failure_half_way_names_the_rest(ada, desk, discord, machine):
    general, code = ada.general, [letter * 1500 for letter in "abc"]
    text = "\n".join(["```py", *code, "```"])
    files = [file_of(machine, f"{number}.txt") for number in range(11)]
    files += [file_of(machine, name, 10 * MIB + 1) for name in "xy"]

    discord.fail("POST .*/messages$", 429, after=1)  # a short one is waited out
    discord.fail("POST .*/messages$", 429, after=3, retry_after=90)
    refusal = await desk.refusal(chats.Post(place_id=general.id, text=text, files=files), ada.session)
    assert general.texts == [f"```py\n{line}\n```" for line in code[:2]]
    rest = refusal.details["beside"]
    assert (refusal.code, rest) == (
        "rate_limited",
        {
            "messageIds": list(map(id_of, general.messages)),
            "placeId": f"discord:{general.id}",
            "unsentText": f"```py\n{code[2]}\n```",
            "unsentFiles": files,
        },
    )

    discord.fail("POST .*/messages$", 503, after=2)
    again = chats.Post(place_id=rest["placeId"], text=rest["unsentText"], files=rest["unsentFiles"])
    rest = (await desk.refusal(again, ada.session)).details["beside"]
    assert (rest["unsentText"], rest["unsentFiles"]) == ("", files[-1:])
    assert [len(message["attachments"]) for message in general.messages] == [0, 0, 10, 2]
    assert discord.refused == []


async def test_history_pages_up_to_500(ada, discord):
    for number in range(510):
        discord.say(ada.alice if number % 2 else ada.stranger, ada.general, str(number))
    latest = (await ada.do(chats.ReadHistory(place_id=ada.general.id))).messages
    assert [message.text for message in latest] == list(map(str, range(460, 510)))
    assert (latest[-1].role, latest[-2].role) == ("owner", "member")
    assert len((await ada.do(chats.ReadHistory(place_id=ada.general.id, limit=9999))).messages) == 500


async def test_typing_shows_while_the_crew_works_on_the_conversation(ada, desk, discord, monkeypatch):
    monkeypatch.setattr(connection, "TYPING_REPEAT_SECONDS", 0.01)
    place = discord.dm(ada.alice, ada.bot)

    async def shows():
        before = place.typing
        await until(lambda: place.typing > before + 1)

    def is_off():
        return not any("Indicator._show" in repr(job) for job in asyncio.all_tasks())

    discord.fail("typing", 403)
    ada.dm(ada.alice, "Go")
    puppet = await ada.turn()
    await shows()
    puppet.ask_to_run("make")
    await until(is_off)
    await desk.call(ApproveRequest(task_id=ada.crew.task_id), APP)
    await ada.do(chats.Post(place_id=ada.general.id, text="Elsewhere"))
    await shows()
    await ada.do(chats.Post(place_id=place.id, text="Here"))
    await until(is_off)
    puppet.finish()

    puppet.begin_own_turn()
    await shows()
    puppet.finish()
    await ada.call(crews.SendToCrew, text="From the desk")
    await until(lambda: puppet.prompts[-1] == "From the desk")
    await until(is_off)
    puppet.finish()

    monkeypatch.setattr(connection, "TYPING_LIMIT_SECONDS", 0.03)
    ada.dm(ada.alice, "Slow")
    await until(lambda: "Slow" in puppet.prompts[-1])
    await until(is_off)


async def test_a_conversation_goes_on_when_only_the_server_is_killed(ada, desk, discord):
    place, asked = discord.dm(ada.alice, ada.bot), ada.dm(ada.alice, "Go")
    puppet = await ada.turn()
    await until(lambda: place.typing)
    await desk.kill()
    place.typing = 0
    await desk.start()
    await until(lambda: place.typing)
    await ada.until(state="connected")
    await ada.do(chats.Reply(message_id=id_of(asked), text="Done"))
    puppet.finish()
    await desk.until(SimpleNamespace(id=ada.crew.task_id), last_outcome="completed")
    assert (place.texts, len(puppet.prompts)) == (["Go", "Done"], 1)
