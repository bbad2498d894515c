"""The Ask relay, with discord.py against the fake Discord."""

import json
from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cockpit_server.core.dispatch import Caller
from cockpit_server.integrations.discord.client import gateway
from cockpit_server.integrations.discord.relay import cards, channel, service
from cockpit_server.integrations.discord.relay.posts import Post, Reply
from cockpit_server.protocol.asks import Ask, AskQuestion, AskStatus
from cockpit_server.protocol.operation import Role
from cockpit_server.protocol.operations import crews
from cockpit_server.protocol.operations.asks import Answer, AnswerAsk, CloseAsks, CreateAsk, GetAsk, ListAsks
from cockpit_server.protocol.operations.lifecycle import RemoveTask
from cockpit_server.protocol.operations.relay import ConnectRelay, DisconnectRelay, GetRelay, TryRelay
from tests.support.desk import as_task
from tests.support.fake_discord import fake_discord, limits
from tests.support.waiting import until


class Phone:
    """Alice's view of the channel."""

    def __init__(self, discord, desk, task):
        self.discord, self.desk, self.task = discord, desk, task
        self.bot, self.alice = discord.application("Relay"), discord.person("alice")
        self.server = discord.server("Acme", self.alice, self.bot)
        self.channel = self.server.general

    async def connect(self, **more):
        fields = {"token": self.bot.token, "channel_id": self.channel.id, "allowed_user_id": self.alice.id, **more}
        await self.desk.call(ConnectRelay(**fields))
        await self.settled()

    async def settled(self):
        async def is_settled():
            status = await self.desk.call(GetRelay())
            return status.state == "connected" and not status.waiting

        await until(is_settled)

    async def ask(self, summary="Deploy where?", **fields):
        return (await self.desk.call(CreateAsk(summary=summary, **fields), as_task(self.task))).ask_id

    def posts(self, ask_id):
        return [post for post in self.channel.messages if ask_id in json.dumps(post.get("embeds"))]

    async def post(self, ask_id):
        await self.settled()
        (post,) = self.posts(ask_id)
        return post

    async def ending(self, ask_id):
        """The word in the footer, once the post has lost its controls."""
        await until(lambda: [post for post in self.posts(ask_id) if not post["components"]])
        (post,) = self.posts(ask_id)
        return post["embeds"][0]["footer"]["text"].partition(" · ")[0]

    async def use(self, how, post, *what, **more):
        interaction = await getattr(self.discord, how)(self.alice, post, *what, **more)
        await self.settled()
        return interaction

    async def write(self, post, text):
        await self.discord.submit(await self.discord.press(self.alice, post, "Write an answer"), text)
        await self.settled()

    async def answers(self, ask_id):
        assert await self.ending(ask_id) == "Answered"
        return (await self.desk.call(GetAsk(ask_id=ask_id))).answers


@pytest.fixture
async def discord(monkeypatch):
    monkeypatch.setattr(gateway, "PAUSES_SECONDS", (0, 0.02))
    monkeypatch.setattr(service, "PAUSES_SECONDS", (0.02,))
    async with fake_discord() as discord:
        yield discord
    assert not discord.refused


@pytest.fixture
async def phone(discord, desk, working):
    return Phone(discord, desk, (await working(name="@everyone *ship*"))[0])


def controls(post):
    return limits.controls(post["components"])


async def test_only_the_allowed_user_answers_and_every_ending_shows(phone, desk, discord):
    assert (await desk.call(GetRelay())).state == "off"
    assert (await desk.refusal(TryRelay())).code == "relay_not_connected"
    assert (await desk.refusal(ConnectRelay(token=phone.bot.token))).code == "option_required"
    assert (await desk.refusal(ConnectRelay(token="x"), as_task(phone.task))).code == "forbidden"
    bob = discord.person("bob")
    phone.server.members[bob] = []
    ask_id = await phone.ask(f"@everyone {bob.mention} Deploy where?", choices=["Staging", "Production"])
    await phone.connect()
    post = await phone.post(ask_id)
    assert (discord.pings, post["embeds"][0]["title"]) == ([phone.alice.id], r"@everyone \*ship\*")

    refused = await discord.press(bob, post, "Production")
    assert refused.replies[0]["flags"] == 64
    stale = json.loads(json.dumps(post))
    await phone.use("press", post, "Staging")
    assert await phone.answers(ask_id) == [{"type": "choice", "value": "Staging"}]
    assert (await desk.call(GetAsk(ask_id=ask_id))).answered_by == "user"
    assert "no longer open" in (await phone.use("press", stale, "Production")).replies[0]["content"]

    await phone.write(await phone.post(ask_id := await phone.ask()), "On Mars")
    assert await phone.answers(ask_id) == [{"type": "input", "value": "On Mars"}]

    await phone.post(ask_id := await phone.ask())
    await desk.call(AnswerAsk(ask_id=ask_id, answers=[Answer(input="From the desk")]))
    await phone.ending(ask_id)
    assert phone.posts(ask_id)[0]["embeds"][0]["fields"][0]["value"] == "From the desk"

    await phone.post(ask_id := await phone.ask())
    await desk.call(DisconnectRelay())
    assert await phone.ending(ask_id) == "No longer relayed"
    phone.channel.messages.clear()
    await phone.connect()
    await phone.post(ask_id)
    await desk.call(RemoveTask(task_id=phone.task.id))
    assert await phone.ending(ask_id) == "Closed"

    assert (await desk.call(TryRelay())).message_id == phone.channel.messages[-1]["id"]
    assert set(discord.pings) == {phone.alice.id}
    assert phone.bot.token not in desk.home.log.read_text() + (await desk.call(GetRelay())).model_dump_json()


async def test_several_questions_at_discords_limits_are_answered_across_a_restart(phone, desk, tmp_path):
    await phone.connect(forward_media=True)
    (picture := tmp_path / "plan.gif").write_bytes(b"GIF89a" + bytes(100))
    long = [f"{'😀' * 120} {number}" for number in range(100)]
    questions = [
        {"summary": "Which region?", "choices": ["EU", "US"], "allow_input": False},
        {"summary": "Which hosts?", "choices": long, "choice_descriptions": {long[0]: "x" * 500}, "multiple": True},
        {"summary": "Why?"},
    ]
    ask_id = await phone.ask("Plan " * 2000, title="*" * 200, questions=questions, media=[str(picture)])
    post = await phone.post(ask_id)
    assert [file["filename"] for file in post["attachments"]] == ["ask.md", "plan.gif"]
    assert controls(post)[-1]["disabled"]

    def label(menu, index):
        return controls(post)[menu]["options"][index]["label"]

    await phone.use("press", post, "US")
    await phone.use("choose", post, label(0, 0), label(0, 1))
    await phone.use("choose", post, label(3, 24), menu=3)
    await desk.restart()
    await phone.settled()
    await phone.use("choose", post, label(0, 1))
    await phone.write(post, "and the spare")
    await phone.use("press", post, "Next")
    await phone.write(post, "Because")
    await phone.use("press", post, "Submit")
    assert await phone.answers(ask_id) == [
        {"question_id": "q1", "type": "choice", "value": "US"},
        {"question_id": "q2", "type": "choices", "values": [long[1], long[99]], "input": "and the spare"},
        {"question_id": "q3", "type": "input", "value": "Because"},
    ]


async def test_nothing_is_lost_or_posted_twice_when_discord_or_the_server_is_down(phone, desk, discord):
    await phone.connect()
    posting = "POST .*/messages$"

    async def failed():
        return (await desk.call(GetRelay())).error

    outage = discord.fail("/channels/", 503, times=float("inf"))
    unseen = await phone.ask()
    assert (await until(failed)).code == "request_failed"
    await desk.call(CloseAsks(ask_id=unseen))
    ask_id = await phone.ask()
    await desk.crash()
    outage.release()
    await phone.post(ask_id)
    assert not phone.posts(unseen)

    outage = discord.fail("PATCH", 503, times=float("inf"))
    await desk.call(CloseAsks(ask_id=ask_id))
    await until(failed)
    await desk.crash()
    outage.release()
    assert await phone.ending(ask_id) == "Closed"

    # Killed after Discord took the post, and back only when Discord has forgotten its nonce.
    held = discord.hold(posting, applied=True)
    ask_id = await phone.ask(choices=["Go"])
    await until(lambda: phone.posts(ask_id))
    discord._nonces.clear()
    await desk.crash()
    held.release()
    post = await phone.post(ask_id)

    discord.fail("/callback$", 404, code=10062, applied=True)
    await discord.press(phone.alice, post, "Go")
    assert await phone.answers(ask_id) == [{"type": "choice", "value": "Go"}]
    assert len(discord.pings) == 2


async def test_a_post_is_updated_in_a_thread_that_has_been_archived(phone, desk, discord):
    phone.channel = discord.thread(phone.alice, phone.channel, "Asks")
    await phone.connect()
    await phone.post(ask_id := await phone.ask())
    phone.channel.archived = True
    await desk.call(CloseAsks(ask_id=ask_id))
    assert (await phone.ending(ask_id), discord.refused.pop()) == ("Closed", "Thread is archived")


async def test_what_a_crew_asks_the_owner_to_confirm_stays_in_cockpit(phone, desk, puppets):
    await phone.connect()
    crew = (await desk.call(crews.CreateCrew(name="Ada", agent_type="claude", approval_mode="supervised"))).crew
    await desk.call(crews.SendToCrew(crew="Ada", text="Raise your mode"))
    await puppets.prompted(crew.task_id)
    await desk.refusal(crews.UpdateCrew(approval_mode="full-access"), Caller(Role.TASK, crew.task_id))
    (confirmation,) = (await desk.call(ListAsks())).asks
    await desk.call(ConnectRelay(forward_media=True))
    await phone.post(await phone.ask())
    assert (confirmation.owner_only, len(phone.channel.messages)) == (True, 1)


runs = st.builds(
    str.__mul__, st.sampled_from(["x", "😀", "*", "\\", " ", "\n", "\x07"]), st.sampled_from([1, 80, 5000])
)
texts = st.lists(runs, min_size=1, max_size=2).map("".join).filter(str.strip)
choices = st.lists(texts, max_size=6, unique=True) | st.just([str(number) for number in range(100)])
questions = st.builds(AskQuestion, id=st.just("q"), summary=texts, choices=choices, multiple=st.booleans())


@settings(derandomize=True, max_examples=40, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(title=texts, asked=st.lists(questions, min_size=1, max_size=2), written=texts | st.just(""))
async def test_whatever_an_ask_holds_discord_takes_its_post(title, asked, written):
    place = {"task_id": "task_1", "title": title, "directory": None, "created_at": datetime.now(UTC)}
    ask = Ask(**dict(asked[0]), **place, questions=asked if len(asked) > 1 else None)
    reply = Reply(choices=[0] if ask.choices else [], text=written)
    post = Post(ask=ask, channel_id="1", replies={0: reply})
    answered = ask.model_copy(update={"status": AskStatus.ANSWERED, "answers": [{"input": written}]})
    for card in (cards.card(post), cards.card(Post(ask=answered, channel_id="1")), cards.withdrawn(ask)):
        body = {"embeds": [channel._embed(card).to_dict()], "components": channel._view(card).to_components()}
        limits.check_message(body)
