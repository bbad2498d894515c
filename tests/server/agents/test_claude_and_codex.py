"""What these two have in common beyond the conformance suite."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from cockpit_server.host.agents import events
from cockpit_server.host.agents.runtime import AgentError, Prompt, Selection
from tests.server.agents.harness import files_in
from tests.server.agents.subjects import subject
from tests.support.waiting import until

# How each agent comes to ask for several commands at once: by sub-agents, or with a model that calls tools directly.
ASKING_AT_ONCE = {
    "claude": (None, '[[tool: Agent {"description": "Helper", "prompt": "[[shell: %s]]"}]]'),
    "codex": ("gpt-5.5", "[[shell: %s]]"),
}


async def test_requests_that_wait_together_are_decided_one_by_one(start, agent, machine):
    model, directive = ASKING_AT_ONCE[agent]
    run = await start(selection=Selection(model=model))
    await run.send("[[together]]" + "".join(directive % f"touch {name}" for name in "abc"))
    requests = [await run.next_request() for _ in range(3)]
    a, b, c = sorted(requests, key=lambda request: request.content.detail)

    await run.runtime.allow(b.key)
    await run.runtime.deny(a.key, "Not this one")
    with pytest.raises(AgentError, match="no longer waits"):
        await run.runtime.deny(b.key, "")
    await until((machine.workspace / "b").exists)
    assert not run.all(events.RequestWithdrawn)
    assert not run.all(events.TurnEnded)
    assert files_in(machine.workspace) == ["b"]

    await run.runtime.allow(c.key)
    await run.reply()
    assert files_in(machine.workspace) == ["b", "c"]


async def test_a_session_is_announced_once_it_survives_a_kill_and_resumes_with_a_new_system_prompt(start):
    first = await start(system_prompt="ZEBRA")
    assert not first.all(events.SessionOpened)
    await first.send("PELICAN [[sleep: 60]]")
    await first.nth(events.SessionOpened)
    first.processes()[0].kill()
    await first.nth(events.Exited)
    await first.stop()

    second = await start(session_id=first.session_id, system_prompt="OKAPI", storage=first.launch.storage)
    for word in ("PELICAN", "OKAPI"):
        assert await second.ask(f"[[reset]][[recall: {word}]]") == "RECALL: yes"


async def test_a_cancel_during_a_change_of_effort_and_then_a_usage_limit(start, agent):
    run = await start(environment=subject(agent).environment)
    for moment, effort in enumerate(["low", "high", "low"]):
        sending = asyncio.create_task(run.runtime.send(run.begin(), Prompt("[[sleep: 60]]"), Selection(effort=effort)))
        for _ in range(moment):
            await asyncio.sleep(0)
        await run.runtime.cancel(run.turn)
        await sending
        assert await run.ended() == events.TurnEnded(run.turn, "interrupted")

    await run.send("[[reset]][[error: usage-limit]]")
    failure = (await run.ended()).failure
    assert (failure.reason, failure.window) == ("usage_limit", "5h")
    assert timedelta(minutes=50) < failure.resets_at - datetime.now(UTC) <= timedelta(hours=1)

    if agent == "codex":
        failure = (await run.ended(await run.send("[[reset]][[error: spend-limit]]"))).failure
        assert (failure.reason, failure.window, failure.resets_at) == ("usage_limit", "credits", None)
