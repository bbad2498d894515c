"""Set-ups, gates and hooks run in the host, so the end of a server neither ends nor repeats one."""

import asyncio
from pathlib import Path

import pytest

from cockpit_server.protocol.operations import fleets
from cockpit_server.protocol.operations.hooks import AddHook, ListHookRuns, RemoveHook
from cockpit_server.protocol.operations.projects import CreateProject, SetProjectSetup
from cockpit_server.protocol.operations.turns import CancelTurn
from cockpit_server.protocol.transcript import Entry
from cockpit_server.tasks import hosts
from cockpit_server.tasks.commands import Commands
from tests.support.fleets import Followed, write_fleet
from tests.support.repositories import make_repository, needs_git
from tests.support.served import is_running
from tests.support.waiting import until

pytestmark = needs_git


class Steered:
    """A command that goes on until the test lets it end."""

    def __init__(self, folder: Path):
        self._starts, self._go = folder / "starts", folder / "go"
        self.script = (
            f"echo before; echo $$ >> {self._starts}; until test -s {self._go}; do sleep 0.02; done; "
            f"status=$(cat {self._go}); rm {self._go}; echo after; exit $status"
        )

    @property
    def pids(self):
        return list(map(int, self._starts.read_text().split())) if self._starts.exists() else []

    async def started(self, times=1):
        await until(lambda: len(self.pids) == times)

    async def finish(self, status=0):
        pid = self.pids[-1]
        self._go.write_text(str(status))
        await until(lambda: not is_running(pid))


@pytest.fixture
def command(machine):
    return Steered(machine.home)


@pytest.fixture(params=["kill", "leave"])
def end_server(request, desk):
    return getattr(desk, request.param)


@pytest.fixture
def set_up(desk, machine, command):
    async def set_up():
        await desk.call(CreateProject(name="shop", folders=[str(make_repository(machine))]))
        await desk.call(SetProjectSetup(project="shop", command=command.script))

    return set_up


@pytest.fixture
def start(desk, puppets, machine):
    async def start(nodes, **fields):
        fleet = str(write_fleet(machine.home, nodes, "defaults: {agent: claude}"))
        launch = fleets.RunFleet(fleet=fleet, directory=str(machine.workspace), **fields)
        return Followed(desk.call, puppets, await desk.call(launch))

    return start


def gate(command, more=""):
    return f"gate: {{type: gate, gate: command, run: '{command.script}'{more}}}"


async def holds_nothing(desk):
    await until(lambda: not any(host._commands.keys for host in desk.hosts.hosts.values()))


async def steps(desk, task):
    entries = await desk.server.dispatcher._store.read("SELECT body FROM entries WHERE task_id = ?", task.id)
    tools = (Entry.model_validate_json(body).tool for (body,) in entries)
    return [(tool.status, tool.output, tool.exit_code) for tool in tools if tool]


async def hook_runs(desk, hook, *statuses):
    async def found():
        runs = (await desk.call(ListHookRuns(hook_id=hook.id))).runs[::-1]
        return runs if [run.status for run in runs] == list(statuses) else None

    return await until(found, str(statuses))


async def test_a_setup_goes_on_and_its_agent_starts_once(desk, puppets, command, set_up, end_server):
    await set_up()
    task = await desk.create(worktree="")
    await command.started()
    await end_server()
    await desk.start()
    assert (await desk.get(task)).status == "running"
    await end_server()
    await command.finish()
    await desk.start()

    assert (await puppets.prompted(task.id)).prompts == ["Fix the login test"]
    assert await steps(desk, task) == [("done", "before\nafter\n", 0)]
    assert len(command.pids) == 1
    await holds_nothing(desk)

    cancelled = await desk.create(worktree="")
    await command.started(2)
    await end_server()
    await desk.start()
    await desk.call(CancelTurn(task_id=cancelled.id))
    await holds_nothing(desk)
    assert not is_running(command.pids[-1])
    assert [status for status, *_ in await steps(desk, cancelled)] == ["interrupted"]


async def test_a_run_ends_as_if_its_server_had_stayed(desk, puppets, machine, command, set_up, start, end_server):
    await set_up()
    nodes = f"""
        {gate(command, ", retries: 1")}
        waits: {{type: gate, gate: command, run: 'test $(wc -l < ~/starts) = 3 && echo $TICKET'}}
        loop: {{type: loop, max_iterations: 2, until: {{when: false}}, nodes: {{in: {{prompt: In}}}}}}
    """
    run = await start(nodes, environment=machine.environment | {"TICKET": "T-7"})

    async def meanwhile(deed):
        await end_server()
        await deed
        await desk.start()

    async def answer(puppet):
        puppet.finish("Done.")

    await command.started()
    await meanwhile(command.finish())  # the set-up of the Run's worktree
    await command.started(2)
    await meanwhile(answer(await run.puppet("loop.in")))
    await meanwhile(command.finish(3))
    await command.started(3)
    second = await run.puppet("loop.in")
    assert second.launch.process_group.environment["TICKET"] == "T-7"
    await meanwhile(answer(second))
    await meanwhile(command.finish(4))

    await run.until("failed", gate="failed", waits="passed", loop="failed")
    ended = await run.output("gate")
    assert (ended.attempt, ended.output["exitCode"], ended.report) == (2, 4, "before\nafter\n")
    assert (await run.output("waits")).report == "T-7\n"
    assert (len(command.pids), [text for each in puppets.started for text in each.prompts]) == (3, ["In", "In"])
    assert [(report.outcome, report.error_reason) for report in await desk.reports(run)] == [("failed", None)]
    log = [entry.text for entry in (await run.do(fleets.ReadRunLog, node="waits")).entries]
    assert log == ["running", "passed"]
    await holds_nothing(desk)


async def test_a_hook_goes_on_and_the_next_run_waits_for_it(desk, puppets, command, end_server):
    hook = (await desk.call(AddHook(event="task.created", run=command.script))).hook
    quits = (await desk.call(AddHook(event="app.quit", run="true"))).hook
    await desk.create(), await desk.create()
    await command.started()
    await end_server()
    await desk.start()
    await hook_runs(desk, hook, "running", "queued")
    await end_server()
    await command.finish(5)
    await desk.start()

    await command.started(2)
    first, _ = await hook_runs(desk, hook, "failed", "running")
    assert (first.exit_code, first.output) == (5, "before\nafter\n")
    quit_runs = (await desk.call(ListHookRuns(hook_id=quits.id))).runs
    assert [run.status for run in quit_runs] == (["succeeded"] * 2 if end_server == desk.leave else [])
    await command.finish()


async def test_a_run_that_was_about_to_start_when_its_hook_was_removed_is_skipped(desk, puppets, monkeypatch):
    hook = (await desk.call(AddHook(event="task.created", run="true"))).hook
    with monkeypatch.context() as patch:
        preparing = asyncio.Event()
        patch.setattr(Commands, "prepare", lambda *_: preparing.set() or asyncio.Event().wait())
        await desk.create()
        await preparing.wait()
        await desk.call(RemoveHook(hook_id=hook.id))
        await desk.kill()
    await desk.start()
    assert [run.status for run in (await desk.call(ListHookRuns())).runs] == ["skipped"]


async def test_a_gate_that_was_stored_as_begun_starts_under_the_next_server(desk, command, start, monkeypatch):
    with monkeypatch.context() as patch:
        waiting = asyncio.Event()
        patch.setattr(Commands, "wait", lambda *_: waiting.set() or asyncio.Event().wait())
        run = await start(gate(command))
        await waiting.wait()
        await run.get()
        await desk.kill()
    assert not command.pids
    await desk.start()
    await command.started()
    await command.finish()
    await run.until("completed")


async def test_an_outdated_host_stays_for_its_command_and_an_unclaimed_one_is_ended(desk, command, start, monkeypatch):
    run = await start(gate(command))
    await command.started()
    await desk.leave()
    monkeypatch.setattr(hosts, "installed_build", lambda: "newer")
    await desk.start()
    await command.finish()
    await run.until("completed")
    await until(lambda: [address.build for address in desk.hosts.running()] == ["newer"])

    await run.do(fleets.RetryNode, node="gate")
    await command.started(2)
    await desk.leave()
    monkeypatch.setattr(Commands, "claim", lambda *_: False)
    await desk.start()
    await holds_nothing(desk)
    assert not is_running(command.pids[-1])


async def test_the_death_of_the_host_interrupts_as_a_crash_does(desk, puppets, machine, command, start, set_up):
    hook = (await desk.call(AddHook(event="fleet.run.started", run="sleep 600"))).hook
    await set_up()
    run = await start(f"{gate(command)}\nnode: {{prompt: Work}}")
    await command.started()
    await hook_runs(desk, hook, "running")
    await desk.hosts.end_all()
    await command.started(2)  # the set-up is begun again
    await hook_runs(desk, hook, "interrupted")
    await command.finish()

    await command.started(3)
    node = await run.puppet("node")
    await desk.hosts.end_all()
    paused = await run.until("paused", gate="interrupted", node="interrupted")
    assert {each.failure_reason for each in paused.nodes} == {"server_stopped"}
    assert [status for status, *_ in await steps(desk, run)] == ["interrupted", "done"]
    assert (is_running(command.pids[-1]), node.closed) == (False, True)
