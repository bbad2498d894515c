"""Start, stop, restart, failures and crashes: in what order the queue arrives, and that it arrives once."""

import asyncio
from datetime import timedelta
from pathlib import Path

from cockpit_server.features.crews.supervisor import BACKOFF
from cockpit_server.host.agents.events import Failure
from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.protocol.operations import crews
from cockpit_server.protocol.operations.projects import CreateProject, DeleteProject
from cockpit_server.protocol.operations.reading import ListTasks
from cockpit_server.protocol.operations.turns import CompactThread, SetApprovalMode
from cockpit_server.protocol.tasks import ErrorReason
from tests.support.desk import APP
from tests.support.waiting import until


def is_restart(prompt):
    return prompt.startswith("<cockpit_notice>You have been restarted")


async def test_a_session_gets_its_standard_its_instructions_and_its_id_and_is_not_listed(desk, scout):
    await desk.call(crews.SetInstructions(crew="SCOUT", content="Speak like a pirate.\r\n"))
    await scout.send("Hello")
    launch = (await scout.prompted()).launch
    assert "You are Scout, a Crew" in launch.system_prompt
    assert launch.system_prompt.endswith("Speak like a pirate.\n")
    assert (launch.process_group.environment["AGI_COCKPIT_CREW_ID"], launch.approval_mode) == (scout.crew, "auto")
    assert (str(launch.process_group.directory), scout.prompts, await desk.call(ListTasks())) == (
        scout.home,
        ["Hello"],
        [],
    )


async def test_a_stop_ends_the_turn_and_keeps_the_queue_even_across_a_restart_of_the_server(desk, scout):
    for text in ("one", "two"):
        await scout.send(text)
    puppet = await scout.prompted()
    stopped = await desk.call(crews.StopCrew(crew="Scout"))
    assert (stopped.status.state, stopped.status.queue.queued, puppet.closed) == ("stopped", 1, True)
    await desk.call(crews.SendToCrew(crew="Scout", text="three"), APP)
    await desk.restart()
    assert (await desk.get(scout)).paused == "stopped"
    await desk.call(crews.StartCrew(crew="Scout"))
    assert [await scout.answer(), await scout.answer()] == ["two", "three"]


async def test_a_stop_while_the_agent_starts_loses_nothing(desk, scout, puppets):
    puppets.before_start = lambda _: asyncio.Event().wait()
    await scout.send("one")
    await until(lambda: puppets.started)
    await desk.call(crews.StopCrew(crew="Scout"))
    puppets.before_start = None
    await desk.call(crews.StartCrew(crew="Scout"))
    assert await scout.answer() == "one"


async def test_a_restart_comes_after_what_waited_and_before_what_follows(desk, scout, puppets):
    for text in ("running", "waiting"):
        await scout.send(text)
    old = await scout.prompted()
    for _ in range(2):
        assert (await desk.call(crews.RestartCrew(), scout.itself)).status.restarting
    await scout.send("later")
    for _ in range(4):
        await scout.answer()
    new = puppets.of(scout.id)
    assert (old.prompts, old.closed, new.launch.session_id) == (["running", "waiting"], True, None)
    assert (is_restart(new.prompts[0]), new.prompts[1:]) == (True, ["later"])
    assert not (await scout.status()).restarting


async def test_a_requested_restart_outlives_the_server(desk, scout, puppets):
    await scout.send("one")
    await scout.answer()
    await scout.send("two")
    await scout.prompted()
    await desk.call(crews.RestartCrew(crew="Scout"))
    await desk.crash()
    assert "Cockpit stopped during your last turn" in await scout.answer()
    assert is_restart(await scout.answer())
    assert (puppets.of(scout.id).launch.session_id, scout.prompts.count("two")) == (None, 1)


async def test_a_session_that_cannot_start_is_retried_later_and_later_or_at_once_by_a_restart(
    desk, scout, puppets, now
):
    async def refuse(_):
        raise AgentError("Not signed in.", ErrorReason.SIGNED_OUT)

    puppets.before_start = refuse
    await scout.send("one")
    for seconds in (30, 60):
        due = now() + timedelta(seconds=seconds)
        status = await scout.status(
            lambda status, due=due: status.delivery_retry and status.delivery_retry.retry_at == due
        )
        assert (status.delivery_retry.error, status.queue.queued) == ("Not signed in.", 1)
        now.time = due if seconds == 30 else now.time
    await desk.restart()
    assert len(puppets.started) == 2

    await desk.call(crews.RestartCrew(crew="Scout"))
    failed = await scout.status(lambda status: status.restart_error)
    assert (failed.restarting, failed.restart_error) == (False, "Not signed in.")
    puppets.before_start = None
    await desk.call(crews.RestartCrew(crew="Scout"))
    assert (is_restart(await scout.answer()), await scout.answer()) == (True, "one")
    healthy = await scout.status()
    assert (healthy.delivery_retry, healthy.restart_error, len(scout.prompts)) == (None, None, 2)
    assert [BACKOFF.delay_after(n) for n in (1, 5, 6, 10**6)] == [30, 480, 600, 600]


async def test_only_a_message_that_no_model_read_is_delivered_again(desk, scout):
    for text in ("one", "two"):
        await scout.send(text)
    (await scout.prompted()).finish(failure=Failure(ErrorReason.SIGNED_OUT, "Sign in."))
    await scout.status(lambda status: status.delivery_retry and status.queue.queued == 2)
    await desk.call(crews.RetryDelivery(crew="Scout"))
    (await scout.prompted()).finish(failure=Failure(ErrorReason.PROVIDER_ERROR, "Overloaded."))
    await scout.send("three")  # unlike a task's, its hold does not end with a new message
    held = await desk.call(crews.CheckCrew(crew="Scout"))
    assert (held.queue.queued, [request.text for request in held.unanswered]) == (2, ["one"])
    await desk.call(crews.RetryDelivery(crew="Scout"))
    await scout.answer()
    assert scout.prompts[:3] == ["one", "one", "two"]


async def test_a_delivery_that_a_kill_left_in_doubt_waits_for_the_owner(desk, scout, puppets):
    puppets.before_send = lambda _: asyncio.Event().wait()
    doubtful = await scout.send("one")
    await scout.prompted()
    await scout.send("two")
    puppets.before_send = None
    await desk.crash()
    assert await scout.answer() == "two"
    assert (await scout.status()).queue.unconfirmed == 1
    retry = crews.RetryDelivery(crew="Scout", message_id=doubtful.id)
    await desk.call(retry)
    assert (await scout.answer(), (await scout.status()).queue.unconfirmed) == ("one", 0)
    assert (await desk.refusal(retry)).code == "message_not_queued"


async def test_what_is_queued_during_a_compaction_arrives_once_and_in_order_after_a_kill(desk, scout):
    await desk.call(CompactThread(task_id=scout.id), APP)
    await scout.prompted()
    for key in ("a", "b", "c"):
        await desk.call(crews.SendToCrew(crew="Scout", text=key, send_key=key))
    await desk.crash()
    await desk.call(crews.SendToCrew(crew="Scout", text="a", send_key="a"))
    assert [await scout.answer() for _ in range(4)][1:] == ["a", "b", "c"]
    assert (await scout.status()).queue.queued == 0


async def test_another_agent_or_place_waits_for_the_turn_and_carries_the_conversation(desk, scout, puppets):
    project = await desk.call(CreateProject(name="Shop", folders=[str(desk.workspace)]))
    await scout.send("Before the restart")
    await desk.call(crews.RestartCrew(crew="Scout"))
    for _ in range(2):
        await scout.answer()
    await scout.send(long := "Remember the parrot. " * 100)
    old = await scout.prompted()
    changed = await desk.call(crews.UpdateCrew(crew="Scout", agent_type="codex", project="shop"))
    assert (changed.crew.agent.type, changed.status.restarting, old.closed) == ("codex", True, False)
    await scout.send("Next")
    old.finish("Noted.")
    assert await scout.answer() == "Next"
    launch = puppets.of(scout.id).launch
    carried = [entry.text for entry in launch.history]
    assert (launch.session_id, carried[-2:], "Before the restart" in carried) == (None, [long, "Noted."], False)
    assert (launch.process_group.directory, launch.extra_folders) == (desk.workspace, (Path(scout.home),))
    assert (await desk.create(caller=scout.itself, directory=None)).project_id == project.id

    await desk.call(DeleteProject(project="Shop"))
    await desk.until(scout, directory=scout.home, agent_type="codex")


async def test_a_mode_changes_only_if_the_running_session_takes_it(desk, scout):
    puppet = await scout.turn()
    await desk.call(SetApprovalMode(task_id=scout.id, approval_mode="supervised"), APP)
    await desk.call(crews.UpdateCrew(crew="Scout", model="small"))

    async def refuse(mode):
        raise AgentError("Not during a turn.")

    puppet.set_approval_mode = refuse
    refusal = await desk.refusal(crews.UpdateCrew(crew="Scout", name="Other", approval_mode="auto"))
    crew = (await scout.get()).crew
    assert (refusal.code, crew.name, crew.agent.approval_mode) == ("approval_mode_not_applied", "Scout", "supervised")
    puppet.finish()
    assert ((await scout.turn()) is puppet, puppet.selection.model) == (True, "small")


async def test_a_message_that_was_turned_away_just_before_a_kill_is_delivered_again(desk, scout, puppets, now):
    puppets.before_send = lambda _: asyncio.Event().wait()  # the refusal comes before the receipt
    for text in ("one", "two"):
        await scout.send(text)
    (await scout.prompted()).finish(failure=Failure(ErrorReason.USAGE_LIMIT, "Limit reached."))
    await scout.status(lambda status: status.delivery_retry)
    puppets.before_send = None
    await desk.crash()
    await scout.status(lambda status: (status.queue.queued, status.queue.unconfirmed) == (2, 0))
    await desk.crash()
    now.advance(days=-1)  # a clock that is set back does not prolong the wait
    assert [await scout.answer(), await scout.answer()] == ["one", "two"]
    await desk.restart()
    assert ((await scout.status()).queue.queued, scout.prompts[:3]) == (0, ["one", "one", "two"])


async def test_only_a_reset_that_the_agent_named_is_awaited_however_far_off(desk, scout, now):
    await scout.send("one")
    reset = now() + timedelta(days=3)
    (await scout.prompted()).finish(failure=Failure(ErrorReason.USAGE_LIMIT, "Limit reached.", resets_at=reset))
    await scout.status(lambda status: status.delivery_retry)
    await desk.restart()
    assert ((await scout.status()).delivery_retry.retry_at, scout.prompts) == (reset, ["one"])
    now.time = reset
    assert await scout.answer() == "one"


async def test_a_turn_goes_on_with_its_rights_when_only_the_server_is_killed(desk, scout):
    for speaker in ("owner", "nobody"):
        puppet = await scout.turn(speaker)
        await scout.send(f"after {speaker}")
        await desk.kill()
        await desk.start()
        renaming = crews.UpdateCrew(name="Renamed")
        if speaker == "owner":
            await desk.call(renaming, scout.itself)
        else:
            assert (await desk.refusal(renaming, scout.itself)).code == "owner_request_required"
        puppet.finish()
        await scout.answer()
    assert (scout.prompts, puppet.closed) == (["Hello", "after owner", "Hello", "after nobody"], False)


async def test_a_crew_carries_on_when_the_host_dies(desk, scout):
    await scout.send("one")
    await scout.prompted()
    await scout.send("two")
    await desk.hosts.end_all()
    assert "Cockpit stopped during your last turn" in await scout.answer()
    assert await scout.answer() == "two"


async def test_a_crew_waits_once_the_host_has_died_twice_in_a_row(desk, scout, now):
    await scout.send("one")
    for _ in range(2):
        await scout.prompted()
        await desk.hosts.end_all()
    await scout.status(lambda status: status.delivery_retry)
    await desk.restart()
    retry = (await scout.status()).delivery_retry
    assert len(scout.prompts) == 2
    now.time = retry.retry_at
    await scout.send("two")
    assert "Cockpit stopped during your last turn" in await scout.answer()
    assert await scout.answer() == "two"
