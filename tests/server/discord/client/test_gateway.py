import asyncio
import stat

import keyring
import pytest

from cockpit_server.core.store.store import open_store
from cockpit_server.integrations.discord.client import gateway as gateways
from cockpit_server.integrations.discord.client.logins import ASK_RELAY, Logins
from cockpit_server.protocol.errors import CockpitError
from tests.support.fake_discord import fake_discord
from tests.support.file_keyring import FileKeyring
from tests.support.waiting import until


@pytest.fixture
async def discord():
    async with fake_discord() as discord:
        yield discord


@pytest.fixture
async def logins(home):
    home.path.mkdir()
    async with open_store(home.database, pytest.fail) as store:
        logins = Logins(store, home)
        async with logins.running():
            yield logins


@pytest.fixture
async def signed_in(discord, logins, monkeypatch):
    monkeypatch.setattr(gateways, "PAUSES_SECONDS", (0, 0.01, 0.02))
    bot = discord.application("Ada")
    await logins.sign_in("crew_1", bot.token, reads_messages=True)
    gateway = logins.gateway("crew_1", reads_messages=True)
    yield bot, gateway
    await gateway.close()


async def refusal(work):
    with pytest.raises(CockpitError) as refused:
        await work
    return refused.value


async def test_a_token_is_checked_and_one_application_serves_one_crew_or_the_relay(discord, logins, home):
    bot, deaf = discord.application("Ada"), discord.application("Deaf", content_intent=False)
    for token, code in [(" ", "credentials_required"), ("a\nb", "token_invalid"), ("wrong", "token_invalid")]:
        assert (await refusal(logins.sign_in("crew_1", token, True))).code == code
    assert (await refusal(logins.sign_in("crew_1", deaf.token, True))).code == "intent_disabled"
    discord.fail("GET /users/@me", 503)
    assert (await refusal(logins.sign_in("crew_1", bot.token, True))).code == "request_failed"

    await logins.sign_in(ASK_RELAY, deaf.token, reads_messages=False)
    assert (await logins.sign_in("crew_1", f"{bot.token}\r\n", True)).name == "Ada"
    assert (await refusal(logins.sign_in(ASK_RELAY, bot.token, False))).details == {"usage": "crew", "name": "crew_1"}
    assert (await refusal(logins.sign_in("crew_2", deaf.token, False))).details == {"usage": "ask-relay"}

    logins.sign_out(ASK_RELAY)
    await until(lambda: len(list((home.path / "tokens").iterdir())) == 1)
    (kept,) = (home.path / "tokens").iterdir()
    assert (kept.read_text(), stat.S_IMODE(kept.stat().st_mode)) == (bot.token, 0o600)


async def test_a_keyring_is_preferred_to_a_file(discord, logins, home, machine, monkeypatch):
    monkeypatch.setattr(keyring.core, "_keyring_backend", FileKeyring())
    bot, ring = discord.application("Ada"), machine.home / "keyring.json"
    await logins.sign_in("crew_1", bot.token, True)
    assert bot.token in ring.read_text()
    assert not (home.path / "tokens").exists()
    gateway = logins.gateway("crew_1", True)
    gateway.start()
    await until(lambda: gateway.state == "connected")
    await gateway.close()
    logins.sign_out("crew_1")
    await until(lambda: bot.token not in ring.read_text())


async def test_a_gateway_outlasts_faults_and_misses_nothing_that_a_resume_replays(discord, signed_in):
    (bot, gateway), alice, heard = signed_in, discord.person("alice"), []
    gateway.on_message = lambda message: heard.append(message.text)
    discord.fail("GET /users/@me", 503)
    discord.fail("GET /gateway", 503, times=2)
    gateway.start()
    await until(lambda: gateway.state == "connected")

    discord.dispatch(bot, "MESSAGE_CREATE", {"channel_id": "1"})
    discord.drop(bot)
    discord.say(alice, discord.dm(alice, bot), "while it was down")
    await until(lambda: heard)
    assert (heard, discord.identifies, discord.resumes) == (["while it was down"], 1, 1)

    discord.invalidate(bot)
    await until(lambda: discord.identifies == 2 and gateway.state == "connected")
    for count, session_ended in enumerate((4003, 4007, 4009), 3):
        discord.drop(bot, session_ended)
        await until(lambda count=count: discord.identifies + discord.resumes > count and gateway.state == "connected")
    assert (discord.identifies, discord.resumes) == (5, 1)


async def test_a_request_that_is_cancelled_under_the_global_rate_limit_holds_up_no_other(discord, signed_in):
    bot, gateway = signed_in
    general = discord.server("Acme", bot).general
    gateway.start()
    await until(lambda: gateway.state == "connected")
    discord.fail("typing", 429, retry_after=29, is_global=True)
    typing = asyncio.create_task(gateway.bot.api.show_typing(general.id))
    await until(lambda: not gateway.bot.http._global_over.is_set())
    typing.cancel()
    await gateway.bot.api.send(general.id, "🙂" * 2000)  # Discord counts code points
    assert (await refusal(gateway.bot.api.send(general.id, "x" * 2001))).code == "request_failed"


async def test_pauses_grow_while_the_gateway_keeps_closing(discord, signed_in, monkeypatch):
    _, gateway = signed_in
    pauses, sleep = [], asyncio.sleep

    class Recording:
        def __getattr__(self, name):
            return (lambda seconds: pauses.append(seconds) or sleep(0)) if name == "sleep" else getattr(asyncio, name)

    monkeypatch.setattr(gateways, "asyncio", Recording())
    monkeypatch.setattr(gateways, "PAUSES_SECONDS", (0, 1, 120))
    discord.refuse_with = 4000
    gateway.start()
    await until(lambda: len(pauses) >= 4)
    assert (pauses[:4], gateway.state) == ([0, 1, 120, 120], "connecting")


async def test_a_fatal_close_ends_the_connection_until_it_is_started_again(discord, signed_in):
    bot, gateway = signed_in
    for close, code in [(4004, "token_invalid"), (4014, "intent_disabled"), (4013, "request_failed")]:
        gateway.start()
        await until(lambda: gateway.state == "connected")
        discord.drop(bot, close)
        await until(lambda: gateway.state == "error")
        assert (gateway.error.code, gateway.is_usable) == (code, False)
    assert discord.connections == 3


async def test_an_address_that_is_none_is_refused(logins, monkeypatch):
    monkeypatch.setenv("COCKPIT_DISCORD_URL", "localhost:80")
    assert (await refusal(logins.sign_in("crew_1", "token", True))).code == "invalid_setting"
