import asyncio
import json
from contextlib import suppress

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from cockpit_server.core.dispatch import Caller
from cockpit_server.core.store import store
from cockpit_server.features import search
from cockpit_server.features.hooks import service
from cockpit_server.features.hooks.watcher import Watcher
from cockpit_server.host.agents import events
from cockpit_server.protocol import limits
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.hooks import Filters
from cockpit_server.protocol.operation import Role
from cockpit_server.protocol.operations.asks import CloseAsks, CreateAsk, GetAsk
from cockpit_server.protocol.operations.autoruns import CreateAutorun, RunAutorun
from cockpit_server.protocol.operations.crews import CreateCrew
from cockpit_server.protocol.operations.fleets import RunFleet
from cockpit_server.protocol.operations.hooks import (
    AddHook,
    GetHook,
    ListHookRuns,
    ListHooks,
    PressHotkey,
    RemoveHook,
    TryHook,
    UpdateHook,
)
from cockpit_server.protocol.operations.lifecycle import CompleteTask, RenameTask
from cockpit_server.protocol.operations.settings import SetSetting
from cockpit_server.protocol.operations.turns import ApproveRequest
from tests.support.desk import APP, OWNER, as_task
from tests.support.fleets import write_fleet
from tests.support.served import is_running
from tests.support.waiting import PATIENCE_SECONDS, until


@pytest.fixture(autouse=True)
def short_farewell(monkeypatch):
    monkeypatch.setattr(service, "QUIT_SECONDS", 0.05)


@pytest.fixture
def add(desk):
    async def add(event, run="true", caller=OWNER, **fields):
        return (await desk.call(AddHook(event=event, run=run, **fields), caller)).hook

    return add


async def runs(desk, hook):
    return (await desk.call(ListHookRuns(hook_id=hook.id, limit=1000))).runs[::-1]


async def finished(desk, hook):
    async def are_over():
        return all(run.status not in ("queued", "running") for run in await runs(desk, hook))

    await until(are_over)
    return await runs(desk, hook)


async def statuses(desk, hook):
    return [run.status for run in await runs(desk, hook)]


async def pid_in(path):
    return int(await until(lambda: path.exists() and path.read_text()))


async def test_hooks_fire_on_transitions_and_get_the_event_as_data(desk, add, working, resting, machine):
    earlier, _ = await resting()
    waiting = await add("task.waiting", 'echo "$COCKPIT_TASK_WAITING_REASON $COCKPIT_TASK_IS_CHILD $COCKPIT_TASK_NAME"')
    completed = await add("task.completed", "#!/bin/bash\rcat > event.json\r\n")
    asked, resolved = (
        await add("ask.created", "echo $COCKPIT_ASK_ID"),
        await add("ask.resolved", filters={"status": "closed"}),
    )
    created = await add("task.created")
    name = "$(touch planted); 'x'"
    task, puppet = await working(name=name, parent_task_id=earlier.id)
    puppet.ask_to_run("ls")
    await desk.call(ApproveRequest(task_id=task.id))
    ask_id = (await desk.call(CreateAsk(summary="Ship?"), as_task(task))).ask_id
    puppet.finish("Done.")
    await desk.call(CloseAsks(ask_id=ask_id))
    await desk.call(RenameTask(task_id=earlier.id, name="saved again"))
    await desk.call(CompleteTask(task_id=task.id))

    assert [run.output for run in await finished(desk, waiting)] == [
        f"permission true {name}\n",
        f"turn_complete true {name}\n",
    ]
    assert [run.output for run in await finished(desk, asked)] == [f"{ask_id}\n"]
    for hook in (created, resolved, completed):
        assert [(run.task_id, run.status) for run in await finished(desk, hook)] == [(task.id, "succeeded")]
    event = json.loads((machine.home / "event.json").read_text())
    assert (event["event"], event["hook"]["id"], event["depth"]) == ("task.completed", completed.id, 1)
    assert event["task"].items() >= {"id": task.id, "isChild": True, "isFleet": False, "agentType": "claude"}.items()
    assert not (machine.home / "planted").exists()


async def test_an_autorun_fires_a_hook(desk, add, puppets):
    hook = await add("autorun.triggered", "echo $COCKPIT_AUTORUN_NAME $COCKPIT_TASK_ID", filters={"status": "created"})
    autorun = await desk.call(
        CreateAutorun(name="nightly", instruction="Test", type="interval", minutes=60, agent_type="claude")
    )
    run = await desk.call(RunAutorun(autorun_id=autorun.id))
    assert [fired.output for fired in await finished(desk, hook)] == [f"nightly {run.task_id}\n"]


async def test_every_filter_must_match(desk, add, working, machine):
    (below := machine.workspace / "docs").mkdir()
    parent, _ = await working(name="Release", approval_mode="full-access")
    everything = {"directory": str(machine.workspace), "child": True, "agent_type": "codex", "match_name": "GUIDE"}
    everything |= {"waiting_reason": "turn_complete", "caller_task": "self", "status": "waiting_confirmation"}
    spoilers = {
        "directory": str(machine.workspace)[:-1],
        "child": False,
        "agent_type": "claude",
        "match_name": "Release",
    }
    spoilers |= {"waiting_reason": "permission", "status": "error", "caller_task": (await working())[0].id}
    matching = await add("task.waiting", caller=as_task(parent), filters=everything)
    for name, value in spoilers.items():
        await add("task.waiting", caller=as_task(parent), filters=everything | {name: value})
    _, puppet = await working(caller=as_task(parent), name="api-guide", agent_type="codex", directory=str(below))
    puppet.finish("Done.")

    assert [run.hook_id for run in (await desk.call(ListHookRuns())).runs] == [matching.id]
    assert matching.filters.caller_task == parent.id


async def test_a_hook_that_could_never_work_is_refused(desk, add):
    for fields, code in [
        ({"event": "app.ready", "run": " \n"}, "hook_invalid"),
        ({"event": "app.ready", "filters": {"child": True}}, "hook_invalid"),
        ({"event": "fleet.run.completed", "filters": {"status": "done"}}, "hook_invalid"),
        ({"event": "hotkey", "key": "ctrl+g"}, "hook_invalid"),
        ({"event": "task.error", "key": "f6"}, "hook_invalid"),
        ({"event": "task.error", "filters": {"agent_type": "cloud"}}, "unknown_agent"),
        ({"event": "task.error", "filters": {"caller_task": "self"}}, "task_context_required"),
    ]:
        assert (await desk.refusal(AddHook(**{"run": "true", **fields}))).code == code, fields
    hook = await add("task.error", filters={"child": True})
    assert (await desk.refusal(UpdateHook(hook_id=hook.id, event="app.quit"))).code == "hook_invalid"
    assert (await desk.call(ListHooks())).hooks == [hook]
    changed = await desk.call(UpdateHook(hook_id=hook.id, event="app.quit", clear_filters=True))
    assert changed.hook.filters == Filters()


async def test_any_text_is_kept_as_a_hook_or_refused_with_a_code(desk, machine):
    """No hook is enabled, so none of the text is run."""
    (machine.home / "loop").symlink_to("loop")
    pieces = st.sampled_from([*"\r\n \0\ufeff/", "#!", "loop", "self", "error"]) | st.text(max_size=1)
    texts, loop = st.lists(pieces, max_size=4).map("".join), asyncio.get_running_loop()
    optional = dict.fromkeys(("match_name", "status", "caller_task", "agent_type"), texts)

    async def add_and_read(**fields):
        with suppress(ValidationError, CockpitError):
            hook = (await desk.call(AddHook(event="task.error", enabled=False, **fields))).hook
            assert (await desk.call(RemoveHook(hook_id=hook.id))).hook == hook
            assert (hook.run.split(), "\r" in hook.run) == (fields["run"].split(), False)

    @settings(derandomize=True, max_examples=30, deadline=None, database=None)
    @given(texts, texts, st.just({}) | st.fixed_dictionaries({}, optional=optional))
    @example("true", "loop", {})
    def check(run, folder, filters):
        adding = add_and_read(run=run, filters={**filters, "directory": f"{machine.home}/{folder}"})
        asyncio.run_coroutine_threadsafe(adding, loop).result()

    await asyncio.to_thread(check)


async def test_a_slow_hook_holds_up_nothing_and_its_timeout_ends_all_that_it_started(desk, add, resting, machine):
    slow = await add("task.waiting", "setsid sleep 600 & echo $! > pid; wait")
    quick = await add("task.waiting", "yes | head -c 100000; echo last >&2; exit 3")
    await resting()
    await resting()
    pid = await pid_in(machine.home / "pid")
    for run in await finished(desk, quick):
        assert (run.status, run.exit_code, len(run.output), run.output[-5:]) == ("failed", 3, 4096, "last\n")
    assert await statuses(desk, slow) == ["running", "queued"]

    await desk.call(UpdateHook(hook_id=slow.id, enabled=False, timeout_seconds=0.05))
    tried = await desk.call(TryHook(hook_id=slow.id))
    assert (tried.status, tried.is_test, tried.exit_code) == ("timed_out", True, None)
    latest = int((machine.home / "pid").read_text() or pid)
    assert is_running(pid)
    assert latest == pid or not is_running(latest)
    await desk.call(RemoveHook(hook_id=slow.id))
    assert await statuses(desk, slow) == ["running", "skipped", "timed_out"]


async def test_a_crash_costs_no_reaction_and_repeats_none(desk, add, resting, machine, monkeypatch):
    hook = await add("task.waiting", 'echo "$COCKPIT_TASK_NAME" >> log; [ "$COCKPIT_TASK_NAME" != cut ] || sleep 600')
    ready, quit_trigger = await add("app.ready"), await add("app.quit", "sleep 600", enabled=False)
    for name in ("over", "cut", "queued"):
        await resting(name=name)
    await until(lambda: (log := machine.home / "log").exists() and "cut" in log.read_text())
    await runs(desk, hook)
    with monkeypatch.context() as patch:
        patch.setattr(Watcher, "_handle_event", lambda *_: asyncio.Event().wait())
        await desk.get((await resting(name="unseen"))[0])
    await desk.crash()

    assert [run.status for run in await finished(desk, hook)] == ["succeeded", "interrupted", "succeeded", "succeeded"]
    assert [run.status for run in await finished(desk, ready)] == ["succeeded"]
    await desk.call(UpdateHook(hook_id=quit_trigger.id, enabled=True))
    await desk.restart()
    assert await statuses(desk, quit_trigger) == ["interrupted"]
    await finished(desk, hook)
    assert (machine.home / "log").read_text().split() == ["over", "cut", "queued", "unseen"]


async def test_a_debounce_keeps_the_last_event_of_each_task(desk, add, resting, puppets):
    hook = await add("task.waiting", "echo $COCKPIT_TASK_NAME", debounce_seconds=3600)
    first, _ = await resting(name="early")
    await resting(name="other")
    await desk.call(RenameTask(task_id=first.id, name="late"))
    await desk.send(first, "Again")
    (await puppets.prompted(first.id)).finish("Done.")
    assert await statuses(desk, hook) == ["queued", "queued"]
    await desk.call(UpdateHook(hook_id=hook.id, debounce_seconds=0))
    assert [run.output for run in await finished(desk, hook)] == ["other\n", "late\n"]


async def test_a_hook_that_causes_its_own_event_stops_at_the_depth_limit(desk, add, resting, puppets, monkeypatch):
    monkeypatch.setattr(limits, "HOOK_DEPTH", 2)
    spawning = await add("task.created", "cockpit task create --agent-type claude --instruction Again")
    await desk.create()
    assert [(run.depth, run.status) for run in await finished(desk, spawning)] == [
        (1, "succeeded"),
        (2, "succeeded"),
        (3, "skipped"),
    ]
    await desk.call(RemoveHook(hook_id=spawning.id))

    nagging = await add("task.waiting", 'cockpit task send "$COCKPIT_TASK_ID" --text More')
    task, _ = await resting()
    for _ in range(2):
        (await puppets.prompted(task.id)).finish("Done.")
    await desk.send(task, "A person's message starts a new count")
    (await puppets.prompted(task.id)).finish("Done.")
    assert [run.depth for run in await finished(desk, nagging)] == [1, 2, 3, 1]


async def test_a_hook_that_retries_a_failing_run_stops_at_the_depth_limit(desk, add, machine, monkeypatch):
    monkeypatch.setattr(limits, "HOOK_DEPTH", 2)
    hook = await add("fleet.run.completed", 'cockpit fleet retry "$COCKPIT_FLEET_RUN_ID" --node tests')
    fleet = write_fleet(machine.home, "tests: {type: gate, gate: command, run: exit 1}")
    await desk.call(RunFleet(fleet=str(fleet), directory=str(machine.home)))

    async def has_stopped():
        return "skipped" in await statuses(desk, hook)

    await until(has_stopped)
    assert [run.depth for run in await runs(desk, hook)] == [1, 2, 3]


async def test_the_breaker_turns_off_a_hook_that_keeps_failing_or_firing(desk, add, monkeypatch):
    monkeypatch.setattr(limits, "HOOK_FAILURES_IN_A_ROW", 2)
    monkeypatch.setattr(limits, "HOOK_FIRINGS_A_MINUTE", 3)
    failing, racing = await add("hotkey", "false", key="F6"), await add("hotkey", key="alt+d")
    for key in ["f6"] * 3 + ["alt+d"] * 4:
        await desk.call(PressHotkey(key=key), APP)
    assert [run.status for run in await finished(desk, failing)][:2] == ["failed", "failed"]
    assert (await finished(desk, racing))[-1].status == "skipped"
    assert [(hook.enabled, hook.registered, hook.disabled_reason) for hook in (await desk.call(ListHooks())).hooks] == [
        (False, False, "It failed 2 times in a row."),
        (False, False, "It fired over 3 times in a minute for the same thing."),
    ]

    revived = (await desk.call(UpdateHook(hook_id=racing.id, enabled=True))).hook
    assert (revived.registered, revived.disabled_reason) == (True, None)
    assert len((await desk.call(PressHotkey(key="alt+d"), APP)).runs) == 1
    await desk.call(SetSetting(key="keys.task.new", value="alt+d"))
    assert not (await desk.call(GetHook(hook_id=racing.id))).hook.registered


async def test_a_confined_task_waits_for_the_owner_and_a_hook_is_not_the_app(desk, add, working):
    task, _ = await working()
    answer = 'cockpit ask answer "$COCKPIT_ASK_ID" --input Yes'
    adding = asyncio.create_task(add("ask.created", answer, as_task(task)))
    [request] = (await desk.until(task, phase="approval")).turn_requests
    assert answer in request.detail
    assert (await desk.call(ListHooks(), as_task(task))).hooks == []
    await desk.call(ApproveRequest(task_id=task.id))
    hook = await adding

    ask_id = (await desk.call(CreateAsk(summary="Ship?"), as_task(task))).ask_id
    await finished(desk, hook)
    assert (await desk.call(GetAsk(ask_id=ask_id))).answered_by == "cli"
    assert (await desk.refusal(PressHotkey(key="f6"))).code == "forbidden"


async def test_the_commands(desk, cli, machine, resting):
    task, _ = await resting(name="fix-login")
    (machine.workspace / "hook.sh").write_bytes(b"\xef\xbb\xbf#!/bin/sh\r\necho $COCKPIT_TASK_NAME\r\nexit 4\r\n")
    added = await cli("hooks", "add", "--event", "task.error", "--run-file", "hook.sh", "--disabled", "--no-child")
    hook_id = added["hook"]["id"]
    tried = await cli("hooks", "test", hook_id, "--task", task.id)
    assert (tried["exitCode"], tried["output"]) == (4, "fix-login\n")
    hook = (await cli("hooks", "update", hook_id, "--name", "alarm", "--directory", "."))["hook"]
    assert (hook["filters"]["child"], hook["filters"]["directory"]) == (False, str(machine.workspace))
    await cli("hooks", "remove", hook_id)
    assert (await cli("hooks", "runs", "--hook", hook_id))["runs"] == [tried]
    assert await cli.refusal("hooks", "enable", hook_id) == (1, "hook_not_found")


async def test_a_crew_changes_hooks_only_in_full_access(desk, add, puppets):
    for mode in ("supervised", "full-access"):
        crew = (await desk.call(CreateCrew(name=mode, agent_type="claude", approval_mode=mode))).crew
        session = Caller(Role.TASK, crew.task_id)
        assert (await desk.call(ListHooks(), session)).hooks == []
        if mode == "supervised":
            assert (await desk.refusal(AddHook(event="app.ready", run="true"), session)).code == "forbidden_from_crew"
    assert (await add("hotkey", caller=session, key="f6")).enabled
    assert (await desk.call(PressHotkey(key="f6", task_id=crew.task_id), APP)).runs


async def test_hooks_do_not_make_a_message_wait_for_the_next_commit(desk, add, working, monkeypatch):
    monkeypatch.setattr(search, "INDEX_DELAY_SECONDS", 3600)  # or its reading would hasten the commit
    await add("task.completed")
    task, puppet = await working()
    monkeypatch.setattr(store, "_COMMIT_SPACING_SECONDS", 3600)
    await desk.call(RenameTask(task_id=task.id, name="Busy"))
    await desk.call(ListHookRuns())
    puppet.emit(events.StepEnded(puppet.turn))
    async with asyncio.timeout(PATIENCE_SECONDS):
        await desk.send(task, "More")
