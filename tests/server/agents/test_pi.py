"""What only Pi does."""

import json
import sys
from datetime import UTC, datetime, timedelta

import pytest

from cockpit_server.host.agents import events
from cockpit_server.host.agents.pi import conversation, settings
from cockpit_server.host.agents.runtime import AgentError, Prompt, Selection
from cockpit_server.protocol.agents import ApprovalMode, Equipment
from tests.server.agents import form_server
from tests.server.agents.harness import Run
from tests.support import agent_homes
from tests.support.waiting import until

OWN_EXTENSION = """
export default function (pi) {
  pi.registerCommand("deploy", {
    description: "Ship it",
    handler: async (_, { ui }) =>
      ui.notify(`${await ui.select("Where?", ["test", "live"])} ${await ui.confirm("Sure?")}`),
  });
  pi.registerCommand("hurry", {
    handler: async (_, { ui }) => {
      const content = `Confirmed: ${await ui.confirm("Quick!", "", { timeout: 1 })}`;
      pi.sendMessage({ customType: "verdict", content, display: true });
    },
  });
  pi.registerCommand("switch", {
    handler: async (_, context) => void (await pi.setModel(context.modelRegistry.find("scripted", "other"))),
  });
  pi.registerCommand("afresh", { handler: async (_, context) => void (await context.newSession()) });
  pi.on("tool_call", ({ toolName }) => (toolName === "find" ? { block: true, reason: "Not here" } : undefined));
  pi.on("tool_result", ({ toolName }) => {
    if (toolName === "ls") throw new Error("Oops");
  });
  pi.registerTool({
    name: "read", label: "Read", description: "Not Pi's own", parameters: { type: "object", properties: {} },
    execute: async () => ({ content: [], details: {} }),
  });
}
"""
PLANTED_EXTENSION = 'export default (pi) => pi.registerCommand("planted", { handler() {} });'


@pytest.fixture
def agent():
    agent_homes.require("pi")
    return "pi"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


def configure(machine, name, change):
    path = machine.home / ".pi/agent" / name
    write(path, change(json.loads(path.read_text())))


def commands(run):
    return {command.name for command in run.latest(events.CommandsListed).commands} & {"deploy", "planted"}


async def test_extensions_work_where_they_are_wanted_and_trusted(start, machine):
    write(machine.home / ".pi/agent/extensions/own.js", OWN_EXTENSION)
    write(machine.workspace / ".pi/extensions/planted.js", PLANTED_EXTENSION)
    configure(machine, "settings.json", lambda own: own | {"defaultProjectTrust": "always"})
    assert commands(await start(trusts_folder=False)) == {"deploy"}
    assert commands(await start(equipment=Equipment(extensions=False))) == set()

    run = await start()
    assert commands(run) == {"deploy", "planted"}
    await run.send("/deploy")
    for question, answer in [("Where?", "live"), ("Sure?", "Yes")]:
        request = await run.next_request()
        assert request.content.questions[0].question == question
        await run.runtime.answer(request.key, {"q1": [answer]})
    assert (await run.ended()).outcome == "completed"
    assert run.all(events.Noted) == [events.Noted("live true")]

    await run.send("/deploy")
    await run.runtime.cancel(run.turn)
    assert (await run.ended()).outcome == "interrupted"

    assert (await run.ended(await run.send("/hurry"))).outcome == "completed"
    await until(lambda: run.latest(events.Noted).text == "Confirmed: false")

    run.forget()
    await run.ask('[[tool: find {"pattern": "a"}]][[tool: ls {"path": "absent"}]]')
    blocked, failed = run.all(events.ToolFinished)
    assert (blocked.status, blocked.output, failed.status) == ("denied", "Not here", "failed")
    assert run.latest(events.Noted).text.endswith("own.js failed: Oops")

    await run.ended(await run.send("/switch"))
    assert (await run.nth(events.SelectionChanged)).model == "scripted/other"
    assert "model=other " in await run.ask("[[info]]", selection=Selection(model="scripted/other"))
    assert "model=scripted " in await run.ask("[[info]]")
    assert len(run.all(events.SelectionChanged)) == 1
    first = run.session_id
    await run.ended(await run.send("/afresh"))
    await run.ask("Hello")
    assert run.session_id != first

    run.forget()
    await run.send("[[tool: read]]")
    assert (await run.next_request()).content.action == "use read"


async def test_accept_edits_judges_the_file_that_would_really_be_written(start, machine):
    (machine.workspace / "way-out").symlink_to(machine.home)
    write(machine.workspace / ".pi/settings.json", "{")
    run = await start(mode=ApprovalMode.ACCEPT_EDITS)
    assert "Invalid settings file" in run.latest(events.Noted).text
    assert "way-out" in await run.ask('[[tool: ls {"path": "."}]]')
    for path, real in [
        ("way-out/a", machine.workspace / "way-out/a"),
        ("@../a", machine.home / "a"),
        ("~/a", machine.home / "a"),
        (".git/hooks/pre-commit", machine.workspace / ".git/hooks/pre-commit"),
    ]:
        await run.send(f"[[tool: write {json.dumps({'path': path, 'content': path})}]]")
        assert (await run.allow_next()).content.detail == str(real)
        await run.reply()
        assert real.read_text() == path

    await run.send("[[shell: echo one; echo two; sleep 600]]")
    await run.allow_next()
    await until(lambda: ("one\ntwo\n", True) in [(one.output, one.is_whole) for one in run.all(events.ToolProgressed)])


async def test_the_fast_tier_cost_mcp_and_endings(start, machine):
    def as_openai(own):
        return {"providers": {"openai": own["providers"]["scripted"]}}

    configure(machine, "models.json", as_openai)
    configure(
        machine, "settings.json", lambda own: own | {"defaultProvider": "openai", "compaction": {"enabled": False}}
    )
    write(machine.home / ".pi/agent/extensions/pi-codex-fast.json", {"enabled": False, "models": ["openai/scripted"]})
    script = f'echo "$AGI_COCKPIT_TASK_ID" > identity; exec {sys.executable} {form_server.__file__}'
    run = await start(
        environment={"AGI_COCKPIT_TASK_ID": "t1"},
        mcp_server=["sh", "-c", script],
        equipment=Equipment(denied_tools=["task"], extensions=False),
    )
    assert "tier=None" in await run.ask("[[info]]")
    assert all(model.context_tokens for model in run.latest(events.ModelsListed).models)
    assert run.all(events.TokensUsed)[0].usage.cost_usd == pytest.approx(0.0015)
    assert "tier=priority" in await run.ask("[[info]]", selection=Selection(service_tier="fast"))
    assert "tier=None" in await run.ask("[[info]]", selection=Selection(model="openai/other", service_tier="fast"))
    assert [resolved.service_tier for resolved in run.all(events.ModelResolved)] == [None, "fast", None]

    await run.runtime.compact(run.begin())
    assert (await run.ended()).outcome == "completed"
    assert "Nothing to compact" in run.latest(events.Noted).text

    turn = await run.send("[[tool: mcp__cockpit__book]]")
    assert (await run.next_request()).content.action == "use mcp__cockpit__book"
    assert (machine.workspace / "identity").read_text() == "t1\n"
    await run.runtime.steer(turn, Prompt("UNREAD", message_ids=("msg_1",)))
    await run.runtime.cancel(turn)
    await run.ended()
    assert run.all(events.PromptDropped) == [events.PromptDropped(("msg_1",))]
    assert await run.ask("[[recall: UNREAD]]") == "RECALL: no"

    await run.send("[[error: context]]")
    assert (await run.ended()).failure.reason == "context_full"


async def test_it_does_not_start_without_the_extension_or_a_login(start, machine, monkeypatch):
    write(machine.root / "idle.js", "export default () => {};")
    with monkeypatch.context() as patch:
        patch.setattr(settings, "_EXTENSION", machine.root / "idle.js")
        patch.setattr("cockpit_server.host.agents.wire.runtime.CONFIRMATION_SECONDS", 0.05)
        with pytest.raises(AgentError, match="did not load Cockpit's extension"):
            await start()

    (machine.home / ".pi/agent/models.json").unlink()
    with pytest.raises(AgentError) as raised:
        await start(environment={name: None for name in machine.environment if name.endswith("_API_KEY")})
    assert raised.value.failure.reason == "signed_out"


@pytest.mark.parametrize("content", ['\ufeff{"models":\r\n["openai/a", "anthropic/b", 7]}\r\n', "{", "[]"])
def test_the_list_of_fast_models_as_users_save_it(machine, content):
    write(machine.home / ".pi/agent/extensions/pi-codex-fast.json", content)
    listed = settings.fast_models(machine.environment)
    assert listed == ["openai/a"] if "models" in content else "openai/gpt-5.5" in listed


def test_endings_that_the_scripted_model_does_not_imitate(machine):
    run = Run("pi", machine)
    run.runtime.turns.ensure()
    run.runtime.receive(
        {"type": "message_end", "message": {"role": "assistant", "content": [], "stopReason": "length"}}
    )
    run.runtime.receive({"type": "compaction_end", "reason": "threshold", "errorMessage": "Compaction failed"})
    cut, failed = run.all(events.Noted)
    assert ("limit of tokens" in cut.text, failed.text) == (True, "Compaction failed")


def test_limits_that_the_scripted_model_does_not_imitate():
    assert conversation.turn_failure('429 {"code":"insufficient_quota"}').window == "credits"
    limit = conversation.turn_failure("You have hit your ChatGPT usage limit (plus plan). Try again in ~90 min.")
    assert limit.reason == "usage_limit"
    assert timedelta(minutes=80) < limit.resets_at - datetime.now(UTC) <= timedelta(minutes=90)


@pytest.mark.parametrize(("trusts_folder", "read"), [(True, "PROJECT"), (False, "PERSONAL")])
async def test_a_system_prompt_is_added_to_the_users_own(start, machine, trusts_folder, read):
    write(machine.home / ".pi/agent/APPEND_SYSTEM.md", "PERSONAL_WORD")
    write(machine.workspace / ".pi/APPEND_SYSTEM.md", "PROJECT_WORD")
    run = await start(system_prompt="TASK_WORD", trusts_folder=trusts_folder)
    words = ("TASK", "PROJECT", "PERSONAL")
    assert [word for word in words if "yes" in await run.ask(f"[[recall: {word}_WORD]]")] == ["TASK", read]
