"""The server is killed or restarted at each awkward moment, and the host goes on."""

import asyncio

import pytest

from cockpit_server.host import backlog
from cockpit_server.host.agents import events
from cockpit_server.host.agents.gate import Ruling
from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.host.messages import Packet
from cockpit_server.protocol.agents import AgentCommand, ApprovalMode
from cockpit_server.protocol.operations import lifecycle, turns
from cockpit_server.protocol.operations.reading import WatchTranscript
from cockpit_server.protocol.operations.rules import AddRules
from cockpit_server.protocol.operations.terminals import ReadScreen, ResizeScreen
from cockpit_server.protocol.requests import Question, RequestContent
from cockpit_server.protocol.rules import Terms
from cockpit_server.protocol.tasks import ErrorReason, Usage
from cockpit_server.protocol.transcript import ToolCall, ToolStatus
from cockpit_server.tasks import consents, hosts
from tests.server.test_transports import identity_of
from tests.support.desk import OWNER, as_task
from tests.support.waiting import until


@pytest.fixture(params=["kill", "leave"])
def go_away(request, desk):
    return getattr(desk, request.param)


def lose(link, kind):
    """From the first message of this kind on, nothing gets through. Returns a list that then holds the message."""
    lost, send = [], link.send

    def send_or_lose(data, can_wait=False):
        if type(message := Packet.decode(data).message).__name__ == kind:
            link.is_cut = True
            lost.append(message)
        send(data)

    link.send = send_or_lose
    return lost


def running(command):
    return RequestContent(kind="approval", request_type="command_execution_approval", action="run", detail=command)


async def entries(desk, task):
    updates = await desk.server.dispatcher.follow(WatchTranscript(task_id=task.id), OWNER)
    page = await anext(updates)
    await updates.aclose()
    return [(entry.tool.status, entry.tool.output) if entry.tool else entry.text for entry in page.entries]


async def test_each_chunk_and_result_is_kept_once_and_the_turn_reports_once(desk, working, go_away):
    task, puppet = await working("Begin")
    turn = puppet.turn
    puppet.emit(events.ToolStarted(turn, "call", ToolCall(name="Run", subject="make")))
    puppet.emit(events.TextStreamed(turn, "text", "one "))
    puppet.emit(events.TextStreamed(turn, "text", "two "))
    await desk.send(task, "Next")  # which commits all that
    puppet.emit(events.TextStreamed(turn, "text", "three "))
    puppet.emit(events.TokensUsed(Usage(input_tokens=7)))
    await go_away()
    puppet.emit(events.TextStreamed(turn, "text", "four "))
    await desk.start()
    await until(lambda: entries(desk, task))
    puppet.emit(events.TextStreamed(turn, "text", "five"))
    await go_away()
    puppet.emit(events.ToolFinished(turn, "call", ToolStatus.DONE, "built"))
    puppet.finish()
    await desk.start()

    await until(lambda: puppet.prompts == ["Begin", "Next"])
    [report] = await desk.reports(task)
    assert (report.outcome, report.message) == ("completed", "one two three four five")
    assert await entries(desk, task) == ["Begin", ("done", "built"), "one two three four five", "Next"]
    assert (await desk.get(task)).usage.input_tokens == 7


async def test_the_answer_of_a_turn_is_reported_by_the_next_server(desk, working, go_away):
    task, puppet = await working()
    puppet.emit(events.CommandsListed([AgentCommand(name="review")]))
    puppet.say("The answer")
    await desk.get(task)
    await go_away()
    await desk.start()
    puppet.finish()
    assert (await desk.result(task)).message == "The answer"
    assert [command.name for command in await desk.call(turns.ListCommands(task_id=task.id))] == ["review"]


async def test_a_request_keeps_its_id_and_can_be_decided_or_withdrawn(desk, working, go_away):
    task, puppet = await working()
    keys = [puppet.ask_to_run(command) for command in ("make", "make test")]
    before = (await desk.get(task)).turn_requests
    await go_away()
    await desk.start()
    after = (await desk.get(task)).turn_requests
    assert [request.model_dump_json() for request in after] == [request.model_dump_json() for request in before]

    await desk.call(turns.DenyRequest(task_id=task.id, request_id=before[0].request_id, reason="No"))
    puppet.emit(events.RequestWithdrawn(keys[1]))
    assert puppet.calls == [("deny", keys[0], "No")]
    await desk.until(task, phase="working")
    assert ("denied", "") in await entries(desk, task)


@pytest.mark.parametrize("lost_kind", ["Send", "Replied"])
async def test_a_prompt_arrives_once_whether_it_or_its_reply_was_lost(desk, resting, local_hosts, lost_kind):
    task, puppet = await resting("First")
    await desk.until(task, phase="resting")
    link = local_hosts.links[-1]
    lost = lose(link if lost_kind == "Send" else link.peer, lost_kind)
    await desk.send(task, "Second")
    await until(lambda: lost)
    await desk.kill()
    await desk.start()

    await until(lambda: puppet.turn)
    puppet.finish("Done again.")
    assert (await desk.result(task, since=1)).message == "Done again."
    assert puppet.prompts == ["First", "Second"]
    assert await desk.receipts(task) == [("First", "received"), ("Second", "received")]


@pytest.mark.parametrize("is_secret", [False, True])
async def test_a_decision_that_was_stored_but_not_sent_is_sent_unless_it_is_secret(
    desk, working, local_hosts, is_secret
):
    task, puppet = await working()
    key = puppet.ask(Question(id="word", question="Which word?", is_secret=is_secret))
    lost = lose(local_hosts.links[-1], "Answer")
    answering = asyncio.create_task(desk.call(turns.AnswerRequest(task_id=task.id, texts=["pelican"])))
    await until(lambda: lost)
    await desk.kill()
    answering.cancel()
    assert (b"pelican" in desk.home.database.read_bytes()) is not is_secret
    await desk.start()

    await until(lambda: puppet.calls)
    assert [call[:2] for call in puppet.calls] == [("deny" if is_secret else "answer", key)]


@pytest.mark.parametrize("lost_kind", ["Start", "Started"])
async def test_a_command_that_was_starting_runs_once(desk, local_hosts, machine, lost_kind):
    link = local_hosts.links[-1]
    lost = lose(link if lost_kind == "Start" else link.peer, lost_kind)
    creating = asyncio.create_task(desk.create("", agent_type="terminal", command="echo once >> runs; exit 3"))
    await until(lambda: lost)
    task = await creating
    await desk.kill()
    await desk.start()

    assert ((await desk.result(task)).exit_code, (machine.workspace / "runs").read_text()) == (3, "once\n")
    assert len(await desk.reports(task)) == 1


async def test_a_start_that_fails_meanwhile_is_reported(desk, puppets, go_away):
    may_fail = asyncio.Event()

    async def fail(_):
        await may_fail.wait()
        raise AgentError("Not signed in.", ErrorReason.SIGNED_OUT)

    puppets.before_start = fail
    task = await desk.create()
    await until(lambda: puppets.of(task.id))
    await go_away()
    may_fail.set()
    await desk.start()
    assert ((await desk.result(task)).error_reason, len(puppets.started)) == ("signed_out", 1)


async def test_an_agent_that_was_being_ended_still_is(desk, working, local_hosts):
    task, puppet = await working()
    lost = lose(local_hosts.links[-1], "End")
    completing = asyncio.create_task(desk.call(lifecycle.CompleteTask(task_id=task.id)))
    await until(lambda: lost)
    await desk.kill()
    completing.cancel()
    assert not puppet.closed
    await desk.start()
    await until(lambda: puppet.closed)


async def test_a_terminal_loses_no_line_and_reports_its_real_exit(desk, machine, go_away):
    command = "seq 1 300; until test -e go; do sleep 0.02; done; seq 301 600; touch over; exit 5"
    task = await desk.create("", agent_type="terminal", command=command)
    await until(lambda: shows(desk, task, "300"))
    await desk.call(ResizeScreen(task_id=task.id, columns=60, rows=10))
    await go_away()
    (machine.workspace / "go").touch()
    await until((machine.workspace / "over").exists, "its end")
    await desk.start()

    assert (await desk.result(task)).exit_code == 5
    await desk.restart()
    assert (await desk.get(task, max_lines=1000)).terminal_output.split() == list(map(str, range(1, 601)))
    assert (await desk.call(ReadScreen(task_id=task.id))).columns == 60
    assert len(await desk.reports(task)) == 1


async def shows(desk, task, text):
    return text in (await desk.get(task)).terminal_output


async def test_the_rules_hold_while_no_server_runs_and_an_unseen_call_stays_unseen(desk, working, cli, go_away):
    await desk.call(AddRules(rules=[Terms(effect="deny", command="rm")]))
    task, puppet = await working(approval_mode="supervised")
    await go_away()
    gate = puppet.launch.gate
    assert gate.check(running("rm x")) is Ruling.DENY
    assert gate.check(running("cockpit task create --instruction Hi")) is Ruling.EXEMPT
    await desk.start()

    calling = await cli.with_environment(**identity_of(puppet)).start("task", "create", "--instruction", "Hi")
    await desk.until(task, phase="approval")
    calling.kill()
    await calling.communicate()


async def test_a_task_shows_the_mode_that_its_gate_applies(desk, working, local_hosts):
    task, puppet = await working(approval_mode="supervised")
    lost = lose(local_hosts.links[-1].peer, "ModeChanged")
    changing = asyncio.create_task(desk.call(turns.SetApprovalMode(task_id=task.id, approval_mode="full-access")))
    await until(lambda: lost)
    await desk.kill()
    changing.cancel()
    await desk.start()
    await desk.until(task, approval_mode="full-access")

    await desk.kill()
    puppet.emit(events.ModeChanged(ApprovalMode.SUPERVISED))
    await desk.start()
    await desk.until(task, approval_mode="supervised")
    assert puppet.launch.gate.check(running("make")) is Ruling.ASK


async def test_an_old_host_asks_about_everything_while_it_cannot_read_the_rules(desk, working, local_hosts):
    _, puppet = await working(approval_mode="full-access")
    local_hosts.links[-1].send(b'- 0 0 SetRules {"rules": "of a newer kind"}')
    assert puppet.launch.gate.check(running("make")) is Ruling.ASK
    await desk.call(AddRules(rules=[Terms(effect="deny", command="rm")]))
    assert puppet.launch.gate.check(running("make")) is Ruling.PASS


async def test_a_start_that_kills_the_host_is_not_tried_again(desk, puppets, local_hosts):
    puppets.before_start = lambda _: asyncio.Event().wait()
    task = await desk.create()
    await until(lambda: puppets.started)
    await local_hosts.end_all()
    assert (await desk.until(task, error_reason="server_stopped")).queued_messages == 1


async def test_a_tasks_own_call_waits_for_the_same_request_and_one_without_a_caller_expires(
    desk, working, go_away, monkeypatch
):
    task, _ = await working()

    def create():
        return asyncio.create_task(desk.call(lifecycle.CreateTask(command="true"), as_task(task)))

    async def cut_off(calling):
        [request] = (await desk.until(task, phase="approval")).turn_requests
        await go_away()
        calling.cancel()
        await asyncio.wait([calling])
        await desk.start()
        return request

    request = await cut_off(create())
    again = create()
    await desk.call(turns.ApproveRequest(task_id=task.id, request_id=request.request_id))
    assert (await again).parent_master_id == task.id

    monkeypatch.setattr(consents, "RETURN_SECONDS", 0)
    await cut_off(create())
    await desk.until(task, phase="working")


async def test_a_task_keeps_its_token_its_folder_and_its_environment(desk, resting, puppets, cli, machine, go_away):
    task, puppet = await resting(environment={**machine.environment, "COLOUR": "teal"})
    await desk.until(task, phase="resting")
    folder = puppet.launch.ipc_folder.stat().st_ino
    await go_away()
    await desk.start()

    inside = cli.with_environment(**identity_of(puppet))
    for way in (inside, inside.with_environment(COCKPIT_HOME=str(machine.root / "unreadable"))):
        assert (await way("task", "current"))["id"] == task.id
    assert puppet.launch.ipc_folder.stat().st_ino == folder  # a sandbox is given the folder, and not its name

    puppet.emit(events.Exited(0, ""))
    await desk.send(task, "Again", environment=machine.environment)
    assert (await puppets.prompted(task.id)).launch.process_group.environment["COLOUR"] == "teal"


async def test_without_a_server_a_flooding_agent_waits_and_a_quiet_one_does_not(desk, working, monkeypatch):
    monkeypatch.setattr(backlog, "LIMIT_BYTES", 200_000)
    (task, flooding), (_, quiet) = await working(), await working()
    await desk.kill()
    said = []

    async def flood():
        while len(said) < 100:
            said.append(f"{len(said)} {'.' * 10_000}")
            flooding.say(said[-1])
            await flooding.launch.keep_pace()
        flooding.finish()

    job = asyncio.create_task(flood())
    for _ in range(200):
        quiet.say("Still here")
        await quiet.launch.keep_pace()
    assert len(said) < 25

    await desk.start()
    await job
    await desk.result(task)
    assert [text for role, text in await desk.said(task) if role == "assistant"] == said


async def test_after_an_upgrade_the_old_host_finishes_its_turn_and_then_leaves(desk, working, local_hosts, monkeypatch):
    task, old = await working()
    await desk.leave()
    monkeypatch.setattr(hosts, "installed_build", lambda: "newer")
    await desk.start()
    assert (len(local_hosts.running()), old.closed) == (2, False)

    old.finish("Finished on the old code.")
    assert (await desk.result(task)).message == "Finished on the old code."
    await until(lambda: [address.build for address in local_hosts.running()] == ["newer"])
    assert (old.closed, (await desk.get(task)).needs_resume) == (True, False)


async def test_if_the_host_dies_the_turn_is_cut_short_and_its_queue_held(desk, working, puppets, local_hosts):
    task, puppet = await working("First")
    puppet.ask_to_run("make")
    await desk.send(task, "Second")
    await local_hosts.end_all()

    cut = await desk.until(task, error_reason="server_stopped")
    assert (cut.queued_messages, cut.turn_requests, "host" in cut.error_message) == (1, [], True)
    await desk.call(lifecycle.ResumeTask(task_id=task.id))
    await until(lambda: puppets.prompts(task.id) == ["First", "Second"])


async def test_if_the_host_dies_no_task_at_rest_hides_that_its_programs_have_ended(desk, resting, local_hosts):
    agent, _ = await resting()
    terminal = await desk.create("", agent_type="terminal", command="read -p 'Name? ' name")
    await desk.until(terminal, stop_reason="terminal_prompt")
    await local_hosts.end_all()

    await desk.until(terminal, error_reason="server_stopped")
    assert "ended every process" in (await desk.said(agent))[-1][1]
