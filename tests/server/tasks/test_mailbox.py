import asyncio

from cockpit_server.host.agents import events
from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.protocol import limits
from cockpit_server.protocol.operations.lifecycle import CompleteTask, RemoveTask, RestoreTask, ResumeTask
from cockpit_server.protocol.operations.messages import EditMessage, ListQueue, RemoveMessage, SendMessage, SteerMessage
from cockpit_server.protocol.operations.reading import WaitForReport
from cockpit_server.protocol.tasks import ErrorReason, WaitingReason
from tests.support.waiting import until


async def finish_turns(puppets, task, count):
    for _ in range(count):
        puppet = await puppets.prompted(task.id)
        puppet.finish(f"Answer to {puppet.prompts[-1]}")


async def test_messages_wait_their_turn_and_can_be_edited_or_removed_until_then(desk, working, puppets):
    task, _ = await working("one")
    two, three, _ = [await desk.send(task, text) for text in ("two", "three", "four")]
    await desk.call(EditMessage(task_id=task.id, message_id=two.id, text="TWO"))
    await desk.call(RemoveMessage(task_id=task.id, message_id=three.id))
    assert [message.text for message in (await desk.get(task)).queue] == ["TWO", "four"]

    await finish_turns(puppets, task, 3)
    assert puppets.prompts(task.id) == ["one", "TWO", "four"]
    assert [receipt for _, receipt in await desk.receipts(task)] == [
        "received",
        "received",
        "undeliverable",
        "received",
    ]
    too_late = await desk.refusal(EditMessage(task_id=task.id, message_id=two.id, text="2"))
    assert (too_late.code, too_late.exit_status) == ("message_not_queued", 3)


async def test_a_wait_is_tied_to_the_turn_of_its_own_message(desk, working, puppets):
    task, _ = await working("one")
    _, three = [await desk.send(task, text) for text in ("two", "three")]
    waiter = asyncio.create_task(desk.wait(task, message_id=three.id))
    await finish_turns(puppets, task, 3)
    assert (await waiter).report.message == "Answer to three"


async def test_a_plain_wait_gives_the_latest_report_at_rest_and_never_a_stale_one(desk, resting, puppets):
    task, _ = await resting()
    assert (await desk.wait(task, timeout=0)).report.message == "Done."
    assert (await desk.wait(task, since=1, timeout=0)).timeout

    await desk.send(task, "more")
    timed_out = await desk.wait(task, timeout=0)
    assert (timed_out.timeout, timed_out.report, timed_out.task.status) == (True, None, "running")
    await finish_turns(puppets, task, 1)
    assert (await desk.wait(task)).report.message == "Answer to more"
    assert (await desk.wait(task, since=0)).report.message == "Done."


async def test_a_waiter_gets_a_definite_result_when_its_message_or_task_goes(desk, working):
    task, _ = await working()
    withdrawn, dropped = [await desk.send(task, text) for text in ("withdrawn", "dropped")]
    waiters = [asyncio.create_task(desk.wait(task, message_id=message.id)) for message in (withdrawn, dropped)]
    beyond = asyncio.create_task(desk.refusal(WaitForReport(task_id=task.id, since=99)))

    await desk.call(RemoveMessage(task_id=task.id, message_id=withdrawn.id))
    result = await waiters[0]
    assert (result.timeout, result.report, result.message.receipt) == (False, None, "undeliverable")
    await desk.call(CompleteTask(task_id=task.id))
    assert (await waiters[1]).report.status == "completed"
    await desk.call(RemoveTask(task_id=task.id))
    assert (await beyond).code == "task_not_found"


async def test_steering_joins_the_running_turn_ahead_of_the_queue(desk, working, puppets):
    task, puppet = await working("one")
    queued, promoted = [await desk.send(task, text) for text in ("queued", "promoted")]
    steered = await desk.send(task, "steered", steer=True)
    await desk.call(SteerMessage(task_id=task.id, message_id=promoted.id))
    assert (steered.receipt, steered.turn_id) == ("received", puppet.turn)

    await finish_turns(puppets, task, 2)
    assert puppet.prompts == ["one", "steered", "promoted", "queued"]
    assert (await desk.wait(task, message_id=steered.id)).report.seq == 1
    assert (await desk.wait(task, message_id=queued.id)).report.seq == 2


async def test_a_steer_that_the_agent_refuses_starts_the_next_turn(desk, working, puppets):
    async def refuse(turn, prompt):
        raise AgentError("No turn to steer")

    task, puppet = await working("one")
    puppet.steer = refuse
    assert (await desk.send(task, "late", steer=True)).receipt == "queued"
    await finish_turns(puppets, task, 2)
    assert puppet.prompts == ["one", "late"]


async def test_a_failure_holds_the_queue_until_somebody_acts(desk, working, puppets):
    task, puppet = await working("one")
    behind = await desk.send(task, "two")
    puppet.finish(failure=events.Failure(ErrorReason.USAGE_LIMIT, "Limit reached", window="5h"))
    waited = await desk.wait(task, message_id=behind.id)
    assert (waited.report.error_reason, waited.message.receipt) == ("usage_limit", "queued")

    limited = await desk.get(task)
    assert (limited.status, limited.stop_reason) == ("waiting_confirmation", "usage_limit")
    assert (limited.usage_limit_attribution.window, limited.ready_for_next_prompt) == ("5h", False)
    await desk.restart()
    assert (await desk.call(ListQueue(task_id=task.id))).held
    assert (await desk.get(task)).phase == "limited"

    await desk.call(ResumeTask(task_id=task.id))
    await finish_turns(puppets, task, 1)
    assert puppets.prompts(task.id) == ["one", "two"]
    assert (await desk.get(task)).usage_limit_attribution is None


async def test_a_message_waits_behind_a_menu_and_picks_nothing(desk, resting, puppets):
    task, puppet = await resting("one")
    puppet.emit(events.MenuChanged(WaitingReason.TERMINAL_PROMPT))
    at_menu = await desk.get(task)
    assert (at_menu.stop_reason, at_menu.ready_for_next_prompt) == ("terminal_prompt", False)
    await desk.send(task, "Fix the tests")
    assert (await desk.receipts(task))[-1] == ("Fix the tests", "queued")
    assert (puppet.prompts, puppet.calls, (await desk.get(task)).turn_id) == (["one"], [], None)

    puppet.emit(events.MenuChanged(None))
    assert (await puppets.prompted(task.id)).prompts == ["one", "Fix the tests"]


async def test_restoring_a_completed_task_brings_back_its_queue(desk, working, puppets):
    task, _ = await working("one")
    await desk.send(task, "two")
    await desk.call(CompleteTask(task_id=task.id))
    assert (await desk.refusal(SendMessage(task_id=task.id, text="three"))).code == "task_completed"
    assert await desk.receipts(task) == [("one", "received"), ("two", "undeliverable")]

    await desk.call(RestoreTask(task_id=task.id))
    await finish_turns(puppets, task, 1)
    assert puppets.prompts(task.id) == ["one", "two"]


async def test_a_completed_task_still_gives_its_last_answer_and_a_restored_one_its_true_status(desk, resting):
    task, _ = await resting()
    await desk.call(CompleteTask(task_id=task.id))
    completed = (await desk.wait(task)).report
    await desk.call(RestoreTask(task_id=task.id))
    restored = (await desk.wait(task)).report
    assert (completed.status, completed.message) == ("completed", "Done.")
    assert (restored.status, restored.message) == ("waiting_confirmation", "Done.")


async def test_a_repeated_send_key_sends_once_even_across_a_crash(desk, working):
    task, _ = await working("one")
    first, second = await asyncio.gather(*(desk.send(task, "two", send_key="k") for _ in range(2)))
    await desk.crash()
    third = await desk.send(task, "two", send_key="k")
    assert first.id == second.id == third.id
    assert [text for text, _ in await desk.receipts(task)] == ["one", "two"]


async def test_a_full_queue_refuses_more(desk, working, monkeypatch):
    monkeypatch.setattr(limits, "QUEUED_MESSAGES", 2)
    task, _ = await working()
    for text in "ab":
        await desk.send(task, text)
    assert (await desk.refusal(SendMessage(task_id=task.id, text="c"))).code == "task_queue_full"


async def test_twenty_agents_that_get_ready_in_any_order_each_get_their_own_prompt_whole(desk, puppets):
    gates = {}
    puppets.before_start = lambda puppet: gates.setdefault(puppet.task_id, asyncio.Event()).wait()
    prompts = [f"{number}:" + f"é{number}\n" * (500 + 70 * number) for number in range(20)]
    tasks = await asyncio.gather(*map(desk.create, prompts))
    await until(lambda: len(gates) == 20)
    for task in tasks[::-2] + tasks[::2]:
        gates[task.id].set()
        await puppets.prompted(task.id)

    assert [puppets.prompts(task.id) for task in tasks] == [[prompt] for prompt in prompts]
