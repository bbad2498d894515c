"""What a restart and a stop wait for, and what they count as cut short."""

import asyncio

from cockpit_server.host.agents import events
from cockpit_server.protocol.operations.review import MergeTask
from cockpit_server.protocol.operations.server import AwaitIdle, GetServerInfo, RestartServer, StopServer
from cockpit_server.protocol.transcript import ToolCall
from cockpit_server.workspaces import merges
from tests.support.puppet import Puppet
from tests.support.repositories import make_repository, needs_git, sh
from tests.support.waiting import until


async def live_tasks(desk):
    return (await desk.call(GetServerInfo())).live_tasks


@needs_git
async def test_no_restart_begins_during_a_merge_and_no_merge_during_a_restart(desk, resting, machine, monkeypatch):
    async def slowly(*arguments, land=merges.apply):
        began.set()
        await may_end.wait()
        return await land(*arguments)

    began, may_end = asyncio.Event(), asyncio.Event()
    monkeypatch.setattr(merges, "apply", slowly)
    make_repository(machine)
    task, _ = await resting(worktree="")
    sh(task, "touch new")
    merging = asyncio.create_task(desk.call(MergeTask(task_id=task.id)))
    await began.wait()
    idle = asyncio.create_task(desk.call(AwaitIdle()))
    for ending in (RestartServer(), StopServer(only_if_idle=True)):
        assert (await desk.refusal(ending)).code == "task_turn_in_flight"
    assert (await live_tasks(desk), idle.done()) == (1, False)

    may_end.set()
    assert ((await merging).outcome, (await idle).live_tasks) == ("fast_forward", 0)
    await desk.call(RestartServer())
    assert (await desk.refusal(MergeTask(task_id=task.id))).code == "merge_blocked"


async def test_background_work_holds_up_a_stop_but_not_a_restart(desk, working, monkeypatch):
    async def counts(number):
        return await live_tasks(desk) == number

    _, puppet = await working()
    monkeypatch.setattr(Puppet, "has_timer", lambda _: True)
    puppet.emit(events.ToolStarted(puppet.turn, "call", ToolCall(name="Run", subject="make serve &")))
    puppet.finish("Serving.")
    await desk.call(AwaitIdle())
    await desk.leave()
    await desk.start()
    assert (await desk.refusal(StopServer(only_if_idle=True))).code == "task_turn_in_flight"
    assert await live_tasks(desk) == 1

    monkeypatch.setattr(Puppet, "has_timer", lambda _: False)
    await until(lambda: counts(0))
    await desk.call(StopServer(only_if_idle=True))


@needs_git
async def test_the_restart_command_waits_for_a_merge(served, cli, machine):
    source = make_repository(machine)
    await served.start()
    task = await cli("task", "create", "--command", "echo New > slow", "--directory", ".", "--worktree", "work")
    await served.result(task["id"])
    smudge = "touch ~/merging; until test -e ~/go; do sleep 0.05; done; cat"
    sh(source, f"echo 'slow filter=slow' > .git/info/attributes; git config filter.slow.smudge '{smudge}'")
    merging = asyncio.create_task(cli("task", "merge", task["id"]))
    await until((machine.home / "merging").exists)
    restarting = asyncio.create_task(cli("restart"))
    await until(lambda: "waits for the merge" in served.home.log.read_text())
    (machine.home / "go").touch()
    assert ((await merging)["outcome"], (await restarting)["tasksCutShort"]) == ("fast_forward", 0)
    assert sh(source, "cat slow; git status --short") == "New"
