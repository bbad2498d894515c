"""A change whose client got no answer is sent again, to the next server."""

import asyncio
import sqlite3
import time
from contextlib import closing

import pytest

from cockpit_server.core import journal
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.operations.hooks import AddHook, TryHook
from cockpit_server.protocol.operations.lifecycle import CompleteTask, RemoveTask, RenameTask, ResumeTask
from cockpit_server.protocol.operations.projects import CreateProject, ListProjects
from cockpit_server.protocol.operations.terminals import ResizeScreen, TypeKeys
from cockpit_server.protocol.operations.turns import ApproveRequest
from tests.server.test_transports import identity_of
from tests.support.desk import OWNER
from tests.support.waiting import until


@pytest.fixture
def send(desk):
    """Sends a change, always as the same request."""
    first_sent_at = time.time()
    return lambda change: desk.server.dispatcher.call(change, OWNER, "request", first_sent_at)


async def code_of(sending):
    with pytest.raises(CockpitError) as refused:
        await sending
    return refused.value.code


def stored_results(desk):
    with closing(sqlite3.connect(desk.home.database)) as database:
        return [result for (result,) in database.execute("SELECT result FROM changes")]


async def test_one_that_never_arrived_runs_and_one_that_was_committed_gives_its_result(desk, send):
    creation = CreateProject(name="Shop", folders=[str(desk.workspace)])
    await desk.crash()
    first = await send(creation)
    for _ in range(2):
        await desk.crash()
        assert (await send(creation)).model_dump_json() == first.model_dump_json()
    assert len(await desk.call(ListProjects())) == 1


async def test_one_that_was_half_done_is_not_run_again(desk, send):
    runs = desk.workspace / "runs"
    hook = await desk.call(AddHook(event="task.completed", run=f"echo run >> {runs}; exec sleep 600"))
    sending = asyncio.create_task(send(TryHook(hook_id=hook.hook.id)))
    await until(runs.exists)
    await desk.crash()
    await asyncio.gather(sending, return_exceptions=True)
    assert await code_of(send(TryHook(hook_id=hook.hook.id))) == "outcome_unknown"
    assert runs.read_text() == "run\n"


async def test_one_that_comes_after_its_record_may_be_gone_is_not_run(desk, send, monkeypatch):
    creation = CreateProject(name="Shop", folders=[str(desk.workspace)])
    await send(creation)
    await desk.crash()
    monkeypatch.setattr(journal, "KEPT_SECONDS", 0)
    await desk.server.dispatcher.call(creation, OWNER, "another")
    assert (len(stored_results(desk)), len(list((desk.home.path / "changes").iterdir()))) == (1, 1)
    assert await code_of(send(creation)) == "outcome_unknown"


async def test_an_approval_is_known_as_soon_as_it_is_committed(desk, working, send, monkeypatch):
    task, puppet = await working()
    puppet.ask_to_run("make deploy")
    [request] = (await desk.until(task, phase="approval")).turn_requests
    is_telling_agent = asyncio.Event()
    monkeypatch.setattr(puppet, "allow", lambda _: is_telling_agent.set() or asyncio.Event().wait())
    sending = asyncio.create_task(send(ApproveRequest(task_id=task.id)))
    await is_telling_agent.wait()
    await desk.crash()
    await asyncio.gather(sending, return_exceptions=True)
    assert (await send(ApproveRequest(task_id=task.id))).request.request_id == request.request_id


async def test_a_resume_and_a_completion_that_were_cut_are_finished_by_their_repeat(desk, working, puppets, send):
    task, _ = await working()
    await desk.crash()
    may_go_on = asyncio.Event()

    async def cut(change, is_half_done):
        may_go_on.clear()
        sending = asyncio.create_task(send(change))
        await until(is_half_done)
        await desk.kill()
        await asyncio.gather(sending, return_exceptions=True)
        may_go_on.set()
        await desk.start()
        return await send(change)

    puppets.before_start = lambda _: may_go_on.wait()
    await cut(ResumeTask(task_id=task.id, carry_on=True), lambda: len(puppets.started) == 2)
    puppet = await puppets.prompted(task.id)
    assert (len(puppet.prompts), (await desk.get(task)).queued_messages) == (1, 0)

    async def is_completed():
        return (await desk.get(task)).status == "completed"

    # The host's answer, for which the completion waits, is lost.
    desk.hosts.links[-1].peer.is_cut = True
    completed = await cut(CompleteTask(task_id=task.id), is_completed)
    assert completed.status == "completed"


async def test_a_removed_tasks_words_are_not_kept_for_a_retry(desk, resting, send):
    task, _ = await resting()
    await send(RenameTask(task_id=task.id, name="Surprise party"))
    assert "Surprise party" in str(stored_results(desk))
    removed = await send(RemoveTask(task_id=task.id))
    assert "Surprise party" not in str(stored_results(desk))
    await desk.crash()
    assert await send(RemoveTask(task_id=task.id)) == removed


async def test_keys_and_sizes_are_not_stored_and_keys_are_never_typed_twice(desk, send):
    task = await desk.create("", agent_type="terminal", command="cat")
    keys = TypeKeys(task_id=task.id, text="hunter2")
    await send(keys)
    await send(ResizeScreen(task_id=task.id, columns=50, rows=9))
    assert stored_results(desk) == []
    await desk.crash()
    assert await code_of(send(keys)) == "outcome_unknown"


async def test_a_tasks_call_that_waited_for_the_owner_goes_on_under_the_same_request(desk, working, cli, machine):
    task, puppet = await working()
    sandboxed = cli.with_environment(**identity_of(puppet), COCKPIT_HOME=str(machine.root / "unreadable"))
    creating = asyncio.create_task(sandboxed("project", "create", "--name", "Shop", "--folder", "."))
    [request] = (await desk.until(task, phase="approval")).turn_requests
    await desk.kill()
    await desk.start()
    await desk.call(ApproveRequest(task_id=task.id, request_id=request.request_id))
    assert [(await creating)["id"]] == [project.id for project in await desk.call(ListProjects())]
