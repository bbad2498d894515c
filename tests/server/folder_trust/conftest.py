import json

import pytest

from cockpit_server.protocol.operations.folder_trust import ReviewFolder
from tests.support.repositories import make_repository


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, str | bytes) else json.dumps(content)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())


def hooks(*commands):
    return {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": each} for each in commands]}]}}


@pytest.fixture
def repository(machine):
    return make_repository(machine)


@pytest.fixture
def review(desk, machine):
    return lambda folder=machine.workspace: desk.call(ReviewFolder(directory=str(folder)))


@pytest.fixture
def loads(resting):
    """Whether a new task's agent is started with its folder's configuration."""

    async def start(agent="claude", **fields):
        _, puppet = await resting(agent_type=agent, **fields)
        return puppet.launch.trusts_folder

    return start
