import asyncio
from pathlib import Path

from PIL import Image

from cockpit_server.protocol.operations import chats, crews
from tests.support.desk import as_task
from tests.support.discord_crew import Scene
from tests.support.waiting import until


def at(step, finished=False):
    return {"step": step, "total": 4, "finished": finished}


async def test_the_steps_lead_from_the_guide_to_an_owner(unconnected, discord, home):
    ada, alice, stranger = unconnected, unconnected.alice, unconnected.stranger
    await ada.call(crews.StopCrew)
    assert await ada.refused(chats.AdvanceSetup) == "connection_not_found"
    assert (await ada.call(chats.BeginSetup)).status.setup.step == 1
    assert await ada.refused(chats.GetInviteUrl) == "credentials_required"
    assert await ada.refused(chats.RedoSetup, step=2) == "setup_step_invalid"
    await ada.call(chats.AdvanceSetup)
    assert await ada.refused(chats.AdvanceSetup) == "credentials_required"

    await ada.call(chats.ConnectChat, token=ada.bot.token)
    await ada.until(state="connected", account="Ada", setup=at(3))
    assert (await ada.call(chats.GetInviteUrl)).url.endswith(f"={ada.bot.id}&scope=bot&permissions=309237763072")
    assert await ada.refused(chats.AdvanceSetup) == "setup_step_invalid"
    discord.invite(ada.bot, ada.server)
    await ada.until(setup=at(4), workspaces=["Acme"])

    ada.dm(stranger, "It's me")
    ada.dm(ada.bob, "Hello")
    assert (await ada.until(pending=2))["ownerCandidate"]["id"] == f"discord:{stranger.id}"
    assert await ada.refused(chats.AnswerOwnerStep, user_id=alice.id, is_owner=True) == "pending_not_found"
    await ada.call(chats.AnswerOwnerStep, user_id=stranger.id, is_owner=False)
    ada.dm(stranger, "Really")
    ada.dm(alice, "Hello")
    assert (await ada.until(pending=3))["ownerCandidate"]["name"] == "alice"
    done = await ada.call(chats.AnswerOwnerStep, user_id=f"discord:{alice.id}", is_owner=True)
    assert (done.connection.owner_ids, done.status.setup.finished, done.status.pending) == ([alice.id], True, 2)
    assert (await ada.call(crews.GetCrew)).crew.running
    assert await ada.mail() == []

    await ada.call(chats.RedoSetup, step=3)
    discord.drop(ada.bot)
    await until(lambda: discord.resumes)
    await ada.until(state="connected", setup=at(3))  # the server that it is in already does not end the step
    await ada.call(chats.AdvanceSetup)
    await ada.call(chats.AdvanceSetup)
    await ada.call(crews.StopCrew)
    await ada.until(state="disconnected", setup=at(4, finished=True))
    await until(lambda: not discord.is_online(ada.bot))

    holding = [path for path in home.path.rglob("*") if path.is_file() and ada.bot.token.encode() in path.read_bytes()]
    assert [path.parent.name for path in holding] == ["tokens"]
    await ada.call(chats.DisconnectChat)
    await until(lambda: not holding[0].exists())
    assert (await ada.call(crews.GetCrew)).crew.connections == []


async def test_a_token_is_not_kept_if_the_setup_changes_while_it_is_checked(ada, discord, home):
    other = discord.application("Other")
    assert not (await ada.call(chats.CancelTokenChange)).cancelled
    for change, fields in [
        (chats.CancelTokenChange, {}),
        (chats.RedoSetup, {"step": 2}),
        (chats.BeginSetup, {}),
        (chats.DisconnectChat, {}),
    ]:
        assert (await ada.settings())["account"]["name"] == "Ada"
        held = discord.hold("GET /oauth2")
        connecting = asyncio.create_task(ada.refused(chats.ConnectChat, token=other.token))
        await held.reached.wait()
        await ada.call(change, **fields)
        held.release()
        assert await connecting == "setup_changed"
    await until(lambda: not list(home.path.glob("tokens/discord-*")))


async def test_a_new_token_keeps_the_people_and_an_application_serves_one_crew(ada, desk, discord, puppets, working):
    bea = await Scene(desk, discord, puppets).create("Bea")
    refusal = await desk.refusal(chats.ConnectChat(crew="bea", token=ada.bot.token))
    assert (refusal.code, refusal.details) == ("app_in_use", {"usage": "crew", "name": "Ada"})
    task, _ = await working()
    assert (await desk.refusal(chats.ConnectChat(crew="bea", token=bea.bot.token), as_task(task))).code == "forbidden"

    await ada.call(chats.ConnectChat, token=bea.bot.token)
    await ada.until(state="connected", account="Bea", setup=at(4, finished=True))
    assert len((await ada.settings())["people"]) == 2
    await until(lambda: not discord.is_online(ada.bot))
    await ada.call(crews.RemoveCrew)
    await bea.connect()


async def test_a_refused_connection_is_an_error_until_the_crew_is_started(ada, discord):
    discord.drop(ada.bot, 4014)
    await ada.until(state="error", errorCode="intent_disabled")
    assert (await ada.call(crews.GetCrewStatus)).state == "error"
    await ada.call(crews.StartCrew)
    await ada.until(state="connected", error=None)


async def test_the_icon_is_the_avatar(ada, desk, discord, machine):
    async def icon():
        path = (await ada.call(crews.GetCrew)).crew.icon
        return path and Path(path).read_bytes()

    Image.new("RGB", (40, 20), "red").save(picture := machine.workspace / "ada.png")
    discord.fail("PATCH /users/@me", 429, retry_after=600)
    assert await ada.refused(crews.SetCrewIcon, image=str(picture)) == "rate_limited"
    assert await icon() is None
    await ada.call(crews.SetCrewIcon, image=str(picture))
    assert await icon() == ada.bot.avatar is not None
    await ada.call(crews.SetCrewIcon, image=None)
    assert (await icon(), ada.bot.avatar) == (None, None)

    ada.bot.name, ada.bot.avatar = "Countess", picture.read_bytes()
    await desk.restart()
    await ada.until(account="Countess")
    assert await icon() == picture.read_bytes()
