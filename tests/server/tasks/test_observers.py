import inspect
from contextlib import contextmanager

import pytest

from cockpit_server.core.observers import Observers
from cockpit_server.protocol.events import TaskChanged
from cockpit_server.protocol.operations.lifecycle import RemoveTask, RenameTask
from cockpit_server.protocol.operations.reading import WaitForReport
from cockpit_server.protocol.operations.turns import ApproveRequest, ClearThread
from cockpit_server.tasks.service import TaskService
from tests.support.desk import as_task


@pytest.fixture(autouse=True)
def services(lasting_patch):
    made, construct = [], TaskService.__init__
    lasting_patch.setattr(TaskService, "__init__", lambda *parts: (made.append(parts[0]), construct(*parts))[1])
    return made


@pytest.fixture
def tasks(services, desk):
    return services[-1]


@contextmanager
def broken(desk, steps, index):
    """The step must be reached, and its fault logged."""
    original = steps[index]

    def fail(*_):
        raise RuntimeError("planted")

    async def fail_later(*_):
        fail()

    steps[index] = fail_later if inspect.iscoroutinefunction(original) else fail
    yield
    steps[index] = original
    assert "RuntimeError: planted" in desk.home.log.read_text(), original
    desk.home.log.write_text("")


async def live_a_whole_life(desk, puppets, parent):
    task = await desk.create(caller=as_task(parent), top_level=True)
    puppet = await puppets.prompted(task.id)
    puppet.ask_to_run("make deploy")
    await desk.call(ApproveRequest(task_id=task.id))
    puppet.finish("First.")
    assert (await desk.result(task)).message == "First."

    await desk.send(task, "Go on")
    (await puppets.prompted(task.id)).finish("Second.")
    last = (await desk.until(task, phase="resting")).latest_report_seq
    waited = await desk.call(WaitForReport(task_id=task.id, since=last - 1), as_task(parent))
    assert waited.report.message == "Second."
    assert await desk.receipts(task) == [("Fix the login test", "received"), ("Go on", "received")]
    puppet.begin_own_turn()
    puppet.finish("Third.")
    assert (await desk.result(task, last)).message == "Third."
    await desk.call(ClearThread(task_id=task.id, confirm=True))
    await desk.call(RemoveTask(task_id=task.id))


async def test_a_task_finishes_its_turns_whichever_observer_fails(puppets, desk, tasks, resting):
    parent, _ = await resting(approval_mode="full-access")
    points = [tasks.registry.concluding, *(each for each in vars(tasks.on).values() if isinstance(each, Observers))]
    lists = [tasks.on.starting, *(point._observers for point in points)]
    assert sum(map(len, lists)) > 40
    for steps in lists:
        for index in range(len(steps)):
            with broken(desk, steps, index):
                await live_a_whole_life(desk, puppets, parent)


async def test_a_check_that_fails_ends_the_turn_with_a_report_and_nothing_runs_unchecked(puppets, desk, tasks, resting):
    for index in range(len(tasks.on.admitting)):
        with broken(desk, tasks.on.admitting, index):
            task = await desk.create()
            assert (await desk.result(task)).error_reason == "start_failed"
            assert puppets.prompts(task.id) == []
    for index in range(len(tasks.on.checking)):
        task, _ = await resting()
        with broken(desk, tasks.on.checking, index):
            await desk.send(task, "Go on")
            assert (await desk.result(task, since=1)).outcome == "failed"
        assert "Go on" not in puppets.prompts(task.id)


async def test_a_person_is_asked_when_the_rules_fail(puppets, desk, tasks, working):
    task, puppet = await working()
    tasks.on.decider = lambda *_: 1 / 0
    puppet.ask_to_run("ls")
    assert (await desk.get(task)).phase == "approval"
    desk.home.log.write_text("")


async def test_observers_see_a_send_once_and_whole(puppets, desk, tasks, resting, lasting_patch):
    task, _ = await resting()
    await desk.get(task)
    record, seen, published = tasks.registry.get(task.id), [], []
    tasks.on.changed.add(lambda record: seen.append((record.queued, record.turn is not None)))
    append = tasks.events.append
    lasting_patch.setattr(tasks.events, "append", lambda event: (published.append(type(event)), append(event)))

    tasks.delivery.send(record, "Go on", as_task(task).origin)
    assert seen == []
    tasks.registry.flush()
    assert (seen, published.count(TaskChanged)) == ([(1, True)], 1)


async def test_what_an_observer_changes_is_committed_with_its_cause(puppets, desk, tasks, resting):
    task, _ = await resting()
    with tasks.on.changed.added(lambda record: tasks.registry.relabel(record, pinned=True)):
        assert (await desk.call(RenameTask(task_id=task.id, name="Other"))).is_pinned
    await desk.crash()
    assert ((stored := await desk.get(task)).name, stored.is_pinned) == ("Other", True)


async def test_an_observer_that_never_stops_changing_a_task_does_not_hang_the_server(puppets, desk, tasks, resting):
    task, _ = await resting()
    with tasks.on.changed.added(tasks.registry.save):
        assert (await desk.call(RenameTask(task_id=task.id, name="Other"))).name == "Other"
    assert "Observers keep changing" in desk.home.log.read_text()
