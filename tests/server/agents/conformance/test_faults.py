"""Two runs of each agent side by side: each keeps what is its own, whatever becomes of the other."""

import asyncio
import uuid
from contextlib import suppress

import psutil
import pytest

from cockpit_server.host.agents import events
from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.host.agents.wire import process
from cockpit_server.protocol import limits
from cockpit_server.protocol.agents import ApprovalMode, Capability
from tests.server.agents.conformance.scenes import permit
from tests.server.agents.conformance.tampering import tamper_with
from tests.support.waiting import until

pytestmark = pytest.mark.timeout(600)

LONGER_THAN_AN_ARGUMENT = "x " * 70_000


async def is_itself(run, word, model_name):
    """It knows its own word and not its neighbour's, and has its own model, mode and system prompt."""
    run.forget()
    file = f"{word}-{len(run.launch.session_id or '')}.txt"
    await run.send(f"[[reset]][[write: {file} :: text]][[info]]")
    if run.launch.approval_mode is ApprovalMode.SUPERVISED:
        await run.allow_next()
    info = await run.reply()
    assert (run.workspace / file).exists()
    assert len(run.all(events.RequestRaised)) == (run.launch.approval_mode is ApprovalMode.SUPERVISED)
    if model_name:
        assert (f"model={model_name}" in info) == (word == "first")

    answers = {f"FROM-{name}": name == word for name in ("first", "second")} | {"ZEBRA": bool(run.launch.system_prompt)}
    for asked, is_known in answers.items():
        assert await run.ask(f"[[recall: {asked}]]") == f"RECALL: {'yes' if is_known else 'no'}"
    assert not run.all(events.TurnStarted)


async def asks_again_in_each_life(run):
    """The agent remembers no approval."""
    if run.launch.approval_mode is ApprovalMode.SUPERVISED:
        run.forget()
        await run.send("[[shell: mkdir -p often]]")
        request = await run.next_request()
        await run.runtime.allow(request.key)
        await run.reply()


async def gets_a_long_prompt_whole(run, word):
    ending = f"[[recall: FROM-{word}]]"
    assert await run.ask(f"FROM-{word} {'padding ' * 1000}{ending}") == "RECALL: yes"
    assert run.texts() == ["RECALL: yes"]


async def outlives_junk_and_a_flood(run, caplog):
    await run.tampered.complain(b"x" * 5 * limits.MIB)
    await run.tampered.print(b'\n[1]\n\xff\xfe\n{"unheard": "of"}\n' + b"[" * 100_000 + b"\nUpdate available!\n")
    await until(lambda: "Update available!" in caplog.text)
    assert await run.ask("[[say: still here]]") == "still here"


async def dies_in_mid_message(run):
    await run.send("[[shell: touch dying; sleep 600]]")
    await permit(run)
    await until(lambda: run.processes("sleep"))
    await run.tampered.print(b'{"type": "half of a mess')
    run.tampered.process.kill()
    assert (await run.nth(events.Exited)).exit_code == -9
    assert not run.all(events.TurnEnded, run.turn)


async def is_stopped_for_a_huge_line(run):
    # Far past the limit, since a line of the agent's own may land in the middle and split it.
    with suppress(BrokenPipeError):
        await run.tampered.print(b"x" * 10 * limits.AGENT_LINE_BYTES + b"\n")
    assert "more than 2 MiB" in (await run.nth(events.Exited)).output


async def hangs_without_holding_up_its_caller(run, monkeypatch):
    for frozen in run.processes():
        with suppress(psutil.NoSuchProcess):
            frozen.suspend()
    monkeypatch.setattr(process, "CALL_SECONDS", 0.05)
    monkeypatch.setattr("cockpit_server.host.agents.wire.runtime.CONFIRMATION_SECONDS", 0.05)
    async with asyncio.timeout(40):
        with suppress(AgentError):
            await run.send("[[say: unheard]]")
    assert not run.texts(run.turn)


async def leaves_nothing_behind(*runs):
    await asyncio.gather(*(run.stop() for run in runs))
    await until(lambda: not any(run.processes() for run in runs))


async def test_two_runs_fail_and_resume_side_by_side(start, usual, subject, interface, modes, caplog, monkeypatch):
    monkeypatch.setattr(limits, "AGENT_LINE_BYTES", 2 * limits.MIB)
    model, model_name = subject.other_model or (subject.model, None)
    first = usual | {"selection": usual["selection"].model_copy(update={"model": model})}
    second = usual | {"mode": ApprovalMode.ACCEPT_EDITS if ApprovalMode.ACCEPT_EDITS in modes else modes[-1]}
    if Capability.SYSTEM_PROMPT in interface.capabilities:
        second["system_prompt"] = f"{LONGER_THAN_AN_ARGUMENT}ZEBRA"

    async def begin(word, options):
        run = await start(**options, prepare=tamper_with)
        await gets_a_long_prompt_whole(run, word)
        await is_itself(run, word, model_name)
        return run

    async def resume(word, options, earlier):
        run = await start(**options, session_id=earlier.session_id, storage=earlier.launch.storage)
        assert not run.all(events.TextFinished | events.ToolStarted | events.TokensUsed | events.TurnEnded)
        await is_itself(run, word, model_name)
        assert run.session_id == earlier.session_id
        return run

    one, two = await asyncio.gather(begin("first", first), begin("second", second))
    await asks_again_in_each_life(one)
    await dies_in_mid_message(one)
    await outlives_junk_and_a_flood(two, caplog)
    await is_stopped_for_a_huge_line(two)
    await leaves_nothing_behind(one, two)

    one, two = await asyncio.gather(resume("first", first, one), resume("second", second, two))
    await asks_again_in_each_life(one)
    await hangs_without_holding_up_its_caller(one, monkeypatch)
    await leaves_nothing_behind(one, two)


async def test_an_unknown_session_is_reported_as_lost(start, usual):
    with pytest.raises(AgentError) as raised:
        await start(**usual, session_id=str(uuid.uuid4()))
    assert raised.value.failure.reason == "session_lost"
    await start.runs[0].stop()
    assert not start.runs[0].all(events.Exited)
