import asyncio
from datetime import UTC, datetime

import psutil

from cockpit_server.host.agents.events import Failure
from cockpit_server.protocol.accounts import AuthState, Login
from cockpit_server.protocol.operations import fleets
from cockpit_server.protocol.operations.lifecycle import CompleteTask, RemoveTask
from cockpit_server.protocol.operations.messages import SendMessage
from cockpit_server.protocol.operations.projects import CreateProject, SetProjectSetup
from cockpit_server.protocol.operations.turns import CancelTurn
from cockpit_server.protocol.tasks import ErrorReason
from tests.support.desk import Caller, Role
from tests.support.puppet import Puppet
from tests.support.repositories import make_repository, needs_git, sh
from tests.support.served import is_running
from tests.support.waiting import until

CHAIN = "a: {prompt: A}\nb: {needs: a, prompt: B}"


def prompts(puppets):
    return [text for puppet in puppets.started for text in puppet.prompts]


def at_work(puppets):
    return [puppet for puppet in puppets.started if puppet.turn and not puppet.closed]


async def test_whatever_is_done_to_a_nodes_task_pauses_the_run(desk, start, puppets):
    run = await start(CHAIN)
    for interference in (CancelTurn, CompleteTask, RemoveTask):
        await desk.call(interference(task_id=(await run.puppet("a")).task_id))
        paused = await run.until("paused", a="interrupted", b="pending")
        assert (paused.nodes[0].failure_reason, paused.interrupted_node_count) == ("user_interrupt", 1)
        await run.do(fleets.ResumeRun)

    limit = Failure(ErrorReason.USAGE_LIMIT, "Limit", resets_at=datetime(2100, 1, 1, tzinfo=UTC))
    (await run.puppet("a")).finish(failure=limit)
    assert (await run.do(fleets.WaitForRun, timeout=40)).reason == "paused"
    assert (await run.node("a")).error == "usage limit reached until 2100-01-01T00:00:00.000Z"
    await run.do(fleets.ResumeRun, overrides={"a.agent": "codex"})

    (await run.puppet("a")).finish(failure=Failure(ErrorReason.STALLED, "Silent"))
    puppet = await run.puppet("a")
    assert "carry on" in puppet.prompts[-1]
    await desk.call(SendMessage(task_id=puppet.task_id, text="Not like that", steer=True))
    puppet.finish("Like this.")
    await run.until("paused", a="completed", b="pending")
    await run.do(fleets.ResumeRun)

    task_id = (await run.puppet("b")).task_id
    await desk.call(fleets.SubmitOutput(text="1"), Caller(Role.TASK, task_id))
    await desk.call(CompleteTask(task_id=task_id))
    await run.until("completed")

    await run.do(fleets.RetryNode, node="b")
    await run.puppet("b")
    await desk.call(RemoveTask(task_id=run.id))
    await run.until("stopped", b="stopped")
    await run.do(fleets.ResumeRun)
    await run.answer("b")
    await run.until("completed")
    assert (await desk.get(run)).fleet_run_id == run.run_id


async def test_stop_resume_and_retry_overlap_and_no_node_works_twice_at_once(desk, start, puppets):
    async def only_one(puppet):
        assert at_work(puppets) == [puppet]

    puppets.before_send = only_one
    run = await start(CHAIN)
    await run.answer("a")
    stop, resume, pause = (kind(run_id=run.run_id) for kind in (fleets.StopRun, fleets.ResumeRun, fleets.PauseRun))
    retry = fleets.RetryNode(run_id=run.run_id, node="a")
    for calls in ([stop, resume, resume], [stop, resume, stop, retry, retry], [pause, retry, stop, stop, resume]):
        await until(lambda: at_work(puppets))
        outcomes = await asyncio.gather(*map(desk.call, calls), return_exceptions=True)
        assert {each.code for each in outcomes if isinstance(each, Exception)} <= {"fleet_node_active"}
    await run.answer("a")
    await run.answer("b")
    await run.until("completed")
    assert prompts(puppets) == ["A", "B", "B", "A", "A", "B"]
    assert (await desk.refusal(resume)).code == "fleet_run_ended"


async def test_a_run_survives_a_crash_at_each_kind_of_step(desk, start, puppets, machine):
    nodes = """
        done: {prompt: Done}
        cut: {needs: done, prompt: Cut}
        gate: {type: gate, gate: command, needs: done, run: "echo $$ >> runs; test -e go || exec sleep 600"}
        waits: {type: gate, gate: human, needs: done, ask: Well?}
        loop: {type: loop, needs: done, max_iterations: 1, until: {when: true}, nodes: {in: {prompt: In}}}
        late: {needs: done, prompt: Late}
    """
    run, runs = await start(nodes), machine.workspace / "runs"
    await run.answer("done")

    async def hang_late(puppet):
        if puppet.task_id == (await run.node("late")).task_id:
            hanging.set()
            await asyncio.Event().wait()

    hanging, puppets.before_start = asyncio.Event(), hang_late
    await run.puppet("cut"), await run.puppet("loop.in")
    await until(lambda: hanging.is_set() and runs.exists() and runs.read_text())
    ask_id, puppets.before_start = (await run.node("waits")).ask_id, None
    await desk.crash()

    paused = await run.until("paused", cut="interrupted", gate="interrupted", loop="interrupted")
    errors = {node.id: node.error for node in paused.nodes}
    assert (errors["cut"], errors["loop"]) == ("it did not survive the restart", "loop body was interrupted")
    assert not is_running(int(runs.read_text()))
    await run.answer("late")  # its prompt had not left the queue
    await run.until(late="completed", waits="awaiting_approval")
    assert (await run.node("waits")).ask_id == ask_id

    (machine.workspace / "go").touch()
    await run.do(fleets.ResumeRun)
    await run.answer("cut"), await run.answer("loop.in")
    await run.until("running", gate="passed", cut="completed", loop="completed")
    await desk.restart()
    await run.until("running", waits="awaiting_approval")
    assert (await desk.get(run)).has_pending_ask
    assert (await run.do(fleets.StopRun)).run.status == "stopped"
    assert sorted(prompts(puppets)) == ["Cut", "Cut", "Done", "In", "In", "Late"]
    assert len(runs.read_text().split()) == 2


async def test_stop_ends_all_that_a_gate_started(desk, start, machine):
    run = await start("g: {type: gate, gate: command, run: 'sleep 600 & echo $! > pid; wait'}")
    pid = await until(lambda: (file := machine.workspace / "pid").exists() and file.read_text())
    assert psutil.pid_exists(int(pid))
    await run.do(fleets.StopRun)
    assert not is_running(int(pid))


async def test_no_run_begins_without_its_login(desk, launch, puppets, monkeypatch):
    async def signed_out(puppet):
        return Login(auth_state=AuthState.SIGNED_OUT)

    monkeypatch.setattr(Puppet, "read_login", signed_out)
    assert (await desk.refusal(launch(CHAIN))).code == "no_signed_in_account"
    assert (await desk.call(fleets.ListRuns())).runs == []
    unchecked = launch(CHAIN, skip_account_check=True, create_key="once")
    assert (await desk.call(unchecked)).run_id == (await desk.call(unchecked)).run_id


@needs_git
async def test_a_node_without_its_worktree_fails_and_never_works_in_the_source(desk, start, launch, puppets, machine):
    sh(machine.workspace, "git init -q")
    assert (await desk.refusal(launch(CHAIN))).code == "worktree_failed"
    source = make_repository(machine)
    project = await desk.call(CreateProject(name="shop", folders=[str(source)]))
    await desk.call(SetProjectSetup(project=project.id, command="echo x >> set-up"))
    base = sh(source, "git branch fleet; git rev-parse HEAD")  # so that no branch can be under `fleet/`
    nodes = """
        gate: {type: gate, gate: command, run: touch ran}
        own: {prompt: x, workspace: isolated}
        out: {prompt: x, directory: "{{args.in}}"}
    """
    run = await start(nodes, "args: {in: }\ndefaults: {agent: claude}", args={"in": str(source)})
    failed = await run.until("failed")
    assert {node.failure_reason for node in failed.nodes} == {"worktree_failed"}

    sh(source, "git branch -D fleet; git commit -q --allow-empty -m Later")
    for node_id in ("gate", "out", "own"):
        await run.do(fleets.RetryNode, node=node_id)
    folder = (first := await run.puppet("own")).launch.process_group.directory
    assert sh(folder, "touch half-done; git rev-parse HEAD") == base
    await run.until(gate="passed", out="failed")
    assert "inside the workspace" in (await run.node("out")).error
    assert sh((await run.node("gate")).directory, "cat set-up") == "x"

    await desk.call(CompleteTask(task_id=first.task_id))  # which saves and removes its worktree
    await run.until("paused")
    await run.do(fleets.ResumeRun)
    second = await run.puppet("own")
    assert (second.task_id != first.task_id, second.launch.process_group.directory) == (True, folder)
    assert (folder / "half-done").exists()
    assert sh(source, "git status --short") == ""
