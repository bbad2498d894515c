"""The real Claude Code and Codex, each in its own interface."""

import asyncio
import json
import shutil
import subprocess

import pytest

from cockpit_server.host.agents.events import (
    Exited,
    MenuChanged,
    ModelResolved,
    Noted,
    SessionOpened,
    TextFinished,
    TurnEnded,
    TurnStarted,
)
from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.host.agents.terminal import interface, menus
from cockpit_server.host.agents.terminal.claude import ClaudeTerminal
from cockpit_server.host.agents.terminal.codex import CodexTerminal
from cockpit_server.protocol.tasks import ErrorReason, Outcome, Source, WaitingReason
from tests.server.agents.harness import files_in
from tests.support.terminals import finish_onboarding
from tests.support.waiting import PATIENCE_SECONDS

RUNTIMES = {"claude": ClaudeTerminal, "codex": CodexTerminal}
ASKS_TO_RUN = {"claude": "shell", "codex": "escalate"}
OPTIONS = {"claude": ["--permission-mode=default"], "codex": ["--enable=default_mode_request_user_input"]}

each_agent = pytest.mark.parametrize("agent", RUNTIMES)


@pytest.fixture(autouse=True)
def timeout(monkeypatch):
    """So that a slow machine does not pass for an agent that ignores a key."""
    for module in (interface, menus):
        monkeypatch.setattr(module, "_REACTION_SECONDS", PATIENCE_SECONDS)


@pytest.fixture
def open_agent(start, machine, agent):
    async def open_agent(**options):
        return await start(RUNTIMES[agent], [str(machine.bin / agent), *OPTIONS[agent]], **options)

    return open_agent


@pytest.fixture
async def run(open_agent, machine):
    finish_onboarding(machine)
    return await open_agent()


async def ended(run, turn):
    return (await run.until(lambda: [event for event in run.all(TurnEnded) if event.turn == turn]))[0]


async def answer_to(run, text):
    turn = f"turn-{len(run.events)}"
    assert await run.send(text, turn), run.text
    assert (await ended(run, turn)).outcome is Outcome.COMPLETED
    (answer,) = [event.text for event in run.all(TextFinished) if event.turn == turn]
    return answer


def story(run):
    return [type(event) for event in run.events if not isinstance(event, ModelResolved)]


async def menu(run, reason):
    await run.until(lambda: [event.reason for event in run.all(MenuChanged)][-1:] == [reason])


@each_agent
async def test_prompts_arrive_whole_and_a_resumed_session_repeats_nothing(open_agent, machine):
    finish_onboarding(machine)
    first = await open_agent()
    long = "\n".join(f"line {number} 日本語 $HOME 'quoted'" for number in range(200))
    assert await answer_to(first, f"--{long}\n[[say: {long}]]") == long
    assert (await answer_to(first, "Ask about ZEBRA in @")).startswith("ECHO: Ask about ZEBRA in @")
    assert story(first) == [SessionOpened, *[TextFinished, TurnEnded] * 2]
    assert first.events[-1].source is first.runtime.log_source
    await first.end()

    second = await open_agent(session_id=first.events[0].session_id, screen=first.screen, system_prompt="OKAPI")
    assert await answer_to(second, "[[recall: ZEBRA]]") == "RECALL: yes"
    assert story(second) == [TextFinished, TurnEnded]
    assert await answer_to(second, "[[recall: OKAPI]]") == "RECALL: yes"


@each_agent
async def test_the_agent_gets_the_system_prompt_the_folders_and_the_path(open_agent, machine, agent):
    finish_onboarding(machine)
    extra, ipc = machine.home / "extra", machine.home / "ipc"
    for folder in (extra, ipc):
        folder.mkdir()
    run = await open_agent(system_prompt='Be a "WOMBAT"\n\\日本', extra_folders=(extra,), ipc_folder=ipc)
    asking = asyncio.create_task(answer_to(run, "[[shell: which cockpit]]"))
    await run.until(lambda: "Adding a new directory" in run.text or asking.done())
    if not asking.done():
        await menu(run, WaitingReason.TERMINAL_PROMPT)
        assert await run.steer("yes"), run.text
    assert str(machine.bin) in await asking
    assert await answer_to(run, "[[recall: WOMBAT]]") == "RECALL: yes"
    logs = "".join(log.read_text() for log in machine.home.glob(f".{agent}/**/*.jsonl"))
    assert str(extra) in logs
    assert str(ipc) in logs or agent == "claude"  # whose sandbox is off by default
    assert not files_in(machine.workspace)


@each_agent
async def test_a_person_can_type_a_prompt_and_interrupt_it_and_a_draft_is_never_sent(run):
    await answer_to(run, "hello")
    await run.runtime.type_keys("[[stream: 500 chunks, 100 ms]]", paste=True)
    await run.shows("500 chunks")
    await run.press("\r")
    started = await run.event(TurnStarted)
    assert started.prompt == "[[stream: 500 chunks, 100 ms]]"
    await run.shows("chunk-2")
    await run.press("\x1b")
    assert (await ended(run, started.turn)).outcome is Outcome.INTERRUPTED

    await run.press("half a QUOKKA")
    await run.shows("half a QUOKKA")
    assert await answer_to(run, "[[reset]] [[recall: QUOKKA]]") == "RECALL: no"
    assert len(run.all(Noted)) == len(run.all(TurnStarted)) == 1
    if isinstance(run.runtime, CodexTerminal):
        await run.press("\x1b[A\x1b[A")
    await run.shows("half a QUOKKA")


@each_agent
async def test_permissions_and_questions_are_menus_that_keys_answer(run, machine, agent):
    assert not run.runtime.is_keystroke("1")
    for turn, key, outcome in (("allowed", "yes", Outcome.COMPLETED), ("refused", "n", Outcome.INTERRUPTED)):
        assert await run.send(f"[[{ASKS_TO_RUN[agent]}: touch {turn}]]", turn)
        await menu(run, WaitingReason.PERMISSION)
        assert run.runtime.is_keystroke(key)
        assert not run.runtime.is_keystroke("yes, but first run the tests")
        assert await run.steer(key, turn)
        assert (await ended(run, turn)).outcome is outcome
        await menu(run, None)
    assert files_in(machine.workspace) == ["allowed"]

    assert await run.send("[[question: Which? | Apple | Banana]]", "asked")
    await menu(run, WaitingReason.QUESTION)
    assert await run.steer("2", "asked")
    await ended(run, "asked")
    assert "Banana" in run.all(TextFinished)[-1].text
    with pytest.raises(AgentError):
        await run.steer("1")


@each_agent
@pytest.mark.skipif(not shutil.which("git"), reason="Codex asks for trust only in a git repository")
async def test_a_prompt_waits_behind_the_trust_dialog_and_picks_nothing(open_agent, machine, agent):
    finish_onboarding(machine, trust_workspace=False)
    await asyncio.to_thread(subprocess.run, ["git", "init", "-q", machine.workspace], check=True)
    run = await open_agent()
    sending = asyncio.create_task(answer_to(run, "1"))
    await menu(run, WaitingReason.TERMINAL_PROMPT)
    await run.until(lambda: run.runtime.pty.quiet_seconds > 1)
    assert "Trust this folder?" in run.text
    assert run.runtime.pty.touched_at == run.runtime.pty.started_at
    assert await run.steer({"claude": "y", "codex": ""}[agent])
    assert await sending == "ECHO: 1"


@each_agent
async def test_a_command_of_the_interface_is_a_turn_and_its_menu_holds_it(run):
    assert await run.send("/model", "command")
    await menu(run, WaitingReason.TERMINAL_PROMPT)
    assert not run.all(TurnEnded)
    await run.press("\x1b")
    assert (await ended(run, "command")).source is Source.PTY_PATTERN
    await run.send("/exit")
    assert (await run.event(Exited)).exit_code == 0


@each_agent
async def test_a_failed_turn_says_why_and_the_next_one_works(run):
    assert await run.send("[[error: 401]]", "failing")
    failed = await ended(run, "failing")
    assert (failed.outcome, failed.failure.reason) == (Outcome.FAILED, ErrorReason.SIGNED_OUT)
    assert await answer_to(run, "[[reset]] [[say: usage limit reached]]") == "usage limit reached"


@pytest.mark.parametrize("agent", ["claude"])
async def test_with_hooks_turned_off_the_screen_still_ends_a_turn(open_agent, machine):
    finish_onboarding(machine)
    (machine.home / ".claude").mkdir()
    (machine.home / ".claude/settings.json").write_text(json.dumps({"disableAllHooks": True}))
    run = await open_agent()
    assert await run.send(f"[[wait: {machine.root}/taken]][[stream: 20 chunks]]", "turn")
    (machine.root / "taken").touch()
    end = await ended(run, "turn")
    assert (end.outcome, end.source) == (Outcome.COMPLETED, Source.PTY_PATTERN)
    assert "chunk-20" in end.message


@pytest.mark.parametrize("runtime", RUNTIMES.values())
async def test_a_menu_in_unfamiliar_words_gets_no_prompt_and_an_exit_ends_the_wait(start, machine, runtime):
    script = r"stty raw -echo; printf '\033[?2004hWeiter?\r\n> Ja\r\n  Nein'; head -c 1 > pressed"
    run = await start(runtime, ["/bin/sh", "-c", script, "agent"])
    sending = asyncio.create_task(run.send("Fix the tests"))
    await menu(run, WaitingReason.TERMINAL_PROMPT)
    assert await run.steer("2")
    with pytest.raises(AgentError):
        await sending
    assert (machine.workspace / "pressed").read_text() == "2"
