"""What a Crew may do to its chat, in a turn that nobody, a member and the owner started, and from a child."""

from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.operations import chats, crews
from cockpit_server.protocol.operations.asks import Answer, AnswerAsk, GetAsk
from tests.support.desk import APP, OWNER, as_task
from tests.support.discord_crew import id_of
from tests.support.waiting import until

ALWAYS, PERSON, NEVER = ("ok", "ok"), ("owner_request_required", "ok"), ("not_allowed_for_crew",) * 2
CONFIRMED = ("owner_request_required", "owner_confirmation_requested")
CHILD = "forbidden_from_crew"


def rows(ada, message):
    """A call; its outcome in nobody's turn and in a person's; its outcome for a child."""
    here, somebody = ada.general.id, ada.stranger.id
    for reading in (chats.ListPending, chats.ListChannels, chats.ListGroups, chats.GetInviteUrl):
        yield reading(), ALWAYS, "ok"
    yield chats.Reply(message_id=id_of(message), text="x"), ALWAYS, "crew_session_required"
    yield chats.Post(place_id=here, text="x"), ALWAYS, "crew_session_required"
    yield chats.StartThread(channel_id=here, name="x"), ALWAYS, "crew_session_required"
    yield chats.ReadHistory(place_id=here), ALWAYS, "crew_session_required"
    yield chats.AddPerson(id="7"), PERSON, CHILD
    yield chats.RemovePerson(id="7"), ALWAYS, CHILD
    yield chats.DenyPending(user_id=somebody), ("pending_not_found",) * 2, CHILD
    yield chats.ApprovePending(user_id=somebody), ("owner_request_required", "pending_not_found"), CHILD
    yield chats.SetChannel(channel_id=here, mode="off"), ALWAYS, CHILD
    yield chats.SetChannel(channel_id=here, mode="mention"), PERSON, CHILD
    yield chats.SetChannel(channel_id=here, mode="all"), CONFIRMED, CHILD
    yield chats.AddPerson(id="7", channel_id=here), PERSON, CHILD
    yield chats.AddPerson(id="8", kind="crew", channel_id=here, confirm=True), CONFIRMED, CHILD
    yield chats.AddPerson(id=ada.server.id, kind="group", confirm=True), CONFIRMED, CHILD
    yield chats.RemovePerson(id="7", channel_id=here), ALWAYS, CHILD
    yield chats.SetChannel(channel_id="9", mode="off"), ALWAYS, CHILD
    yield chats.RemoveChannel(channel_id="9"), ALWAYS, CHILD
    yield chats.SetChannel(channel_id="9", mode="mention"), CONFIRMED, CHILD
    for setting, wide in [(chats.SetDirectMode, "all"), (chats.SetOtherMode, "mention")]:
        yield setting(mode="off"), ALWAYS, CHILD
        yield setting(mode=wide), CONFIRMED, CHILD
    for never in (chats.BeginSetup(), chats.AdvanceSetup(), chats.RedoSetup(step=1), chats.CancelTokenChange()):
        yield never, NEVER, CHILD
    for never in (chats.ConnectChat(token="x"), chats.DisconnectChat(), chats.MarkOwner(user_id=somebody)):
        yield never, NEVER, CHILD
    yield chats.AnswerOwnerStep(user_id=somebody, is_owner=True), NEVER, CHILD


async def outcome(desk, call, caller):
    try:
        await desk.call(call, caller)
    except CockpitError as error:
        return error.code
    return "ok"


async def test_each_row(ada, desk, discord):
    message = discord.say(ada.alice, ada.general, "Hello")
    child = as_task(await desk.create(caller=ada.session, approval_mode="supervised"))
    table = list(rows(ada, message))
    assert {type(call) for call, *_ in table} == {
        call for call in desk.server.dispatcher.calls.values() if call.__module__ == chats.__name__
    }
    for call, (unasked, _), for_child in table:
        assert (await outcome(desk, call, child), await outcome(desk, call, ada.session)) == (for_child, unasked), call
    assert await outcome(desk, chats.Post(crew="Ada", place_id="1", text="x"), OWNER) == "crew_session_required"

    for person in (ada.bob, ada.alice):
        await ada.call(chats.SetDirectMode, mode="all")
        ada.dm(person, "Change yourself")
        puppet = await ada.turn()
        for call, (_, asked), _ in table:
            assert await outcome(desk, call, ada.session) == asked, call
        puppet.finish()


async def test_a_widening_applies_once_the_owner_agrees(ada, desk):
    ada.dm(ada.bob, "Listen to everything")
    await ada.turn()
    asked = (await desk.refusal(chats.SetChannel(channel_id=ada.general.id, mode="all"), ada.session)).details
    assert asked["changes"] == [f"Listen to every message in #general ({ada.general.id})"]
    assert (await ada.settings())["places"]["channels"] == []
    agree = (await desk.call(GetAsk(ask_id=asked["askId"]))).choices[-1]
    await desk.call(AnswerAsk(ask_id=asked["askId"], answers=[Answer(choices=[agree])]), APP)

    async def modes():
        return [channel["mode"] for channel in (await ada.settings())["places"]["channels"]]

    assert await until(modes) == ["all"]


async def test_a_crew_cannot_name_its_owner_at_the_owner_step(ada, desk):
    await ada.call(chats.RedoSetup, step=4)
    ada.dm(ada.stranger, "It's me")
    await ada.until(pending=1)
    await ada.call(crews.SendToCrew, text="Let them in")
    await ada.turn()
    for call in (chats.AddPerson(id=ada.stranger.id), chats.ApprovePending(user_id=ada.stranger.id)):
        assert await outcome(desk, call, ada.session) == "not_allowed_for_crew"
    assert (await ada.call(chats.ApprovePending, user_id=ada.stranger.id)).connection.owner_ids[-1] == ada.stranger.id
