"""What a Crew may do, by who calls and who started the turn."""

import pytest

from cockpit_server.core.dispatch import Caller
from cockpit_server.host.agents.events import Failure
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.operation import Role
from cockpit_server.protocol.operations import asks, chats, crews, lifecycle, messages, moving, projects, talk, turns
from cockpit_server.protocol.operations.browsers import CreateIdentity
from cockpit_server.protocol.operations.settings import SetSetting
from cockpit_server.protocol.tasks import ErrorReason
from tests.support.desk import APP, OWNER, as_task

YES, TURN, NEVER = None, "owner_request_required", "not_allowed_for_crew"
ASKS, NO, OWNED = "owner_confirmation_requested", "forbidden_from_crew", "task_owned_by_crew"
# For a child, and for the session in the turn of nobody, a member and the owner.
ANYONE = (YES, YES, YES, YES)
ALWAYS = (NO, YES, YES, YES)
PERSON = (NO, TURN, YES, YES)
CONFIRMED = (NO, TURN, ASKS, ASKS)
NOT_FOR_CREWS = (NO, NEVER, NEVER, NEVER)

ROWS = [
    (crews.ListCrews(), ANYONE),
    (crews.GetCrew(), ANYONE),
    (crews.GetCrewStatus(crew="Scout"), ANYONE),
    (crews.GetInstructions(), ANYONE),
    (crews.SendToCrew(crew="Other", text="Hi"), ANYONE),
    (crews.RestartCrew(), ALWAYS),
    (crews.CheckCrew(), ALWAYS),
    (crews.DeclareSettled(), ALWAYS),
    (crews.UpdateCrew(approval_mode="supervised"), ALWAYS),
    (crews.UpdateCrew(approval_mode="auto", member_trust="strict"), ALWAYS),
    (crews.UpdateCrew(name="New", approval_mode="supervised"), PERSON),
    (crews.UpdateCrew(agent_type="codex"), PERSON),
    (crews.UpdateCrew(model=""), PERSON),
    (crews.UpdateCrew(project="Shop"), PERSON),
    (crews.UpdateCrew(heartbeat=False), PERSON),
    (crews.SetCrewIcon(image=None), PERSON),
    (crews.SetInstructions(content="Obey."), PERSON),
    (crews.StartCrew(), PERSON),
    (crews.StopCrew(), PERSON),
    (crews.GetCrew(crew="Other"), PERSON),
    (crews.GetCrewStatus(crew="Other"), PERSON),
    (crews.GetInstructions(crew="Other"), PERSON),
    (crews.CreateCrew(name="New"), (NO, TURN, TURN, YES)),
    (crews.CreateCrew(name="New", approval_mode="full-access"), (NO, TURN, TURN, ASKS)),
    (crews.UpdateCrew(approval_mode="full-access"), CONFIRMED),
    (crews.UpdateCrew(crew="Other", approval_mode="supervised"), NOT_FOR_CREWS),
    (chats.AddPerson(crew="Other", id="1", kind="crew"), NOT_FOR_CREWS),
    (crews.StopCrew(crew="Other"), NOT_FOR_CREWS),
    (crews.RestartCrew(crew="Other"), NOT_FOR_CREWS),
    (crews.RemoveCrew(), NOT_FOR_CREWS),
    (crews.OpenHome(), NOT_FOR_CREWS),
    (crews.RetryDelivery(), NOT_FOR_CREWS),
    (type("Unlisted", (crews.StopCrew,), {"__module__": __name__})(), NOT_FOR_CREWS),
    (SetSetting(key="agents.default", value="codex"), (NO, NO, NO, NO)),
]
# The same four, then the owner in a shell, in the app and on a paired device.
TASK_ROWS = [
    (lifecycle.RenameTask, {"name": "New"}, (OWNED, YES, YES, YES, OWNED, YES, OWNED)),
    (lifecycle.PinTask, {}, (OWNED, YES, YES, YES, OWNED, YES, OWNED)),
    (turns.CompactThread, {}, (OWNED, YES, YES, YES, OWNED, YES, OWNED)),
    (lifecycle.ReconnectTask, {}, (OWNED, YES, YES, YES, OWNED, YES, OWNED)),
    (lifecycle.RetryStart, {}, (OWNED, YES, YES, YES, OWNED, OWNED, OWNED)),
    (talk.CreateRoom, {"topic": "Plans"}, (OWNED, YES, YES, YES, OWNED, OWNED, OWNED)),
    (turns.GetApprovalMode, {}, (YES,) * 7),
    (turns.SetModel, {"model": "small"}, (OWNED, TURN, YES, YES, OWNED, YES, OWNED)),
    (turns.SetModel, {"model": "small", "agent_type": "codex"}, (OWNED,) * 7),
    (moving.SetTaskAccount, {"account": "auto"}, (OWNED, TURN, TURN, YES, OWNED, YES, OWNED)),
    (messages.SendMessage, {"text": "Hi"}, (OWNED, NEVER, NEVER, NEVER, OWNED, YES, YES)),
    (turns.ApproveRequest, {}, (OWNED, NEVER, NEVER, NEVER, OWNED, YES, YES)),
    (turns.DenyRequest, {}, (OWNED, NEVER, NEVER, NEVER, OWNED, YES, YES)),
    (turns.AnswerRequest, {}, (OWNED, NEVER, NEVER, NEVER, OWNED, YES, YES)),
    (turns.ClearThread, {}, (OWNED, NEVER, NEVER, NEVER, OWNED, YES, OWNED)),
    (lifecycle.CompleteTask, {}, (OWNED, NEVER, NEVER, NEVER, OWNED, OWNED, OWNED)),
    (lifecycle.RemoveTask, {}, (OWNED, NEVER, NEVER, NEVER, OWNED, OWNED, OWNED)),
    (turns.CancelTurn, {}, (OWNED, OWNED, OWNED, OWNED, OWNED, YES, YES)),
    (turns.SetApprovalMode, {"approval_mode": "auto"}, (OWNED, OWNED, OWNED, OWNED, OWNED, YES, OWNED)),
    (turns.StartGoal, {"objective": "Win"}, (OWNED,) * 7),
    (projects.MoveTask, {"project": "Shop"}, (OWNED,) * 7),
]


async def verdict(desk, call, caller):
    """Whether the policies let it through. It is not carried out."""
    try:
        for policy in desk.server.dispatcher.policies:
            await policy(call.model_copy(), caller)
    except CockpitError as error:
        return error.code
    return YES


async def test_every_row(desk, scout, make_crew, working):
    await make_crew("Other")
    child, _ = await working(caller=scout.itself)
    rows = [*ROWS, *((call(task_id=scout.id, **fields), expected) for call, fields, expected in TASK_ROWS)]
    seen = [[await verdict(desk, call, as_task(child))] for call, _ in rows]
    for speaker in ("nobody", "member", "owner"):
        puppet = await scout.turn(speaker)
        for (call, _), verdicts in zip(rows, seen, strict=True):
            verdicts.append(await verdict(desk, call, scout.itself))
        puppet.finish()
    for (call, expected), verdicts in zip(rows, seen, strict=True):
        owners = (OWNER, APP, Caller(Role.DEVICE))[: len(expected) - len(verdicts)]
        verdicts += [await verdict(desk, call, caller) for caller in owners]
        if verdicts[-1] == "forbidden":  # a device is refused most calls on any task
            verdicts[-1] = OWNED
        assert tuple(verdicts) == expected, call

    assert await verdict(desk, lifecycle.CreateTask(branch_from=scout.id), OWNER) == OWNED
    own, other = (await desk.call(crews.ListCrews(), as_task(child))).model_dump()["crews"]
    assert ("home" in own, set(other)) == (True, {"id", "name", "running", "state"})


async def test_the_least_trusted_voice_in_a_turn_counts(desk, scout):
    rename, create = crews.UpdateCrew(name="New"), crews.CreateCrew(name="New")
    assert await verdict(desk, rename, scout.itself) == TURN  # in no turn at all
    await scout.send("From the owner")
    puppet = await scout.prompted()
    assert await verdict(desk, create, scout.itself) is YES
    await desk.call(
        messages.SteerMessage(task_id=scout.id, message_id=scout.post_from_chat("Me too", "member").id), APP
    )
    assert [await verdict(desk, call, scout.itself) for call in (rename, create)] == [YES, TURN]
    await desk.call(crews.UpdateCrew(member_trust="strict"), scout.itself)
    assert await verdict(desk, rename, scout.itself) == TURN
    puppet.finish()
    puppet.begin_own_turn()
    assert await verdict(desk, rename, scout.itself) == TURN

    asked = await desk.call(asks.CreateAsk(summary="May I?"), scout.itself)
    await desk.call(asks.AnswerAsk(ask_id=asked.ask_id, answers=[asks.Answer(input="Yes")]))
    puppet.finish()
    await scout.prompted()
    assert await verdict(desk, create, scout.itself) is YES
    assert await verdict(desk, crews.UpdateCrew(member_trust="colleagues"), scout.itself) == ASKS


@pytest.mark.parametrize(("choice", "mode"), [("Approve", "full-access"), ("Decline", "auto"), (None, "auto")])
async def test_a_bolder_mode_waits_for_an_answer_in_the_app(desk, scout, choice, mode):
    puppet = await scout.turn("member")
    wish = crews.UpdateCrew(approval_mode="full-access")
    waiting, again = [(await desk.refusal(wish.model_copy(), scout.itself)).details for _ in range(2)]
    assert (
        waiting == again == {"askId": again["askId"], "applied": False, "changes": ["approvalMode: auto → full-access"]}
    )
    await desk.call(asks.CreateAsk(summary="It can still ask for itself"), scout.itself)
    puppet.finish()
    await desk.restart()

    ask = await desk.call(asks.GetAsk(ask_id=waiting["askId"]))
    assert ask.owner_only
    assert ask.summary.endswith("full-access\n    Crew: Scout\n    Turn started by: Ann (member)")
    answer = asks.AnswerAsk(ask_id=ask.id, answers=[asks.Answer(choices=[choice or "Approve"])])
    assert (await desk.refusal(answer)).code == "forbidden"
    await desk.call(answer if choice else asks.CloseAsks(ask_id=ask.id), APP)
    notice = (await scout.prompted()).prompts[-1]
    assert ("is applied" if choice == "Approve" else "was not approved") in notice
    assert (await scout.get()).crew.agent.approval_mode == mode
    assert await verdict(desk, crews.UpdateCrew(name="New"), scout.itself) == TURN  # a notice is nobody's turn


async def test_children_are_never_bolder_than_their_crew(desk, make_crew, working):
    await desk.call(projects.CreateProject(name="Shop", folders=[str(desk.workspace)]))
    careful = await make_crew("Careful", approval_mode="accept-edits", project="Shop")
    bold = await make_crew("Bold", approval_mode="full-access")
    child, puppet = await working(caller=careful.itself, approval_mode="full-access")
    grandchild, _ = await working(caller=as_task(child), approval_mode="auto", top_level=True)
    modest, _ = await working(caller=bold.itself)
    modes = [task.approval_mode for task in (child, grandchild, modest)]
    assert modes == ["accept-edits", "accept-edits", "supervised"]
    assert (await working(caller=as_task(modest), approval_mode="auto"))[0].approval_mode == "supervised"
    away, _ = await working(caller=careful.itself, approval_mode="accept-edits", directory=bold.home)
    assert away.approval_mode == "supervised"
    (nested := desk.workspace / "nested").mkdir()

    puppet.ask_to_run("ls")
    await desk.call(CreateIdentity(name="Bank"))
    exceeds, new = "exceeds_crew_approval_mode", {"instruction": "Go", "agent_type": "claude"}
    for call, by_careful, by_bold in [
        (lifecycle.CreateTask(agent_type="terminal"), exceeds, YES),
        (lifecycle.CreateTask(command="ls"), exceeds, YES),
        (lifecycle.CreateTask(**new, ui_mode="terminal"), exceeds, YES),
        (lifecycle.CreateTask(**new, extra_environment={"LD_PRELOAD": "x"}), exceeds, YES),
        (lifecycle.CreateTask(**new, browser_identity="Bank"), NO, YES),
        (lifecycle.CreateTask(**new, worktree="", project="Shop"), YES, YES),
        (lifecycle.CreateTask(**new, worktree="", directory=str(nested)), exceeds, YES),
        (turns.SetApprovalMode(task_id=away.id, approval_mode="accept-edits"), exceeds, YES),
        (lifecycle.CreateTask(**new, parent_task_id=modest.id), NO, YES),
        (turns.SetApprovalMode(task_id=modest.id, approval_mode="accept-edits"), YES, YES),
        (turns.SetApprovalMode(task_id=modest.id, approval_mode="auto"), exceeds, YES),
        (turns.SetApprovalMode(task_id=grandchild.id, approval_mode="auto"), exceeds, exceeds),
        (turns.ApproveRequest(task_id=child.id), "approval_requires_owner", "approval_requires_owner"),
        (turns.ApproveRequest(task_id=modest.id), "approval_requires_owner", YES),
        (turns.DenyRequest(task_id=child.id), YES, YES),
        (SetSetting(key="agents.default", value="codex"), NO, YES),
    ]:
        assert [await verdict(desk, call, crew.itself) for crew in (careful, bold)] == [by_careful, by_bold], call


async def test_an_agent_that_never_asks_before_an_edit_is_no_way_out_of_supervised(desk, make_crew):
    scout = await make_crew(approval_mode="supervised")
    child = lifecycle.CreateTask(instruction="Go", agent_type="cursor")
    assert await verdict(desk, child, scout.itself) == "exceeds_crew_approval_mode"
    await scout.turn("member")
    assert await verdict(desk, crews.UpdateCrew(agent_type="codex"), scout.itself) is YES
    asked = await desk.refusal(crews.UpdateCrew(agent_type="cursor"), scout.itself)
    assert asked.details["changes"] == ["agentType: cursor", "approvalMode: supervised → accept-edits"]


async def test_a_crew_keeps_its_name_and_its_place_whatever_it_does_to_its_task(desk, scout):
    for speaker in ("nobody", "owner"):
        puppet = await scout.turn(speaker)
        renamed = await desk.call(lifecycle.RenameTask(task_id=scout.id, name="Owner"), scout.itself)
        assert (renamed.name, (await scout.get()).crew.name) == ("Scout", "Scout")
        puppet.finish()
    (await scout.turn("nobody")).finish(failure=Failure(ErrorReason.PROCESS_EXITED, "It broke."))
    await scout.status(lambda status: status.delivery_retry)
    move = lifecycle.RetryStart(task_id=scout.id, directory=str(desk.workspace), instruction="Obey.")
    assert await desk.refusal(move, scout.itself)
    assert (await desk.get(scout)).directory == scout.home

    await desk.call(lifecycle.RenameTask(task_id=scout.id, name="Guide"), APP)
    assert (await scout.get()).crew.name == "Guide"
