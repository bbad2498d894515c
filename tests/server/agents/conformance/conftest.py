"""One suite for every adapter. An agent's spec says what is asked of it, and `subjects` how to run it.

Starting an agent is what costs time, so one process plays many `scenes`.
"""

import pytest

from cockpit_server.host.agents.registry import AGENTS
from cockpit_server.host.agents.runtime import Selection
from cockpit_server.protocol.agents import ApprovalMode, UiMode
from tests.server.agents import subjects
from tests.support import agent_homes


@pytest.fixture(
    params=[
        pytest.param(name, marks=[pytest.mark.slow] if subjects.subject(name).is_slow else [])
        for name in subjects.described_agents()
        if name in AGENTS
    ]
)
def agent(request):
    return request.param


@pytest.fixture
def subject(agent):
    return subjects.subject(agent)


@pytest.fixture
def interface(agent):
    return AGENTS[agent].interfaces[UiMode.VISUAL]


@pytest.fixture
def modes(interface):
    """Those that it has, the strictest first."""
    return [mode for mode in ApprovalMode if mode in interface.approval_modes]


@pytest.fixture
def usual(agent, subject, modes):
    """What `start` needs for this agent."""
    options = {"mode": modes[0], "environment": subject.environment, "selection": Selection(model=subject.model)}
    if subject.fake:
        return options | {"program": list(subject.fake)}
    agent_homes.require(AGENTS[agent].program)
    return options


@pytest.fixture
def play(subject, subtests):
    """Plays scenes, each a subtest, on a run from `open_run`. After a failure, the next gets a new run."""

    async def play(open_run, *scenes):
        run = None
        for scene in scenes:
            run = run or await open_run()
            if scene.suits(run.interface) and scene.name not in subject.omits:
                playing, run = run, None
                playing.forget()
                with subtests.test(scene.name):
                    await scene.play(playing)
                    run = playing
        return run or await open_run()

    return play
