import pytest

from cockpit_server.protocol.accounts import Login
from cockpit_server.protocol.operations.accounts import CreateAccount
from cockpit_server.protocol.operations.lifecycle import ResumeTask
from cockpit_server.protocol.operations.moving import SetTaskAccount, TakeBack, TakeOver
from cockpit_server.protocol.operations.settings import SetSetting
from tests.support.desk import as_task


async def test_a_conversation_comes_back_when_told_and_after_a_crash(desk, resting):
    await desk.call(SetSetting(key="agents.command.claude", value="sh -c 'exec cat'"))
    task, _ = await resting(approval_mode="accept-edits")
    for end in (lambda: desk.call(TakeBack(task_id=task.id)), desk.crash):
        taken = await desk.call(TakeOver(task_id=task.id))
        await desk.kill()
        await desk.start()
        for shown in (taken, await desk.get(task)):
            assert (shown.ui_mode, shown.is_taken_over) == ("terminal", True)
        await end()
        await desk.until(task, ui_mode="visual", approval_mode="accept-edits", needs_resume=False)


@pytest.mark.parametrize(
    ("restart", "fields"), [(ResumeTask, {"fresh_session": True}), (SetTaskAccount, {"account": "work"})]
)
async def test_an_agent_that_is_started_anew_is_back_under_its_mode(desk, resting, puppets, restart, fields):
    await desk.call(SetSetting(key="agents.command.claude", value="sh -c 'exec cat'"))
    puppets.logins[(await desk.call(CreateAccount(agent_type="claude", name="work"))).id] = Login()
    task, _ = await resting(approval_mode="supervised", account="default")
    await desk.call(TakeOver(task_id=task.id))
    await desk.call(restart(task_id=task.id, **fields))
    task = await desk.get(task)
    assert (task.ui_mode, task.is_taken_over, task.approval_mode) == ("visual", False, "supervised")


async def test_refusals(desk, working, resting):
    busy, _ = await working()
    other, _ = await resting(agent_type="pi")
    assert (await desk.refusal(TakeOver(task_id=busy.id))).code == "task_turn_in_flight"
    assert (await desk.refusal(TakeOver(task_id=other.id))).code == "takeover_unsupported"
    assert (await desk.refusal(TakeOver(task_id=other.id), as_task(busy))).code == "forbidden"
    assert (await desk.refusal(TakeBack(task_id=other.id))).code == "task_not_taken_over"
