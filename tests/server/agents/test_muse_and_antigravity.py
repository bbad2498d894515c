"""What the conformance suite leaves out. Both are fakes."""

import json

import pytest

from cockpit_server.host.agents import events
from cockpit_server.host.agents.runtime import AgentError, Selection
from cockpit_server.protocol.agents import ApprovalMode
from tests.server.agents.subjects import subject


@pytest.fixture
def start_fake(start, agent):
    return lambda **options: start(program=list(subject(agent).fake), mode=ApprovalMode.ACCEPT_EDITS, **options)


@pytest.mark.parametrize("agent", ["muse"])
async def test_muse_takes_one_decision_for_a_whole_command(start_fake, machine):
    run = await start_fake()
    await run.send("[[shell: touch a; touch b]]")
    await run.runtime.deny((await run.next_request()).key, "Use the Makefile")
    assert "Use the Makefile" in await run.reply()
    assert not list(machine.workspace.iterdir())

    await run.send("[[shell: touch a; touch b]]")
    assert (await run.allow_next()).content.detail == "touch a; touch b"
    await run.reply()
    assert len(run.all(events.RequestRaised)) == 2
    assert (machine.workspace / "b").exists()

    items = [{"text": status, "status": status} for status in ("inProgress", "cancelled")]
    await run.send(f"[[tell: session/todoListChanged {json.dumps({'items': items})}]][[shell: touch c; echo so far]]")
    await run.allow_next()
    await run.reply()
    assert [(todo.text, todo.status) for todo in run.latest(events.TodosChanged).todos] == [
        ("inProgress", "in_progress")
    ]
    assert run.latest(events.ToolProgressed).output == "so far\n"
    assert dict(run.latest(events.ContextMeasured).use) == {"tokens": 1050, "limit": 200_000}


@pytest.mark.parametrize("agent", ["muse"])
async def test_muse_uses_a_contributor_model_only_when_it_is_chosen(start_fake):
    run = await start_fake()
    assert "model=scripted " in await run.ask("[[info]]")
    assert not run.all(events.Noted)

    for _ in range(2):
        assert "model=scripted-contributor " in await run.ask(
            "[[info]]", selection=Selection(model="scripted-contributor")
        )
    assert "model=new effort=None" in await run.ask("[[info]]", selection=Selection(model="new", effort="high"))
    contributor, unlisted = run.all(events.Noted)
    assert "contributor model" in contributor.text
    assert "does not list" in unlisted.text


@pytest.mark.parametrize("agent", ["muse"])
async def test_muse_is_followed_as_its_schema_says(start_fake):
    def approval(*stages):
        return f"[[approval: {json.dumps(stages)}]]"

    run = await start_fake()
    await run.runtime.compact(run.begin())
    assert (await run.ended()).outcome == "completed"
    assert "nothing to compact" in run.latest(events.Noted).text

    await run.ask("[[say: one]][[drop: 99]][[say: two]][[say: three]]")  # its end is dropped too
    assert run.texts(run.turn) == ["one", "two", "three"]
    assert [event.usage.input_tokens for event in run.all(events.TokensUsed)] == [1000]

    helper = {
        "itemId": "a",
        "kind": "subagent",
        "status": "completed",
        "objective": "Look",
        "result": {"summary": "Ok"},
    }
    retry = '[[tell: turn/retryScheduled {"reason": "overloaded"}]]'
    await run.ask(f"{retry}[[tell: item/completed {json.dumps({'item': helper})}]][[say: done]]")
    assert "overloaded" in run.latest(events.Noted).text
    assert (run.latest(events.ToolStarted).tool.subject, run.latest(events.ToolFinished).output) == ("Look", "Ok")

    network = {"subject": {"kind": "network", "host": "example.com"}}
    for stages in (
        [{"approvalId": "staged", "toolName": "fetch", **network}, network],
        [{"approvalId": "overtaken", **network}],
    ):
        await run.send(approval(*stages))
        await run.allow_next()
        assert await run.reply() == "decided"

    await run.set_mode(ApprovalMode.FULL_ACCESS)
    await run.send(approval({"approvalId": "new", "subject": {"kind": "screenTakeover"}}))
    assert (await run.allow_next()).content.needs_person
    await run.reply()
    assert len(run.all(events.RequestRaised)) == 3

    with pytest.raises(AgentError, match="speaks version 2"):
        await start_fake(environment={"FAKE_VERSION": "2"})


@pytest.mark.parametrize("agent", ["antigravity"])
async def test_antigravity_starts_again_for_a_change_and_keeps_the_conversation(start_fake):
    run = await start_fake()
    listed = {model.id: model.efforts for model in run.latest(events.ModelsListed).models}
    assert listed == {"auto-gemini-3": [], "other-low": ["low", "high"], "other-high": ["low", "high"], "plain": []}
    turn = await run.send("PELICAN [[sleep: 60]]")
    with pytest.raises(AgentError, match="between turns"):
        await run.set_mode(ApprovalMode.FULL_ACCESS)
    await run.runtime.cancel(turn)

    await run.ask("[[info]][[recall: PELICAN]]", selection=Selection(model="other-low", effort="high"))
    assert run.texts(run.turn) == ["INFO: model=other effort=high images=0", "RECALL: yes"]
    with pytest.raises(AgentError, match="chooses its own effort"):
        await run.send("Think", Selection(effort="high"))
    assert (await run.ended()).outcome == "failed"

    await run.send("[[refused]]")
    assert "may not use" in (await run.ended()).failure.message
    await run.send("[[error: usage-limit]]")
    assert (await run.ended()).failure.reason == "usage_limit"
    assert await run.ask("[[say: its results still tell of that]]")
    with pytest.raises(AgentError, match="Invalid model"):
        await run.send("Hello", Selection(model="unheard-of"))
    assert not run.all(events.Exited)

    with pytest.raises(AgentError) as raised:
        await start_fake(environment={"FAKE_SIGNED_OUT": "1"})
    assert raised.value.failure.reason == "signed_out"


@pytest.mark.parametrize("agent", ["muse"])
async def test_muse_trusts_a_folder_for_one_run_and_starts_without_trust(start_fake, machine):
    def has_flag(run):
        return any("--trust-workspace" in process.info["cmdline"] for process in run.processes())

    (machine.workspace / ".mcp.json").write_text("{}")
    (machine.workspace / "AGENTS.md").write_text("Mind the WALRUS.")
    assert has_flag(await start_fake())
    run = await start_fake(trusts_folder=False)
    assert not has_flag(run)
    assert await run.ask("[[recall: WALRUS]]") == "RECALL: yes"

    (machine.home / ".config/muse").mkdir()
    (machine.home / ".config/muse/trust.json").write_text(json.dumps({"projects": {str(machine.home): "trusted"}}))
    with pytest.raises(AgentError, match="cockpit trust"):
        await start_fake(trusts_folder=False)


@pytest.mark.parametrize("agent", ["antigravity"])
async def test_antigravity_is_kept_only_from_an_untrusted_folder_with_something_to_run(start_fake, machine):
    (machine.workspace / ".agents/skills").mkdir(parents=True)
    await start_fake(trusts_folder=False)
    (machine.workspace / ".agents/hooks.json").write_text("{}")
    with pytest.raises(AgentError, match=f"hooks.json.*cockpit trust {machine.workspace}"):
        await start_fake(trusts_folder=False)
