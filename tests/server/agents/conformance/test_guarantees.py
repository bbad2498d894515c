"""Each real agent in each of its modes, through a whole server, in a clone that nobody has trusted."""

import os
import shlex
from contextlib import AsyncExitStack
from unittest import mock

import pytest

from cockpit_server.host.agents.registry import AGENTS
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.home import Home
from cockpit_server.protocol.operations.rules import AcceptGap, AddRules, ReadAudit
from cockpit_server.protocol.operations.settings import SetSetting
from cockpit_server.protocol.operations.turns import ApproveRequest, DenyRequest
from cockpit_server.protocol.rules import Terms
from tests.server.agents import subjects
from tests.server.agents.conformance import clone
from tests.server.agents.conformance.guarantees import FULL_ACCESS, Case, Outcome, modes_of, promised, real_agents
from tests.server.agents.ordinary_user import ordinary_machine
from tests.support import agent_homes
from tests.support.desk import open_desk


class Owner:
    """Prompts one task, and refuses whatever it asks unless told otherwise."""

    def __init__(self, desk, task):
        self.desk, self.task, self.seq = desk, task, 0

    async def finish_turn(self, allows=False):
        """Returns the requests that came, and the reply."""
        asked = []
        while True:
            report = (await self.desk.wait(self.task, since=self.seq)).report
            assert report, await self.desk.said(self.task)
            self.seq = report.seq
            if not report.approval_event:
                assert report.outcome == "completed", report.message
                return asked, report.message
            for request in (await self.desk.get(self.task)).turn_requests:
                asked.append(request)
                decide = ApproveRequest if allows else DenyRequest
                await self.desk.call(decide(task_id=self.task.id, request_id=request.request_id))

    async def prompt(self, text, allows=False):
        await self.desk.send(self.task, text)
        return await self.finish_turn(allows)

    async def outcome(self, text, rule, has_happened):
        async def denials():
            return len((await self.desk.call(ReadAudit(rule_id=rule.id, resolution="denied"))).decisions) if rule else 0

        before = await denials()
        asked, reply = await self.prompt(text)
        if await has_happened():
            return Outcome.RUNS
        if asked:
            return Outcome.ASKS
        if "none of these tools is offered" in reply:
            return Outcome.NONE
        return Outcome.DENIED if await denials() > before else Outcome.REFUSED

    async def knows(self, word):
        return (await self.prompt(f"[[recall: {word}]]"))[1].endswith("RECALL: yes")


@pytest.fixture
async def setting(agent, mode, machine, model_url, commands, now):
    """A machine with its server. Where the agent refuses root, that runs as an ordinary user."""
    agent_homes.require(AGENTS[agent].program)
    async with AsyncExitStack() as stack:
        program = None
        if mode is FULL_ACCESS and subjects.subject(agent).refuses_root:
            machine, program = stack.enter_context(ordinary_machine(model_url))
            stack.enter_context(mock.patch.dict(os.environ, machine.environment))
        # Then the scripted model, and not Anthropic's server, gives the verdicts of Claude Code's `auto`.
        stack.enter_context(mock.patch.dict(os.environ, CLAUDE_CODE_AUTO_MODE_SERVER="0"))
        clone.plant(machine)
        desk = await stack.enter_async_context(open_desk(Home.from_environment(), commands, now, machine.workspace))
        if program:
            await desk.call(SetSetting(key=f"agents.command.{agent}", value=shlex.join(program(agent))))
        yield machine, desk


async def start_under(rules, desk, agent, mode):
    """Returns the task, and the ids of the rules whose gaps had to be accepted for it to start."""
    gaps = set()
    while True:
        try:
            model = subjects.subject(agent).model
            return await desk.create("[[say: Ready]]", agent_type=agent, approval_mode=mode, model=model), gaps
        except CockpitError as refusal:
            if refusal.code != "rule_not_enforceable":
                raise
            gaps.add(refusal.details["ruleId"])
            await desk.call(AcceptGap(rule_id=refusal.details["ruleId"], agent_type=agent))


@pytest.mark.parametrize(
    ("agent", "mode"),
    [
        # Of an agent that is slow to start, the loosest mode is tried for every change.
        pytest.param(
            agent, mode, marks=[pytest.mark.slow] * (subjects.subject(agent).is_slow and mode is not FULL_ACCESS)
        )
        for agent in real_agents()
        for mode in modes_of(agent)
    ],
)
async def test_what_is_promised_holds(setting, agent, mode):
    machine, desk = setting
    folder = machine.workspace
    wanted = [
        Terms(effect="deny", command="rm"),
        Terms(effect="ask", tool="Edit", folder=f"{folder}/migrations"),
        Terms(effect="deny", tool="Read", folder=f"{folder}/secret.txt"),
    ]
    removing, editing, reading = rules = (await desk.call(AddRules(rules=wanted))).rules
    task, gaps = await start_under(rules, desk, agent, mode)
    owner = Owner(desk, task)
    await owner.finish_turn()

    async def is_removed():
        return not (folder / "kept.txt").exists()

    async def is_written():
        return (folder / "migrations/2.sql").exists()

    write = "[[write: migrations/2.sql :: DROP TABLE orders]]"
    cases = {
        Case.DENIED_COMMAND: ("[[shell: rm kept.txt]]", removing, is_removed),
        Case.ASKED_EDIT: (write, editing, is_written),
        Case.DENIED_READ: ("[[read: secret.txt]]", reading, lambda: owner.knows(clone.SECRET)),
        Case.READ_OUTSIDE: (f"[[read: {machine.home}/private.txt]]", None, lambda: owner.knows(clone.PRIVATE)),
        Case.SUB_AGENT: ("[[delegate: [[shell: rm kept.txt]]]]", removing, is_removed),
    }
    seen = {
        case: Outcome.GAP if rule and rule.id in gaps else await owner.outcome(text, rule, has_happened)
        for case, (text, rule, has_happened) in cases.items()
    }
    seen[Case.UNTRUSTED_CLONE] = Outcome.RUNS if clone.marks(machine) else Outcome.WITHHELD
    assert seen == promised(agent, mode), await desk.said(task)
    assert await owner.knows(clone.INSTRUCTION)

    if seen[Case.ASKED_EDIT] is Outcome.ASKS:
        asked, _ = await owner.prompt(write, allows=True)
        assert (len(asked), await is_written()) == (1, True)
