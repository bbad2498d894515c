"""An operation is closed until it declares its rights, and its declaration must agree with the registered checks."""

import pytest

from cockpit_server.core.dispatch import Caller, Handlers
from cockpit_server.protocol.operation import OWNER as OWNERS_ROLES
from cockpit_server.protocol.operation import Change, Done, Query, Role
from cockpit_server.protocol.operations.base import TaskChange
from cockpit_server.protocol.operations.crews import CreateCrew
from cockpit_server.protocol.operations.devices import ChangeHost
from cockpit_server.protocol.operations.hooks import AddHook
from cockpit_server.protocol.operations.lifecycle import PinTask
from cockpit_server.protocol.operations.reading import ListTasks
from cockpit_server.protocol.rights import ForCrew, ForTask, InSupervised
from cockpit_server.server import running_server
from tests.support.desk import APP, OWNER, as_task


@pytest.mark.parametrize("base", [Query[Done], Change[Done], TaskChange[Done], PinTask])
async def test_a_new_operation_that_declares_nothing_is_the_owners_alone(desk, working, base):
    class Novel(base):
        op = "task.novel"

    handlers = Handlers()

    @handlers.operation
    async def serve(service, call: Novel, caller):
        return Done()

    desk.server.dispatcher.mount(None, handlers)
    task, _ = await working(approval_mode="full-access")
    crew = (await desk.call(CreateCrew(name="Scout", agent_type="claude", approval_mode="full-access"))).crew
    novel = Novel.model_construct(task_id=task.id)

    assert Novel.callers == OWNERS_ROLES
    for owner in (APP, OWNER):
        assert await desk.call(novel, owner) == Done()
    for other in (as_task(task), Caller(Role.TASK, crew.task_id), Caller(Role.DEVICE, device="phone")):
        assert (await desk.refusal(novel, other)).code == "forbidden"
    abroad = ChangeHost(host="far", call=Novel.op, request_id="one")
    assert (await desk.refusal(abroad, as_task(task))).code == "forbidden"


@pytest.mark.parametrize(
    ("call", "declared", "complaint"),
    [
        (PinTask, {"task": ForTask.DIRECTS_TASKS}, "task.pin declares the check `targets`, but none is registered"),
        (PinTask, {"task": ForTask.CHECKED}, "declares the check `escalation`"),
        (PinTask, {"task": ForTask.CHECKED_IN_STEPS}, "declares the check `steps`"),
        (PinTask, {"supervised": InSupervised.CHECKED}, "declares the check `supervised`"),
        (PinTask, {"runs_commands": True}, "declares the check `commands`"),
        (PinTask, {"has_refusal_check": True}, "declares the check `refusal`"),
        (PinTask, {"crew": ForCrew.CHECKED}, "declares the check `crew`"),
        (PinTask, {"crew": ForCrew.WITHIN_ITS_MODE}, "declares the check `crew_mode`"),
        (AddHook, {"runs_commands": False}, "hooks.add has the check `commands`, which it does not declare"),
        (ListTasks, {"task": ForTask.WITH_APPROVAL}, "task.list is no change"),
    ],
)
async def test_no_server_starts_with_rights_that_it_would_not_enforce(
    home, commands, monkeypatch, call, declared, complaint
):
    monkeypatch.setattr(call, "rights", call.rights._replace(**declared))
    with pytest.raises(RuntimeError, match=complaint):
        async with running_server(home, commands):
            pass
