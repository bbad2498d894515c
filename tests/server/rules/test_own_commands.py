"""A task's own `cockpit` commands pass the gate, and the server judges what they read, start and run."""

import asyncio
import shlex
import sys
from pathlib import Path

import pytest
import typer
from typer.core import TyperGroup

from cockpit_cli import local
from cockpit_cli.commands.parsing import LocalCommand
from cockpit_cli.mcp import delegation
from cockpit_cli.mcp.tools import TOOLS
from cockpit_cli.thin_client import LOCAL_COMMANDS
from cockpit_server.host.agents.gate import Ruling
from cockpit_server.host.rules import cockpit_commands
from cockpit_server.protocol.operations import asks, autoruns, hooks, lifecycle, messages, projects, showing, turns
from cockpit_server.protocol.operations.fleets import RunFleet
from cockpit_server.protocol.operations.reading import ListTasks
from cockpit_server.protocol.operations.rules import AddRules, ReadAudit
from cockpit_server.protocol.operations.settings import SetSetting
from cockpit_server.protocol.requests import RequestContent
from cockpit_server.protocol.rules import Terms
from tests.support.cli import Finished
from tests.support.desk import as_task
from tests.support.fleets import fleet_text
from tests.support.repositories import make_repository
from tests.support.waiting import until

PASSING = [
    'cockpit ask --summary "Ship it? It costs \\$5" --choice Yes',
    "cockpit ask --summary 'Is $SECRET set?'",
    "echo Done | cockpit crew reply --message 1 --stdin",
    "printf '%s\\n' Done | cockpit talk say room --stdin 2>&1",
    "cockpit display --stdin <<'EOF'\nIt reads $SECRET, and `more`.\nEOF",
    "cat <<EOF | cockpit display --stdin\nFrom $AGI_COCKPIT_TASK_ID\nEOF",
    "cockpit display --text \"$(cat <<'EOF'\nIt's $SECRET\nEOF\n)\"",
    'cockpit task rename "$AGI_COCKPIT_TASK_ID" --name Login',
    "cd sub && timeout 60 cockpit --json task list",
    "cockpit display --stdin < notes.md",
    "cockpit --host box task list",
    "cockpit task lsit",
    "cockpit help task",
    "cockpit backup --help",
]
ASKING = [
    *("cockpit", "cockpit bridge", "cockpit --json stop", "cockpit -- stop", "cockpit task -- attach t"),
    *("cockpit --host task backup", "cockpit accounts --port 1 login a", "cockpit --channel production restore a"),
    *("cockpit backup -- --help", 'cockpit "$USER"', "cockpit task $(echo attach) t", "cockpit st*p"),
    *("./cockpit task list", "/opt/cockpit task list", "cockpit() { touch a; }; cockpit task list"),
    *("alias cockpit=touch; cockpit task list", "CI=1 cockpit task list", "export CI=1; cockpit task list"),
    *("env cockpit task list", "sudo cockpit task list", "source vars; cockpit task list"),
    *("bash -lc 'cockpit task list'", "echo a | xargs cockpit display --text"),
    *(
        'cockpit display --text "$SECRET"',
        "cockpit display --text \"'${SECRET}'\"",
        "echo $SECRET | cockpit display --stdin",
    ),
    "cockpit display --stdin <<EOF\n  '$SECRET'\nEOF",
    *("cockpit task list && touch a", 'cockpit display --text "$(touch a)"', "cockpit task list > tasks.json"),
    *("cockpit display --stdin < /etc/hostname", "cat /etc/hostname | cockpit display --stdin"),
]
START = "cockpit task create --agent-type claude --directory . --instruction Help"


def running(line):
    return RequestContent(kind="approval", request_type="command_execution_approval", action="run", detail=line)


def using(tool):
    return RequestContent(kind="approval", request_type="tool_approval", action="use it", tool=tool, detail="{}")


async def add(desk, effect, **terms):
    return (await desk.call(AddRules(rules=[Terms(effect=effect, **terms)]))).rules[0]


class Agent:
    """A puppet that runs command lines for real, after showing them to its gate."""

    def __init__(self, desk, task, puppet):
        self.desk, self.task, self.puppet, self.gate = desk, task, puppet, puppet.launch.gate

    async def run(self, line):
        assert not self.gate.check(running(line)).needs_request
        return await self.run_approved(line)

    async def run_approved(self, line):
        family = self.puppet.launch.process_group
        process = await asyncio.create_subprocess_shell(
            line, cwd=family.directory, env=family.environment, stdout=asyncio.subprocess.PIPE
        )
        stdout, _ = await process.communicate()
        return Finished(process.returncode, stdout.decode(), "").json

    def call(self, operation):
        return self.desk.call(operation, as_task(self.task))

    def refusal(self, operation):
        return self.desk.refusal(operation, as_task(self.task))

    async def questions(self, work, decision=turns.ApproveRequest):
        """The result of the work, and each request that it waited on."""
        job, asked = asyncio.create_task(work), []

        async def is_over():
            for request in (await self.desk.get(self.task)).turn_requests:
                asked.append(request)
                await self.desk.call(decision(task_id=self.task.id, request_id=request.request_id))
            return job.done()

        await until(is_over)
        return job.result(), asked

    async def actions(self, line):
        answer, asked = await self.questions(self.run(line))
        assert answer["ok"], answer
        return [request.action for request in asked]


@pytest.fixture
def agent(desk, working):
    async def start(mode="supervised", **fields):
        return Agent(desk, *await working(approval_mode=mode, **fields))

    return start


async def test_only_cockpits_own_program_passes_in_an_unchanged_environment(desk, agent, home):
    gate = (await agent()).gate
    for command in ("CI=1", "env", "sudo", "source", "bash", "xargs"):
        await add(desk, "allow", command=command)
    passing = [*PASSING, f"{home.bin}/cockpit task list"]
    assert [line for line in passing if gate.check(running(line)) is not Ruling.EXEMPT] == []
    # A request about these is not answered by the rules either.
    assert [line for line in ASKING if gate.judge(running(line))[1].effect != "ask"] == []

    await add(desk, "deny", command="cockpit talk")
    await add(desk, "ask", command="cockpit display")
    assert [gate.check(running(f"cockpit {family} list")) for family in ("talk", "display")] == [
        Ruling.DENY,
        Ruling.ASK,
    ]


def test_no_command_that_runs_in_the_callers_process_counts_as_judged(commands):
    def verbs(command, path):
        yield path, command
        for name, inner in command.commands.items() if isinstance(command, TyperGroup) else ():
            yield from verbs(inner, [*path, name])

    whole = verbs(typer.main.get_command(local.app), [])
    named = [path for path, command in whole if isinstance(command, LocalCommand)]
    named += [name.split() for name in LOCAL_COMMANDS - {"help", "--help", "--version"}]
    assert [path for path in named if commands.commands.verb_of(path)] == []


async def test_a_task_that_could_rewrite_the_program_asks_to_run_it(agent):
    editing, supervised = [await agent(mode, directory=sys.prefix) for mode in ("accept-edits", "supervised")]
    line = running("cockpit task list")
    assert (editing.gate.check(line), supervised.gate.check(line)) == (Ruling.ASK, Ruling.EXEMPT)


async def test_each_file_that_cockpit_reads_for_a_task_is_judged_as_its_read(desk, agent, machine):
    workspace, outside = machine.workspace, machine.bin / "notes.md"
    for path in (workspace / ".env", workspace / "notes.md", outside):
        path.write_text("Text")
    (workspace / "link.md").symlink_to(".env")
    denying = await add(desk, "deny", tool="Read", folder=str(workspace / ".env"))
    supervised, free = await agent(), await agent("full-access")

    assert await supervised.actions("cockpit display --text-file notes.md") == []
    assert await supervised.actions("echo Text | cockpit display --text-file /dev/stdin") == []
    for line in (f"cockpit display --text-file {outside}", f"cd {outside.parent} && cockpit side-panel file notes.md"):
        answer, [request] = await supervised.questions(supervised.run(line), turns.DenyRequest)
        assert (answer["code"], request.tool, request.paths) == ("owner_denied", "Read", [str(outside)])
    assert len(await supervised.actions(f"cockpit html show --file {outside}")) == 1
    assert await free.actions(f"cockpit html show --file {outside}") == []

    for line in (
        "cockpit html show --file link.md",
        "cockpit ask --summary Look --media .env",
        "cockpit task create --instruction Look --profile explore --media .env",
        "cockpit fleet validate ./.env",
        f"cockpit browser open file://{workspace}/%2Eenv",
    ):
        answer = await free.run(line)
        assert (answer["code"], answer["details"]["ruleId"]) == ("rule_denied", denying.id), line
    answer = asks.AnswerAsk(ask_id="any", answers=[{"attachments": [str(workspace / ".env")]}])
    assert (await supervised.refusal(answer)).code == "rule_denied"
    assert len((await desk.call(ReadAudit(rule_id=denying.id))).decisions) == 6
    assert len((await desk.call(showing.ListPages())).pages) == 2

    (fleets := workspace / ".cockpit/fleets").mkdir(parents=True)
    (fleets / "linked.yaml").symlink_to(workspace / ".env")
    assert (await free.run("cockpit fleet validate linked"))["code"] == "rule_denied"


async def test_a_diff_prints_no_file_that_a_task_may_not_read(desk, agent, machine):
    folder = make_repository(machine, "touch app.py keys; echo .env > .gitignore; touch .env")
    await add(desk, "deny", tool="Read", folder=str(folder / ".env"))
    reader = await agent()
    line = f"cockpit task diff {reader.task.id}"
    assert await reader.actions(line) == []
    await add(desk, "deny", tool="Read", folder=str(folder / "keys"))
    assert (await reader.run(line))["code"] == "rule_denied"
    assert await reader.actions(f"{line} app.py") == []


async def test_in_supervised_a_start_asks_once_and_talking_never_does(desk, agent, home):
    (home.path / "profiles").mkdir()
    (home.path / "profiles/pair.md").write_text("---\ndescription: Two\ntools: read\nmodels: large, small\n---\nLook.")
    it, peer = await agent(), await agent()
    answer, [request] = await it.questions(it.run(START), turns.DenyRequest)
    assert (answer["code"], request.action) == ("owner_denied", "start a task")
    assert "instruction: Help" in request.detail
    assert len(await desk.call(ListTasks())) == 2

    expected = {
        START: ["start a task"],
        f"{START} --approval-mode auto": ["start a task in auto"],
        f"{START} --profile explore": ["start a task"],
        f"{START} --profile pair --compare": ["start a task"],
        "cockpit autorun create --minutes 60 --agent-type claude --instruction Help": ["create an Autorun"],
        "cockpit browser identity create --name Work": ["call browser.identity.create"],
        f"cockpit task send {peer.task.id} --text Hello": [],
        "cockpit task rename $AGI_COCKPIT_TASK_ID --name Login": [],
        "cockpit ask --summary Well? && cockpit talk create --topic Plans > /dev/null": [],
    }
    assert {line: await it.actions(line) for line in expected} == expected
    assert await (await agent("accept-edits")).actions(START) == []


async def test_in_supervised_a_worktree_is_not_removed_unasked(desk, agent, machine):
    make_repository(machine)
    it = await agent()
    child, _ = await it.questions(desk.create(worktree="fix", caller=as_task(it.task)))
    answer, [request] = await it.questions(it.run(f"cockpit task complete {child.id}"), turns.DenyRequest)
    assert (answer["code"], request.action) == ("owner_denied", "complete a task, and remove its worktree")
    assert await it.actions(f"cockpit task complete {child.id} --keep-worktree") == []
    assert Path(child.directory).is_dir()


async def test_what_the_owner_has_approved_or_allowed_is_not_asked_about_again(desk, agent):
    it = await agent()
    await it.actions("cockpit task list")
    assert (await it.run_approved(START))["ok"]  # as from a script

    line = f"touch a && {START}"
    assert it.gate.check(running(line)) is Ruling.ASK
    it.puppet.ask_to_run(line)
    await desk.call(turns.ApproveRequest(task_id=it.task.id))
    assert (await it.questions(it.run_approved(line)))[1] == []

    allowing = await add(desk, "allow", command="cockpit task create")
    assert await it.actions(START) == []
    assert len((await desk.call(ReadAudit(rule_id=allowing.id))).decisions) == 1
    assert await it.actions(f"{START} --approval-mode auto") == ["start a task in auto"]


async def test_supervised_still_asks_when_escalations_are_not_confirmed(desk, agent):
    await desk.call(SetSetting(key="trust.confirmEscalation", value=False))
    it, stronger = await agent(), await agent("full-access", name="Strong")
    assert await it.actions(START) == ["start a task"]
    sending = f"cockpit task send {stronger.task.id} --text Hello"
    assert await it.actions(sending) == ["direct Strong, which runs in full-access"]


async def test_cockpits_own_tools_pass_the_gate_like_its_commands(desk, agent):
    assert {f"mcp__cockpit__{name}" for name in (*TOOLS, delegation.NAME)} == set(cockpit_commands.TOOLS)
    earlier, tool = await agent(), using("mcp__cockpit__cockpit_task")
    await desk.call(SetSetting(key="agents.mcp", value=True))
    assert earlier.gate.check(tool) is Ruling.ASK  # Cockpit has given it no such tool
    it = await agent()
    assert (it.gate.check(tool), it.gate.check(using("mcp__cockpit__other"))) == (Ruling.EXEMPT, Ruling.ASK)

    _, [request] = await it.questions(desk.create(caller=as_task(it.task)))
    assert request.action == "start a task"
    await add(desk, "allow", tool="mcp__cockpit")
    assert (await it.questions(desk.create(caller=as_task(it.task))))[1] == []


def gate_of(command, head=""):
    return fleet_text(f"check: {{type: gate, gate: command, run: '{command}'}}", head)


def errands(command, shell, workspace):
    return [
        lifecycle.CreateTask(command=command, directory=str(workspace)),
        lifecycle.CreateTask(agent_type="terminal", instruction=command, directory=str(workspace)),
        messages.SendMessage(task_id=shell.id, text=command),
        autoruns.CreateAutorun(minutes=60, agent_type="terminal", instruction=command),
        autoruns.CreateAutorun(minutes=60, target_task_id=shell.id, instruction=command),
        hooks.AddHook(event="task.completed", run=command),
        RunFleet(fleet="/demo.yaml", directory=str(workspace), definition=gate_of(command)),
    ]


@pytest.mark.parametrize("mode", ["supervised", "full-access"])
async def test_a_command_that_a_task_has_cockpit_run_is_held_to_the_rules(desk, agent, machine, mode):
    it, shell, kept = await agent(mode), await desk.create("", agent_type="terminal"), machine.workspace / "kept"
    kept.touch()
    await add(desk, "deny", command="rm")
    asking = await add(desk, "ask", command="touch")
    for change in errands("true && rm kept", shell, machine.workspace):
        assert (await it.refusal(change)).code == "rule_denied", change
    for change in errands("touch made", shell, machine.workspace):
        refusal, [request] = await it.questions(it.refusal(change), turns.DenyRequest)
        assert (refusal.code, asking.id in request.asked_because) == ("owner_denied", True), change
    hidden = gate_of("{{args.program}} kept", "args: {program: {default: rm}}")
    running_it = RunFleet(fleet="/demo.yaml", directory=str(machine.workspace), definition=hidden)
    _, [request] = await it.questions(it.refusal(running_it), turns.DenyRequest)
    assert "denies `rm`" in request.asked_because
    assert (kept.exists(), (machine.workspace / "made").exists()) == (True, False)

    await desk.send(shell, "rm kept")
    await until(lambda: not kept.exists())


async def test_a_terminal_that_a_task_starts_is_no_way_round_the_rules(desk, agent, machine):
    it, workspace = await agent("full-access"), str(machine.workspace)
    bare = lifecycle.CreateTask(agent_type="terminal", directory=workspace)
    assert (await it.questions(it.call(bare)))[1] == []

    await add(desk, "deny", command="rm")
    for start in (bare, lifecycle.CreateTask(agent_type="claude", ui_mode="terminal", instruction="Help")):
        _, [request] = await it.questions(it.refusal(start), turns.DenyRequest)
        assert request.asked_because == "no rule holds in a terminal"
    nested = lifecycle.CreateTask(command=f"cockpit task create --command {shlex.quote('rm kept')}")
    assert "rule_denied" in (await desk.result(await it.call(nested))).message

    make_repository(machine)
    project = await desk.call(projects.CreateProject(name="Shop", folders=[workspace]))
    await desk.call(projects.SetProjectSetup(project=project.id, command="rm -r build"))
    in_worktree = lifecycle.CreateTask(agent_type="claude", instruction="Help", directory=workspace, worktree="fix")
    assert (await it.refusal(in_worktree)).code == "rule_denied"
