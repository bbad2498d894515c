"""What becomes of a program that breaks its protocol, hangs or dies."""

import asyncio
import shlex
import sys

import pytest

from cockpit_server.host.agents import events
from cockpit_server.host.agents.runtime import AgentError, Prompt, Selection
from cockpit_server.host.agents.wire import process, runtime
from cockpit_server.protocol import limits
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.operations.settings import SetSetting
from tests.server.agents import fake_agent
from tests.support.waiting import until


@pytest.fixture
def start_fake(start, agent):
    return lambda: start(program=[sys.executable, "-IS", fake_agent.__file__, agent])


async def test_junk_and_nonsense_are_logged_and_skipped(start_fake, caplog):
    run = await start_fake()
    junk = r"b'Update available!\n\n[1]\n\xff\xfe\n' + b'[' * 100_000 + b'\n'"
    assert await run.ask(f"agent.write_bytes({junk}); agent.say_nonsense(); agent.say('ok'); agent.finish()") == "ok"
    assert "Update available!" in caplog.text
    assert "not understood" in caplog.text


async def test_text_keeps_its_separators_and_loses_only_lone_surrogates(start_fake):
    run = await start_fake()
    raw = "import json; agent.write = lambda m: agent.write_bytes(json.dumps(m, ensure_ascii=False).encode() + b'\\n')"
    assert await run.ask(r"agent.say('a\ud83d b\udc00 \U0001f642'); agent.finish()") == "a? b? 🙂"
    assert await run.ask(raw + r"; agent.say('a\u2028b\x85c'); agent.finish()") == "a\u2028b\x85c"


async def test_an_unknown_request_gets_an_error_reply(start_fake):
    run = await start_fake()
    assert "cannot answer" in await run.ask("agent.say(agent.ask_unknown()); agent.finish()")
    assert not run.all(events.RequestRaised)


async def test_late_events_keep_their_own_turn(start_fake):
    run = await start_fake()
    old = await run.send("agent.start_tool(); agent.finish(); agent.finish(); agent.say('late')")
    await run.nth(events.TextFinished)
    assert await run.ask("agent.finish_tool(); agent.say('new'); agent.finish()") == "new"
    assert run.texts(old) == ["late"]
    assert [event.turn for event in run.all(events.ToolFinished)] == [old]
    assert not run.all(events.TurnStarted)


@pytest.mark.parametrize("agent", ["codex"])
async def test_an_old_turns_ending_does_not_end_the_next(start_fake):
    run = await start_fake()
    await run.ask("agent.say('old'); agent.finish()")
    await run.send("agent.finish(run=1); agent.say('still working')")
    await run.nth(events.TextFinished, turn=run.turn)
    assert not run.all(events.TurnEnded, run.turn)


@pytest.mark.parametrize("agent", ["claude"])
async def test_claude_codes_rarer_system_messages(start_fake):
    messages = [
        {"subtype": "commands_changed", "commands": [{"name": "deploy"}]},
        {"subtype": "model_refusal_fallback", "original_model": "big", "fallback_model": "small"},
        {"subtype": "status", "compact_result": "failed", "compact_error": "Too long."},
        {"subtype": "informational", "level": "notice", "prevent_continuation": True, "content": "A hook said stop"},
        {"subtype": "informational", "level": "info", "content": "Chatter"},
        {"subtype": "local_command_output", "content": "Voice is on"},
        {"subtype": "unheard_of"},
    ]
    messages += [{"type": "assistant", "error": "oauth_org_not_allowed"}, {"type": "result", "is_error": True}]
    run = await start_fake()
    await run.send(";".join(f"agent.write({ ({'type': 'system'} | message) })" for message in messages))
    assert (await run.ended()).failure.reason == "signed_out"
    assert [command.name for command in run.latest(events.CommandsListed).commands] == ["deploy"]
    assert [event.text for event in run.all(events.Noted)] == [
        "big refused to answer, so Claude Code turned to small.",
        "The conversation could not be compacted. Too long.",
        "A hook said stop",
        "Voice is on",
    ]


async def test_twenty_processes_that_get_ready_in_any_order_each_get_their_own_prompt_whole_and_once(
    desk, machine, agent
):
    gates = machine.root / "gates"
    gates.mkdir()
    held = f'gate={gates}/$AGI_COCKPIT_TASK_ID; mkfifo $gate; read _ < $gate; exec "$@"'
    command = shlex.join(["sh", "-c", held, "sh", sys.executable, "-IS", fake_agent.__file__, agent])
    await desk.call(SetSetting(key=f"agents.command.{agent}", value=command))
    (machine.home / ".codex/state.sqlite").touch()  # in a new home, Codex is started one at a time

    texts = [f"{number}:" + f"é{number % 10} " * (500 + 78 * number) + "end" for number in range(20)]
    prompts = [f"agent.say({text!r}); agent.finish()" for text in texts]
    tasks = await asyncio.gather(*(desk.create(prompt, agent_type=agent) for prompt in prompts))
    await until(lambda: len(list(gates.iterdir())) == 20)
    for task in tasks[::-2] + tasks[::2]:
        await asyncio.to_thread((gates / task.id).write_text, "\n")

    assert [(await desk.result(task)).message for task in tasks] == texts
    for task, prompt, text in zip(tasks, prompts, texts, strict=True):
        assert await desk.said(task) == [("user", prompt), ("assistant", text)]
        assert await desk.receipts(task) == [(prompt, "received")]


async def test_an_exit_is_reported_although_a_grandchild_holds_the_pipes(start_fake):
    run = await start_fake()
    await run.send(
        "import subprocess; subprocess.Popen(['sleep', '600']); agent.say('last words');"
        r"sys.stderr.write('x' * 1_000_000 + '\x1b[31mout of memory\n'); sys.exit(3)"
    )
    exited = await run.nth(events.Exited)
    assert run.processes("sleep")
    assert (exited.exit_code, run.texts()) == (3, ["last words"])
    assert exited.output.endswith("xout of memory")
    assert len(exited.output) <= process.STDERR_BYTES
    assert run.events[-1] is exited


@pytest.mark.parametrize("agent", ["claude"])
async def test_nothing_is_lost_of_an_agent_that_exits_while_cockpit_lags(start, agent, monkeypatch):
    monkeypatch.setattr(process, "_DRAIN_SECONDS", 0)
    monkeypatch.setattr(runtime, "CONFIRMATION_SECONDS", 0)  # nothing is read meanwhile, so none can come
    caught_up = asyncio.Event()
    caught_up.set()
    run = await start(program=[sys.executable, "-IS", fake_agent.__file__, agent], keep_pace=caught_up.wait)
    caught_up.clear()
    await run.send("[agent.say(str(number)) for number in range(100)]; sys.exit()")
    await until(lambda: not run.processes())
    assert not run.texts()
    caught_up.set()
    await run.nth(events.Exited)
    assert run.texts() == [str(number) for number in range(100)]


async def test_calls_fail_when_the_process_dies(start_fake):
    run = await start_fake()
    await run.send("agent.read(); sys.exit('it broke')")
    for _ in ("while it waits", "afterwards"):
        with pytest.raises(AgentError, match="it broke"):
            await run.set_mode(ApprovalMode.ACCEPT_EDITS)


async def test_a_call_that_gets_no_answer_times_out(start_fake, monkeypatch):
    run = await start_fake()
    await run.send("sys.stdin.buffer.read()")
    monkeypatch.setattr(process, "CALL_SECONDS", 0.05)
    with pytest.raises(AgentError, match="did not answer"):
        await run.set_mode(ApprovalMode.ACCEPT_EDITS)


async def test_an_overlong_line_ends_only_its_own_run(start_fake, monkeypatch):
    monkeypatch.setattr(limits, "AGENT_LINE_BYTES", limits.MIB)
    flooding, other = await start_fake(), await start_fake()
    await flooding.send(f"agent.write_bytes(b'x' * {2 * limits.MIB})")
    assert "more than 1 MiB" in (await flooding.nth(events.Exited)).output
    assert await other.ask("agent.say('x' * 400_000); agent.finish()") == "x" * 400_000


@pytest.mark.parametrize(
    ("program", "words"),
    [(["/bin/sh", "-c", "echo unknown option >&2; exit 2"], "unknown option"), (["/no/such/program"], "No such file")],
)
async def test_a_failed_start_raises_with_the_programs_words_and_emits_nothing(start, program, words):
    with pytest.raises(AgentError, match=words) as raised:
        await start(program=program)
    assert raised.value.failure.reason == "start_failed"
    await start.runs[0].stop()
    assert not start.runs[0].events


@pytest.mark.parametrize("agent", ["claude"])
async def test_a_prompt_that_is_never_acknowledged_is_not_confirmed(start_fake):
    run = await start_fake()
    await run.send("agent.finish(); agent.handle(agent.read()); agent.read(); sys.exit()")
    await run.ended()
    assert not await run.runtime.send(run.begin(), Prompt("Hello"), Selection())


@pytest.mark.parametrize("agent", ["claude"])
async def test_a_mode_that_rises_by_itself_is_put_back(start_fake):
    run = await start_fake()
    rise = "agent.write({'type': 'system', 'subtype': 'status', 'permissionMode': 'bypassPermissions'})"
    assert await run.ask(f"{rise}; agent.say(agent.read()['request']['mode']); agent.finish()") == "default"
    assert not run.all(events.ModeChanged)
