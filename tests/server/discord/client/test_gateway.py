import asyncio
import stat

import keyring
import pytest

from cockpit_server.core.store.store import open_store
from cockpit_server.integrations.discord.client import gateway as links
from cockpit_server.integrations.discord.client.logins import ASK_RELAY, Chat
from cockpit_server.protocol.errors import CockpitError
from tests.support.fake_discord import fake_discord
from tests.support.file_keyring import FileKeyring
from tests.support.waiting import until


@pytest.fixture
async def discord():
    async with fake_discord() as discord:
        yield discord


@pytest.fixture
async def chat(home):
    home.path.mkdir()
    async with open_store(home.database, pytest.fail) as store:
        chat = Chat(store, home)
        async with chat.running():
            yield chat


@pytest.fixture
async def linked(discord, chat, monkeypatch):
    monkeypatch.setattr(links, "PAUSES_SECONDS", (0, 0.01, 0.02))
    bot = discord.application("Ada")
    await chat.sign_in("crew_1", bot.token, reads_messages=True)
    link = chat.link("crew_1", reads_messages=True)
    yield bot, link
    await link.close()


async def refusal(work):
    with pytest.raises(CockpitError) as refused:
        await work
    return refused.value


async def test_a_token_is_checked_and_one_application_serves_one_holder(discord, chat, home):
    bot, deaf = discord.application("Ada"), discord.application("Deaf", content_intent=False)
    for token, code in [(" ", "credentials_required"), ("a\nb", "token_invalid"), ("wrong", "token_invalid")]:
        assert (await refusal(chat.sign_in("crew_1", token, True))).code == code
    assert (await refusal(chat.sign_in("crew_1", deaf.token, True))).code == "intent_disabled"
    discord.fail("GET /users/@me", 503)
    assert (await refusal(chat.sign_in("crew_1", bot.token, True))).code == "request_failed"

    await chat.sign_in(ASK_RELAY, deaf.token, reads_messages=False)
    assert (await chat.sign_in("crew_1", f"{bot.token}\r\n", True)).name == "Ada"
    assert (await refusal(chat.sign_in(ASK_RELAY, bot.token, False))).details == {"usage": "crew", "name": "crew_1"}
    assert (await refusal(chat.sign_in("crew_2", deaf.token, False))).details == {"usage": "ask-relay"}

    chat.sign_out(ASK_RELAY)
    await until(lambda: len(list((home.path / "tokens").iterdir())) == 1)
    (kept,) = (home.path / "tokens").iterdir()
    assert (kept.read_text(), stat.S_IMODE(kept.stat().st_mode)) == (bot.token, 0o600)


async def test_a_keyring_is_preferred_to_a_file(discord, chat, home, machine, monkeypatch):
    monkeypatch.setattr(keyring.core, "_keyring_backend", FileKeyring())
    bot, ring = discord.application("Ada"), machine.home / "keyring.json"
    await chat.sign_in("crew_1", bot.token, True)
    assert bot.token in ring.read_text()
    assert not (home.path / "tokens").exists()
    link = chat.link("crew_1", True)
    link.start()
    await until(lambda: link.state == "connected")
    await link.close()
    chat.sign_out("crew_1")
    await until(lambda: bot.token not in ring.read_text())


async def test_a_link_outlasts_faults_and_misses_nothing_that_a_resume_replays(discord, linked):
    (bot, link), alice, heard = linked, discord.person("alice"), []
    link.on_message = lambda said: heard.append(said.text)
    discord.fail("GET /users/@me", 503)
    discord.fail("GET /gateway", 503, times=2)
    link.start()
    await until(lambda: link.state == "connected")

    discord.dispatch(bot, "MESSAGE_CREATE", {"channel_id": "1"})
    discord.drop(bot)
    discord.say(alice, discord.dm(alice, bot), "while it was down")
    await until(lambda: heard)
    assert (heard, discord.identifies, discord.resumes) == (["while it was down"], 1, 1)

    discord.invalidate(bot)
    await until(lambda: discord.identifies == 2 and link.state == "connected")
    for count, session_ended in enumerate((4003, 4007, 4009), 3):
        discord.drop(bot, session_ended)
        await until(lambda count=count: discord.identifies + discord.resumes > count and link.state == "connected")
    assert (discord.identifies, discord.resumes) == (5, 1)


async def test_a_request_that_is_cancelled_under_the_global_rate_limit_holds_up_no_other(discord, linked):
    bot, link = linked
    general = discord.server("Acme", bot).general
    link.start()
    await until(lambda: link.state == "connected")
    discord.fail("typing", 429, retry_after=29, is_global=True)
    typing = asyncio.create_task(link.bot.api.show_typing(general.id))
    await until(lambda: not link.bot.http._global_over.is_set())
    typing.cancel()
    await link.bot.api.send(general.id, "🙂" * 2000)  # Discord counts code points
    assert (await refusal(link.bot.api.send(general.id, "x" * 2001))).code == "request_failed"


async def test_pauses_grow_while_the_gateway_keeps_closing(discord, linked, monkeypatch):
    _, link = linked
    pauses, sleep = [], asyncio.sleep

    class Recording:
        def __getattr__(self, name):
            return (lambda seconds: pauses.append(seconds) or sleep(0)) if name == "sleep" else getattr(asyncio, name)

    monkeypatch.setattr(links, "asyncio", Recording())
    monkeypatch.setattr(links, "PAUSES_SECONDS", (0, 1, 120))
    discord.refuse_with = 4000
    link.start()
    await until(lambda: len(pauses) >= 4)
    assert (pauses[:4], link.state) == ([0, 1, 120, 120], "connecting")


async def test_a_fatal_close_ends_the_link_until_it_is_started_again(discord, linked):
    bot, link = linked
    for close, code in [(4004, "token_invalid"), (4014, "intent_disabled"), (4013, "request_failed")]:
        link.start()
        await until(lambda: link.state == "connected")
        discord.drop(bot, close)
        await until(lambda: link.state == "error")
        assert (link.error.code, link.is_usable) == (code, False)
    assert discord.connections == 3


async def test_an_address_that_is_none_is_refused(chat, monkeypatch):
    monkeypatch.setenv("COCKPIT_DISCORD_URL", "localhost:80")
    assert (await refusal(chat.sign_in("crew_1", "token", True))).code == "invalid_setting"
