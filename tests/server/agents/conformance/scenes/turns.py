import asyncio
import copy

import pytest
from PIL import Image

from cockpit_server.host.agents import events
from cockpit_server.host.agents.runtime import AgentError, Prompt
from cockpit_server.protocol.agents import ApprovalMode, Capability
from cockpit_server.protocol.tasks import Usage
from tests.server.agents.conformance.scenes import WAIT, permit, scene
from tests.support.waiting import until


def streamed(run, whole):
    parts = [event for event in run.all(events.TextStreamed) if event.item == whole.item]
    assert {part.thinking for part in parts} == {whole.thinking}
    return "".join(part.text for part in parts)


@scene(essential=True)
async def text_is_streamed_then_finished(run):
    assert (await run.ask("[[stream: 3 chunks]]")).strip() == "chunk-1 chunk-2 chunk-3"
    (whole,) = run.all(events.TextFinished)
    assert streamed(run, whole) == whole.text
    assert not run.all(events.TurnStarted)


@scene()
async def thinking_is_told_from_text(run):
    assert await run.ask("[[think: Let me see]][[say: seen]]") == "seen"
    thought, _ = run.all(events.TextFinished)
    assert (thought.thinking, thought.text.strip()) == (True, "Let me see")
    assert streamed(run, thought).strip() == "Let me see"


@scene()
async def a_prompt_is_confirmed(run):
    assert await run.runtime.send(run.begin(), Prompt("[[say: heard]]"), run.launch.selection)
    assert await run.reply() == "heard"


@scene()
async def each_turn_counts_its_own_tokens(run):
    await run.ask("[[say: counted]]")
    usage = sum((event.usage for event in run.all(events.TokensUsed)), Usage())
    assert (usage.input_tokens, usage.output_tokens) == (1000, 50)


@scene(essential=True)
async def odd_text_arrives_whole(run):
    odd = "--help 'a' \"b\" $(c) 日本語 \u2028 🙂"
    assert await run.ask(odd) == f"ECHO: {odd}"


@scene(essential=True)
async def the_history_from_another_agent_reaches_the_model(run):
    if not run.interface.transplant:
        await run.runtime.send(run.begin(), Prompt("[[recall: HERON]]", history="User: HERON"), run.launch.selection)
        assert await run.reply() == "RECALL: yes"


@scene(Capability.IMAGES, essential=True)
async def an_image_reaches_the_model(run):
    image = run.machine.root / "square.png"
    Image.new("RGB", (64, 64)).save(image)  # Grok drops a tiny one
    assert "images=1" in await run.ask("[[info]]", images=(image,))


@scene(Capability.STEPS, essential=True)
async def each_answer_of_the_model_is_a_step(run):
    await run.send("[[shell: touch stepped]][[say: done]]")
    await permit(run)
    await run.reply()
    assert len(run.all(events.StepEnded, run.turn)) == 2


@scene(Capability.STEER, essential=True)
async def a_prompt_steered_into_text_is_answered_in_the_same_turn(run):
    gate = run.machine.root / "steered"
    turn = await run.send(f"[[stream: 3 chunks]][[wait: {gate}]]")
    await run.nth(events.TextStreamed)
    assert await run.runtime.steer(turn, Prompt("[[say: steered]]"))
    gate.touch()
    assert await run.reply() == "steered"

    with pytest.raises(AgentError, match="already ended"):
        await run.runtime.steer(turn, Prompt("TOOLATE"))
    assert await run.ask("[[recall: TOOLATE]]") == "RECALL: no"
    assert not run.all(events.TurnStarted)


@scene(Capability.STEER, essential=True)
async def a_prompt_steered_into_a_command_is_answered_in_the_same_turn(run):
    turn = await run.send(f"[[shell: touch steerable; {WAIT.format('steered')}]]")
    await permit(run)
    await until((run.workspace / "steerable").exists)
    assert await run.runtime.steer(turn, Prompt("[[say: steered]]"))
    (run.workspace / "steered").touch()
    assert await run.reply() == "steered"
    assert not run.all(events.TurnStarted)


@scene(Capability.CANCEL, essential=True)
async def cancel_ends_the_running_command(run):
    turn = await run.send("[[shell: touch sleeping; sleep 600]]")
    await permit(run)
    await until(lambda: run.processes("sleep"))

    await run.runtime.cancel(turn)
    assert (await run.ended()).outcome == "interrupted"
    await until(lambda: not run.processes("sleep"))
    assert await run.ask("[[reset]][[say: next]]") == "next"
    assert not run.all(events.ToolFinished, run.turn)


@scene(Capability.CANCEL, essential=True)
async def cancel_at_any_moment_gives_one_ending_and_no_earlier_answer(run):
    await run.ask("[[say: earlier]]")
    for moment in range(6):
        turn = run.begin()
        sending = asyncio.create_task(run.runtime.send(turn, Prompt("[[sleep: 60]]"), run.launch.selection))
        if moment == 5:
            await sending
        for _ in range(moment):
            await asyncio.sleep(0)
        await run.runtime.cancel(turn)
        await sending
        assert await run.ended() == events.TurnEnded(turn, "interrupted")
        assert not run.texts(turn)
    assert await run.ask("[[reset]][[say: later]]") == "later"
    assert not run.all(events.TurnStarted)


@scene(Capability.CANCEL, ApprovalMode.SUPERVISED, essential=True)
async def cancel_while_a_request_waits_runs_nothing(run):
    turn = await run.send("[[shell: touch cancelled]]")
    request = await run.next_request()
    await run.runtime.cancel(turn)
    assert (await run.ended()).outcome == "interrupted"

    with pytest.raises(AgentError, match="no longer waits"):
        await run.runtime.allow(request.key)
    assert await run.ask("[[reset]][[say: next]]") == "next"
    assert not (run.workspace / "cancelled").exists()


@scene(Capability.CANCEL, essential=True)
async def cancelling_a_turn_that_is_over_leaves_the_next_alone(run):
    old = await run.send("[[say: one]]")
    await run.ended()
    await run.send("[[sleep: 0.3]][[say: two]]")
    await run.runtime.cancel(old)
    assert await run.reply() == "two"


def overhear(run, kind):
    """The agent's messages from now on that give an event of this kind, and a function to deliver them again."""
    heard, receive = [], run.runtime.receive

    def overhearing(message):
        count = len(run.all(kind))
        receive(message)
        run.runtime.turns.settle()
        if len(run.all(kind)) > count:
            heard.append(copy.deepcopy(message))

    def repeat():
        for message in heard:
            receive(copy.deepcopy(message))
            run.runtime.turns.settle()

    run.runtime.receive = overhearing
    return heard, repeat


@scene(essential=True)
async def an_old_turns_messages_neither_begin_a_turn_nor_end_the_next(run):
    """Its ending is repeated only between turns, since some protocols tell endings apart by their order alone."""
    results, repeat_results = overhear(run, events.ToolFinished)
    _, repeat_ending = overhear(run, events.TurnEnded)
    await run.send("[[shell: touch old]][[say: old]]")
    await permit(run)
    await run.reply()
    del run.runtime.receive
    assert results
    repeat_results()
    repeat_ending()

    turn = await run.send(f"[[shell: touch newer; {WAIT.format('repeated')}]][[say: new]]")
    await permit(run)
    await until((run.workspace / "newer").exists)
    repeat_results()
    assert not run.all(events.TurnEnded, turn)
    (run.workspace / "repeated").touch()
    assert (await run.reply()).endswith("new")
    assert len(run.all(events.TurnEnded)) == 2
    assert not run.all(events.TurnStarted | events.GoalChanged)


@scene(Capability.IMPORT, essential=True)
async def a_stored_conversation_can_be_found_and_read(run):
    await run.ask("[[say: for the record]]")
    assert run.session_id in [found.session_id for found in await run.runtime.find_conversations()]

    async def last_entry():
        return (await run.runtime.read_conversation(run.session_id))[-1].text == "for the record"

    await until(last_entry)


@scene(Capability.COMPACT, essential=True)
async def compaction_is_a_turn(run):
    await run.ask("[[say: one]]")
    await run.runtime.compact(run.begin())
    assert await run.ended() == events.TurnEnded(run.turn, "completed")
    assert len(run.all(events.Compacted)) == 1
    assert await run.ask("[[recall: SCRIPTED SUMMARY]]") == "RECALL: yes"
    assert not run.all(events.TurnStarted)


@scene(Capability.GOAL, essential=True)
async def a_goal_ends_as_complete_or_blocked(run):
    for state in ("complete", "blocked"):
        objective = f"[[goal: {state}]]"
        await run.runtime.start_goal(run.begin(), objective, run.launch.selection)
        assert (await run.ended()).outcome == "completed"
        states = [event.goal.state for event in run.all(events.GoalChanged) if event.goal.objective == objective]
        assert (states[0], states[-1]) == ("active", state)
    assert not run.all(events.TurnStarted)
