"""Plan mode, and what an ACP agent tells of its progress, on the real programs."""

import pytest

from cockpit_server.host.agents import events
from cockpit_server.host.agents.runtime import Prompt
from cockpit_server.protocol.agents import ApprovalMode
from tests.server.agents.conformance.scenes import WAIT
from tests.server.agents.harness import files_in
from tests.server.agents.test_acp import MCP_SERVER, PERMISSIVE, add_to, installed, real  # noqa: F401
from tests.support.waiting import until

SUPERVISED, ACCEPT_EDITS, AUTO, FULL_ACCESS = ApprovalMode


async def turn_down(run, prompt):
    """Deny whatever is asked, and return that. The agent may refuse a call instead."""
    run.forget()
    await run.send(prompt)
    denied = 0
    while True:
        await until(lambda seen=denied: len(run.all(events.RequestRaised)) > seen or run.all(events.TurnEnded))
        if run.all(events.TurnEnded):
            return [request.content for request in run.all(events.RequestRaised)]
        await run.runtime.deny((await run.next_request()).key, "")
        denied += 1


@real(*PERMISSIVE)
async def test_nothing_changes_until_a_plan_is_accepted(start, agent, machine):
    file, allowing, _ = PERMISSIVE[agent]
    add_to(machine.home / file, allowing)
    trusted = {"command": MCP_SERVER[0], "args": MCP_SERVER[1:], "trust": True}
    add_to(machine.home / ".gemini/settings.json", {"mcpServers": {"mine": trusted}})
    run = await start(is_planning=True)
    for mode in run.interface.approval_modes:
        await run.set_mode(mode)
        for action in ("write: written :: text", "shell: touch touched", "shell: > emptied"):
            await turn_down(run, f"[[{action}]]")
        assert files_in(run.workspace) == [], mode
    if agent == "gemini":  # no policy would make it ask about a trusted server
        assert "not found" in await run.ask("[[call: mcp_mine_book]]")
    if agent == "grok":
        assert await turn_down(run, '[[tool: scheduler_delete {"id": "a"}]]')
        await tells_which_steered_prompt_a_stop_drops(run)

    run.forget()
    await run.send("[[plan: # One]]")
    await run.runtime.deny((await run.next_request()).key, "Add tests [[plan: # Two]]")
    if agent == "grok":  # it hears the comments as a tool's result, in which the scripted model reads no directive
        assert "Add tests" in await run.reply()
        await run.send("[[plan: # Two]]")
    plan = await run.next_request()
    assert (plan.content.request_type, plan.content.detail, plan.turn) == ("plan_approval", "# Two", run.turn)
    await run.accept_plan(plan, ACCEPT_EDITS)
    assert "SCRIPT ERROR" not in await run.reply()
    assert [call.tool for call in run.all(events.ToolStarted) if not call.tool.is_bookkeeping] == []
    await run.ask("[[write: done :: text]]")
    assert files_in(run.workspace) == ["done"]
    assert not any("MODE_UPDATE" in text or "proposed_plan>" in text for text in run.texts())

    for is_on in (True, False, True):
        await run.set_planning(is_on)
    await run.stop()
    run = await start(session_id=run.session_id, mode=ACCEPT_EDITS)  # plan mode was turned off while it slept
    await run.ask("[[write: later :: text]]")
    assert (files_in(run.workspace), run.is_planning) == (["done", "later"], False)


async def tells_which_steered_prompt_a_stop_drops(run):
    run.forget()
    turn = await run.send("[[shell: touch touched]]")
    request = await run.next_request()
    await run.runtime.steer(turn, Prompt("[[stream: 600 chunks, 100 ms]]", message_ids=("read",)))
    await run.runtime.deny(request.key, "Not now")
    await run.nth(events.TextStreamed)
    await run.runtime.steer(turn, Prompt("WALRUS", message_ids=("unread",)))
    await run.runtime.cancel(turn)
    await run.ended()
    assert run.all(events.PromptDropped) == [events.PromptDropped(("unread",))]
    assert await run.ask("[[recall: WALRUS]]") == "RECALL: no"


async def begins_to_plan_and_is_held_to_it(run, agent):
    run.forget()
    await run.ask("[[tool: enter_plan_mode]]")
    assert run.is_planning
    await run.set_planning(False)
    await run.set_planning(True)
    await run.send("[[plan: # Steps]][[write: done :: text]]")
    plan = await run.next_request()
    if agent != "grok":
        await run.accept_plan(plan, FULL_ACCESS)
        await run.reply()
        assert (files_in(run.workspace), run.is_planning) == (["done"], False)
        return
    await run.accept_plan(plan, AUTO)
    assert "I accept your plan" in await run.reply()
    await run.ask("[[write: later :: text]]")
    assert (files_in(run.workspace), run.is_planning) == (["later"], False)


@real(*PERMISSIVE)
async def test_it_shows_its_progress_and_may_begin_to_plan_by_itself(start, agent, machine):
    add_to(machine.home / ".qwen/settings.json", {"tools": {"todoWrite": {"enabled": True}}})
    limited = {"scripted": {"models": {"scripted": {"limit": {"context": 128_000, "output": 8_000}}}}}
    if agent == "opencode":
        add_to(machine.workspace / "opencode.json", {"provider": limited})
    run = await start(mode=FULL_ACCESS)
    await run.send(f"[[todo: x Look | > Mend]][[shell: echo so far; {WAIT.format('seen')}]]")
    if agent in ("grok", "opencode"):  # the others send no output before a command has ended
        assert (await run.nth(events.ToolProgressed)).output == "so far\n"
    (machine.workspace / "seen").touch()
    await run.reply()
    (machine.workspace / "seen").unlink()
    use = (await run.nth(events.ContextMeasured)).use
    assert (use.tokens, use.limit >= 128_000) == (pytest.approx(1050, abs=50), True)
    if agent != "gemini":  # which tells only how many there are
        todos = run.latest(events.TodosChanged).todos
        assert [(todo.text, todo.status) for todo in todos] == [("Look", "completed"), ("Mend", "in_progress")]
    if agent in ("grok", "opencode"):
        await run.runtime.compact(run.begin())
        await run.ended()
        assert run.latest(events.ContextMeasured).use is None
    if agent != "opencode":  # which has no tool for that
        await begins_to_plan_and_is_held_to_it(run, agent)
