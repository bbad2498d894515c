"""Each agent through every scene for which it declares what is needed."""

from functools import partial

import pytest

from cockpit_server.host.agents.registry import AGENTS
from cockpit_server.protocol.agents import UiMode
from tests.server.agents import subjects
from tests.server.agents.conformance.scenes import equipment, failures, modes, requests, scenes_of, settings, turns
from tests.support import agent_homes

pytestmark = pytest.mark.timeout(600)


def configuration(machine, subject):
    """The agents' own, and whatever is hidden in the working folder."""
    names = agent_homes.configuration(machine.workspace, "").keys() - subject.rewrites
    own = [machine.home / name for name in names]
    hidden = [path for path in machine.workspace.glob(".*/**/*") if path.is_file()]
    return {path: path.read_text() for path in (*own, *hidden)}


def test_every_agent_is_described_and_omits_nothing_essential():
    conversing = [name for name, spec in AGENTS.items() if UiMode.VISUAL in spec.interfaces]
    assert sorted(conversing) == subjects.described_agents()
    scenes = scenes_of(equipment, failures, modes, requests, settings, turns)
    for name in conversing:
        assert subjects.subject(name).omits.keys() <= {scene.name for scene in scenes if not scene.is_essential}


async def test_a_conversation_and_a_new_one(start, usual, play, interface, subject, machine):
    before = configuration(machine, subject)
    usual |= {"storage": machine.root / "storage", "environment": usual["environment"] | settings.IDENTITY}
    run = await play(partial(start, **usual), *scenes_of(settings, requests, turns, failures))
    await run.ask("[[reset]][[say: PELICAN]]")
    await run.stop()

    run = await play(partial(start, **usual, equipment=equipment.equip(interface, machine.root)), *scenes_of(equipment))
    await run.stop()
    assert configuration(machine, subject) == before


async def test_the_approval_modes(request, start, usual, play, subject, machine):
    if subject.refuses_root:
        start, (machine, _) = request.getfixturevalue("start_unprivileged"), request.getfixturevalue("ordinary")
    before = configuration(machine, subject)
    extra = machine.home / "docs folder"
    extra.mkdir()
    run = await play(partial(start, **usual, extra_folders=(extra,)), *scenes_of(modes))
    await run.stop()
    assert configuration(machine, subject) == before
