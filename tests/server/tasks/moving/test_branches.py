from pathlib import Path

from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.protocol.operations.lifecycle import CreateTask, RemoveTask, RetryStart
from cockpit_server.protocol.operations.messages import SendMessage
from tests.support.samples import PNG


def branch_of(task, **fields):
    return CreateTask(instruction="Review it", branch_from=task.id, **fields)


async def test_a_branch_has_the_history_and_outlives_its_source(desk, talked, puppets, machine):
    (image := machine.home / "shot.png").write_bytes(PNG)
    source, _ = await talked(media=[str(image)])
    before = await desk.get(source)
    branch = await desk.call(branch_of(source, agent_type="codex"))
    assert (branch.parent_master_id, branch.branch_origin.task_id) == (source.id, source.id)
    assert branch.directory == source.directory
    puppet = await puppets.prompted(branch.id)
    assert [entry.role for entry in puppet.launch.history] == ["system", "user", "tool", "assistant"]
    assert (await desk.said(branch))[-3:] == [
        ("assistant", "One test fails."),
        ("system", "Branched from Fix the login test, with Claude Code · 2 messages, 1 tool call, 1 image"),
        ("user", "Review it"),
    ]

    puppet.ask_to_run("make")
    assert (await desk.refusal(SendMessage(task_id=source.id, text="Me too"))).code == "branch_directory_busy"
    assert (await desk.refusal(branch_of(source))).code == "branch_directory_busy"
    assert await desk.get(source) == before
    await desk.call(RemoveTask(task_id=source.id))
    assert Path(puppet.launch.history[1].media[0]).read_bytes() == PNG


async def test_a_busy_source_is_stopped_only_when_told_and_the_same_agent_forks(desk, working, puppets):
    source, first = await working()
    await desk.send(source, "Later")
    assert (await desk.refusal(branch_of(source))).code == "branch_stop_confirmation_required"
    branch = await desk.call(branch_of(source, confirm_stop=True))
    launch = (await puppets.prompted(branch.id)).launch
    assert (launch.session_id, launch.forks, first.closed) == (first.session_id, True, True)
    stopped = await desk.get(source)
    assert (stopped.last_outcome, stopped.queued_messages, stopped.turn_id) == ("interrupted", 1, None)


async def test_a_retry_needs_fresh_consent_to_stop_the_source(desk, resting, puppets):
    async def fail(puppet):
        raise AgentError("No way.")

    source, _ = await resting()
    puppets.before_start = fail
    branch = await desk.call(branch_of(source, agent_type="codex"))
    await desk.until(branch, start_failed=True)
    puppets.before_start = None
    await desk.send(source, "More")
    await puppets.prompted(source.id)
    assert (await desk.refusal(RetryStart(task_id=branch.id))).code == "branch_stop_confirmation_required"
    await desk.call(RetryStart(task_id=branch.id, confirm_stop=True))
    assert (await puppets.prompted(branch.id)).prompts == ["Review it"]
    assert (await desk.get(source)).last_outcome == "interrupted"


async def test_refusals_create_nothing(desk, resting):
    source, _ = await resting("x" * 600_000)
    assert (await desk.refusal(branch_of(source, agent_type="pi"))).code == "agent_switch_failed"
    assert (await desk.refusal(branch_of(source, ui_mode="terminal"))).code == "branch_unsupported"
    assert (await desk.refusal(CreateTask(instruction="x", confirm_stop=True))).code == "option_conflict"
    assert (await desk.refusal(CreateTask(instruction="x", branch_from="task_0"))).code == "task_not_found"
