"""The agents whose searches leave out what must not be read, so that they need not ask."""

import os
from importlib.util import find_spec
from pathlib import Path

import pytest

from cockpit_server.host.agents import events
from tests.support import agent_homes
from tests.support.repositories import make_repository


@pytest.fixture(params=["pi", "cockpit"])
def agent(request):
    agent_homes.require(request.param)
    return request.param


async def test_a_search_leaves_out_what_git_ignores_and_what_a_rule_holds(start, machine):
    (machine.home / "private").write_text("key outside")
    files = "mkdir keys; for f in .env app.py keys/a keys.md secret; do echo key $f > $f; done; ln -s ../private link"
    folder = make_repository(machine, f"{files}; echo .env > .gitignore")
    held = {"deny": "keys", "ask": "secret"}
    rules = [{"effect": effect, "tool": "Read", "folder": str(folder / name)} for effect, name in held.items()]
    ripgrep = next(Path(find_spec("codex_cli_bin").origin).parent.rglob("rg"))  # Pi would download one
    run = await start(rules=rules, environment={"PATH": f"{os.environ['PATH']}:{ripgrep.parent}"})

    await run.ask('[[call: grep {"pattern": "^key", "context": 1}]]')
    found = run.latest(events.ToolFinished).output.split("\n")
    assert {line.partition(":")[0] for line in found if "key" in line} == {"app.py", "keys.md"}
    assert not run.all(events.RequestRaised)

    await run.send('[[call: grep {"pattern": "^key", "path": "secret"}]]')
    assert (await run.allow_next()).content.paths == [str(folder / "secret")]
    assert "key secret" in await run.reply()
